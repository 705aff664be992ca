package table

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/arch/alias"
	"github.com/kvmbench/kvmbench/result"
)

// A heading is the title of a table's first column, and its kind of row.
type heading struct{ title, event string }

var headings = []heading{
	{"vm-exit", result.VMExit}, {"hcall-event", result.HCall}, {"mmio access", result.MMIO},
	{"io port access", result.IOPort}, {"msr access", result.MSR},
}

// kindOf reports whether name is that of a row, and gives its kind if the name shows it.
func kindOf(name string) (event string, known bool) {
	if set, _, ok := arch.Lookup(alias.Current(name)); ok {
		return set.Event(), true
	}
	if _, _, ok := access(result.IOPort, name); ok {
		return result.IOPort, true
	}
	_, _, known = access(result.MMIO, name) // An address or an MSR.
	return "", known
}

// kind returns the kind of the table's rows. Where the heading does not give it, as on
// perf's interactive screen, the command line or the names must.
func (t *table) kind() string {
	for _, h := range headings {
		if strings.Contains(t.heading, h.title+" samples") {
			return h.event
		}
	}
	if strings.Contains(t.heading, "-event samples") {
		return "" // A kind that only a patched perf has.
	}
	for i := 0; i < len(t.entries) && t.event == ""; i++ {
		t.event, _ = kindOf(t.entries[i].name)
	}
	return t.event
}

// settle completes a table that has been read: its kind, and one name for each
// reason. It returns a caveat, or "".
func (t *table) settle() (caveat string) {
	t.event = t.kind()
	if t.event == result.VMExit {
		caveat = t.nameCodes()
		t.rename()
	}
	if t.event != result.Counter { // A counter's zero was measured.
		t.entries = slices.DeleteFunc(t.entries, func(e entry) bool { return e.cells[0] == 0 })
	}
	return caveat
}

// rename gives each reason today's name. kvm_stat spells AMD's in capitals.
func (t *table) rename() {
	lead := 0
	for _, e := range t.entries {
		if _, known := kindOf(e.name); known {
			lead--
		}
		if _, known := kindOf("EXIT_" + e.name); known {
			lead++
		}
	}
	for i := range t.entries {
		e := &t.entries[i]
		if lead > 0 && (t.tool == kvmStat || t.tool == kvmStatLog) {
			e.name = "EXIT_" + e.name
		}
		e.name = alias.Current(e.name)
	}
}

// nameCodes replaces numbers by names, from the set that has names for most of them.
func (t *table) nameCodes() (caveat string) {
	codes := map[int]uint64{}
	for i, e := range t.entries {
		if code, err := strconv.ParseUint(e.name, 0, 64); err == nil && t.codes != nil {
			codes[i] = code
		}
	}
	if len(codes) == 0 {
		return ""
	}
	best, most := arch.Unnamed, 0
	for _, set := range t.codes {
		named := 0
		for _, code := range codes {
			if _, known := kindOf(set.Name(code)); known {
				named++
			}
		}
		if named > most {
			best, most = set, named
		} else if named == most {
			best = arch.Unnamed
		}
	}
	for i, code := range codes {
		t.entries[i].name = best.Name(code)
	}
	if vendor := map[arch.Set]string{arch.VMX: "Intel", arch.SVM: "AMD"}[best]; vendor != "" {
		return fmt.Sprintf("the keys of %s were read as %s's exit reasons, which they fit best", t, vendor)
	} else if best == arch.Unnamed {
		return fmt.Sprintf("the keys of %s do not show whose exit reasons they are, so they stay numbers", t)
	}
	return ""
}

// architecture returns the one that most of the names belong to, or nil.
func architecture(tables []*table) *arch.Arch {
	votes, best := map[string]int{}, ""
	for _, t := range tables {
		for _, e := range t.entries {
			if t.event == result.Counter {
				break
			}
			set, _, ok := arch.Lookup(e.name)
			if !ok {
				set, _, _ = access(t.event, e.name)
			}
			// perf calls any code UNKNOWN, and has MMIO tables only for x86.
			name := set.Arch()
			if t.event == result.MMIO {
				name = "amd64"
			}
			if name != "" && e.name != "UNKNOWN" {
				votes[name]++
				if votes[name] > votes[best] {
					best = name
				}
			}
		}
	}
	return arch.ByName(best)
}

// access reads a name such as 0x80:POUT.
func access(event, name string) (arch.Set, uint64, bool) {
	digits, _, _ := strings.Cut(name, ":")
	code, err := strconv.ParseUint(digits, 0, 64)
	for _, set := range []arch.Set{arch.MMIORead, arch.MMIOWrite, arch.PortIn, arch.PortOut, arch.MSRRead, arch.MSRWrite} {
		if err == nil && set.Event() == event && set.Name(code) == name {
			return set, code, true
		}
	}
	return arch.Unnamed, 0, false
}
