//go:build kvm

package verdict

import (
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"

	kt "github.com/kvmbench/kvmbench/internal/testkit/kvmtest"
)

var _ = Describe("finding the cause", func() {
	It("explains a planted kprobe by its function and its handler", func() {
		session := kt.Kvmbench("explain", "cpuid", "--lab=amd64", "--new=--setup "+kt.WriteFile("slow.sh", kt.Kprobe("kvm_emulate_cpuid")), "--format", "csv")
		Expect(session).To(gexec.Exit(0))
		rows := kt.Records(session.Out.Contents())
		Expect(rows).To(ContainElement(And(HaveKeyWithValue("function", "kprobe_ftrace_handler"), HaveKeyWithValue("status", "new"),
			HaveKeyWithValue("new_calls", "1"), HaveKeyWithValue("caller", "kvm_emulate_cpuid"))))
		net := map[string]float64{}
		for _, row := range rows {
			change, err := strconv.ParseFloat(row["net_change_ns"], 64)
			Expect(err).NotTo(HaveOccurred())
			if strings.HasPrefix(row["object"], "kvm") {
				net[row["function"]] += change
			}
		}
		Expect(net).To(HaveKeyWithValue("kvm_emulate_cpuid", BeNumerically(">", 500)))
		delete(net, "kvm_emulate_cpuid")
		Expect(net).To(HaveEach(BeNumerically("~", 0, 5)), "nothing else in KVM changed, and kvmbench did not run")
	})
})
