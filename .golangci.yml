version: "2"
run:
  build-tags: [kvm, extras, long]
  allow-parallel-runners: true
linters:
  default: standard
  enable: [depguard, errorlint, ginkgolinter, misspell, nolintlint, revive, unconvert]
  settings:
    depguard: # One rule for each layer of docs/architecture.md: what it may import of kvmbench.
      rules:
        base:
          list-mode: lax
          files: ["${config-path}/internal/base/**", "!$test"]
          deny: &kvmbench [{pkg: github.com/kvmbench/kvmbench, desc: "this goes against the arrows in docs/architecture.md"}]
          allow:
            - github.com/kvmbench/kvmbench/internal/base
        facts:
          list-mode: lax
          files: ["${config-path}/result/**", "${config-path}/internal/arch/**", "${config-path}/internal/host/**", "${config-path}/internal/profile/**", "!$test"]
          deny: *kvmbench
          allow:
            - github.com/kvmbench/kvmbench/internal/base
            - github.com/kvmbench/kvmbench/result
            - github.com/kvmbench/kvmbench/internal/arch
            - github.com/kvmbench/kvmbench/internal/host
            - github.com/kvmbench/kvmbench/internal/profile
            - github.com/kvmbench/kvmbench/internal/judge/tuning
        trace:
          list-mode: lax
          files: ["${config-path}/tracer/**", "${config-path}/internal/trace/**", "!$test"]
          deny: *kvmbench
          allow:
            - github.com/kvmbench/kvmbench/internal/base
            - github.com/kvmbench/kvmbench/result
            - github.com/kvmbench/kvmbench/internal/arch
            - github.com/kvmbench/kvmbench/internal/host
            - github.com/kvmbench/kvmbench/internal/profile
            - github.com/kvmbench/kvmbench/tracer
            - github.com/kvmbench/kvmbench/internal/trace
        vm:
          list-mode: lax
          files: ["${config-path}/harness/**", "${config-path}/workloads/**", "${config-path}/internal/vm/**", "!$test"]
          deny: *kvmbench
          allow:
            - github.com/kvmbench/kvmbench/internal/base
            - github.com/kvmbench/kvmbench/result
            - github.com/kvmbench/kvmbench/internal/arch
            - github.com/kvmbench/kvmbench/internal/host
            - github.com/kvmbench/kvmbench/internal/profile
            - github.com/kvmbench/kvmbench/tracer
            - github.com/kvmbench/kvmbench/internal/trace
            - github.com/kvmbench/kvmbench/harness
            - github.com/kvmbench/kvmbench/workloads
            - github.com/kvmbench/kvmbench/internal/vm
            - github.com/kvmbench/kvmbench/internal/judge/tuning
        judge:
          list-mode: lax
          files: ["${config-path}/compare/**", "${config-path}/baselines/**", "${config-path}/internal/judge/**", "!$test"]
          deny: *kvmbench
          allow:
            - github.com/kvmbench/kvmbench/internal/base
            - github.com/kvmbench/kvmbench/result
            - github.com/kvmbench/kvmbench/internal/arch
            - github.com/kvmbench/kvmbench/internal/host
            - github.com/kvmbench/kvmbench/internal/profile
            - github.com/kvmbench/kvmbench/compare
            - github.com/kvmbench/kvmbench/baselines
            - github.com/kvmbench/kvmbench/internal/judge
        render:
          list-mode: lax
          files: ["${config-path}/render/**", "${config-path}/internal/render/**", "!$test"]
          deny: *kvmbench
          allow:
            - github.com/kvmbench/kvmbench/internal/base
            - github.com/kvmbench/kvmbench/result
            - github.com/kvmbench/kvmbench/internal/arch
            - github.com/kvmbench/kvmbench/internal/host
            - github.com/kvmbench/kvmbench/internal/profile
            - github.com/kvmbench/kvmbench/compare
            - github.com/kvmbench/kvmbench/baselines
            - github.com/kvmbench/kvmbench/internal/judge
            - github.com/kvmbench/kvmbench/internal/render
        study:
          list-mode: lax
          files: ["${config-path}/matchers/**", "${config-path}/ab/**", "${config-path}/internal/study/**", "!$test"]
          deny: *kvmbench
          allow:
            - github.com/kvmbench/kvmbench/internal/base
            - github.com/kvmbench/kvmbench/result
            - github.com/kvmbench/kvmbench/internal/arch
            - github.com/kvmbench/kvmbench/internal/host
            - github.com/kvmbench/kvmbench/internal/profile
            - github.com/kvmbench/kvmbench/tracer
            - github.com/kvmbench/kvmbench/internal/trace
            - github.com/kvmbench/kvmbench/harness
            - github.com/kvmbench/kvmbench/workloads
            - github.com/kvmbench/kvmbench/internal/vm
            - github.com/kvmbench/kvmbench/compare
            - github.com/kvmbench/kvmbench/baselines
            - github.com/kvmbench/kvmbench/internal/judge
            - github.com/kvmbench/kvmbench/internal/render
            - github.com/kvmbench/kvmbench/matchers
            - github.com/kvmbench/kvmbench/internal/study
        terminal: # A program that imports a public package must not link these.
          list-mode: lax
          files: ["$all", "!${config-path}/internal/render/tui/**", "!${config-path}/internal/cli/**", "!$test"]
          deny:
            - {pkg: charm.land, desc: &screen "only the terminal screen, which only cli may import, links the terminal libraries"}
            - {pkg: github.com/charmbracelet, desc: *screen}
            - {pkg: github.com/kvmbench/kvmbench/internal/render/tui, desc: *screen}
    misspell:
      ignore-rules: [rela] # ELF's relocations with addends
    staticcheck:
      dot-import-whitelist: [github.com/onsi/ginkgo/v2, github.com/onsi/gomega]
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: error-strings
        - name: indent-error-flow
        - name: var-naming
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
