package boot

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
)

var _ = DescribeTable("a Linux guest is kept from the emulator's double interrupts only where they happen", func(name string, lab bool, cmdline string, retries int) {
	row, err := machine.FindLab(name)
	Expect(err).NotTo(HaveOccurred())
	own := &catalog.Workload{Definition: catalog.Definition{Kind: catalog.Own, VCPUs: 1}, User: &catalog.User{Custom: catalog.Custom{Kernel: "image", Append: "quiet"}}}
	planner := Planner{Arch: row.Arch, Lab: lab}
	if lab {
		planner.Fragile = row.Fragile
	}
	spec, err := planner.Plan(context.Background(), own)
	Expect(spec, err).To(And(HaveField("Argv", ContainElement(cmdline)), HaveField("Retries", retries)))
},
	Entry(nil, "amd64", true, "console=ttyS0 nohz=off quiet", 2),
	Entry(nil, "amd64", false, "console=ttyS0 quiet", 0),
	Entry(nil, "arm64", true, "console=ttyAMA0 quiet", 0),
)

var _ = DescribeTable("a bare-metal guest is asked for no more hundreds than its one byte holds", func(hundreds int, lab bool, ops int) {
	w := catalog.All()[0]
	w.Ops = hundreds
	planner := Planner{Arch: machine.All[0], Lab: lab, Dir: GinkgoT().TempDir()}
	Expect(planner.Plan(context.Background(), w)).To(HaveField("Ops", BeEquivalentTo(ops)))
},
	Entry(nil, 25, false, 25_000),
	Entry(nil, 26, false, 25_500),
	Entry(nil, 26, true, 2_600),
	Entry(nil, 256, true, 25_500),
)

var _ = It("has a driver for each shipped workload", func() {
	for _, w := range catalog.All() {
		Expect(drivers).To(HaveKey(w.Kind), w.Name)
	}
})
