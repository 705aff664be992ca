version: "2"
run:
  build-tags: [kvm, extras]
  allow-parallel-runners: true
linters:
  default: standard
  enable: [errorlint, ginkgolinter, misspell, nolintlint, revive, unconvert]
  settings:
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
