package boot

import (
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("a test's outcome", func() {
	const unit, selftest = true, false
	DescribeTable("is a pass or a failure", func(unit bool, status int, output, failure string) {
		Expect(outcome(unit, status, output)).To(Equal(failure))
	},
		Entry(nil, unit, 127, "enabling apic\nUnhandled exception 13 #GP at ip 0x4\nerror_code=0\n\tSTACK: @4 5", "Unhandled exception 13 #GP at ip 0x4"),
		Entry(nil, unit, 1, "enabling apic\r\nXFAIL: known\r\nSUMMARY: 1 tests\r\n", ""),
		Entry(nil, unit, 0, "PASS: a\nEXIT: STATUS=1\n", ""),
		Entry(nil, unit, 3, "XFAIL: known\nFAIL: EFER\nSUMMARY: 2 tests, 1 unexpected failures\n", "FAIL: EFER"),
		Entry(nil, unit, 0, "enabling apic\n", `it ended with the status 0, after "enabling apic"`),
		Entry(nil, selftest, 0, "", ""),
		Entry(nil, selftest, 254, "==== Test Assertion Failure ====\n  x.c:12: r == 0\n  pid=1\n", "x.c:12: r == 0"))

	DescribeTable("is unsupported", func(unit bool, status int, output, why string) {
		Expect(outcome(unit, status, output)).Error().To(And(MatchError(ErrUnsupported), MatchError(ContainSubstring(why))))
	},
		Entry(nil, unit, 77, "enabling apic\nSKIP: no PKU\nSUMMARY: 1 tests, 1 skipped\n", "no PKU"),
		Entry(nil, unit, 1, "qemu: no such CPU\n", "no such CPU"),
		Entry(nil, selftest, 4, "1..0 # SKIP - Requirement not met: VMX\n", "VMX"))
})

var _ = DescribeTable("vmexit.flat's loops are shortened in a copy, if their limit is found once", func(code, want string) {
	dir := GinkgoT().TempDir()
	original := filepath.Join(dir, "vmexit.flat")
	Expect(os.WriteFile(original, []byte(code), 0o644)).To(Succeed())
	s := &Spec{Files: []string{original}, Argv: []string{"qemu", "-kernel", original}}
	Expect(s.shortenLoops(filepath.Join(dir, "copy"))).To(Succeed())
	Expect(os.ReadFile(s.Argv[2])).To(BeEquivalentTo(want))
	Expect(s.Files).To(ConsistOf(s.Argv[2]))
	Expect(os.ReadFile(original)).To(BeEquivalentTo(code))
},
	Entry("in RAX", "a\x48\x3d\xff\xff\xff\x3fb", "a\x48\x3d\xff\xff\xff\x03b"),
	Entry("in RDX", "\x48\x81\xfa\xff\xff\xff\x3f", "\x48\x81\xfa\xff\xff\xff\x03"),
	Entry("twice", "\x48\x3d\xff\xff\xff\x3f\x48\x3d\xff\xff\xff\x3f", "\x48\x3d\xff\xff\xff\x3f\x48\x3d\xff\xff\xff\x3f"),
	Entry("as another operand", "\x25\xff\xff\xff\x3f", "\x25\xff\xff\xff\x3f"))
