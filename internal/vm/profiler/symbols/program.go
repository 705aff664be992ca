package symbols

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// PLT names the stubs through which an object calls others.
const PLT = "[plt]"

// debugRoot is where distributions install debug information. Tests replace it.
var debugRoot = "/usr/lib/debug"

// segment is code that is loaded from a file.
type segment struct {
	offset, address uint64
	code            []byte
}

// NewProgram reads a program or library. Names come from its own symbol table or
// that of its debug file, and otherwise from the symbols that it exports. A file
// that cannot be read gives an object with no symbols.
func NewProgram(name, path string) *Object {
	o := NewObject(name)
	f, err := elf.Open(path)
	if err != nil {
		return o
	}
	defer f.Close()
	for _, p := range f.Progs {
		if p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 {
			code, _ := io.ReadAll(p.Open()) // What is missing will match nothing.
			o.segments = append(o.segments, segment{p.Off, p.Vaddr, code})
		}
		if p.Type == elf.PT_GNU_EH_FRAME {
			o.starts = functionStarts(p, f.ByteOrder)
		}
	}
	id, beside := BuildIDOf(f), path+".debug"
	all, _ := f.Symbols()
	if debug, err := elf.Open(findBuild(id, beside)); err == nil {
		defer debug.Close()
		all, _ = debug.Symbols()
	}
	if len(all) == 0 {
		all, _ = f.DynamicSymbols()
	}
	var spans []span
	for _, s := range all {
		if elf.ST_TYPE(s.Info) == elf.STT_FUNC && s.Size > 0 && s.Section != elf.SHN_UNDEF {
			spans = append(spans, span{s.Value, s.Value + s.Size, s.Name})
		}
	}
	for _, s := range f.Sections {
		if strings.HasPrefix(s.Name, ".plt") && s.Flags&elf.SHF_EXECINSTR != 0 {
			spans = append(spans, span{s.Addr, s.Addr + s.Size, PLT})
		}
	}
	o.setSpans(spans)
	o.source = sync.OnceValue(func() *source { return readSource(debugFile(id, path, beside)) })
	return o
}

// functionStarts reads the index of the unwinding tables, which survives stripping.
// Linkers write it in one form: a header, and then pairs of 32-bit offsets in order.
func functionStarts(index *elf.Prog, order binary.ByteOrder) (starts []uint64) {
	const form, header, pair = "\x01\x1b\x03\x3b", 12, 8
	data, _ := io.ReadAll(index.Open()) // Without it, all unnamed code is one function.
	if len(data) < header || !bytes.HasPrefix(data, []byte(form)) {
		return nil
	}
	for rest := data[header:]; len(rest) >= pair; rest = rest[pair:] {
		starts = append(starts, index.Vaddr+uint64(int32(order.Uint32(rest))))
	}
	return starts
}

// AtOffset returns the code at an offset in a program's file, and whether the file
// has the given bytes there.
func (o *Object) AtOffset(offset uint64, code []byte) (spot Spot, same bool) {
	for _, s := range o.segments {
		if within := offset - s.offset; within < uint64(len(s.code)) {
			return o.at(s.address + within), bytes.HasPrefix(s.code[within:], code)
		}
	}
	return Spot{Function: o.Function(Unnamed)}, false
}

// isCode leaves out an assembler's labels, and the padding before a function.
func isCode(s elf.Symbol) bool {
	kind := elf.ST_TYPE(s.Info)
	return (kind == elf.STT_FUNC || kind == elf.STT_NOTYPE) && IsFunctionName(s.Name)
}

// IsFunctionName reports whether a symbol among a kernel's code can name a function.
func IsFunctionName(name string) bool {
	return name != "" && name[0] != '$' && name[0] != '.' && !strings.HasPrefix(name, "__pfx_")
}

// BuildID finds the identifier of a build among ELF notes.
func BuildID(notes []byte) []byte {
	const header, buildID = 12, 3
	order := binary.LittleEndian // as in every lab
	for len(notes) >= header {
		nameSize, size := uint64(order.Uint32(notes)), uint64(order.Uint32(notes[4:]))
		start := header + (nameSize+3)&^3
		if start+size > uint64(len(notes)) {
			break
		}
		if order.Uint32(notes[8:]) == buildID && string(notes[header:header+nameSize]) == "GNU\x00" {
			return notes[start : start+size]
		}
		notes = notes[min(start+(size+3)&^3, uint64(len(notes))):]
	}
	return nil
}

// BuildIDOf returns a file's build ID, or nil.
func BuildIDOf(f *elf.File) []byte {
	for _, s := range f.Sections {
		if s.Type == elf.SHT_NOTE {
			notes, _ := s.Data() // A damaged section has no ID.
			if id := BuildID(notes); id != nil {
				return id
			}
		}
	}
	return nil
}

func byBuildID(id []byte) string {
	if len(id) < 2 {
		return ""
	}
	return filepath.Join(debugRoot, ".build-id", fmt.Sprintf("%x/%x.debug", id[:1], id[1:]))
}

// findBuild returns the first file that has debug information for a build: one of
// the paths, or the one that is installed under the build's ID. It may return "".
func findBuild(id []byte, paths ...string) string {
	for _, path := range append(paths, byBuildID(id)) {
		f, err := elf.Open(path)
		if err != nil {
			continue
		}
		found := bytes.Equal(BuildIDOf(f), id) && f.Section(".debug_info") != nil
		f.Close()
		if found {
			return path
		}
	}
	return ""
}

func debugFile(id []byte, paths ...string) (*dwarf.Data, error) {
	f, err := elf.Open(findBuild(id, paths...))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.DWARF()
}

func readFile(path string) []byte {
	data, _ := os.ReadFile(path) // A missing file is as good as an empty one.
	return data
}
