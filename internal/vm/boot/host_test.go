package boot

import (
	"context"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/result"
)

func planOn(name, workload string, kvm host.KVM) *Spec {
	GinkgoHelper()
	arch, err := machine.Find(name)
	Expect(err).NotTo(HaveOccurred())
	chosen, err := catalog.Select([]string{workload}, "", nil, nil)
	Expect(err).NotTo(HaveOccurred())
	spec, err := (&Planner{Arch: arch, Host: kvm, Dir: GinkgoT().TempDir()}).Plan(context.Background(), chosen[0])
	Expect(err).NotTo(HaveOccurred())
	return &spec
}

var _ = Describe("on hardware", func() {
	It("stops the PIT inhibiting AVIC, and leaves other hosts' guests as they were", func() {
		const discard = "kvm-pit.lost_tick_policy=discard"
		Expect(planOn("amd64", "halt", host.KVM{AVIC: true}).Argv).To(ContainElement(discard))
		Expect(planOn("amd64", "halt", host.KVM{APICv: true}).Argv).NotTo(ContainElement(discard))
	})

	It("gives a guest the GIC that its host has", func() {
		argv := planOn("arm64", "hypercall", host.KVM{Lacks: []host.Lack{host.NoGICv3}}).Argv
		Expect(slices.Index(argv, "gic-version=2")).To(BeNumerically(">", slices.Index(argv, "virt,gic-version=3")))
	})

	It("has room in the trace buffer for a whole window", func() {
		const exitWithDetails = 200 // bytes
		for _, name := range []string{"pio-user", "halt", "ipi-cross"} {
			spec := planOn("amd64", name, host.KVM{})
			Expect(spec.Buffer).To(BeNumerically(">", 4*spec.Ops*exitWithDetails), name)
		}
	})

	type counts = map[string]uint64
	DescribeTable("names as causes only the rows that the operations made", func(arch, workload string, exits counts, want ...string) {
		boot := &result.Boot{Ops: 1000}
		for reason, count := range exits {
			key := result.Key{Event: result.VMExit, Reason: reason}
			if reason[0] == '0' {
				key.Event = result.MSR
			}
			boot.Rows = append(boot.Rows, result.Row{Key: key, Time: result.Distribution{Count: count}})
		}
		declared, err := planOn(arch, workload, host.KVM{}).Check(boot)
		Expect(err).NotTo(HaveOccurred())
		if slices.Equal(want, []string{"error"}) {
			Expect(declared.Mismatches).To(ContainElement(ContainSubstring("should have made")))
			return
		}
		Expect(declared.Mismatches).To(BeEmpty())
		causes := declared.Causes
		Expect(causes).To(HaveLen(len(want)))
		for i, reason := range want {
			Expect(causes[i].Reason).To(Equal(reason))
		}
	},
		Entry("an NMI among EPT faults", "amd64", "page-fault", counts{"EPT_VIOLATION": 1000, "EXCEPTION_NMI": 1}, "EPT_VIOLATION"),
		Entry("an NMI in place of a fault", "amd64", "page-fault", counts{"EPT_VIOLATION": 999, "EXCEPTION_NMI": 1}, "error"),
		Entry("faults without EPT", "amd64", "page-fault", counts{"EXCEPTION_NMI": 1001}, "EXCEPTION_NMI"),
		Entry("a few host interrupts where the timer does not exit", "arm64", "timer", counts{"IRQ": 3}),
		Entry("half the timer's exits", "arm64", "timer", counts{"IRQ": 500}, "error"),
		Entry("a halt", "amd64", "halt", counts{"0x838:W": 1000, "avic_unaccelerated_access": 2}, "0x838:W"),
		Entry("a halt with x2AVIC", "amd64", "halt", counts{"avic_unaccelerated_access": 1000, "hlt": 1000}, "avic_unaccelerated_access"),
		Entry("a halt with neither", "amd64", "halt", counts{"hlt": 1000}, "error"),
	)
})
