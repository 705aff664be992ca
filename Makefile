PREFIX ?= /usr/local
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
ARCHES := amd64 arm64 ppc64le
BUILD := CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X github.com/kvmbench/kvmbench/internal/version.release=$(VERSION)'

.PHONY: run build cross test lint guests install clean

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
