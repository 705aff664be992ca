package bochs

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("a saved host", func() {
	var (
		dir, state string
		saver      *Saver
	)
	// show plays the debugger as far as its list of the blocks in use.
	show := func(names []string) (passed []string) {
		text := "@kvmbench a frame\n(0) Caught read watch point at 0x000040000000\n"
		for _, name := range names {
			text += fmt.Sprintf("show param name: <%s>\n%[1]s = {\n  port = {\n    fifo = 'binary data size=16'\n    level = 3\n  }\n}\n", name)
		}
		text += "memory = {\n  mapping = {\n    blk0 = 7\n    blk1 = -1\n    blk9 = 0\n    blk8192 = 8\n  }\n}\n"
		for line := range strings.Lines(text) {
			if !saver.Take(strings.TrimSuffix(line, "\n")) {
				passed = append(passed, line)
			}
		}
		Expect(os.ReadFile(filepath.Join(dir, "dumps"))).To(BeEquivalentTo(
			"writemem \"block0\" 0xffff888000000000 131072\nwritemem \"block1\" 0xffff888000120000 131072\n"), "all but the inbox")
		return passed
	}
	copied := func(i, size int) {
		Expect(os.WriteFile(filepath.Join(dir, fmt.Sprint("block", i)), bytes.Repeat([]byte{'a' + byte(i)}, size), 0o644)).To(Succeed())
	}
	BeforeEach(func() {
		var err error
		dir, state = GinkgoT().TempDir(), GinkgoT().TempDir()
		saver, err = NewSaver(dir)
		Expect(err).NotTo(HaveOccurred())
		copied(0, blockSize)
		copied(1, blockSize)
	})

	It("is restored with each block at its address, beside what is handed in", func() {
		Expect(saver.Reached()).To(BeFalse())
		Expect(show(devices)).To(ConsistOf("@kvmbench a frame\n"))
		Expect(saver.Reached()).To(BeTrue())
		Expect(saver.Write(state)).To(Succeed())

		other, input := GinkgoT().TempDir(), strings.Repeat("i", blockSize+1)
		Expect(Host{Memory: 2048}.Restore(other, state, func(w io.Writer) error {
			_, err := io.WriteString(w, input)
			return err
		})).To(Succeed())
		ram, err := os.ReadFile(filepath.Join(other, "ram"))
		Expect(err).NotTo(HaveOccurred())
		// Bochs reads each block that the list names from that block's own place in the image.
		backing, places := map[int]string{}, map[int]int{}
		list, err := os.ReadFile(filepath.Join(other, "memory"))
		Expect(err).NotTo(HaveOccurred())
		for line := range strings.Lines(string(list)) {
			var block, place int
			if _, err := fmt.Sscanf(line, "blk%d = %d", &block, &place); err != nil {
				continue
			}
			places[block] = place
			if place >= 0 && block*blockSize < len(ram) {
				backing[place] = string(ram[block*blockSize:][:blockSize])
			}
		}
		starts := map[int]string{}
		for block, place := range places {
			if place >= 0 {
				starts[block*blockSize] = backing[place][:2]
			}
		}
		Expect(starts).To(Equal(map[int]string{0: "aa", 0x120000: "bb", InboxAt: "ii", InboxAt + blockSize: "i\x00"}))
		Expect(ram).To(HaveLen(4 * blockSize))
		Expect(os.ReadFile(filepath.Join(other, "commands"))).To(MatchRegexp(`^(restore "\w+" "\."\n)+source orders\n`))
		Expect(os.ReadFile(filepath.Join(other, "serial"))).To(BeEquivalentTo("serial = {\n  port = {\n    level = 3\n  }\n}\n"))
	})

	It("is not written without every device", func() {
		show(devices[1:])
		Expect(saver.Write(state)).To(MatchError(ContainSubstring("did not print the state of pc_system")))
	})

	It("is not written without all of its RAM", func() {
		show(devices)
		copied(1, 4096)
		Expect(saver.Write(state)).To(MatchError(ContainSubstring("did not copy the RAM at 0x120000")))
	})
})
