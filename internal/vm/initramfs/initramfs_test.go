package initramfs

import (
	"bytes"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zstd"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// unpack reads an archive as the kernel does, and returns each name's mode and contents.
func unpack(a *Archive) map[string]string {
	GinkgoHelper()
	path := filepath.Join(GinkgoT().TempDir(), "a.cpio")
	Expect(a.WriteFile(path)).To(Succeed())
	data, err := os.ReadFile(path)
	Expect(err).NotTo(HaveOccurred())
	files := map[string]string{".": "40777 "}
	for {
		Expect(string(data[:6])).To(Equal("070701"))
		field := func(i int) int64 {
			n, err := strconv.ParseInt(string(data[6+8*i:14+8*i]), 16, 64)
			Expect(err).NotTo(HaveOccurred())
			return n
		}
		name, start := string(data[110:110+field(11)-1]), (110+field(11)+3)&^3
		if name == "TRAILER!!!" {
			Expect(data[start:]).To(BeEmpty())
			return files
		}
		Expect(files[filepath.Dir(name)]).To(Equal("40777 "), "the folder of %s must come first", name)
		files[name] = strconv.FormatInt(field(1), 8) + " " + string(data[start:start+field(6)])
		data = data[(start+field(6)+3)&^3:]
	}
}

var _ = Describe("an archive", func() {
	It("holds names and contents of every length, with one folder for programs", func() {
		a := New()
		for n := range 5 {
			a.AddData("/deep/er/x"+strings.Repeat("x", n), []byte("12345"[:n]))
		}
		a.AddData("/bin/tool", []byte("first"))
		a.AddData("/usr/sbin/tool", []byte("second"))
		a.AddData("/binary", nil)
		a.AddLink("/init", "/bin/tool")
		Expect(unpack(a)).To(And(
			HaveKeyWithValue("deep/er/x", "100755 "), HaveKeyWithValue("deep/er/xxxx", "100755 123"), HaveKey("binary"),
			HaveKeyWithValue("usr/bin/tool", "100755 second"), HaveKeyWithValue("bin", "120777 /usr/bin"),
			HaveKeyWithValue("init", "120777 /bin/tool"), HaveKeyWithValue("dev/console", "20600 ")))
	})

	It("is compressed only for a loader that it would not fit, and refused if that is not enough", func() {
		a, path := New(), filepath.Join(GinkgoT().TempDir(), "a.cpio")
		a.AddData("/zeros", make([]byte, 4<<20))
		written := func(most int64) []byte {
			Expect(a.WriteFileWithin(path, most)).To(Succeed())
			data, _ := os.ReadFile(path)
			return data
		}
		whole := written(0)
		Expect(bytes.Equal(written(8<<20), whole)).To(BeTrue())
		decoder, _ := zstd.NewReader(nil)
		unpacked, err := decoder.DecodeAll(written(2<<20), nil)
		Expect(bytes.Equal(unpacked, whole), err).To(BeTrue())
		Expect(a.WriteFileWithin(path, 64)).To(MatchError(ContainSubstring("even when compressed")))
	})

	It("takes a whole folder, follows its links, and fails if a file has gone since", func() {
		dir, a := GinkgoT().TempDir(), New()
		Expect(os.WriteFile(dir+"/file", []byte("text"), 0o600)).To(Succeed())
		Expect(os.Symlink("file", dir+"/link")).To(Succeed())
		Expect(a.AddFile("/data", dir)).To(Succeed())
		Expect(a.Size() - New().Size()).To(BeEquivalentTo(8))
		Expect(unpack(a)).To(And(HaveKeyWithValue("data/file", "100755 text"), HaveKeyWithValue("data/link", "100755 text")))
		Expect(os.Remove(dir + "/file")).To(Succeed())
		Expect(a.WriteFile(dir + "/out")).To(MatchError(ContainSubstring("packing data/file")))
	})

	It("carries a program with the libraries that the loader itself lists", func() {
		listed, err := exec.Command("ldd", "/bin/ls").Output()
		Expect(err).NotTo(HaveOccurred())
		a := New()
		Expect(a.AddProgram("/bin/ls", "/", "/bin/ls")).To(Succeed())
		names := slices.Collect(maps.Keys(unpack(a)))
		Expect(string(listed)).To(ContainSubstring("=>"))
		for line := range strings.Lines(string(listed)) {
			if strings.Contains(line, "/") {
				Expect(names).To(ContainElement("usr/lib/" + filepath.Base(strings.Fields(line)[0])))
			}
		}
		Expect(Resolve(GinkgoT().TempDir(), "/bin/ls")).Error().To(MatchError(ContainSubstring("/bin/ls needs ld")))
	})
})

var _ = It("keeps its C library when a program of this machine joins, unless that is too old", func() {
	p, err := Resolve("/", "/bin/sh")
	Expect(err).NotTo(HaveOccurred())
	if p.Libraries["libc.so.6"] == "" {
		Skip("this machine's shell does not use glibc")
	}
	libc, err := os.ReadFile(p.Libraries["libc.so.6"])
	Expect(err).NotTo(HaveOccurred())
	after := func(own string) string {
		a, path := New(), filepath.Join(GinkgoT().TempDir(), "libc")
		Expect(os.WriteFile(path, []byte(own), 0o644)).To(Succeed())
		Expect(a.AddProgram("/usr/bin/first", "/", "/bin/sh")).To(Succeed())
		Expect(a.AddFile("/usr/lib/libc.so.6", path)).To(Succeed())
		Expect(a.AddBeside("/second", "/bin/sh")).To(Succeed())
		return a.entries["/usr/lib/libc.so.6"].source
	}
	Expect(after(string(libc))).To(HaveSuffix("/libc"))
	Expect(after(strings.ReplaceAll(string(libc), "GLIBC_2.", "GLIBC_1."))).NotTo(HaveSuffix("/libc"))
})
