package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/cli"
	"github.com/kvmbench/kvmbench/result"
)

func run(args ...string) (stdout, stderr string, err error) {
	var out, warnings strings.Builder
	root := cli.New()
	root.SetArgs(args)
	root.SetOut(&out)
	root.SetErr(&warnings)
	err = root.Execute()
	return out.String(), warnings.String(), err
}

func recording(name string) string { return recordings + "/" + name + ".perf.data.xz" }

var _ = Describe("import", func() {
	It("makes each file a boot, warns of losses, and takes its own output", func() {
		path := filepath.Join(GinkgoT().TempDir(), "result.json")
		_, warnings, err := run("import", recording("x86-6.1-zstd"), recording("x86-6.1-lost"), "-o", path, "--workload", "web")
		Expect(err).NotTo(HaveOccurred())
		Expect(warnings).To(ContainSubstring("3,710 events were lost"))
		stored, err := result.ReadFile(path)
		Expect(err).NotTo(HaveOccurred())
		Expect(stored.Origin).To(And(HaveField("Arch", "amd64"), HaveField("Capture", "perf_event"), HaveField("Kernel", HavePrefix("6.1."))))
		Expect(stored.Workload("web").Boots).To(HaveLen(2))

		out, _, err := run("import", path, recording("x86-6.1-pipe"))
		Expect(err).NotTo(HaveOccurred())
		again, err := result.Read(strings.NewReader(out))
		Expect(err).NotTo(HaveOccurred())
		Expect(again.Workload("trace").Boots).To(HaveLen(3))
	})

	It("leaves the output alone when a file cannot be read", func() {
		path := filepath.Join(GinkgoT().TempDir(), "result.json")
		Expect(os.WriteFile(path, []byte("old"), 0o600)).To(Succeed())
		_, _, err := run("import", recording("x86-6.1-lost"), "missing", "-o", path)
		Expect(err).To(MatchError(os.ErrNotExist))
		Expect(os.ReadFile(path)).To(BeEquivalentTo("old"))
	})
})

var _ = DescribeTable("a mistake is refused with its cause", func(cause string, args ...string) {
	_, _, err := run(args...)
	Expect(err).To(MatchError(ContainSubstring(cause)))
},
	func(cause string, _ ...string) string { return cause },
	Entry(nil, "name the traces", "import"),
	Entry(nil, "named twice", "import", "a", "./a"),
	Entry(nil, "is also an input", "import", "record.go", "-o", "record.go"),
	Entry(nil, "is also an input", "import", "a", "--formats", "record.go", "-o", "record.go"),
	Entry(nil, `has the arch "arm64"`, "import", recording("x86-6.1-lost"), recording("arm64-6.1-micro")),
	Entry(nil, "leave out the filters", "import", recording("x86-6.1-lost"), "--vcpu", "9"),
	Entry(nil, "one or the other", "record", "-a", "-p", "1"),
	Entry(nil, "no process or thread 99999999", "record", "-p", "99999999"),
	Entry(nil, "no user", "record", "-u", "no such user"),
	Entry(nil, "not a list of CPUs", "record", "-C", "3-1"),
	Entry(nil, "not a buffer size", "record", "-m", "2G"),
	Entry(nil, "not a length of time", "record", "--duration", "0"),
	Entry(nil, "name the same file", "record", "-o", "a", "--raw", "a"),
	Entry(nil, "folder does not exist", "record", "-o", "missing/a"),
	Entry(nil, "cannot run the command", "record", "-o", "-", "no such command"))

var _ = It("import dates a trace by its file, and keeps the date of a recording", func() {
	trace, stored := filepath.Join(GinkgoT().TempDir(), "trace.txt"), filepath.Join(GinkgoT().TempDir(), "stored.json")
	Expect(os.WriteFile(trace, []byte("qemu 7 [000] 1.000001000: kvm:kvm_exit: vcpu 0 reason CPUID rip 0x1000 info 0 0\nqemu 7 [000] 1.000003000: kvm:kvm_entry: vcpu 0\n"), 0o666)).To(Succeed())
	then := time.Date(2025, 3, 4, 5, 6, 7, 0, time.UTC)
	Expect(os.Chtimes(trace, then, then)).To(Succeed())
	Expect(run("import", trace, "-o", stored)).Error().NotTo(HaveOccurred())
	out, _, err := run("import", stored)
	Expect(err).NotTo(HaveOccurred())
	Expect(result.Read(strings.NewReader(out))).To(HaveField("Created", then))
})
