package cli

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/trace/file"
)

var _ = DescribeTable("one paste", func(ctx SpecContext, text, want string) {
	parts, err := splitPaste(ctx, "-", file.Options{Stdin: strings.NewReader(text)}, [2]file.Window{})
	got := fmt.Sprint(err)
	for _, p := range parts {
		if err == nil {
			got += "; " + p.Text
			for _, boot := range p.Workloads[0].Boots {
				got += fmt.Sprint(" ", boot.Figures[0].Value)
			}
		}
	}
	Expect(got).To(ContainSubstring(want))
},
	Entry(nil, "It was fine before.\n\nWith the series:\nrun with 4 vCPUs\nvmcall 2\n\n== Without it ==\nvmcall 1\nAfter all\n", "Without it 1; With the series 2"),
	Entry(nil, "> Before (with THP):\n> vmcall 1\n> After (without THP):\n> vmcall 2", "Before (with THP) 1; After (without THP) 2"),
	Entry(nil, "Baseline: vmcall 1\nPatch: vmcall 2", "Baseline 1; Patch 2"),
	Entry(nil, "6.10.2:\nvmcall 2\n6.9.12:\nvmcall 1", "6.9.12 1; 6.10.2 2"),
	Entry(nil, "v6.6\nvmcall 2\nv6.6-rc3\nvmcall 1", "v6.6-rc3 1; v6.6 2"),
	Entry(nil, "Linux 6.6 + patch:\nvmcall 2\nLinux 6.6:\nvmcall 1", "Linux 6.6 1; Linux 6.6 + patch 2"),
	Entry(nil, "Before, run 1:\nvmcall 1\nAfter, run 1:\nvmcall 2\nBefore, run 2:\nvmcall 3\nAfter, run 2:\nvmcall 4", "Before 1 3; After 2 4"),
	Entry(nil, "| test | w/ patch | w/o patch | change |\n|---|---|---|---|\n| vmcall | 1,200 | 1,000 | +20% |", "w/o patch 1000; w/ patch 1200"),
	Entry(nil, "vmcall 1\nAfter:\nvmcall 2", "no label"),
	Entry(nil, "Before:\nvmcall 1\nAfter:\nvmcall 2\nAfter, and tuned:\nvmcall 3", "it has 3"),
	Entry(nil, "With A:\nvmcall 1\nWith B:\nvmcall 2", "do not say which came before"))
