package likeness

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/result"
)

func TestSpecs(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "internal/judge/likeness")
}

var _ = DescribeTable("two hosts with Neoverse N1 cores", func(chipA, chipB, hostB string, alike bool) {
	on := func(host, chip string) *result.Result {
		return &result.Result{Origin: result.Origin{CPU: "implementer 0x41 part 0xd0c", Host: host, Chip: chip}}
	}
	a, b := on("a", chipA), on(hostB, chipB)
	_, err := Allowed{}.Check(a, b)
	Expect(err == nil).To(Equal(alike))
	Expect(Allowed{"cpu"}.Check(a, b)).Error().NotTo(HaveOccurred())
},
	Entry("Graviton2 and Altra", "maker Amazon EC2", "soc jep106:0a16:0001", "b", false),
	Entry("two chips under one host name", "soc jep106:0a16:0002", "soc jep106:0a16:0001", "a", false),
	Entry("two Altras", "soc jep106:0a16:0001", "soc jep106:0a16:0001", "b", true),
	Entry("one machine under two kernels", "maker GIGABYTE", "soc jep106:0a16:0001", "a", true),
	Entry("an old baseline", "", "soc jep106:0a16:0001", "b", true),
)
