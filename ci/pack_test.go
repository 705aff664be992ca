//go:build kvm

package ci

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	kt "github.com/kvmbench/kvmbench/internal/testkit/kvmtest"
)

var _ = It("runs guests of QEMU and of the small VMM from a pack of Debian 13's parts, on a machine that has nothing else", func() {
	r, _ := kt.RunPacked([]string{"--lab=amd64", "--lab-release=13"}, "cpuid", "mmio-user", "xsave", "--boots=1")
	Expect([]string{r.Origin.Lab, r.Origin.QEMU}).To(HaveEach(HavePrefix("10.")))
	Expect(r.Origin.Parts).To(HaveLen(6))
	Expect(r.Workloads).To(HaveEach(HaveField("Unsupported", "")))
	for _, w := range r.Workloads {
		if w.Since == 0 { // The later ones are not one exit in a loop.
			Expect(count(w.Boots[0], w.Causes[0])).To(And(Equal(w.Boots[0].Ops), BeNumerically(">=", 1000)), w.Name)
		}
	}
})
