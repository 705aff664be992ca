package catalog

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("a tree of tests", func() {
	var dir string
	BeforeEach(func() { dir = GinkgoT().TempDir() })
	write := func(name, text string) {
		Expect(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o755)).To(Succeed())
	}

	It("has the built tests of unittests.cfg that its own runner would run", func() {
		write("x86/a.flat", "")
		write("x86/unittests.cfg", `# [comment]
[old]
file = a.flat
smp = 3
extra_params = -cpu max -append 'one two'
timeout = 30
check = /sys/module/kvm/parameters/x=Y
[new]
file = a.flat
test_args = three
qemu_params = """-cpu host
  -m 256"""
[shell]
file = a.flat
extra_params = -m $(free)
[unbuilt]
file = b.flat
[other]
file = a.flat
arch = i386
[manual]
file = a.flat
groups = nodefault
`)
		tests, err := Select(nil, "", nil, []string{dir})
		Expect(names(tests), err).To(Equal([]string{"kut-old", "kut-new", "kut-shell"}))
		Expect(strings.Join(tests[0].User.Command, "|")).To(HaveSuffix("-kernel|x86/a.flat|-smp|3|-cpu|max|-append|one two"))
		Expect(tests[0].User).To(And(HaveField("Timeout", 30*time.Second), HaveField("Test.Needs", HaveLen(1))))
		Expect(strings.Join(tests[1].User.Command, "|")).To(HaveSuffix("-cpu|host|-m|256|-append|three"))
		Expect(tests[1].Unsupported("amd64")).To(BeEmpty())
		Expect(tests[1].Unsupported("arm64")).NotTo(BeEmpty())
		Expect(tests[2].Unsupported("amd64")).To(ContainSubstring("scripts"))
		Expect(Select([]string{"kut-new"}, "", nil, []string{dir})).To(HaveLen(1))
	})

	It("has the programs among the selftests", func() {
		if runtime.GOOS != "linux" {
			Skip("this program stands in for a selftest")
		}
		write("script.sh", "#!/bin/sh\n")
		Expect(ReadTests(dir)).Error().To(MatchError(ContainSubstring("no built tests")))
		self, err := os.Executable()
		Expect(self, err).To(BeAnExistingFile())
		Expect(os.Symlink(self, filepath.Join(dir, "some_test"))).To(Succeed())
		Expect(ReadTests(dir)).To(WithTransform(names, Equal([]string{"selftest-some_test"})))
	})
})
