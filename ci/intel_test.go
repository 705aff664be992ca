//go:build kvm

package ci

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"

	kt "github.com/kvmbench/kvmbench/internal/testkit/kvmtest"
	"github.com/kvmbench/kvmbench/result"
)

// Bochs is slow, so the Intel lab's other specs are in ci/long.
var _ = It("saves and restores the Intel lab, traces and profiles VMX exits in it, and passes the shipped baseline", func() {
	r, path := kt.Run("cpuid", "--lab=intel", "--boots=1")
	Expect(r.Workload("cpuid").Causes).To(ConsistOf(result.Key{Event: result.VMExit, Reason: "CPUID"}))
	Expect(r.Origin.KVMParams).To(And(HaveKeyWithValue("kvm_intel.ept", "Y"), HaveKeyWithValue("kvm_intel.preemption_timer", "Y")))
	kt.ExpectProfilesToAddUp(r, 0.005)
	Expect(r.Workload("cpuid").Boots[0].Profile.Costly).To(HaveKeyWithValue("vmread-vmwrite", BeNumerically(">", 3)))
	Expect(checkShipped(path, "cpuid")).To(gexec.Exit(0))
})
