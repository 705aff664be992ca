// Package instruction says what the lab's profile must know of each instruction
// set: what its instructions cost on hardware, and which ones return, enter a
// guest or serve as marks.
package instruction

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// The names in a profile that are not those of functions.
const (
	// Guest is all that a guest runs.
	Guest = "[guest]"
	// Idle is the time in which the host's CPU waits, and runs nothing.
	Idle = "[idle]"
	// UnnamedPrefix begins the name of code that has no symbol.
	UnnamedPrefix = "[unnamed"
)

// The kernel's functions in which a thread gives up the CPU, another is picked, and a CPU waits for work.
const (
	IdleLoop = "do_idle"
	Sleep    = "schedule"
	Switch   = "__schedule"
)

// IsQEMU reports whether a program's name is one that QEMU is installed under.
func IsQEMU(program string) bool { return strings.HasPrefix(program, "qemu-") }

// Set is one architecture's instructions.
type Set struct {
	// Marks has the bytes of each [Mark], an instruction that does nothing.
	Marks map[Mark]string
	// EntersIn matches the host's functions in which an Enter instruction starts a guest.
	EntersIn *regexp.Regexp
	// Switches matches the functions that are called once for each entry and exit.
	Switches *regexp.Regexp
	// Switch is what the CPU itself takes for an exit and an entry.
	Switch Cycles
	// Interrupts matches the functions in which the host takes an interrupt.
	Interrupts *regexp.Regexp
	// Programs is where Linux loads a position-independent program, with no randomness.
	Programs uint64
	// Handlers matches the functions to which KVM hands each kind of exit.
	Handlers *regexp.Regexp
	// Thunks, if set, matches the functions that stand in for a jump or a return.
	Thunks *regexp.Regexp
	// LabOnly finds code that runs only because of something that the emulator lacks.
	LabOnly Detour

	// word reduces an instruction to the 32 bits that patterns match.
	word             func(code []byte) uint32
	returns, entries []pattern
	// loads returns the constant of an instruction that may name a register for a later one.
	loads      func(code []byte) (uint32, bool)
	inlineLock func(block []byte) int
	// spinsForMMU matches the functions that take KVM's MMU lock, where that is a spinlock.
	spinsForMMU *regexp.Regexp
	// free overrides the patterns of classes.
	free    []pattern
	classes []Class
}

// Detour is a call from a function that Caller matches to one that Callee matches,
// with all that is called from there, up to the functions that Ends matches.
type Detour struct {
	Caller, Callee, Ends *regexp.Regexp
	// Why completes the sentence "It runs only in the lab, ...".
	Why string
}

// Mark tells the emulator's plug-in, or the reader of its stream, what to count.
type Mark uint8

// The marks. The plug-in records from Start to Stop. A lap, which is some timed
// operations, lasts from Begin to End.
const (
	Start Mark = iota + 1
	Stop
	Begin
	End
)

// Cycles is a range of CPU cycles, which spans the processors that servers have.
type Cycles struct{ Low, High float64 }

// Plain is the cost of an instruction that is in no class: one to three run in a cycle.
var Plain = Cycles{1.0 / 3, 1}

// Plus returns the sum of two ranges.
func (c Cycles) Plus(other Cycles) Cycles { return Cycles{c.Low + other.Low, c.High + other.High} }

// Times returns the cost of n, which may be negative.
func (c Cycles) Times(n float64) Cycles {
	return Cycles{min(n*c.Low, n*c.High), max(n*c.Low, n*c.High)}
}

// Mid returns the middle of the range.
func (c Cycles) Mid() float64 { return (c.Low + c.High) / 2 }

// Class is a class of costly instructions or calls.
type Class struct {
	// Name is the reason under which reports and comparisons list it.
	Name string
	// Holds names what is in it.
	Holds string
	// Within names the wider class that it is a part of, if there is one.
	Within string
	// Cycles is the cost of one. A wider class's spans those of its parts, and is for
	// where the part is not known. docs/profile.md gives the sources.
	Cycles Cycles
	// Cost says what one does on hardware, for a class that has no price in cycles.
	Cost string
	// Common is true for what ordinary code is full of, such as a loop that polls.
	Common bool
	// Threshold is how many more in each operation matter, where cycles are not weighed. Lookup completes it.
	Threshold float64
	// Shared is the cycles that one costs when another CPU had it last, for a lock that
	// is mostly free. It does not fail an operation so long that this is immaterial.
	Shared float64
	// InKernel matches each kind of function in a class of calls, and InQEMU, if set, QEMU's.
	InKernel []*regexp.Regexp
	InQEMU   *regexp.Regexp

	patterns []pattern
	// registers are the MSRs of a part of the class wrmsr.
	registers []uint32
}

// Priced reports whether the class has a cost in cycles. The others wait for other
// CPUs, or make them wait.
func (c Class) Priced() bool { return c.Cycles != Cycles{} }

type pattern struct{ mask, value uint32 }

func matches(patterns []pattern, word uint32) bool {
	return slices.ContainsFunc(patterns, func(p pattern) bool { return word&p.mask == p.value })
}

var sets = map[string]*Set{"amd64": &x86, "arm64": &arm64, "ppc64le": &power}

// For returns an architecture's set, by Go's name for it, or nil.
func For(arch string) *Set { return sets[arch] }

// Classes lists the set's classes of instructions, and then the classes of calls.
func (s *Set) Classes() []Class { return slices.Concat(s.classes, calls) }

var byName = sync.OnceValue(func() map[string]Class {
	all := map[string]Class{}
	for _, c := range slices.Concat(x86.classes, arm64.classes, power.classes, calls) {
		c.Threshold = max(1, c.Threshold)
		if c.Common {
			c.Threshold = 4
		}
		all[c.Name] = c
	}
	return all
})

// Lookup returns the class of a name. No two architectures share a name.
func Lookup(name string) (Class, bool) {
	c, known := byName()[name]
	return c, known
}

// Traits are what one instruction does.
type Traits struct {
	// Class is an index of [Set.Classes], or -1. It is the narrowest that the bytes show.
	Class int
	// Names is true if it loads a constant that may name a later instruction's register.
	// Selects is then the part of that instruction's class which the register is in, or -1.
	Names   bool
	Selects int
	Mark    Mark
	// Returns is true for a return from a function, system call or exception.
	Returns bool
	// Enters is true if it may start a guest.
	Enters bool
}

// Decode returns the traits of the instruction with the given bytes.
func (s *Set) Decode(code []byte) Traits {
	word := s.word(code)
	t := Traits{Class: -1, Selects: -1, Returns: matches(s.returns, word), Enters: matches(s.entries, word)}
	if !matches(s.free, word) {
		for i, c := range s.classes { // A part follows its wider class.
			if matches(c.patterns, word) {
				t.Class = i
			}
		}
	}
	if s.loads != nil {
		var constant uint32
		constant, t.Names = s.loads(code)
		t.Selects = slices.IndexFunc(s.classes, func(c Class) bool { return t.Names && slices.Contains(c.registers, constant) })
	}
	for mark := Start; mark <= End; mark++ {
		if s.Marks[mark] == string(code) {
			t.Mark = mark
		}
	}
	return t
}

// Narrow returns the class of an instruction, given what the latest constant selects.
func (s *Set) Narrow(class, selects int) int {
	if class >= 0 && selects >= 0 && s.classes[selects].Within == s.classes[class].Name {
		return selects
	}
	return class
}

// ClassOfCall returns the index in [Set.Classes] for one function's call of another, or -1.
func (s *Set) ClassOfCall(caller, function string) int {
	i := slices.IndexFunc(calls, func(c Class) bool {
		return slices.ContainsFunc(c.InKernel, func(kind *regexp.Regexp) bool { return kind.MatchString(function) }) ||
			c.InQEMU != nil && c.InQEMU.MatchString(function) ||
			c.Name == ExclusiveLock && s.spinsForMMU != nil && function == spinLock && s.spinsForMMU.MatchString(caller)
	})
	if i < 0 {
		return -1
	}
	return len(s.classes) + i
}

// InlineLock returns the index of the instruction in a block that takes a reader-writer
// lock for writing, where kernels do that without a call. Otherwise it returns -1.
func (s *Set) InlineLock(block []byte) int {
	if s.inlineLock == nil {
		return -1
	}
	return s.inlineLock(block)
}

// HidesMMULock reports whether KVM takes its MMU lock by no function that is only for writers.
func (s *Set) HidesMMULock() bool { return s.inlineLock != nil || s.spinsForMMU != nil }

// Sees reports whether a class can be counted in a kernel, given which functions it has.
func (s *Set) Sees(c Class, has func(*regexp.Regexp) bool) bool {
	if c.Name == ExclusiveLock && s.spinsForMMU != nil && !has(names(spinLock)) {
		return false
	}
	return !slices.ContainsFunc(c.InKernel, func(kind *regexp.Regexp) bool {
		return !has(kind) && (kind != writeLock || s.inlineLock == nil)
	})
}

func names(expression string) *regexp.Regexp { return regexp.MustCompile(`^(?:` + expression + `)$`) }

// fixedWord reads an instruction of four bytes, as a little-endian host has them.
func fixedWord(code []byte) (word uint32) {
	for i, b := range code[:min(len(code), 4)] {
		word |= uint32(b) << (8 * i)
	}
	return word
}
