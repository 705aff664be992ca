// Package guestsym turns a guest's addresses into its functions.
package guestsym

import (
	"bufio"
	"bytes"
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/kvmbench/kvmbench/internal/base/decompress"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/result"
)

// longestFunction bounds a symbol that has no size, such as the last of a module.
const longestFunction = 64 << 10

// symbol has no name if it only ends the function before it.
type symbol struct {
	start, size  uint64
	name, module string
}

// Table is a guest's symbols, by rising address.
type Table []symbol

func newTable(symbols []symbol) Table {
	slices.SortStableFunc(symbols, func(a, b symbol) int { return cmp.Compare(a.start, b.start) })
	table := symbols[:0]
	for _, s := range symbols {
		if last := len(table) - 1; last < 0 || table[last].start != s.start {
			table = append(table, s)
		} else if s.rank() < table[last].rank() {
			table[last] = s
		}
	}
	return table
}

// rank is lowest for the name that people know, among those of one address.
func (s symbol) rank() int {
	switch {
	case s.name == "":
		return 200
	case strings.HasSuffix(s.name, "text") || strings.HasSuffix(s.name, "text_start"):
		return 100
	}
	return len(s.name) - len(strings.TrimLeft(s.name, "_"))
}

// Name spells an address as NAME+OFFSET. It returns "" for one in no function.
func (t Table) Name(address uint64) string {
	next := sort.Search(len(t), func(i int) bool { return t[i].start > address })
	if next == 0 {
		return ""
	}
	s := t[next-1]
	if s.name == "" || address-s.start >= cmp.Or(s.size, longestFunction) {
		return ""
	}
	return strings.TrimSpace(fmt.Sprintf("%s+%#x %s", s.name, address-s.start, s.module))
}

// Each calls visit with every address of guest code in a boot, and the place for its function.
func Each(boot *result.Boot, visit func(address uint64, function *string)) {
	for i := range boot.Sites {
		visit(boot.Sites[i].Address, &boot.Sites[i].Function)
	}
	for i := range boot.Slowest {
		visit(boot.Slowest[i].Address, &boot.Slowest[i].Function)
	}
}

// Apply names the addresses of a result that lie in the table's functions, and returns their number.
func (t Table) Apply(r *result.Result) (named int) {
	for _, w := range r.Workloads {
		for i := range w.Boots {
			Each(&w.Boots[i], func(address uint64, function *string) {
				if name := t.Name(address); name != "" {
					*function = name
					named++
				}
			})
		}
	}
	return named
}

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

// Near reads as much of the running kernel's /proc/kallsyms as names some addresses. In a lab, reading
// all of it takes half as long as the guest's boot. The kernel's own symbols come first, in order.
func Near(kallsyms io.Reader, addresses []uint64) (Table, error) {
	const digits, stretch = 16, 12 // A stretch is longestFunction bytes.
	spell := func(address uint64) string { return fmt.Sprintf("%016x", address) }
	lowest, highest, near := spell(slices.Min(addresses)), spell(slices.Max(addresses)), map[string]bool{}
	for _, address := range addresses {
		near[spell(address)[:stretch]], near[spell(address - longestFunction)[:stretch]] = true, true
	}
	var kept bytes.Buffer
	var own bool // The lowest address is not that of a module below the kernel.
	for lines := bufio.NewScanner(kallsyms); lines.Scan() && len(lines.Bytes()) > digits; {
		line := lines.Bytes()
		if own && string(line[:digits]) > highest && !bytes.HasSuffix(line, []byte("]")) {
			break
		}
		own = own || line[0] != '0' && string(line[:digits]) <= lowest
		if near[string(line[:stretch])] {
			fmt.Fprintf(&kept, "%s\n", line)
		}
	}
	return readList(&kept)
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
