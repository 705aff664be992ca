package bpf

import (
	"math"
	"unsafe"

	"github.com/cilium/ebpf/asm"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/trace/pair"
)

const (
	// probes is how many cells are tried for one key.
	probes = 20
	// mixer is 2^64 over the golden ratio, as a signed number.
	mixer    = 0x9e3779b97f4a7c15 - 1<<64
	keyWords = int(keySize / 8)

	rHash, rMixer, rProbes, rCell = asm.R1, asm.R2, asm.R3, asm.R5
)

var ofCell = in[cell](rCell)

// findTable sets rTable to this CPU's table of the current set.
func (w *writer) findTable(p *program, missing string) {
	p.set(index, 0)
	p.call(asm.FnMapLookupElem, w.current, index)
	p.add(asm.JEq.Imm(asm.R0, 0, missing), asm.Mov.Reg(rTable, asm.R0), asm.FnGetSmpProcessorId.Call())
	p.store(index, asm.R0)
	p.add(asm.Mov.Reg(asm.R1, rTable))
	p.callOnR1(asm.FnMapLookupElem, index)
	p.add(asm.JEq.Imm(asm.R0, 0, missing), asm.Mov.Reg(rTable, asm.R0))
}

// chooseBucket sets the bucket of rTook: how far it must be shifted to leave
// splitBits+1 bits, and those bits. BPF cannot count leading zeros.
func (p *program) chooseBucket() {
	const value, bucket = asm.R1, asm.R2
	short := p.label()
	shift := func(steps ...int32) {
		for _, step := range steps {
			less := p.label()
			if step+splitBits < 31 {
				p.add(asm.JLT.Imm(value, 1<<(step+splitBits), less))
			} else {
				p.add(asm.LoadImm(asm.R0, 1<<(step+splitBits), asm.DWord), asm.JLT.Reg(value, asm.R0, less))
			}
			p.add(asm.RSh.Imm(value, step), asm.Add.Imm(bucket, step<<splitBits))
			p.mark(less)
		}
	}
	p.add(asm.Mov.Reg(value, rTook), asm.Mov.Imm(bucket, 0), asm.JLE.Imm(value, pair.Stall, short), asm.Mov.Imm(bucket, stalled))
	shift(32, 16)
	p.mark(short)
	shift(8, 4, 2, 1)
	p.add(asm.Add.Reg(bucket, value))
	p.store(ofThread("bucket"), bucket)
}

// count adds the thread's exit to its cell. As the table fills, a new cell tells
// less and less apart, so that a flood of addresses leaves room for every exit.
func (w *writer) count(p *program, lost string) {
	found, eighth := p.label(), int32(w.shape.cells()/8)
	blur := func(flag int32) { p.change(ofThread("flags"), asm.Or, flag) }
	if w.Outliers {
		w.findCell(p, 3*eighth, found)
		p.set(ofThread("address"), 0)
		blur(noAddress)
	}
	w.findCell(p, 4*eighth, found)
	precious := p.label()
	p.jumpIf(ofThread("rule"), asm.JEq, 0, precious)
	w.jumpIfIdleCall(p, precious)
	p.set(ofThread("detail"), 0)
	blur(noDetail)
	p.mark(precious)
	w.findCell(p, 5*eighth, found)
	p.change(ofThread("bucket"), asm.And, -1<<splitBits)
	blur(rough)
	w.findCell(p, 8*eighth, found)
	p.jump(lost)

	p.mark(found)
	p.change(ofCell("count"), asm.Add, 1)
	add := func(to place, amount asm.Register) {
		p.load(asm.R0, to)
		p.add(asm.Add.Reg(asm.R0, amount))
		p.store(to, asm.R0)
	}
	add(ofCell("sum"), rTook)
	p.unless(ofThread("handed"), asm.JEq, 0, func() {
		p.load(asm.R1, ofThread("start"))
		p.load(asm.R0, ofThread("handedAt"))
		p.add(asm.Add.Reg(asm.R1, rTook), asm.Sub.Reg(asm.R1, asm.R0))
		add(ofCell("vmm"), asm.R1)
	})
	for _, extreme := range []struct {
		name  string
		holds asm.JumpOp
	}{{"min", asm.JLE}, {"max", asm.JGE}} {
		holds := p.label()
		p.load(asm.R0, ofCell(extreme.name))
		p.add(extreme.holds.Reg(asm.R0, rTook, holds))
		p.store(ofCell(extreme.name), rTook)
		p.mark(holds)
	}
}

// findCell sets rCell to the cell of the thread's key, and jumps to found. It
// takes a new cell only while fewer than limit are filled.
func (w *writer) findCell(p *program, limit int32, found string) {
	probe, other, empty, full := p.label(), p.label(), p.label(), p.label()
	ours, theirs := ofThread("who"), ofCell("who")
	p.add(asm.LoadImm(rMixer, mixer, asm.DWord), asm.Mov.Imm(rProbes, 0))
	p.load(rHash, ours)
	for n := 1; n < keyWords; n++ {
		p.load(asm.R0, ours.word(n))
		p.add(asm.Mul.Reg(rHash, rMixer), asm.Add.Reg(rHash, asm.R0))
	}
	p.mark(probe)
	p.add(asm.Mul.Reg(rHash, rMixer), asm.Mov.Reg(asm.R0, rHash), asm.RSh.Imm(asm.R0, 64-int32(w.shape)), asm.Mul.Imm(asm.R0, int32(cellSize)))
	p.add(asm.Mov.Reg(rCell, rTable), asm.Add.Imm(rCell, int32(headerSize+w.shape.notes()*cellSize)), asm.Add.Reg(rCell, asm.R0))
	for n := range keyWords {
		p.load(asm.R0, ours.word(n))
		if n == 0 {
			p.load(asm.R4, theirs)
			p.add(asm.JEq.Imm(asm.R4, 0, empty))
		} else {
			p.load(asm.R4, theirs.word(n))
		}
		p.add(asm.JNE.Reg(asm.R0, asm.R4, other))
	}
	p.jump(found)
	p.mark(other)
	p.add(asm.Add.Imm(rHash, 1), asm.Add.Imm(rProbes, 1), asm.JLT.Imm(rProbes, probes, probe))
	p.jump(full)

	p.mark(empty)
	p.jumpIf(ofTable("filled"), asm.JGE, limit, full)
	p.change(ofTable("filled"), asm.Add, 1)
	p.fillCell()
	p.store(ofCell("min"), rTook)
	p.jump(found)
	p.mark(full)
}

func (p *program) fillCell() {
	for n := range keyWords {
		p.copy(ofCell("who").word(n), ofThread("who").word(n))
	}
}

// rList points to the thread's slowest times for the kind of its exit.
const rList = asm.R3

func listed(n int) place { return place{rList, 4 * int16(n), asm.Word} }

// noteIfSlow notes an exit that is not idle, and is either long or among its
// thread's slowest of its kind so far.
func (w *writer) noteIfSlow(p *program) {
	if !w.Outliers && w.Long == 0 {
		return
	}
	slow, after := p.label(), p.label()
	if w.Outliers {
		w.findList(p)
		p.load(asm.R0, listed(pair.Kept-1))
		p.add(asm.JGT.Reg(rTook, asm.R0, slow))
	}
	if w.Long > 0 {
		p.add(asm.LoadImm(asm.R0, int64(w.Long), asm.DWord), asm.JGT.Reg(rTook, asm.R0, slow))
	}
	p.jump(after)

	p.mark(slow)
	w.jumpIfIdle(p, after)
	w.note(p)
	if w.Outliers {
		p.list()
	}
	p.mark(after)
}

// findList sets rList. In a new epoch it empties the thread's lists.
func (w *writer) findList(p *program) {
	current, found, slowest := p.label(), p.label(), ofThread("slowest")
	p.load(asm.R1, ofControl("epoch"))
	p.load(asm.R0, ofThread("epoch"))
	p.add(asm.JEq.Reg(asm.R0, asm.R1, current))
	p.store(ofThread("epoch"), asm.R1)
	for n := range int(unsafe.Sizeof(thread{}.slowest) / 8) {
		p.set(slowest.word(n), 0)
	}
	p.mark(current)
	p.point(rList, slowest)
	p.jumpIf(ofThread("rule"), asm.JEq, 0, found)
	for number, r := range w.details {
		other := p.label()
		p.add(asm.JNE.Imm(asm.R0, int32(number+1), other), asm.Add.Imm(rList, int32(listed((1+r.detailKind())*pair.Kept).offset)))
		p.jump(found)
		p.mark(other)
	}
	p.mark(found)
}

// list puts rTook in rList. Each place takes the time that it is offered if that
// is longer, and offers its own to the next.
func (p *program) list() {
	fits := p.label()
	p.add(asm.Mov.Reg(asm.R1, rTook), asm.JLE.Imm(asm.R1, math.MaxInt32, fits), asm.Mov.Imm(asm.R1, math.MaxInt32))
	p.mark(fits)
	for n := range pair.Kept {
		stays := p.label()
		p.load(asm.R0, listed(n))
		p.add(asm.JGE.Reg(asm.R0, asm.R1, stays))
		p.store(listed(n), asm.R1)
		p.add(asm.Mov.Reg(asm.R1, asm.R0))
		p.mark(stays)
	}
}

// jumpIfIdle jumps if the thread's exit is the guest's own waiting. It keeps idle
// exits from crowding out slow ones. The engine decides which rows are idle.
func (w *writer) jumpIfIdle(p *program, idle string) {
	busy := p.label()
	w.jumpIfIdleCall(p, idle)
	if w.wait != nil {
		for aux := range uint8(2) {
			label := busy
			if w.wait.idleWith(aux) {
				label = idle
			}
			p.jumpIf(ofThread("waited"), asm.JEq, int32(aux)+1, label)
		}
	}
	if w.exit.idleWith(1) {
		p.jumpIf(ofThread("exitAux"), asm.JNE, 0, idle)
	}
	p.jumpIfAny(ofThread("exitCode"), ofThread("exitAux"), w.exit.find(arch.Set.Idle), idle)
	p.mark(busy)
}

func (w *writer) jumpIfIdleCall(p *program, idle string) {
	for number, r := range w.details {
		if calls := r.find(arch.Set.Idle); len(calls) > 0 {
			p.unless(ofThread("rule"), asm.JNE, int32(number+1), func() {
				p.jumpIfAny(ofThread("detail"), ofThread("detailAux"), calls, idle)
			})
		}
	}
}

// note appends the thread's exit to the table's notes.
func (w *writer) note(p *program) {
	room, after := p.label(), p.label()
	p.jumpIf(ofTable("noted"), asm.JLT, int32(w.shape.notes()), room)
	p.tell("unlisted")
	p.jump(after)
	p.mark(room)
	p.add(asm.Mul.Imm(asm.R0, int32(cellSize)), asm.Mov.Reg(rCell, rTable), asm.Add.Imm(rCell, int32(headerSize)), asm.Add.Reg(rCell, asm.R0))
	p.change(ofTable("noted"), asm.Add, 1)
	p.fillCell()
	p.copy(ofCell("min"), ofThread("start"))
	p.store(ofCell("sum"), rTook)
	p.mark(after)
}
