package symbols

import (
	"cmp"
	"debug/dwarf"
	"path"
	"slices"
	"sort"
)

// Place is a line of a function's source.
type Place struct {
	Function, File string
	Line           int
}

// source is an object's debug information. Its units are read when first needed.
type source struct {
	data  *dwarf.Data
	units []*unit
	known map[uint64][]Place
}

// unit is the code of one compiled file.
type unit struct {
	entry  *dwarf.Entry
	ranges [][2]uint64
	read   bool
	rows   []row
	scopes []*scope
}

// row says that the code from an address on is of a line, or with no file of none.
type row struct {
	address uint64
	file    *dwarf.LineFile
	line    int
}

// scope is a function, or a copy of one that was inlined at a call.
type scope struct {
	entry   *dwarf.Entry
	ranges  [][2]uint64
	call    row
	inlined []*scope
}

func covers(ranges [][2]uint64, address uint64) bool {
	return slices.ContainsFunc(ranges, func(r [2]uint64) bool { return r[0] <= address && address < r[1] })
}

// readSource returns nil if there is no debug information, or it cannot be read.
func readSource(data *dwarf.Data, err error) *source {
	if err != nil {
		return nil
	}
	s := &source{data: data, known: map[uint64][]Place{}}
	for entries := data.Reader(); ; entries.SkipChildren() {
		entry, err := entries.Next()
		if err != nil || entry == nil {
			break
		}
		if ranges, _ := data.Ranges(entry); entry.Tag == dwarf.TagCompileUnit {
			s.units = append(s.units, &unit{entry: entry, ranges: ranges})
		}
	}
	if len(s.units) == 0 {
		return nil
	}
	return s
}

func (s *source) places(address uint64) []Place {
	places, ok := s.known[address]
	if !ok {
		places = s.find(address)
		s.known[address] = places
	}
	return places
}

func (s *source) find(address uint64) (places []Place) {
	i := slices.IndexFunc(s.units, func(u *unit) bool { return covers(u.ranges, address) })
	if i < 0 {
		return nil
	}
	u := s.units[i]
	if !u.read {
		s.readUnit(u)
	}
	i = sort.Search(len(u.rows), func(i int) bool { return u.rows[i].address > address }) - 1
	if i < 0 || u.rows[i].file == nil {
		return nil
	}
	// Each scope's place is the call of the next, and the last one's is the line itself.
	var names []string
	var at []row
	for scopes := u.scopes; ; {
		j := slices.IndexFunc(scopes, func(s *scope) bool { return covers(s.ranges, address) })
		if j < 0 {
			break
		}
		names, at, scopes = append(names, s.name(scopes[j].entry)), append(at, scopes[j].call), scopes[j].inlined
	}
	if len(names) == 0 { // Assembly has lines and no functions.
		names, at = []string{""}, []row{{}}
	}
	for j, r := range append(at[1:], u.rows[i]) {
		place := Place{Function: names[j], Line: r.line}
		if r.file != nil {
			place.File = path.Clean(r.file.Name)
		}
		places = append(places, place)
	}
	return places
}

func (s *source) readUnit(u *unit) {
	u.read = true
	lines, err := s.data.LineReader(u.entry)
	if err != nil || lines == nil {
		return
	}
	var line dwarf.LineEntry
	for lines.Next(&line) == nil {
		if !line.EndSequence {
			u.rows = append(u.rows, row{line.Address, line.File, line.Line})
			continue
		}
		u.rows = slices.Delete(u.rows, emptyFrom(u.rows, line.Address), len(u.rows))
		u.rows = append(u.rows, row{address: line.Address})
	}
	// Where one sequence ends and another begins, the beginning counts.
	isLine := func(r row) int { return map[bool]int{true: 1}[r.file != nil] }
	slices.SortStableFunc(u.rows, func(a, b row) int {
		if a.address != b.address {
			return cmp.Compare(a.address, b.address)
		}
		return isLine(a) - isLine(b)
	})
	entries := s.data.Reader()
	entries.Seek(u.entry.Offset)
	if _, err := entries.Next(); err == nil && u.entry.Children {
		u.scopes = s.readScopes(entries, lines.Files())
	}
}

// emptyFrom returns the index of the last rows, if they begin at the end of their sequence.
func emptyFrom(rows []row, end uint64) int {
	i := len(rows)
	for i > 0 && rows[i-1].address == end {
		i--
	}
	return i
}

// readScopes reads the children of an entry, and returns the functions among and below them.
func (s *source) readScopes(entries *dwarf.Reader, files []*dwarf.LineFile) (scopes []*scope) {
	for {
		entry, err := entries.Next()
		if err != nil || entry == nil || entry.Tag == 0 {
			return scopes
		}
		switch entry.Tag {
		case dwarf.TagSubprogram, dwarf.TagInlinedSubroutine:
			found := &scope{entry: entry}
			found.ranges, _ = s.data.Ranges(entry) // Without them it covers nothing.
			line, _ := entry.Val(dwarf.AttrCallLine).(int64)
			found.call.line = int(line)
			if file, ok := entry.Val(dwarf.AttrCallFile).(int64); ok && uint64(file) < uint64(len(files)) {
				found.call.file = files[file]
			}
			if entry.Children {
				found.inlined = s.readScopes(entries, files)
			}
			if len(found.ranges) > 0 {
				scopes = append(scopes, found)
			}
		case dwarf.TagLexDwarfBlock, dwarf.TagNamespace:
			if entry.Children {
				scopes = append(scopes, s.readScopes(entries, files)...)
			}
		default:
			entries.SkipChildren()
		}
	}
}

// name follows an entry to the one that declares it.
func (s *source) name(entry *dwarf.Entry) string {
	for range 4 {
		if name, ok := entry.Val(dwarf.AttrName).(string); ok {
			return name
		}
		origin, ok := entry.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset)
		if !ok {
			origin, ok = entry.Val(dwarf.AttrSpecification).(dwarf.Offset)
		}
		entries := s.data.Reader()
		entries.Seek(origin)
		next, err := entries.Next()
		if !ok || err != nil || next == nil {
			break
		}
		entry = next
	}
	return ""
}
