package guestsym

import (
	"bufio"
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/kvmbench/kvmbench/internal/base/decompress"
	"github.com/kvmbench/kvmbench/internal/base/plain"
)

const wanted = "give a copy of the guest's /proc/kallsyms, or the System.map or vmlinux of its kernel's build or debug package"

// ReadFile reads a kallsyms, a System.map or an ELF file such as vmlinux. Text may be compressed.
func ReadFile(path string) (Table, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	table, err := read(f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return table, nil
}

func read(f *os.File) (Table, error) {
	in := bufio.NewReader(f)
	if magic, _ := in.Peek(len(elf.ELFMAG)); string(magic) == elf.ELFMAG {
		return readELF(f)
	}
	if !decompress.Packed(in) {
		return readList(plain.NewReader(in))
	}
	unpacked, err := decompress.Reader(in)
	if err != nil {
		return nil, err
	}
	defer unpacked.Close()
	return readList(plain.NewReader(unpacked))
}

func readELF(from io.ReaderAt) (Table, error) {
	f, err := elf.NewFile(from)
	if err != nil {
		return nil, fmt.Errorf("the ELF file is damaged (%w); copy it again", err)
	}
	all, err := f.Symbols()
	if err != nil || f.Type == elf.ET_REL {
		return nil, errors.New("it is stripped or not linked, and so has no addresses of functions; " + wanted)
	}
	var symbols []symbol
	for _, s := range all {
		kind, inCode := elf.ST_TYPE(s.Info), int(s.Section) < len(f.Sections) && f.Sections[s.Section].Flags&elf.SHF_EXECINSTR != 0
		if inCode && (kind == elf.STT_FUNC || kind == elf.STT_NOTYPE) && !isLabel(s.Name) {
			symbols = append(symbols, symbol{start: s.Value, size: s.Size, name: functionName(s.Name)})
		}
	}
	return checked(symbols)
}

// readList reads lines as nm prints them: an address, a type, a name, and perhaps a module.
func readList(r io.Reader) (Table, error) {
	var symbols []symbol
	var hidden bool
	lines := bufio.NewScanner(r)
	for lines.Scan() {
		fields := bytes.Fields(lines.Bytes())
		if len(fields) < 3 || len(fields[1]) != 1 {
			continue
		}
		start, err := strconv.ParseUint(string(bytes.TrimPrefix(fields[0], []byte("0x"))), 16, 64)
		code := strings.IndexByte("tTwW", fields[1][0]) >= 0
		switch {
		case err != nil:
		case start == 0:
			hidden = hidden || code
		case !code:
			symbols = append(symbols, symbol{start: start})
		case !isLabel(string(fields[2])):
			symbols = append(symbols, symbol{start: start, name: functionName(string(fields[2])), module: string(bytes.Join(fields[3:], nil))})
		}
	}
	if err := lines.Err(); err != nil && !errors.Is(err, bufio.ErrTooLong) {
		return nil, err
	}
	if hidden && len(symbols) == 0 {
		return nil, errors.New("its addresses are all 0; copy the guest's /proc/kallsyms as root, with kernel.kptr_restrict below 2")
	}
	return checked(symbols)
}

func checked(symbols []symbol) (Table, error) {
	if !slices.ContainsFunc(symbols, func(s symbol) bool { return s.name != "" }) {
		return nil, errors.New("it lists no functions; " + wanted)
	}
	return newTable(symbols), nil
}

// isLabel reports whether an assembler made the name for a place within a function.
func isLabel(name string) bool { return strings.HasPrefix(name, "$") || strings.HasPrefix(name, ".L") }

// functionName returns "" for the names with which the linker ends a section of code.
func functionName(name string) string {
	if strings.HasPrefix(name, "_e") && strings.HasSuffix(name, "text") || strings.HasSuffix(name, "text_end") {
		return ""
	}
	return name
}
