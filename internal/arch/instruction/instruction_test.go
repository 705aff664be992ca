package instruction_test

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/arch/instruction"
	"github.com/kvmbench/kvmbench/internal/base/plain"
)

func TestInstruction(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "instruction")
}

var _ = Describe("an instruction set", func() {
	// The bytes in each file are those of the assembly beside them. A constant has the class that it selects.
	DescribeTable("gives each instruction its class", func(arch string) {
		set := instruction.For(arch)
		text, err := os.ReadFile("testdata/" + arch + ".txt")
		Expect(err).NotTo(HaveOccurred())
		seen := map[string]bool{}
		for line := range strings.Lines(string(text)) {
			fields := strings.Fields(line)
			code, err := hex.DecodeString(fields[1])
			Expect(err).NotTo(HaveOccurred())
			traits, kinds := set.Decode(code), []string{}
			if i := max(traits.Class, traits.Selects); i >= 0 {
				class := set.Classes()[i]
				kinds = append(kinds, class.Name)
				seen[class.Name], seen[cmp.Or(class.Within, class.Name)] = true, true
			}
			if traits.Returns {
				kinds = append(kinds, "returns")
			}
			if traits.Enters {
				kinds = append(kinds, "enters")
			}
			if traits.Mark != 0 {
				kinds = append(kinds, "mark"+strconv.Itoa(int(traits.Mark)))
			}
			Expect(strings.Join(kinds, "+")).To(Equal(strings.Trim(fields[0], "-")), line)
		}
		Expect(seen).To(HaveLen(set.ClassOfCall("", "_raw_write_lock")), "every class of instructions has an example")
	}, Entry(nil, "amd64"), Entry(nil, "arm64"), Entry(nil, "ppc64le"))

	DescribeTable("gives each call its class", func(function, class string) {
		set, name := instruction.For("amd64"), ""
		if i := set.ClassOfCall("", function); i >= 0 {
			name = set.Classes()[i].Name
		}
		Expect(name).To(Equal(class))
	},
		Entry(nil, "_raw_write_lock", "exclusive-lock"), Entry(nil, "_raw_write_lock_irq", "exclusive-lock"), Entry(nil, "bql_lock_impl", "exclusive-lock"),
		Entry(nil, "_raw_read_lock", ""), Entry(nil, "_raw_write_unlock", ""), Entry(nil, "mutex_lock_killable", "mutex"), Entry(nil, "pthread_mutex_lock", ""),
		Entry(nil, "synchronize_srcu", "rcu-wait"), Entry(nil, "synchronize_srcu_expedited", "rcu-wait-expedited"), Entry(nil, "call_rcu", ""),
		Entry(nil, "kvm_flush_remote_tlbs_range", "remote-tlb-flush"), Entry(nil, "kvm_make_all_cpus_request", "all-vcpus-request"))

	It("sees the MMU lock where it is inlined or a spinlock, and otherwise needs each kind of function", func() {
		arm, power, x86 := instruction.For("arm64"), instruction.For("ppc64le"), instruction.For("amd64")
		const nop, mov255ToW2, mov1ToW2, casaW2 = "\x1f\x20\x03\xd5", "\xe2\x1f\x80\x52", "\x22\x00\x80\x52", "\x62\x7e\xe3\x88"
		Expect(arm.InlineLock([]byte(mov255ToW2 + nop + casaW2))).To(Equal(2))
		Expect(arm.InlineLock([]byte(mov1ToW2 + casaW2))).To(Equal(-1))
		Expect(power.Classes()[power.ClassOfCall("kvmppc_create_pte", "_raw_spin_lock")].Name).To(Equal(instruction.ExclusiveLock))
		Expect(power.ClassOfCall("try_to_wake_up", "_raw_spin_lock")).To(Equal(-1))
		class, _ := instruction.Lookup(instruction.ExclusiveLock)
		onlySemaphores := func(kind *regexp.Regexp) bool { return kind.MatchString("down_write") }
		Expect([]bool{arm.Sees(class, onlySemaphores), power.Sees(class, onlySemaphores), x86.Sees(class, onlySemaphores)}).To(Equal([]bool{true, false, false}))
	})

	It("names no two classes alike, and the manual lists each with its cost", func() {
		manual, err := os.ReadFile("../../../docs/profile.md")
		Expect(err).NotTo(HaveOccurred())
		for _, arch := range []string{"amd64", "arm64", "ppc64le"} {
			for _, class := range instruction.For(arch).Classes() {
				found, _ := instruction.Lookup(class.Name)
				Expect(found.Holds).To(Equal(class.Holds))
				cost := class.Cost
				if class.Priced() {
					cost = plain.Value(class.Cycles.Low, "") + " to " + plain.Value(class.Cycles.High, "")
				}
				Expect(string(manual)).To(ContainSubstring("`%s` | %s | %s |", class.Name, class.Holds, cost))
				if wider, is := instruction.Lookup(class.Within); is {
					Expect(wider.Cycles.Low <= class.Cycles.Low && class.Cycles.High <= wider.Cycles.High).To(BeTrue(), class.Name)
				}
			}
		}
	})

	It("has POWER marks that a guest of either byte order can run", func() {
		for _, code := range instruction.For("ppc64le").Marks {
			Expect(binary.BigEndian.Uint32([]byte(code))).To(Equal(binary.LittleEndian.Uint32([]byte(code))))
		}
	})
})
