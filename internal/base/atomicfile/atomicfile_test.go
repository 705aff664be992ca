package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/renameio/v2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestSpecs(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "atomicfile")
}

var _ = Describe("a file that exists", func() {
	BeforeEach(func() {
		GinkgoT().Chdir(GinkgoT().TempDir())
		Expect(os.WriteFile("old", []byte("old"), 0o600)).To(Succeed())
		Expect(os.Symlink("old", "link")).To(Succeed())
	})

	It("is untouched by a write that fails halfway", func() {
		Expect(Write("old", func(w io.Writer) error {
			_, _ = w.Write(make([]byte, 1<<20))
			return errors.New("cut short")
		})).To(MatchError("cannot write old: cut short"))
		Expect(os.ReadFile("old")).To(BeEquivalentTo("old"))
		Expect(os.ReadDir(".")).To(HaveLen(2))
	})

	It("loses what a killed write left at the next write beside it, but not what a live one holds", func() {
		killed, err := Create("old", renameio.WithExistingPermissions())
		Expect(err).NotTo(HaveOccurred())
		live, err := Create("old", renameio.WithExistingPermissions())
		Expect(err).NotTo(HaveOccurred())
		killed.folder.Leave()
		Expect(WriteBytes("other", nil)).To(Succeed())
		Expect(errors.Join(live.CloseAtomicallyReplace(), live.Cleanup())).To(Succeed())
		Expect(os.ReadDir(".")).To(HaveLen(3))
	})

	It("is replaced through a link, and keeps its permissions", func() {
		Expect(WriteBytes("link", []byte("new"))).To(Succeed())
		Expect(os.ReadFile("old")).To(BeEquivalentTo("new"))
		Expect(os.Stat("old")).To(HaveField("Mode()", os.FileMode(0o600)))
	})

	It("is refused as an output when it is an input by any name", func() {
		Expect(Check("link", "absent", "./old")).To(MatchError(ContainSubstring("also an input")))
		Expect(Check("other", "old")).To(Succeed())
		Expect(Check("absent/file")).To(MatchError(ContainSubstring("its folder does not exist")))
	})
})

var _ = It("keeps an old file under a second name", func() {
	path := filepath.Join(GinkgoT().TempDir(), "r.json")
	Expect(KeepOld(path)).To(Succeed())
	Expect(errors.Join(WriteBytes(path, []byte("old")), KeepOld(path), WriteBytes(path, []byte("new")))).To(Succeed())
	Expect(os.ReadFile(path + ".old")).To(BeEquivalentTo("old"))
})
