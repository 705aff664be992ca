package profile

import (
	"cmp"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/arch/instruction"
	"github.com/kvmbench/kvmbench/result"
)

// part says whether a call's own instructions are work that hardware would do.
type part uint8

const (
	counted part = iota
	// labOnly runs only because of something that the emulator lacks.
	labOnly
	// leftOut is kvmbench's own work, what an idle host does, and in a window all that is not KVM's.
	leftOut
)

// Self is the object that holds kvmbench's own code in a lab.
const Self = "kvmbench"

// view is a way to read two profiles so that they count the same things.
type view struct {
	set *instruction.Set
	// exact is true if both have their Hardware. Otherwise a large tree may have lost
	// what part its minor calls are in, and both are read without that.
	exact bool
	// mixed is true if only one has it.
	mixed  bool
	window bool
	// classes are those that both counted, or nil for all.
	classes map[string]float64
}

func setOf(arch string) *instruction.Set { return cmp.Or(instruction.For(arch), &instruction.Set{}) }

func viewOf(set *instruction.Set, base, next *result.Profile) view {
	v := view{set: set, exact: base.Hardware != nil && next.Hardware != nil, window: next.Window, classes: map[string]float64{}}
	v.mixed = !v.exact && (base.Hardware != nil || next.Hardware != nil)
	inNext := v.countedIn(next)
	for class := range v.countedIn(base) {
		if _, both := inNext[class]; both {
			v.classes[class] = 0
		}
	}
	return v
}

// countedIn returns a profile's Costly, less the classes that it could not have seen:
// QEMU's if none of its functions has a name, and a hidden lock that only the other side sees.
func (v view) countedIn(p *result.Profile) map[string]float64 {
	ran, named := false, false
	for _, f := range p.Frames {
		if instruction.IsQEMU(f.Object) && f.Instructions > 0 {
			ran, named = true, named || !strings.HasPrefix(f.Function, "[")
		}
	}
	costly := maps.Clone(p.Costly)
	if v.mixed && p.Hardware == nil && v.set.HidesMMULock() {
		delete(costly, instruction.ExclusiveLock)
	}
	if ran && !named {
		maps.DeleteFunc(costly, func(name string, _ float64) bool {
			class, _ := instruction.Lookup(name)
			return class.InQEMU != nil
		})
	}
	return costly
}

// fold returns counts in the narrowest classes that the view has.
func (v view) fold(costly map[string]float64) map[string]float64 {
	folded := map[string]float64{}
	for name, n := range costly {
		class, _ := instruction.Lookup(name)
		for _, name := range []string{name, class.Within} {
			if _, has := v.classes[name]; has {
				folded[name] += n
				break
			}
		}
	}
	return folded
}

// tree returns a profile's calls, divided into parts and with their classes folded.
func (v view) tree(p *result.Profile) *Call {
	root := grow(p, v.exact)
	v.divide(root)
	root.Walk(func(c *Call) { c.Costly = v.fold(c.Costly) })
	return root
}

func matches(names *regexp.Regexp, name string) bool { return names != nil && names.MatchString(name) }

// likeKVM knows KVM's functions by name, for where it is built into the kernel.
var likeKVM = regexp.MustCompile(`kvm|vcpu|vgic|svm_|vmx_`)

func (c *Call) inKVM() bool {
	return inKernel(c.Object) && (strings.HasPrefix(c.Object, "kvm") || likeKVM.MatchString(c.Function))
}

// Polls reports whether a call is part of halt polling, which spins for a set time.
func (c *Call) Polls() bool { return c.under("kvm_vcpu_halt") && !c.under("kvm_vcpu_block") }

// under reports whether a function is on the path to c.
func (c *Call) under(function string) bool {
	for c != nil && c.Function != function {
		c = c.Caller
	}
	return c != nil
}

// divide sets the part of each call.
func (v view) divide(root *Call) {
	onlyKVM := v.window && v.exact
	var descend func(caller *Call, inherited part)
	descend = func(caller *Call, inherited part) {
		for _, c := range caller.Callees {
			below := inherited
			switch group := slices.Index(minorCalls[:], c.Function); {
			case group >= 0:
				c.part = part(group)
				c.Walk(func(minor *Call) { minor.part = c.part })
				continue
			case inherited == labOnly && matches(v.set.LabOnly.Ends, c.Function):
				below = counted
			case inherited == labOnly:
			case matches(v.set.LabOnly.Caller, caller.Function) && v.set.LabOnly.Callee.MatchString(c.Function):
				below = labOnly
			case onlyKVM:
				below = v.inWindow(c, inherited)
			case c.Function == instruction.IdleLoop: // How many ticks it takes is chance.
				below = leftOut
			case inherited == leftOut && c.inKVM() && c.under(instruction.IdleLoop):
				below = counted
			case c.Object == Self && strings.HasPrefix(c.Function, "runtime."):
				below = leftOut // What the kernel does for Go's runtime is no part of a workload.
			case c.Object == Self:
				below = counted // The small VMM's system calls are the workload.
			}
			c.part = below
			if c.Object == Self || c.Function == instruction.Idle {
				c.part = leftOut
			}
			descend(c, below)
		}
	}
	if onlyKVM {
		descend(root, leftOut)
	} else {
		descend(root, counted)
	}
}

// inWindow returns the part of a call in a window. KVM's work is its functions and all
// that they call, but not what depends on how long the window lasts or who else runs.
func (v view) inWindow(c *Call, inherited part) part {
	switch {
	case c.Function == instruction.Guest, c.Function == instruction.Switch, matches(v.set.Interrupts, c.Function), !inKernel(c.Object), c.Polls():
		return leftOut
	case c.inKVM():
		return counted
	}
	return inherited
}

// isThunk reports whether a call stands in for the jumps or returns of all the kernel's functions.
func (v view) isThunk(c *Call) bool {
	return c.Caller.Caller == nil && matches(v.set.Thunks, c.Function)
}

// kernelCalls counts the calls of the kernel's functions, by part and in all. A thunk
// has no caller, and so its work is divided as these are.
func (v view) kernelCalls(root *Call) (byPart [len(minorCalls)]float64, all float64) {
	root.Walk(func(c *Call) {
		if inKernel(c.Object) && !v.isThunk(c) {
			byPart[c.part] += c.Calls
			all += c.Calls
		}
	})
	if all == 0 {
		return [len(minorCalls)]float64{counted: 1}, 1
	}
	return byPart, all
}

// own returns what a call does itself.
func (v view) own(c *Call) result.Work {
	w := result.Work{Instructions: c.Instructions, Costly: c.Costly}
	if matches(v.set.Switches, c.Function) {
		w.Switches = c.Calls
	}
	return w
}

func add(sum *result.Work, w result.Work, weight float64) {
	sum.Instructions += weight * w.Instructions
	sum.Switches += weight * w.Switches
	sum.LabOnly += weight * w.LabOnly
	if sum.Costly == nil {
		sum.Costly = map[string]float64{}
	}
	for class, n := range w.Costly {
		sum.Costly[class] += weight * n
	}
}

// parts adds up each part of a divided tree.
func (v view) parts(root *Call) (sums [len(minorCalls)]result.Work) {
	calls, all := v.kernelCalls(root)
	root.Walk(func(c *Call) {
		if !v.isThunk(c) {
			add(&sums[c.part], v.own(c), 1)
			return
		}
		for p := range sums {
			add(&sums[p], v.own(c), calls[p]/all)
		}
	})
	return sums
}

// work returns the counted part of a divided tree. Its classes start from a profile's
// Costly, which is steadier than the tree, since an interrupt is in few of its laps.
func (v view) work(root *Call, typical map[string]float64) result.Work {
	parts := v.parts(root)
	w := parts[counted]
	w.LabOnly, w.Costly = parts[labOnly].Instructions, maps.Clone(typical)
	for name, n := range typical {
		class, _ := instruction.Lookup(name)
		if _, has := typical[class.Within]; has {
			w.Costly[class.Within] -= n
		}
	}
	round := func(n float64) float64 { return math.Round(max(0, n)*1e4) / 1e4 }
	for class, n := range w.Costly {
		most := parts[counted].Costly[class]
		if !v.exact { // The tree may be another boot's, so what it does not show counts too.
			most = max(most, n-parts[labOnly].Costly[class]-parts[leftOut].Costly[class])
		}
		w.Costly[class] = round(min(n-parts[labOnly].Costly[class], most))
	}
	w.Instructions, w.Switches, w.LabOnly = round(w.Instructions), round(w.Switches), round(w.LabOnly)
	return w
}

// Works returns, for the base and the new side, the work of an operation in each boot
// that shows it. A side without any is unknown.
//
// Both are in the same classes: the narrowest that both counted. A class that has no
// price in cycles is there, even at 0, on each side that counted it.
func Works(arch string, base, next *result.Workload) (works [2][]result.Work) {
	sides := [2]*result.Workload{base, next}
	first := [2]*result.Boot{withTree(base), withTree(next)}
	for side, w := range sides {
		if first[side] == nil {
			continue
		}
		v := viewOf(setOf(arch), first[side].Profile, cmp.Or(first[1-side], first[side]).Profile)
		for i := range w.Boots {
			if work, known := v.workOf(&w.Boots[i], first[side]); known {
				works[side] = append(works[side], work)
			}
		}
	}
	return works
}

// withTree returns a workload's first boot that has frames, or else a profile, or nil.
func withTree(w *result.Workload) (found *result.Boot) {
	for i, b := range w.Boots {
		if b.Profile != nil && len(b.Profile.Frames) > 0 {
			return &w.Boots[i]
		} else if b.Profile != nil && found == nil {
			found = &w.Boots[i]
		}
	}
	return found
}

// workOf returns a boot's work. Where it was not stored and the boot has no frames, it
// is taken to differ from that of the other boot as their round trips do.
func (v view) workOf(b, other *result.Boot) (w result.Work, known bool) {
	p := b.Profile
	if p == nil {
		return w, false
	}
	if len(p.Frames) > 0 {
		other = b
	}
	frames := other.Profile.Frames
	idles := slices.ContainsFunc(frames, func(f result.Frame) bool { return f.Function == instruction.Idle })
	switch {
	case p.Hardware != nil && (v.exact || p.Window):
		w = *p.Hardware
	case p.Window, len(frames) == 0:
		return w, false
	default:
		v.exact = false
		root := grow(other.Profile, false)
		v.divide(root)
		w = v.work(root, p.Costly)
		if !idles {
			w.Instructions = max(0, w.Instructions+b.RoundTrip-other.RoundTrip)
		}
	}
	all := w.Costly
	w.Costly = v.fold(all)
	for name := range v.classes {
		w.Costly[name] += 0
	}
	seen := v.countedIn(&result.Profile{Costly: p.Costly, Hardware: p.Hardware, Frames: frames})
	for name := range p.Costly {
		if class, known := instruction.Lookup(name); known && !class.Priced() {
			w.Costly[name] = all[name]
		}
	}
	maps.DeleteFunc(w.Costly, func(name string, _ float64) bool {
		_, has := seen[name]
		return !has
	})
	return w, true
}

// Work returns the rise in the work of the operation that the trees show, and its cost.
func (e *Explanation) Work() (result.Work, instruction.Cycles) {
	var change result.Work
	add(&change, e.parts(e.Roots[1])[counted], 1)
	add(&change, e.parts(e.Roots[0])[counted], -1)
	return change, cost(e.set, change)
}

// Mean returns the mean of some boots' work.
func Mean(works []result.Work) (mean result.Work) {
	for _, w := range works {
		add(&mean, w, 1/float64(len(works)))
	}
	return mean
}

// Difference returns how much more the new side does. It has the classes that both have.
func Difference(base, next result.Work) (change result.Work) {
	add(&change, next, 1)
	add(&change, base, -1)
	maps.DeleteFunc(change.Costly, func(class string, _ float64) bool {
		_, inBase := base.Costly[class]
		_, inNext := next.Costly[class]
		return !inBase || !inNext
	})
	return change
}

// Cost returns what some work, or a difference in work, takes on hardware. Classes that
// have no price add nothing. The cost of a whole operation is good only for a threshold:
// it has been four times too low.
func Cost(arch string, w result.Work) instruction.Cycles { return cost(setOf(arch), w) }

func cost(set *instruction.Set, w result.Work) instruction.Cycles {
	sum := instruction.Plain.Times(w.Instructions).Plus(set.Switch.Times(w.Switches))
	for _, name := range slices.Sorted(maps.Keys(w.Costly)) {
		class, _ := instruction.Lookup(name)
		sum = sum.Plus(class.Cycles.Times(w.Costly[name]))
	}
	return sum
}

// Likely returns the one number of cycles that stands for the range of [Cost]. Each
// part is at the geometric middle of its own range, since CPUs differ by factors.
func Likely(arch string, w result.Work) float64 {
	middle := func(c instruction.Cycles) float64 { return math.Sqrt(c.Low * c.High) }
	set := setOf(arch)
	sum := w.Instructions*middle(instruction.Plain) + w.Switches*middle(set.Switch)
	for _, class := range set.Classes() {
		sum += w.Costly[class.Name] * middle(class.Cycles)
	}
	return sum
}
