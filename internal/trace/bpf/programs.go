package bpf

import (
	"unsafe"

	"github.com/cilium/ebpf/asm"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
)

// The registers that survive a call. The programs that need a table have no event.
const (
	rEvent   = asm.R6
	rTable   = asm.R6
	rTook    = asm.R7
	rThread  = asm.R8
	rControl = asm.R9
)

var (
	ofThread  = in[thread](rThread)
	ofControl = in[control](rControl)
	ofTable   = in[header](rTable)

	// who holds the process and thread, whose lower half is the key of a thread.
	who   = onStack(8, asm.DWord)
	index = onStack(16, asm.Word)
)

// writer writes the programs of one capture.
type writer struct {
	*rules
	Options
	shape shape
	// These are the maps' descriptors. followed is used only with Options.Some.
	control, standing, followed, current int
}

// hook is a program for one tracepoint. A raw one reads no fields, and so spares
// the kernel the filling of the event.
type hook struct {
	format tracefmt.Format
	code   asm.Instructions
	raw    bool
}

func (w *writer) hooks() []hook {
	hooks := []hook{
		{w.exit.format, w.onExit(), false}, {w.entry.format, w.onEntry(), true},
		{tracefmt.Format{Name: "sched_process_exit"}, w.onEnd(), true},
	}
	for number, r := range w.details {
		hooks = append(hooks, hook{r.format, w.onDetail(number), false})
	}
	for number, r := range w.refiners {
		hooks = append(hooks, hook{r.format, w.onRefine(number), false})
	}
	if w.nested != nil {
		hooks = append(hooks, hook{w.nested.format, w.onNested(), true})
	}
	if w.wait != nil {
		hooks = append(hooks, hook{w.wait.format, w.onWait(), false})
	}
	if w.userspace != nil {
		hooks = append(hooks, hook{w.userspace.format, w.onUserspace(), false})
	}
	if w.Some {
		hooks = append(hooks, hook{w.Fork, w.onFork(), false})
	}
	return hooks
}

// begin starts a program that does nothing while counting is off.
func (w *writer) begin() *program {
	p := newProgram()
	p.add(asm.Mov.Reg(rEvent, asm.R1), asm.LoadMapValue(rControl, w.control, 0))
	p.jumpIf(ofControl("epoch"), asm.JEq, 0, done)
	return p
}

// onlyHere ends the program on a CPU whose exits are not counted.
func (w *writer) onlyHere(p *program) {
	if len(w.CPUs) > 0 {
		chosen := p.label()
		p.add(asm.FnGetSmpProcessorId.Call())
		for _, cpu := range w.CPUs {
			p.add(asm.JEq.Imm(asm.R0, int32(cpu), chosen))
		}
		p.jump(done)
		p.mark(chosen)
	}
}

// tell adds one to a count of the control.
func (p *program) tell(count string) { p.atomically(ofControl(count), 1) }

// forget clears what the events within an exit have left.
func (p *program) forget() {
	p.set(ofThread("detail"), 0)
	p.set(ofThread("rule").word(0), 0)
	p.set(place{rThread, ofThread("secondRule").offset, asm.Word}, 0) // It ends with open.
}

// jumpIfAny jumps if a code and an Aux are among the given fields.
func (p *program) jumpIfAny(code, aux place, among []fields, label string) {
	code.size = asm.Word
	for _, f := range among {
		p.unless(aux, asm.JNE, int32(f.aux), func() {
			p.load(asm.R0, code)
			p.add(asm.JEq.Imm32(asm.R0, int32(f.code), label))
		})
	}
}

// onExit opens an exit. It reads the clock last, to leave its own cost out.
func (w *writer) onExit() asm.Instructions {
	p, r := w.begin(), w.exit
	w.onlyHere(p)
	unknown, known, odd, clean := p.label(), p.label(), p.label(), p.label()
	w.findThread(p, unknown)
	p.mark(known)
	p.copyField(ofThread("exitCode"), r.format, r.Code)
	p.copyField(ofThread("exitAux"), r.format, r.Aux)
	p.copyField(ofThread("vcpu"), r.format, r.VCPU)
	if w.Outliers {
		p.copyField(ofThread("address"), r.format, r.Address)
	}
	if w.wait != nil {
		p.set(ofThread("waited"), 0)
	}
	p.jumpIf(place{rThread, ofThread("carried").offset, asm.Half}, asm.JNE, 0, odd) // It ends with open.
	p.mark(clean)
	w.nameException(p)
	p.set(ofThread("open"), 1)
	p.add(asm.FnKtimeGetNs.Call())
	p.store(ofThread("start"), asm.R0)
	p.add(asm.Mov.Imm(asm.R0, 1), asm.Return())

	p.mark(odd)
	stale := p.label()
	p.unless(ofThread("open"), asm.JEq, 0, func() {
		p.tell("unpaired")
		p.jump(stale)
	})
	p.jumpIfAny(ofThread("exitCode"), ofThread("exitAux"), r.only(arch.SVM, arch.SVMMSR), clean)
	p.mark(stale)
	p.forget()
	p.jump(clean)

	p.mark(unknown)
	w.addThread(p)
	w.findThread(p, done)
	p.jump(known)
	return p.finish()
}

// nameException puts the word that names Intel's exception in place of its exit's code, which is 0.
func (w *writer) nameException(p *program) {
	r := w.exit
	intel := r.only(arch.VMX, arch.VMXExceptionNMI)
	if len(intel) == 0 {
		return
	}
	p.unless(ofThread("exitCode"), asm.JNE, 0, func() {
		p.unless(ofThread("exitAux"), asm.JNE, int32(intel[0].aux), func() {
			p.copyField(ofThread("exitCode"), r.format, r.Twin.Code)
			p.copyField(ofThread("exitCode"), r.format, r.Twin.Address)
			p.change(ofThread("flags"), asm.Or, exception)
		})
	})
}

// onRefine puts the reason behind an exit in place of its code.
func (w *writer) onRefine(number int) asm.Instructions {
	p, r := w.within(), w.refiners[number]
	p.jumpIf(ofThread("open"), asm.JEq, 0, done)
	p.jumpIf(ofThread("flags"), asm.JSet, refined, done)
	p.copyField(ofThread("exitCode"), r.format, r.Code)
	p.change(ofThread("exitCode"), asm.And, r.Mask)
	p.change(ofThread("flags"), asm.Or, int32(number+1)<<refinedShift)
	return p.finish()
}

func (w *writer) onNested() asm.Instructions {
	p := w.within()
	p.jumpIf(ofThread("open"), asm.JEq, 0, done)
	p.change(ofThread("flags"), asm.Or, nested)
	return p.finish()
}

// within starts the program of an event that belongs to an exit.
func (w *writer) within() *program {
	p := w.begin()
	w.onlyHere(p)
	w.findThread(p, done)
	return p
}

// onDetail keeps an exit's first detail, and the first of one other kind.
func (w *writer) onDetail(number int) asm.Instructions {
	p, r := w.within(), w.details[number]
	if aux, ok := field(r.format, r.Aux); ok && r.event(0, 1).Set == arch.MSRWrite {
		p.unless(aux, asm.JNE, 0, func() { p.jumpIf(ofThread("open"), asm.JEq, 0, done) })
	} else {
		p.jumpIf(ofThread("open"), asm.JEq, 0, done)
	}
	kind := int32(1) << r.detailKind()
	p.jumpIf(ofThread("carried"), asm.JSet, kind, done)
	p.change(ofThread("carried"), asm.Or, kind)
	keep := func(code, rule, aux string) {
		p.unless(ofThread(rule), asm.JNE, 0, func() {
			p.set(ofThread(rule), int32(number+1))
			p.copyField(ofThread(code), r.format, r.Code)
			p.copyField(ofThread(aux), r.format, r.Aux)
			p.jump(done)
		})
	}
	keep("detail", "rule", "detailAux")
	keep("second", "secondRule", "secondAux")
	return p.finish()
}

func (w *writer) onWait() asm.Instructions {
	p := w.within()
	p.set(ofThread("waited"), 0)
	p.copyField(ofThread("waited"), w.wait.format, w.wait.Aux)
	p.change(ofThread("waited"), asm.Add, 1)
	return p.finish()
}

func (w *writer) onUserspace() asm.Instructions {
	p, r := w.within(), w.userspace
	p.jumpIf(ofThread("open"), asm.JEq, 0, done)
	p.jumpIf(ofThread("handed"), asm.JNE, 0, done)
	p.set(ofThread("handed"), 1)
	p.copyField(ofThread("handedCode"), r.format, r.Code)
	p.copyField(ofThread("handedAux"), r.format, r.Aux)
	p.add(asm.FnKtimeGetNs.Call())
	p.store(ofThread("handedAt"), asm.R0)
	return p.finish()
}

// onEntry closes an exit and counts it, on whichever CPU the vCPU now is. It reads the clock first.
func (w *writer) onEntry() asm.Instructions {
	p := w.begin()
	unknown, unpaired, lost, closed := p.label(), p.label(), p.label(), p.label()
	p.add(asm.FnKtimeGetNs.Call(), asm.Mov.Reg(rTook, asm.R0))
	w.findThread(p, unknown)
	p.jumpIf(ofThread("open"), asm.JEq, 0, unpaired)
	p.load(asm.R0, ofThread("start"))
	p.add(asm.JLT.Reg(rTook, asm.R0, unpaired), asm.Sub.Reg(rTook, asm.R0))
	w.findTable(p, lost)
	w.noteIfSlow(p)
	p.chooseBucket()
	w.count(p, lost)
	p.unless(ofThread("secondRule"), asm.JEq, 0, func() {
		p.copy(ofThread("detail"), ofThread("second"))
		p.copy(ofThread("rule"), ofThread("secondRule"))
		p.copy(ofThread("detailAux"), ofThread("secondAux"))
		p.change(ofThread("flags"), asm.And, nested|refined)
		p.change(ofThread("flags"), asm.Or, detailOnly)
		w.count(p, lost)
	})
	p.mark(closed)
	p.forget()
	p.add(asm.Mov.Imm(asm.R0, 1), asm.Return())

	p.mark(lost)
	p.tell("lost")
	p.jump(closed)
	p.mark(unpaired)
	w.onlyHere(p)
	p.tell("unpaired")
	p.jump(closed)
	p.mark(unknown)
	w.onlyHere(p)
	w.addThread(p)
	return p.finish()
}

// onEnd forgets a thread that ends, and notes its open exit.
func (w *writer) onEnd() asm.Instructions {
	p := newProgram()
	if w.Some {
		p.identify()
		p.call(asm.FnMapDeleteElem, w.followed, who)
	}
	p.add(asm.LoadMapValue(rControl, w.control, 0))
	p.jumpIf(ofControl("epoch"), asm.JEq, 0, done)
	w.findThread(p, done)
	noted := p.label()
	p.jumpIf(ofThread("open"), asm.JEq, 0, noted)
	w.findTable(p, noted)
	p.change(ofThread("flags"), asm.Or, unfinished)
	p.add(asm.Mov.Imm(rTook, 0))
	w.note(p)
	p.mark(noted)
	w.removeThread(p)
	return p.finish()
}

// onFork follows the threads and processes that a followed thread starts.
func (w *writer) onFork() asm.Instructions {
	p := newProgram()
	p.add(asm.Mov.Reg(rEvent, asm.R1))
	p.identify()
	p.call(asm.FnMapLookupElem, w.followed, who)
	p.add(asm.JEq.Imm(asm.R0, 0, done))
	p.copyField(index, w.Fork, "child_pid")
	p.point(asm.R3, index)
	p.add(asm.Mov.Imm(asm.R4, 0))
	p.call(asm.FnMapUpdateElem, w.followed, index)
	p.add(asm.JEq.Imm(asm.R0, 0, done), asm.LoadMapValue(rControl, w.control, 0))
	p.tell("lost")
	return p.finish()
}

// A lookup in a hash map would be a third of an exit's cost. So a thread lives in
// the seat that its id leads to, and in the map only if another has that seat.

var ofSeat = in[seat](rThread)

// identify sets who and R0.
func (p *program) identify() {
	p.add(asm.FnGetCurrentPidTgid.Call())
	p.store(who, asm.R0)
}

// findSeat points rThread at the seat of the thread in R0.
func (p *program) findSeat() {
	p.add(asm.Mov.Reg(rThread, asm.R0), asm.And.Imm(rThread, seats-1), asm.Mul.Imm(rThread, int32(unsafe.Sizeof(seat{}))), asm.Add.Reg(rThread, rControl))
	p.add(asm.Add.Imm(rThread, int32(ofControl("seats").offset)))
}

// findThread sets rThread to the running thread's state, or jumps if it has none.
func (w *writer) findThread(p *program, unknown string) {
	seated := p.label()
	p.identify()
	p.findSeat()
	p.load(asm.R1, ofThread("who"))
	p.add(asm.JEq.Reg(asm.R0, asm.R1, seated))
	p.call(asm.FnMapLookupElem, w.standing, who)
	p.add(asm.JEq.Imm(asm.R0, 0, unknown), asm.Mov.Reg(rThread, asm.R0))
	p.mark(seated)
}

// addThread makes the state of a new thread, whose guest is running, after
// findThread has jumped. It ends the program if the thread is not followed.
func (w *writer) addThread(p *program) {
	if w.Some {
		p.call(asm.FnMapLookupElem, w.followed, who)
		p.add(asm.JEq.Imm(asm.R0, 0, done))
	}
	begin := func(state place) {
		for n := 1; n < int(threadSize/8); n++ {
			p.set(state.word(n), 0)
		}
		p.copy(state, who)
	}
	taken, added := p.label(), p.label()
	p.atomically(ofSeat("claims"), 1)
	p.jumpIf(ofSeat("claims"), asm.JNE, 1, taken)
	begin(ofThread("who"))
	p.jump(added)

	p.mark(taken)
	p.atomically(ofSeat("claims"), -1)
	fresh := onStack(16+threadSize, asm.DWord)
	begin(fresh)
	p.point(asm.R3, fresh)
	p.add(asm.Mov.Imm(asm.R4, 0))
	p.call(asm.FnMapUpdateElem, w.standing, who)
	p.add(asm.JEq.Imm(asm.R0, 0, added))
	p.tell("lost")
	p.jump(done)
	p.mark(added)
	p.tell("born")
}

// removeThread frees the state of a thread that findThread has found.
func (w *writer) removeThread(p *program) {
	p.call(asm.FnMapDeleteElem, w.standing, who)
	p.add(asm.JEq.Imm(asm.R0, 0, done))
	p.load(asm.R0, who)
	p.findSeat()
	p.set(ofThread("open"), 0)
	p.set(ofThread("who"), 0)
	p.atomically(ofSeat("claims"), -1)
}
