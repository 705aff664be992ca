package bochs

import (
	"fmt"
	"maps"
	"slices"
)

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
