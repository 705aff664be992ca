// Package bpf pairs exits with entries in the kernel, and counts them there.
//
// Its programs are assembled from the running kernel's event formats and the
// rules of package arch. They copy an event's fields without knowing what they
// mean, and count the exits whose fields and time are alike in one cell. User
// space turns each cell back into events, so a rule's meaning has one home.
//
// Each CPU has a table of cells that only it writes, so counting takes no lock
// and no atomic instruction. There are two sets of tables: the programs fill one
// while user space empties the other.
package bpf

import (
	"unsafe"

	"github.com/kvmbench/kvmbench/internal/trace/pair"
)

// key is what the exits of one cell have in common. The programs compare it as five words.
type key struct {
	// who is the process above the thread.
	who uint64

	exitCode uint32
	exitAux  uint8
	// waited is one more than the Aux of a Wait event, or 0.
	waited uint8
	vcpu   uint16

	address uint64

	detail uint64

	// rule is one more than the number of the detail's rule, or 0.
	rule, detailAux uint8
	// handed is 1 after a Userspace event.
	handed, handedCode, handedAux uint8
	flags                         uint8
	// bucket numbers a range of times.
	bucket uint16
}

// The flags of a key.
const (
	noAddress = 1 << iota
	noDetail
	rough
	detailOnly
	// unfinished marks a note of an exit whose thread ended.
	unfinished
	nested
	// refined has one more than the number of the Refine rule whose Code is in exitCode, or else is exception.
	refinedShift = iota
	refined      = 3 << refinedShift
	// exception says that exitCode is the word that names Intel's exception.
	exception = refined
)

const (
	// Each power of two of times is split into 1<<splitBits buckets.
	splitBits = 5
	// stalled is the bit of a bucket that keeps stalls apart.
	stalled = 1 << 15
)

// cell counts like exits. As a note, it is one exit that began at min and took sum.
type cell struct {
	key
	count, sum, min, max, vmm uint64
}

// header begins a CPU's table. Its notes follow, and then its cells.
type header struct {
	filled, noted uint64
	_             [6]uint64
}

// shape is the size of a CPU's table, which has 1<<shape cells.
type shape int

func (s shape) cells() int { return 1 << s }
func (s shape) notes() int { return s.cells() / 4 }
func (s shape) bytes() int { return headerSize + (s.notes()+s.cells())*cellSize }

// shapeFor returns the largest shape of which two tables fit in the given bytes.
// Older kernels allow no map value over 4 MiB.
func shapeFor(bytes int) shape {
	s := shape(6)
	for s < 15 && 2*(s+1).bytes() <= bytes {
		s++
	}
	return s
}

// thread is the state of one vCPU thread.
type thread struct {
	key
	// handedAt is when the kernel handed the exit to the VMM.
	start, handedAt uint64
	// second is a detail of another kind than the first, with its rule and Aux.
	second                uint64
	secondRule, secondAux uint8
	// carried has a bit for each kind of detail that the exit has.
	carried uint8
	// open is 1 from an exit to its entry.
	open uint8
	// slowest has the longest times of the epoch in falling order, for exits with no
	// detail and then for each kind of detail. A time that does not fit is cut to fit.
	epoch   uint32
	slowest [1 + len(detailKinds)][pair.Kept]uint32
}

// seats is a power of two.
const seats = 1 << 12

// seat is the place of one thread among those whose ids end alike. A thread has
// it if it is alone in claiming it.
type seat struct {
	thread
	claims uint64
	_      [4]uint64 // Seats share no cache line.
}

// control is shared by all CPUs and user space.
type control struct {
	// epoch is 0 while counting is off. It changes to start the slowest exits afresh.
	epoch uint32
	_     [31]uint32 // The counts change, and so lie in another cache line.
	counts
	_     [12]uint64
	seats [seats]seat
}

// counts are of new threads, of exits and entries without a partner, of events
// that there was no room for, and of notes that there was no room for.
type counts struct{ born, unpaired, lost, unlisted uint64 }

const (
	cellSize   = int(unsafe.Sizeof(cell{}))
	keySize    = int16(unsafe.Sizeof(key{}))
	headerSize = int(unsafe.Sizeof(header{}))
	threadSize = int16(unsafe.Sizeof(thread{}))
)
