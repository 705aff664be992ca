package profiler

import (
	"cmp"
	"slices"

	"github.com/kvmbench/kvmbench/internal/arch/instruction"
	"github.com/kvmbench/kvmbench/internal/profile"
	"github.com/kvmbench/kvmbench/internal/vm/profiler/symbols"
)

// block is a block of the stream, decoded.
type block struct {
	address, memory uint64
	// offsets has where each instruction begins, and then where the last one ends.
	offsets []uint16
	// classes has each instruction's class, or -1.
	classes []int8
	// locks is the index of an instruction that takes an inlined lock for writing, or -1.
	locks int
	code  []byte
	mark  instruction.Mark
	// returns and enters describe its last instruction.
	returns, enters bool
	// selects is the class that its last constant selects, for the last instruction of
	// the next block. open is that instruction's class, where the block has no constant.
	selects, open int

	// spot is unset until it runs in the host.
	spot   symbols.Spot
	thunk  bool
	recent *site
}

func decode(set *instruction.Set, raw Block) *block {
	b := &block{address: raw.Address(), memory: raw.Memory(), offsets: []uint16{0}, selects: -1, open: -1}
	named := false
	for code := range raw.Instructions() {
		traits := set.Decode(code)
		if traits.Names {
			named, b.selects = true, traits.Selects
		}
		b.open = traits.Class
		if narrow := set.Narrow(traits.Class, b.selects); narrow != traits.Class {
			traits.Class, b.selects = narrow, -1
		}
		b.code = append(b.code, code...)
		b.offsets, b.classes = append(b.offsets, uint16(len(b.code))), append(b.classes, int8(traits.Class))
		b.mark, b.returns, b.enters = max(b.mark, traits.Mark), traits.Returns, traits.Enters
	}
	b.locks = set.InlineLock(b.code)
	if named {
		b.open = -1
	}
	return b
}

// follower follows the plug-in's stream through the host and its guests.
type follower struct {
	set *instruction.Set
	// next returns the code of the recording that is starting, and done takes it at its end.
	next func() *space
	done func(*recording)
	// coverage, if set, is told what the host runs, and nothing is counted.
	coverage *Coverage

	blocks []*block
	// number is that of the CPU which runs now.
	number int
	// The rest is of the recording in progress, which may be nil.
	recording *recording
	stack     stack
	cuts      []cut
	// cpu is the one that runs now, and resting has the others.
	cpu
	resting map[int]cpu
}

// cpu is where one of the host's CPUs has got to.
type cpu struct {
	last *block
	// counted is where the last block was counted, if it was.
	counted *site
	// gate is the block that entered the guest, while a guest runs.
	gate *block
	// top is the innermost call, while the CPU rests.
	top *profile.Call
	// holder is the call that holds a lock for writing, if one does.
	holder *profile.Call
}

// nothing stands for the block before one that was not reached by a jump.
var nothing = &block{selects: -1}

// cut is a block that was left early. How far it got shows when it is resumed.
type cut struct {
	*site
	lap int
}

// maxCuts bounds the blocks that wait to be resumed. Some never are.
const maxCuts = 8

func (f *follower) Forgotten() { f.blocks = nil }

func (f *follower) Switched(number int) {
	if f.recording != nil {
		f.top = f.stack.top
		f.resting[f.number] = f.cpu
		f.cpu = cmp.Or(f.resting[number], cpu{last: nothing, top: f.recording.root})
		f.stack.top = f.top
	}
	f.number = number
}

func (f *follower) Ran(number int, raw Block) {
	if number >= len(f.blocks) {
		f.blocks = append(f.blocks, make([]*block, number+1-len(f.blocks))...)
	}
	b := f.blocks[number]
	if b == nil {
		b = decode(f.set, raw)
		f.blocks[number] = b
	}
	if b.mark == instruction.Start {
		f.start()
		return
	}
	if f.recording == nil {
		return
	}
	if f.coverage != nil {
		f.cover(b)
		return
	}
	if b.open >= 0 { // A function that writes an MSR has its number from its caller.
		b.classes[len(b.classes)-1] = int8(f.set.Narrow(b.open, f.last.selects))
	}
	frame, called := f.move(b)
	f.last, f.counted = b, nil
	f.followLock(frame, b, called)
	switch b.mark {
	case instruction.Stop:
		f.done(f.recording)
		f.recording = nil
	case instruction.Begin:
		f.recording.begin()
	case instruction.End:
		f.recording.end()
	default:
		if f.recording.open {
			f.resume(b)
			f.counted = f.recording.count(frame, b, len(b.classes), called, f.holder != nil)
		}
	}
}

// followLock notes who holds a lock. Where its release is inlined, it counts as held
// until the holder returns, sleeps or enters a guest.
func (f *follower) followLock(frame *profile.Call, b *block, called bool) {
	var takes, releases bool
	if called {
		takes, releases = f.set.Locking(frame.Caller.Function, frame.Function)
	}
	switch {
	case f.holder != nil && (releases || f.gate != nil || frame.Function == instruction.Switch || !b.thunk && frame.Depth < f.holder.Depth):
		f.holder = nil
	case f.holder == nil && takes:
		f.holder = frame.Caller
	case f.holder == nil && b.locks >= 0 && f.gate == nil:
		f.holder = frame
	}
}

// start forgets what was decoded, since other programs may now lie at the same addresses.
func (f *follower) start() {
	clear(f.blocks)
	f.recording, f.stack, f.cuts, f.cpu, f.resting = nil, stack{}, nil, cpu{last: nothing}, map[int]cpu{}
	if s := f.next(); s != nil && s.kernel != nil {
		f.recording = newRecording(s)
		f.stack = newStack(f.recording.root, f.set)
	}
}

// inGuest reports whether the block that runs now is a guest's.
//
// A Linux guest has its code at the same addresses as the host, so only the way in
// and out tells them apart. The way out leads to the same memory as the way in came
// from, or in the rare case that this ended a page, to the start of the next.
func (f *follower) inGuest(b *block) bool {
	if f.gate == nil && f.last.enters && f.set.EntersIn.MatchString(f.last.spot.Name) {
		f.gate = f.last
	}
	if gate := f.gate; gate != nil {
		const page = 12
		nextPage := b.address == gate.address+uint64(len(gate.code)) && b.address>>page != gate.address>>page
		if b.memory-b.address != gate.memory-gate.address && !nextPage {
			return true
		}
		f.gate, f.last = nil, nothing
	}
	return false
}

func (f *follower) cover(b *block) {
	if !f.inGuest(b) && b.spot.Function == nil {
		b.spot = f.recording.find(b.address, b.code)
		f.coverage.ran(b.spot.Function)
	}
	f.last = b
}

// move returns the frame in which a block runs, and whether the block was just called.
func (f *follower) move(b *block) (_ *profile.Call, called bool) {
	if f.inGuest(b) {
		return f.stack.guest(f.recording.guest), false
	}
	if b.spot.Function == nil {
		b.spot = f.recording.find(b.address, b.code)
		b.thunk = f.stack.isThunk(b.spot.Function)
	}
	if b.thunk {
		return f.stack.aside(b.spot.Function), b.spot.First
	}
	return f.stack.move(b.spot, f.last.returns)
}

func (f *follower) LeftEarly() {
	if f.recording == nil {
		return
	}
	f.last = nothing
	if f.counted != nil {
		f.counted.count--
		f.cuts = append(f.cuts[max(0, len(f.cuts)+1-maxCuts):], cut{f.counted, len(f.recording.laps)})
	}
}

// resume counts the part of a cut block that lies before the block that runs now.
func (f *follower) resume(b *block) {
	for i := len(f.cuts) - 1; i >= 0; i-- {
		c := f.cuts[i]
		offset := b.memory - c.block.memory
		if offset >= uint64(len(c.block.code)) {
			continue
		}
		f.cuts = slices.Delete(f.cuts, i, i+1)
		if done := slices.Index(c.block.offsets, uint16(offset)); done > 0 && c.lap == len(f.recording.laps) {
			f.recording.count(c.frame, c.block, done, c.called, c.held)
		}
		return
	}
}
