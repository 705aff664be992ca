PREFIX ?= /usr/local
VERSION ?= $(shell scripts/version.sh)
DIST ?= dist
# Each architecture has a folder of guests.
ARCHES := $(sort $(notdir $(patsubst %/runtime.inc,%,$(wildcard internal/vm/catalog/guests/*/runtime.inc))))
ARCH := $(shell go env GOARCH)
BUILD := go build -ldflags '-s -w -X github.com/kvmbench/kvmbench/internal/base/self.release=$(VERSION)'
TOOLS := PATH="$(CURDIR)/bin/tools:$$PATH"
ROOT := $(DESTDIR)$(PREFIX)

# With one set of flags, the programs, tests and linters share what is compiled.
# Nothing here reads Go's debug information, and compiling is faster without it.
export CGO_ENABLED := 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath -gcflags=all=-dwarf=false
# The linter's cache holds absolute paths, so one that two checkouts share gives false findings.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache

.PHONY: run build cross share test-tools test race long lint guests plugin install dist clean

# The main job: measure the quick suite, and judge it against the baseline.
run: build
	@mkdir -p out
	bin/kvmbench run -o out/result.json
	bin/kvmbench baseline check --advise out/result.json

build:
	$(BUILD) -o bin/kvmbench ./cmd/kvmbench

# Each lab runs a kvmbench of its own architecture.
cross:
	for arch in $(ARCHES); do GOOS=linux GOARCH=$$arch $(BUILD) -o lib/kvmbench/kvmbench-$$arch ./cmd/kvmbench || exit; done

share:
	go run ./internal/cli/manuals out/share

test-tools:
	scripts/install-tools.sh test

# The tests leave go vet to lint, which runs all of its checks.
test: test-tools
	$(TOOLS) scripts/check-guests.sh
	scripts/check-plugin.sh
	$(TOOLS) go test ./... -tags kvm,extras -vet=off -timeout 30m

# The race detector needs cgo. By default it sleeps for a second after each package.
race:
	scripts/install-tools.sh race
	CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 go test -race -vet=off ./...

# Each part is meant to fit an hour on two cores.
LONG := $(addprefix long-,amd64 arm64 gicv2 ppc64le powernv intel-full intel newest cpus bpf profile rest)
long-amd64 long-arm64 long-gicv2 long-ppc64le long-powernv: LABELS = unchanged && $(@:long-%=%)
long-intel-full: LABELS = unchanged && intel
long-intel: LABELS = intel && !unchanged
long-newest long-cpus long-bpf long-profile: LABELS = $(@:long-%=%)
long-rest: LABELS = !unchanged && !intel && !newest && !cpus && !bpf && !profile

.PHONY: $(LONG)
long: race $(LONG)
	GOOS=darwin GOARCH=arm64 $(BUILD) -o /dev/null ./cmd/kvmbench

$(LONG): test-tools
	$(TOOLS) go test ./ci/nightly ./ci/long -p 1 -tags kvm,long -timeout 3h -v -ginkgo.v -ginkgo.timeout 3h -ginkgo.label-filter '$(LABELS)'

lint:
	scripts/install-tools.sh lint
	go build ./...
	go vet -tags kvm,extras,long ./...
	$(TOOLS) golangci-lint run
	$(TOOLS) scripts/check-api.sh

guests:
	go generate ./internal/vm/catalog

plugin:
	go generate ./internal/vm/profiler

install: cross share
	mkdir -p "$(ROOT)/bin" "$(ROOT)/lib/kvmbench" "$(ROOT)/share/doc/kvmbench"
	install -m 755 lib/kvmbench/kvmbench-$(ARCH) "$(ROOT)/bin/kvmbench"
	install -m 755 $(addprefix lib/kvmbench/kvmbench-,$(filter-out $(ARCH),$(ARCHES))) "$(ROOT)/lib/kvmbench"
	cp -R out/share "$(ROOT)"
	cp -R README.md CHANGELOG.md docs monitoring "$(ROOT)/share/doc/kvmbench"

dist: cross share
	scripts/install-tools.sh dist
	for arch in $(ARCHES); do scripts/package.sh $$arch $(VERSION) "$(DIST)" || exit; done

clean:
	rm -rf bin lib out dist
