//go:build kvm

package ci

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	kt "github.com/kvmbench/kvmbench/internal/testkit/kvmtest"
)

// The other labs and suites of that release are in ci/long.
var _ = It("runs Debian's newest kernel and QEMU on two CPUs, with a profile", func() {
	r, _ := kt.Run("cpuid", "--lab=amd64", "--lab-release=forky", "--lab-cpus=2", "--boots=1")
	Expect(r.Origin.CPUs).To(Equal(2))
	Expect(r.Origin.KernelLog.Faults).To(BeEmpty())
	kt.ExpectProfilesToAddUp(r, 0.005)
	Expect(len(r.Workloads[0].Boots[0].Profile.Frames)).To(BeNumerically("<", 300), "calls that are put on the wrong CPU never return")
})
