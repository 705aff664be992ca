package bochs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/s2"
)

// Restore writes to dir the files that make the host go on from a saved state, with
// what fill writes in its inbox.
func (h Host) Restore(dir, state string, fill func(io.Writer) error) error {
	list, err := os.ReadFile(filepath.Join(state, blocksFile))
	if err != nil {
		return err
	}
	saved, err := os.Open(filepath.Join(state, ramFile))
	if err != nil {
		return err
	}
	defer saved.Close()
	var inbox bytes.Buffer
	if err := fill(&inbox); err != nil {
		return err
	}
	inbox.Write(make([]byte, blockSize-inbox.Len()%blockSize))
	var blocks []int64
	for block := range int64(inbox.Len() / blockSize) {
		blocks = append(blocks, InboxAt/blockSize+block)
	}
	for text := range strings.FieldsSeq(string(list)) {
		at, _ := strconv.ParseInt(text, 0, 64) // The cache has checked its files.
		blocks = append(blocks, at/blockSize)
	}
	ram, err := os.Create(filepath.Join(dir, ramImage))
	if err != nil {
		return err
	}
	defer ram.Close()
	places, contents := layOut(blocks), io.MultiReader(&inbox, s2.NewReader(saved))
	for _, block := range blocks {
		if _, err := io.CopyN(io.NewOffsetWriter(ram, places[block]*blockSize), contents, blockSize); err != nil {
			return fmt.Errorf("cannot copy the saved lab: %w; remove %s", err, state)
		}
	}
	var commands strings.Builder
	for _, name := range devices {
		text, err := os.ReadFile(filepath.Join(state, name))
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), text, 0o644)
		}
		if err != nil {
			return err
		}
		fmt.Fprintf(&commands, "restore %q \".\"\n", name)
	}
	return errors.Join(ram.Close(), h.configure(dir, places, commands.String()))
}

// Bochs gives RAM its backing a block at a time. Its debugger can restore that from
// a list of the blocks and an image, where it looks for each at its own address.
const (
	blockSize = 128 << 10
	ramImage  = "ram"
	loadRAM   = "restore \"memory\" \".\"\n"
)

// layout maps the number of each block that is in use to its place in the image.
type layout map[int64]int64

// layOut packs blocks into an image without gaps. Those that lie within its length
// keep their places, and the others fill what is left.
func layOut(blocks []int64) layout {
	l := layout{}
	for _, block := range blocks {
		l[block] = block
	}
	free := int64(0)
	for _, block := range blocks {
		if block < int64(len(blocks)) {
			continue
		}
		for _, taken := l[free]; taken; _, taken = l[free] {
			free++
		}
		l[block] = free
		free++
	}
	return l
}

// describe returns the list. A block that is out of place is loaded as the one whose place
// it has, and then renamed. Bochs reads nothing over it, since its address is past the image.
func (l layout) describe() []byte {
	list := fmt.Appendf(nil, "memory = {\nram = %s\nused_blocks = %d\nmapping = {\n", ramImage, len(l))
	for _, block := range slices.Sorted(maps.Keys(l)) {
		list = fmt.Appendf(list, "blk%d = %[1]d\n", l[block])
		if l[block] != block {
			list = fmt.Appendf(list, "blk%d = %d\nblk%[2]d = -1\n", block, l[block])
		}
	}
	return append(list, "}\n}\n"...)
}
