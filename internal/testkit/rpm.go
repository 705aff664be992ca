package testkit

import "fmt"

// RegularFile is the mode of an ordinary file.
const RegularFile = 0o100644

// RPMFile is one of a package's files. A link's Data is its target.
type RPMFile struct {
	Name string
	Mode int
	Data string
}

// RPM returns an RPM with empty headers and no compression.
func RPM(files ...RPMFile) []byte {
	header := "\x8e\xad\xe8\x01" + string(make([]byte, 12))
	data := append(append([]byte("\xed\xab\xee\xdb"), make([]byte, 92)...), header+header...)
	for i, f := range append(files, RPMFile{Name: "TRAILER!!!"}) {
		data = fmt.Appendf(data, "070701%08x%08x%016x%08x%08x%08x%032x%08x%08x%s\x00", i, f.Mode, 0, 1, 0, len(f.Data), 0, len(f.Name)+1, 0, f.Name)
		data = append(append(data, make([]byte, -len(data)&3)...), f.Data...)
		data = append(data, make([]byte, -len(data)&3)...)
	}
	return data
}

// RPMOf returns a File.
func RPMOf(name string, mode int, data string) RPMFile { return RPMFile{name, mode, data} }
