package tracefmt_test

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/trace/pair"
	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
)

// layouts maps a tracepoint to its fields in order, each as NAME/BYTES. These are
// constructed from the kernels' declarations, and not recorded.
type layouts map[string]string

func (l layouts) with(newer layouts) layouts {
	all := maps.Clone(l)
	maps.Copy(all, newer)
	return all
}

var (
	everywhere = layouts{"kvm_userspace_exit": "reason/4 errno/4", "kvm_mmio": "type/4 len/4 gpa/8 val/8"}

	x86In418 = everywhere.with(layouts{
		"kvm_entry": "vcpu_id/4", "kvm_exit": "exit_reason/4 guest_rip/8 isa/4 info1/8 info2/8",
		"kvm_pio": "rw/4 port/4 size/4 count/4 val/4", "kvm_msr": "write/4 ecx/4 data/8 exception/1",
		"kvm_hypercall": "nr/8 a0/8 a1/8 a2/8 a3/8", "kvm_hv_hypercall": "rep_cnt/2 rep_idx/2 ingpa/8 outgpa/8 code/2 fast/1",
	})
	x86In54  = x86In418.with(layouts{"kvm_exit": "exit_reason/4 guest_rip/8 isa/4 info1/8 info2/8 vcpu_id/4"})
	x86In514 = x86In54.with(layouts{
		"kvm_entry": "vcpu_id/4 rip/8", "kvm_exit": "exit_reason/4 guest_rip/8 isa/4 info1/8 info2/8 intr_info/4 error_code/4 vcpu_id/4",
	})
	// RHEL 9 has later kernels' fields under the number 5.14.
	x86InRHEL9 = x86In514.with(layouts{
		"kvm_entry":        "vcpu_id/4 rip/8 immediate_exit/1 intr_info/4 error_code/4",
		"kvm_exit":         "exit_reason/4 guest_rip/8 isa/4 info1/8 info2/8 intr_info/4 error_code/4 vcpu_id/4 requests/8",
		"kvm_hv_hypercall": "rep_cnt/2 rep_idx/2 ingpa/8 outgpa/8 code/2 var_cnt/2 fast/1",
	})

	// These are the same in 4.18, 5.4 and 5.14.
	arm64Layouts = everywhere.with(layouts{
		"kvm_entry": "vcpu_pc/8", "kvm_exit": "ret/4 esr_ec/4 vcpu_pc/8", "kvm_hvc_arm64": "vcpu_pc/8 r0/8 imm/8", "kvm_wfx_arm64": "vcpu_pc/8 is_wfe/1",
	})
	powerLayouts = everywhere.with(layouts{
		"kvm_guest_enter": "vcpu_id/4 pc/8 pending_exceptions/8 ceded/1", "kvm_guest_exit": "vcpu_id/4 trap/4 pc/8 msr/8 ceded/1",
		"kvm_hcall_enter": "vcpu_id/4 req/8 gpr4/8 gpr5/8 gpr6/8 gpr7/8",
	})
)

// What RHEL 9's and real-time kernels add to the start of every event moves all other fields.
const (
	lazy     = "common_preempt_lazy_count/1"
	realTime = "common_migrate_disable/1 common_preempt_lazy_count/1"
)

// formats returns the text of the format files.
func (l layouts) formats(common string) string {
	var text strings.Builder
	for id, name := range slices.Sorted(maps.Keys(l)) {
		fmt.Fprintf(&text, "name: %s\nID: %d\nformat:\n", name, 1000+id)
		offset := 0
		for _, group := range []string{"common_type/2 common_flags/1 common_preempt_count/1 common_pid/4 " + common, l[name]} {
			for field := range strings.FieldsSeq(group) {
				name, digit, _ := strings.Cut(field, "/")
				size := int(digit[0] - '0')
				offset += -offset & (size - 1)
				fmt.Fprintf(&text, "\tfield:u%d %s;\toffset:%d;\tsize:%d;\tsigned:0;\n", 8*size, name, offset, size)
				offset += size
			}
			offset += -offset & 3
			text.WriteString("\n")
		}
		text.WriteString("print fmt: \"\"\n")
	}
	return text.String()
}

// encode makes the event that "NAME FIELD=VALUE..." describes. All other bytes are noise.
func encode(formats []tracefmt.Format, line string) []byte {
	words := strings.Fields(line)
	format := formats[slices.IndexFunc(formats, func(f tracefmt.Format) bool { return f.Name == words[0] })]
	raw := slices.Repeat([]byte{0xa5}, 96)
	for _, word := range append(words[1:], "common_pid=77", "vcpu_id=3", fmt.Sprint("common_type=", format.ID)) {
		name, text, _ := strings.Cut(word, "=")
		value, _ := strconv.ParseUint(text, 0, 64)
		field := format.Fields[name]
		copy(raw[field.Offset:][:field.Size], binary.LittleEndian.AppendUint64(nil, value))
	}
	return raw
}

// A script is events 100 ns apart, and the rows that they make.
type script struct {
	arch, events string
	rows         []string
}

var (
	x86Script = script{"amd64", `kvm_entry
		kvm_exit isa=1 exit_reason=30; kvm_pio rw=1 port=0x80; kvm_userspace_exit; kvm_entry
		kvm_exit isa=1 exit_reason=31; kvm_msr write=0 ecx=0x1b; kvm_entry
		kvm_exit isa=1 exit_reason=18; kvm_hv_hypercall code=0x5d; kvm_entry
		kvm_exit isa=2 exit_reason=0x81; kvm_hypercall nr=1; kvm_entry
		kvm_exit isa=2 exit_reason=0x400; kvm_mmio type=1 gpa=0xfec00000; kvm_entry
		kvm_exit isa=1 exit_reason=12; kvm_entry`,
		[]string{"IO_INSTRUCTION 300", "0x80:POUT 300", "MSR_READ 200", "0x1b:R 200", "VMCALL 200", "HVCALL_SIGNAL_EVENT 200",
			"hypercall 200", "KVM_HC_VAPIC_POLL_IRQ 200", "npf 200", "0xfec00000:R 200", "HLT idle 100"}}
	arm64Script = script{"arm64", `kvm_entry
		kvm_exit ret=2 esr_ec=0x16; kvm_hvc_arm64 r0=0x84000000; kvm_entry
		kvm_exit ret=2 esr_ec=1; kvm_wfx_arm64 is_wfe=0; kvm_entry
		kvm_exit ret=0 esr_ec=1; kvm_entry`,
		[]string{"HVC64 200", "PSCI_VERSION 200", "WFx idle 200", "IRQ 100"}}
	powerScript = script{"ppc64le", `kvm_guest_enter
		kvm_guest_exit trap=0xc00 ceded=0; kvm_hcall_enter req=0x58; kvm_userspace_exit; kvm_guest_enter
		kvm_guest_exit trap=0x980 ceded=1; kvm_guest_enter`,
		[]string{"SYSCALL 300", "H_PUT_TERM_CHAR 300", "HV_DECREMENTER idle 100"}}
)

var _ = DescribeTable("events laid out as an older kernel's", func(kernel layouts, common string, s script) {
	formats, err := tracefmt.ParseAll(kernel.formats(common))
	Expect(err).NotTo(HaveOccurred())
	decoder, engine := tracefmt.NewDecoder(tracefmt.Order{}, formats), pair.New(pair.Options{})
	Expect(decoder.Arch).To(BeIdenticalTo(arch.ByName(s.arch)))
	for _, tracepoint := range decoder.Arch.Traced() {
		if tracepoint.Need == arch.Required {
			Expect(kernel).To(HaveKey(tracepoint.Name))
		}
	}
	engine.Arch = decoder.Arch
	for i, line := range strings.Split(strings.ReplaceAll(s.events, "\n", ";"), ";") {
		var events [2]arch.Event
		Expect(decoder.Decode(&tracefmt.Sample{Time: 1000 + 100*uint64(i), Raw: encode(formats, line)}, &events)).NotTo(BeZero(), line)
		engine.Add(&events[0])
	}
	boot := engine.Finish()
	var rows []string
	for _, row := range boot.Rows {
		rows = append(rows, fmt.Sprint(row.Reason, map[bool]string{true: " idle ", false: " "}[row.Idle], row.Time.Sum))
		Expect(row.VCPU).To(Equal(cmp.Or(map[string]int{"arm64": -1}[s.arch], 3)))
	}
	Expect(rows).To(ConsistOf(s.rows))
	Expect(boot.Losses).To(BeZero())
},
	Entry("x86, 4.18", x86In418, "", x86Script),
	Entry("x86, 5.4", x86In54, "", x86Script),
	Entry("x86, 5.14, and RHEL 8's backports to 4.18", x86In514, "", x86Script),
	Entry("x86, RHEL 8 real-time", x86In514, realTime, x86Script),
	Entry("x86, RHEL 9", x86InRHEL9, lazy, x86Script),
	Entry("arm64, 4.18 to 5.14", arm64Layouts, "", arm64Script),
	Entry("arm64, RHEL 9", arm64Layouts, lazy, arm64Script),
	Entry("POWER, 4.18 to 5.14", powerLayouts, "", powerScript),
)
