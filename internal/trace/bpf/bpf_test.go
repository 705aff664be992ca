package bpf

import (
	"encoding/binary"
	"io"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/trace/pair"
	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
	"github.com/kvmbench/kvmbench/result"
)

// These specs load nothing. Those in ci run the programs in the labs.
func TestBPF(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "bpf")
}

var (
	x86 = []string{"kvm_entry vcpu_id", "kvm_exit exit_reason guest_rip isa vcpu_id", "kvm_pio rw port", "kvm_msr write ecx",
		"kvm_hypercall nr", "kvm_mmio type gpa", "kvm_userspace_exit reason errno",
		"kvm_nested_vmexit exit_reason", "kvm_vmgexit_enter exit_reason", "kvm_vmgexit_msr_protocol_enter ghcb_gpa"}
	arm64 = []string{"kvm_entry vcpu_pc", "kvm_exit ret esr_ec vcpu_pc", "kvm_hvc_arm64 r0 imm", "kvm_wfx_arm64 is_wfe"}
	power = []string{"kvm_guest_enter vcpu_id pc ceded", "kvm_guest_exit vcpu_id trap pc ceded", "kvm_hcall_enter vcpu_id req"}
)

// rulesOf takes each tracepoint as its name and its fields.
func rulesOf(tracepoints []string) *rules {
	GinkgoHelper()
	var formats []tracefmt.Format
	for _, tracepoint := range tracepoints {
		words := strings.Fields(tracepoint)
		format := tracefmt.Format{Name: words[0], Fields: map[string]tracefmt.Field{}}
		for i, name := range words[1:] {
			format.Fields[name] = tracefmt.Field{Offset: 8 + 8*i, Size: 8}
		}
		formats = append(formats, format)
	}
	found, err := findRules(formats)
	Expect(err).NotTo(HaveOccurred())
	return found
}

var _ = Describe("counting in the kernel", func() {
	DescribeTable("assembles every program, with every option and with none", func(tracepoints []string) {
		for _, options := range []Options{{}, {Some: true, CPUs: []int{1, 3}, Outliers: true, Long: time.Hour}} {
			w := &writer{rules: rulesOf(tracepoints), Options: options, shape: shapeFor(1 << 20), control: 3, standing: 4, followed: 5, current: 6}
			Expect(len(w.hooks())).To(BeNumerically(">", len(tracepoints)))
			for _, h := range w.hooks() {
				Expect(h.code.Marshal(io.Discard, binary.LittleEndian)).To(Succeed(), h.format.Name)
			}
		}
	}, Entry("x86", x86), Entry("arm64", arm64), Entry("POWER", power))

	DescribeTable("names a return to the VMM from one byte of its status", func(status int, name string) {
		const exitIO = 2
		Expect(arch.ReturnName(rulesOf(x86).userspace.event(exitIO, uint8(status)).Code)).To(Equal(name))
	}, Entry(nil, 0, "KVM_EXIT_IO"), Entry(nil, 2, "KVM_EXIT_IO"), Entry(nil, -4, "KVM_EXIT_INTR"), Entry(nil, -133, "error 133"))

	DescribeTable("gives the reason behind an exit its own row", func(code uint32, flags int, want string) {
		engine := pair.New(pair.Options{})
		exit := cell{key: key{who: 1, exitCode: code, exitAux: 1, flags: uint8(flags)}, count: 1}
		(&Counter{rules: rulesOf(x86)}).empty(table{header: &header{filled: 1}, cells: []cell{exit}}, engine)
		row := engine.Take().Rows[0]
		Expect(row.Event + " " + row.Reason).To(Equal(want))
	}, Entry(nil, uint32(0x80000b0e), exception|nested, "nested EXCEPTION_NMI PF"), Entry(nil, uint32(0), exception, "vmexit EXCEPTION_NMI"),
		Entry(nil, uint32(0x7c), 1<<refinedShift, "vmexit vmgexit_msr"), Entry(nil, uint32(0x14), 2<<refinedShift, "vmexit vmgexit_page_state_change"))

	It("turns Intel's cells into rows, counts an exit with two details once, and leaves the table empty", func() {
		const vmx, eptMisconfig, who = 1, 49, 70<<32 | 71
		exit := key{who: who, exitCode: eptMisconfig, exitAux: vmx, vcpu: 2, handed: 1}
		mmio, port := exit, exit
		mmio.rule, mmio.detail, mmio.detailAux = 4, 0xfed00000, 2
		port.rule, port.detail, port.detailAux, port.flags = 1, 0x80, 1, detailOnly
		t := table{header: &header{filled: 2}, cells: []cell{{}, {mmio, 3, 6e6, 2e6, 2e6, 500}, {}, {port, 3, 6e6, 2e6, 2e6, 500}}}
		engine := pair.New(pair.Options{})
		(&Counter{rules: rulesOf(x86)}).empty(t, engine)

		Expect(t.cells).To(HaveEach(BeZero()))
		var keys []result.Key
		for _, row := range engine.Take().Rows {
			keys = append(keys, row.Key)
			Expect([]uint64{uint64(row.VM), uint64(row.VCPU), row.Time.Count, row.Time.Sum, row.Stalls, row.VMMExits, row.VMMTime}).To(Equal([]uint64{70, 2, 3, 6e6, 3, 3, 500}))
		}
		Expect(keys).To(ConsistOf(result.Key{Event: result.VMExit, Reason: "EPT_MISCONFIG"},
			result.Key{Event: result.MMIO, Reason: "0xfed00000:W"}, result.Key{Event: result.IOPort, Reason: "0x80:POUT"}))
	})
})
