//go:build kvm && long

package long_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"

	kt "github.com/kvmbench/kvmbench/internal/testkit/kvmtest"
)

var _ = Describe("pressure", Label("pressure"), func() {
	It("fails a cost that grows with the vCPUs, and names its function", func() {
		args := []string{"memslot", "memslot+100vcpus", "--lab=amd64"}
		before, base := kt.Run(args...)
		after, slow := kt.Run(append(args, "--setup", kt.WriteFile("plant.sh", kt.Kprobe("kvm_vcpu_kick")))...)
		added := func(name string) float64 {
			return after.Workload(name).Boots[0].RoundTrip - before.Workload(name).Boots[0].RoundTrip
		}
		Expect(added("memslot+100vcpus")).To(BeNumerically(">", 30*added("memslot")))
		session := kt.Kvmbench("compare", base, slow)
		Expect(session).To(gexec.Exit(1))
		Expect(session.Out).To(gbytes.Say(`(?s)1\. [^\n]*kvm_vcpu_kick.*slows: memslot\+100vcpus`))
	})

	It("disturbs a workload during its window", func() {
		r, _ := kt.Run("xsave", "xsave+moved", "cpuid", "cpuid+busy", "cpuid+invalidated", "--lab=amd64", "--boots=1")
		for _, w := range r.Workloads {
			if plain, _, disturbed := strings.Cut(w.Name, "+"); disturbed {
				Expect(w.Contended).To(BeTrue())
				Expect(w.Boots[0].Window).To(BeNumerically(">", 1.01*float64(r.Workload(plain).Boots[0].Window)), w.Name)
			}
		}
	})
})
