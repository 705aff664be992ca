package harness_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/harness"
)

var _ = DescribeTable("options that cannot work are refused before anything starts", func(o harness.Options, message string) {
	GinkgoT().Setenv("PATH", "")
	r, err := harness.Run(context.Background(), o)
	Expect(r).To(BeNil())
	Expect(err).To(And(MatchError(harness.ErrBadOptions), MatchError(ContainSubstring(message))))
},
	Entry(nil, harness.Options{Boots: -1}, `--boots: "-1" is not a whole number from 1`),
	Entry(nil, harness.Options{Clock: "tsc"}, `no clock "tsc"`),
	Entry(nil, harness.Options{Lab: "s390x"}, "choose one of amd64, arm64, gicv2, ppc64le"),
	Entry(nil, harness.Options{Native: true, Append: "quiet"}, "--append needs the lab"),
	Entry(nil, harness.Options{ModuleParams: []string{"npt=0"}}, "not MODULE.NAME=VALUE"),
	Entry(nil, harness.Options{Setup: "missing.sh"}, "no file missing.sh"),
	Entry(nil, harness.Options{QEMU: "./missing"}, "--qemu"),
	Entry(nil, harness.Options{Lab: "arm64", Workloads: []string{"cpuid"}}, "unsupported on arm64"),
	Entry(nil, harness.Options{Lab: "amd64", Kernel: "/missing/linux"}, "no kernel at /missing/linux"),
	Entry(nil, harness.Options{Lab: "amd64", Workloads: []string{"cpiud"}}, "no workload"),
)
