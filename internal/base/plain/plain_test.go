package plain

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/kballard/go-shellquote"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
)

func TestSpecs(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "plain")
}

var _ = It("escapes in JSON whatever does not print, and keeps the value", func() {
	const text = "a\x1b\x7f\u009b2J\u202e\U000e0041 µs"
	var out bytes.Buffer
	Expect(NewEncoder(&out).Encode(text)).To(Succeed())
	Expect(out.String()).To(Equal(`"a\u001b\u007f\u009b2J\u202e\udb40\udc41 µs"` + "\n"))
	var back string
	Expect(json.Unmarshal(out.Bytes(), &back)).To(Succeed())
	Expect(back).To(Equal(text))
})

var _ = Describe("a limit", func() {
	const limit = 1 << 20

	DescribeTable("lets a stream be written exactly if it can be read", func(size int, fits bool) {
		text := strings.Repeat("kvmbench", size)[:size]
		_, writeErr := io.WriteString(Limit(io.Discard, limit), text)
		read, readErr := ReadAll(iotest.HalfReader(strings.NewReader(text)), limit)
		Expect([]bool{writeErr == nil, readErr == nil, string(read) == text}).To(HaveEach(fits))
	}, Entry(nil, 0, true), Entry(nil, 4096, true), Entry(nil, limit, true), Entry(nil, limit+1, false))

	It("refuses a large file without reading it", func() {
		f, err := os.Create(GinkgoT().TempDir() + "/large")
		Expect(err).NotTo(HaveOccurred())
		defer f.Close()
		Expect(f.Truncate(limit + 1)).To(Succeed())
		for _, r := range []io.Reader{f, Sized{f, limit + 1}} {
			Expect(ReadAll(r, limit)).Error().To(MatchError(ContainSubstring("limit of 1 MiB")))
		}
		Expect(f.Seek(0, io.SeekCurrent)).To(BeZero())
	})
})

var _ = Describe("masks", func() {
	DescribeTable("hide a secret in a command's words and in any text, and keep the rest", func(kept string, words ...string) {
		other := strings.Split(strings.ReplaceAll(strings.Join(words, "\n"), "hunter2", "hunter3"), "\n")
		masked := MaskWords(words)
		Expect(masked).NotTo(Equal(MaskWords(other)))
		Expect(MaskWords(masked)).To(Equal(masked))
		for _, text := range []string{strings.Join(masked, " "), Mask("it failed: " + shellquote.Join(words...) + " -S")} {
			Expect(text).To(And(Not(ContainSubstring("hunter")), Not(ContainSubstring("tail")), ContainSubstring(kept)))
			Expect(IsMasked(text)).To(BeTrue())
			Expect(Mask(text)).To(Equal(text))
		}
	},
		Entry(nil, "secret,id=s0,data=", "-object", "secret,id=s0,data=hunter2"),
		Entry(nil, ",format=raw", "--qemu-arg=secret,data=hunter2,,tail=1 tail,format=raw"),
		Entry(nil, "id=s0", "-object", "data=hunter2,id=s0,qom-type=secret"),
		Entry(nil, "s0", "-object", `{"qom-type": "secret", "id": "s0", "data": "hunter2 tail"}`),
		Entry(nil, ",port=5900", "-spice", "password=hunter2,port=5900"),
		Entry(nil, "@host/disk", "-drive", "file=https://me:hunter2@host/disk"),
		Entry(nil, "opt/com.example", "-fw_cfg", "name=opt/com.example,string=hunter2"),
		Entry(nil, " quiet", "--append=rd.iscsi.password=hunter2,tail quiet"),
		Entry(nil, " quiet", "-append", `ROOTPW="hunter2 tail" quiet`),
		Entry(nil, "@10.0.0.1", "--append=netroot=iscsi:me:hunter2@10.0.0.1::::iqn"),
		Entry(nil, "--fast", "./bench", "--api-token", "hunter2", "--fast"),
		Entry(nil, "./bench", "env", "AWS_SECRET_ACCESS_KEY=hunter2", "./bench"))

	It("give a value the same mask in a flag and on the host's command line", func() {
		Expect(Mask("ro password=x quiet")).To(ContainSubstring(strings.TrimPrefix(MaskWords([]string{"--append=password=x"})[0], "--append=")))
	})

	It("leave other settings alone", func() {
		const cmdline = "root=UUID=1 rootflags=data=ordered iommu.passthrough=1 vconsole.keymap=us kvm.halt_poll_ns=0 nopvspin=1 bypass=1 --key time"
		Expect(Mask(cmdline)).To(Equal(cmdline))
	})

	It("hide a secret that is written in pieces", func() {
		out := gbytes.NewBuffer()
		w := MaskLines(out)
		for _, piece := range []string{"a\nCommand line: pass", "word=hun", "ter2\r\ntoken=hun", "ter2"} {
			Expect(io.WriteString(w, piece)).To(Equal(len(piece)))
		}
		Expect(w.Close()).To(Succeed())
		Expect(string(out.Contents())).To(MatchRegexp(`^a\nCommand line: password=masked-\w{6}\r\ntoken=masked-\w{6}$`))
	})
})
