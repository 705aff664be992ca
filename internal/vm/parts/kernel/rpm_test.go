package kernel

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/testkit"
)

var _ = Describe("unpacking an RPM", func() {
	var outside, dir string
	unpacked := func(data []byte) error {
		outside = GinkgoT().TempDir()
		dir = filepath.Join(outside, "tree")
		Expect(os.Mkdir(dir, 0o755)).To(Succeed())
		Expect(os.WriteFile(outside+"/p.rpm", data, 0o644)).To(Succeed())
		return unpackRPM(context.Background(), outside+"/p.rpm", dir)
	}

	// testdata/make.sh has rpmbuild write these.
	DescribeTable("gives its files, and never part of them without an error", func(compression string) {
		data, err := os.ReadFile("testdata/" + compression + ".rpm")
		Expect(err).NotTo(HaveOccurred())
		Expect(unpacked(data)).To(Succeed())
		for _, name := range []string{"first", "hard", "soft"} {
			Expect(os.ReadFile(dir + "/lib/" + name)).To(BeEquivalentTo("contents\n"))
		}
		for _, length := range []int{50, 200, len(data) - 40} {
			Expect(unpacked(data[:length])).To(MatchError(ContainSubstring("cannot unpack")), fmt.Sprint(length))
		}
	}, Entry(nil, "zstd"), Entry(nil, "xz"), Entry(nil, "gz"))

	const regular, symlink, device = 0o104755, 0o120777, 0o020666
	It("refuses a path that leaves the tree", func() {
		Expect(unpacked(testkit.RPM(testkit.RPMOf("./a/../../escaped", regular, "x")))).To(MatchError(ContainSubstring("outside its own tree")))
		Expect(outside + "/escaped").NotTo(BeAnExistingFile())
	})

	It("keeps absolute paths and links inside the tree, and makes no device or setuid file", func() {
		Expect(unpacked(testkit.RPM(testkit.RPMOf("/abs", regular, "x"), testkit.RPMOf("./up", symlink, "../../.."), testkit.RPMOf("./up/escaped", regular, "y"), testkit.RPMOf("./dev", device, "")))).To(Succeed())
		Expect(filepath.Glob(outside + "/*")).To(HaveLen(2))
		Expect(filepath.Glob(dir + "/*")).To(Equal([]string{dir + "/abs", dir + "/escaped", dir + "/up"}))
		Expect(os.Stat(dir + "/abs")).To(HaveField("Mode()", WithTransform(func(m os.FileMode) os.FileMode { return m & os.ModeSetuid }, BeZero())))
	})

	It("says what is not an RPM", func() {
		Expect(unpacked([]byte("<html>404</html>"))).To(MatchError(ContainSubstring("not a whole RPM package")))
		Expect(unpacked(append(testkit.RPM()[:128], "BZh91AY"+string(make([]byte, 200))...))).To(MatchError(ContainSubstring("zstd, xz or gzip")))
	})
})

func FuzzUnpack(f *testing.F) {
	f.Add(testkit.RPM(testkit.RPMOf("./a", 0o100644, "text"), testkit.RPMOf("./b", 0o120777, "a")))
	f.Fuzz(func(t *testing.T, data []byte) {
		_ = unpack(context.Background(), bufio.NewReader(bytes.NewReader(data)), t.TempDir()) // It must not panic.
	})
}
