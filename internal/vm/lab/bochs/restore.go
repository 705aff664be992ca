package bochs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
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
