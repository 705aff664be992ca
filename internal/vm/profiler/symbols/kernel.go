package symbols

import (
	"bytes"
	"debug/elf"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Generated names the kernel's code that is in no file: trampolines, the copies that
// kprobes make, and BPF programs.
const Generated = "[generated]"

// Kernel is a running kernel with its modules.
type Kernel struct {
	core     *Object
	sections []section
}

// section is a module's code, from start up to end.
type section struct {
	start, end uint64
	module     *Object
}

// NewKernel takes the lines of /proc/kallsyms for the kernel itself. The first of
// the files that has debug information for this build gives source lines.
func NewKernel(kallsyms string, buildID []byte, debugFiles ...string) (*Kernel, error) {
	var spans []span
	for line := range strings.Lines(kallsyms) {
		if fields := strings.Fields(line); len(fields) == 3 {
			if address, _ := strconv.ParseUint(fields[0], 16, 64); address != 0 {
				spans = append(spans, span{start: address, name: fields[2]})
			}
		}
	}
	if len(spans) == 0 {
		return nil, errors.New("the kernel has no table of its symbols; build it with CONFIG_KALLSYMS")
	}
	core := NewObject("vmlinux")
	core.setSpans(spans)
	core.source = sync.OnceValue(func() *source { return readSource(debugFile(buildID, debugFiles...)) })
	return &Kernel{core: core}, nil
}

// AddModule adds a module, given its file and the address of each section.
func (k *Kernel) AddModule(name string, data []byte, addresses map[string]uint64) error {
	f, err := place(data, addresses)
	if err != nil {
		return err
	}
	all, err := f.Symbols()
	if err != nil {
		return err
	}
	module := NewObject(name + ".ko")
	loaded := map[elf.SectionIndex]uint64{}
	for i, s := range f.Sections {
		// The memory of a module's start-up code is given to the next module.
		if start := addresses[s.Name]; start != 0 && s.Flags&elf.SHF_EXECINSTR != 0 && !strings.HasPrefix(s.Name, ".init") {
			loaded[elf.SectionIndex(i)] = start + s.Size
			k.sections = append(k.sections, section{start, start + s.Size, module})
		}
	}
	var spans []span
	for _, s := range all {
		if end, ok := loaded[s.Section]; ok && s.Value < end && isCode(s) {
			spans = append(spans, span{start: s.Value, name: s.Name})
		}
	}
	for end := range maps.Values(loaded) {
		spans = append(spans, span{start: end, name: "__end_of_section"})
	}
	// The loader writes stubs for calls that are too far for one instruction.
	for _, stubs := range []string{".stubs", ".plt"} {
		if start := addresses[stubs]; start != 0 {
			spans = append(spans, span{start, start + maxStubs, PLT})
			k.sections = append(k.sections, section{start, start + maxStubs, module})
		}
	}
	module.setSpans(spans)
	module.source = sync.OnceValue(func() *source {
		if s := readSource(f.DWARF()); s != nil {
			return s
		}
		id := BuildIDOf(f)
		if id == nil { // A file of the same name could be of any build.
			return nil
		}
		placed, err := place(readFile(findBuild(id, moduleDebugFiles(name)...)), addresses)
		if err != nil {
			return nil
		}
		return readSource(placed.DWARF())
	})
	return nil
}

// moduleDebugFiles lists the installed debug files of a module, for all releases.
// Debian's packages do not link them under their build IDs.
func moduleDebugFiles(name string) (paths []string) {
	// A folder that cannot be read has none.
	_ = filepath.WalkDir(filepath.Join(debugRoot, "lib/modules"), func(path string, _ fs.DirEntry, _ error) error {
		if file := strings.TrimSuffix(filepath.Base(path), ".debug"); strings.ReplaceAll(file, "-", "_") == name+".ko" {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

// maxStubs bounds a module's stubs, whose size is known only to the loader.
const maxStubs = 32 << 10

// place opens a module with its symbols moved to where it was loaded. Its debug
// information, which is relative to those symbols, then has real addresses.
func place(data []byte, addresses map[string]uint64) (*elf.File, error) {
	data = slices.Clone(data)
	f, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	table := f.SectionByType(elf.SHT_SYMTAB)
	if table == nil || f.Class != elf.ELFCLASS64 || table.Offset+table.Size > uint64(len(data)) {
		return nil, errors.New("the module has no symbols")
	}
	const sectionAt, valueAt = 6, 8
	for rest := data[table.Offset : table.Offset+table.Size]; len(rest) >= elf.Sym64Size; rest = rest[elf.Sym64Size:] {
		if i := int(f.ByteOrder.Uint16(rest[sectionAt:])); i < len(f.Sections) {
			f.ByteOrder.PutUint64(rest[valueAt:], f.ByteOrder.Uint64(rest[valueAt:])+addresses[f.Sections[i].Name])
		}
	}
	return f, nil
}

// Has reports whether the kernel or a module has a function with such a name.
func (k *Kernel) Has(name *regexp.Regexp) bool {
	return slices.ContainsFunc(k.sections, func(s section) bool { return s.module.Has(name) }) || k.core.Has(name)
}

// Find returns the code at an address of the kernel's half of memory.
func (k *Kernel) Find(address uint64) Spot {
	var best *section
	for i, s := range k.sections {
		if s.start <= address && address < s.end && (best == nil || s.start > best.start) {
			best = &k.sections[i]
		}
	}
	if best != nil {
		return best.module.at(address)
	}
	spot := k.core.at(address)
	if spot.Name == Unnamed {
		spot.Function = k.core.Function(Generated)
	}
	return spot
}

// DebugFiles lists where a kernel's debug information may be, given its build tree or image.
func DebugFiles(image, release string) []string {
	return []string{
		image, filepath.Join(filepath.Dir(image), "../../../vmlinux"),
		filepath.Join(debugRoot, "boot", "vmlinux-"+release), filepath.Join(debugRoot, "lib/modules", release, "vmlinux"),
	}
}
