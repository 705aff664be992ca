package profile

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/arch/instruction"
	"github.com/kvmbench/kvmbench/result"
)

// Cause is a function that makes an operation do more or less on hardware: by its own
// code, or by calling others more or less often. So what is renamed, moved or inlined
// below it cancels out. More exits count against the function that handles them.
type Cause struct {
	*Function
	// Through names the functions by which it does so, the largest part first. It is
	// empty where the change is in its own code.
	Through []string
	// Instead names the function of which it does least in exchange, if there is one.
	Instead string
	// Change is the rise in an operation's work, and Cycles is its cost.
	Change result.Work
	Cycles instruction.Cycles
}

const (
	// rare is the number of calls or costly instructions in an operation that is no change.
	rare = 0.05
	// mostThrough functions are named for a cause, each with throughShare of it or more.
	mostThrough, throughShare = 3, 0.1
)

// account is a function's part in the work of both sides.
type account struct {
	*Function
	own     [2]result.Work
	calls   [2]float64
	callers []*edge
	// blamed divides the change in its calls among causes, once that is worked out.
	blamed []blame
	// change is what it has been found to cause, and through has the cycles by callee.
	change  result.Work
	through map[string]float64
}

type edge struct {
	caller *account
	calls  [2]float64
}

// blame is a share of some calls that a function causes, by way of one that it calls.
type blame struct {
	cause   *account
	through string
	share   float64
}

func rise(n [2]float64) float64 { return n[1] - n[0] }

// busier returns the side on which the function is called more.
func (a *account) busier() int {
	if rise(a.calls) > 0 {
		return 1
	}
	return 0
}

// ledger has an account for each function that runs on hardware.
type ledger struct {
	view
	accounts []*account
	of       map[*Function]*account
}

func (l *ledger) account(f *Function) *account {
	if l.of[f] == nil {
		l.of[f] = &account{Function: f, through: map[string]float64{}}
		l.accounts = append(l.accounts, l.of[f])
	}
	return l.of[f]
}

// Causes divides the change in an operation's work on hardware, the dearest first.
func (e *Explanation) Causes() (causes []Cause) {
	l := &ledger{view: e.view, of: map[*Function]*account{}}
	l.enter(e.Roots)
	l.followDeferrals()
	for _, a := range l.accounts {
		l.charge(a)
	}
	l.blameHandler()
	l.cancelMoves()
	for _, a := range l.accounts {
		maps.DeleteFunc(a.change.Costly, func(_ string, n float64) bool { return math.Abs(n) < rare })
		if math.Abs(a.change.Instructions) >= 0.5 || len(a.change.Costly) > 0 {
			c := Cause{Function: a.Function, Change: a.change, Cycles: cost(l.set, a.change)}
			if math.Abs(a.change.Instructions) >= 0.5 {
				c.Through, c.Instead = a.mainCallees(c.Cycles.Mid()), l.instead(a, c.Cycles.Mid())
			}
			causes = append(causes, c)
		}
	}
	slices.SortFunc(causes, func(a, b Cause) int {
		return cmp.Or(cmp.Compare(b.Cycles.Mid(), a.Cycles.Mid()), strings.Compare(a.Name, b.Name), strings.Compare(a.Object, b.Object))
	})
	return causes
}

func (a *account) mainCallees(whole float64) []string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(a.through)), func(name string) bool {
		return name == a.Name || !(a.through[name]/whole >= throughShare)
	})
	slices.SortStableFunc(names, func(x, y string) int { return cmp.Compare(a.through[y]/whole, a.through[x]/whole) })
	return names[:min(len(names), mostThrough)]
}

// instead returns the callee whose own change, or that in its calls, most goes against a cause's.
func (l *ledger) instead(cause *account, whole float64) (name string) {
	most := throughShare
	for _, a := range l.accounts {
		calls := slices.ContainsFunc(a.callers, func(e *edge) bool { return e.caller == cause })
		if against := -(cause.through[a.Name] + cost(l.set, a.change).Mid()) / whole; calls && a != cause && against > most {
			name, most = a.Name, against
		}
	}
	return name
}

// followDeferrals makes the function that asks for deferred work the caller of what does
// it, where the calls of both changed the same way.
func (l *ledger) followDeferrals() {
	named := func(name string) *account {
		if i := slices.IndexFunc(l.accounts, func(a *account) bool { return a.Name == name }); i >= 0 {
			return l.accounts[i]
		}
		return &account{}
	}
	for _, d := range slices.Backward(instruction.Deferrals) {
		if does, asks := named(d.Does), named(d.Asks); rise(does.calls)*rise(asks.calls) > 0 {
			does.callers = []*edge{{asks, asks.calls}}
		}
	}
}

// enter opens the accounts.
func (l *ledger) enter(roots [2]*Call) {
	minor := &Function{Name: minorCalls[counted], Object: "vmlinux"}
	var thunks []*account
	var kernelCalls [2]float64
	for side, root := range roots {
		calls, all := l.kernelCalls(root)
		kernelCalls[side] = calls[counted]
		root.Walk(func(c *Call) {
			switch {
			case l.isThunk(c):
				if l.of[c.Of] == nil {
					thunks = append(thunks, l.account(c.Of))
				}
				add(&l.account(c.Of).own[side], l.own(c), calls[counted]/all)
			case c.part == counted && c.Function != minor.Name:
				a, caller := l.account(c.Of), c.Caller
				add(&a.own[side], l.own(c), 1)
				a.calls[side] += c.Calls
				// kvmbench's own callers, and those outside KVM in a window, cause nothing.
				if caller.Of == nil && c.Calls > 0 || caller.Function == minor.Name {
					a.calledBy(l.account(minor)).calls[side] += c.Calls
				} else if caller.Of != nil && caller.part == counted {
					a.calledBy(l.account(caller.Of)).calls[side] += c.Calls
				}
			}
		})
	}
	for _, thunk := range thunks {
		l.spread(thunk, kernelCalls)
	}
}

func (a *account) calledBy(caller *account) *edge {
	i := slices.IndexFunc(a.callers, func(e *edge) bool { return e.caller == caller })
	if i < 0 {
		i, a.callers = len(a.callers), append(a.callers, &edge{caller: caller})
	}
	return a.callers[i]
}

// spread gives each of the kernel's functions what a thunk adds to a call on both
// sides. The thunk keeps the rest, which is a change of mitigations.
func (l *ledger) spread(thunk *account, calls [2]float64) {
	lower := 0
	if thunk.own[1].Instructions*calls[0] < thunk.own[0].Instructions*calls[1] {
		lower = 1
	}
	var each result.Work
	add(&each, thunk.own[lower], 1/max(1, calls[lower]))
	for _, a := range l.accounts {
		for side, n := range a.calls {
			if inKernel(a.Object) {
				add(&a.own[side], each, n)
				add(&thunk.own[side], each, -n)
			}
		}
	}
}

// charge keeps what a function does more or less in a call, and passes on what comes of
// its being called more or less often.
func (l *ledger) charge(a *account) {
	add(&a.change, a.own[1], 1)
	add(&a.change, a.own[0], -1)
	var volume result.Work
	if side := a.busier(); a.calls[side] > 0 {
		add(&volume, a.own[side], rise(a.calls)/a.calls[side])
	}
	for _, b := range a.blame() {
		var w result.Work
		add(&w, volume, b.share)
		l.move(a, b.cause, w, b.through)
	}
}

func (l *ledger) move(from, to *account, w result.Work, through string) {
	w.Costly = maps.Clone(w.Costly)
	add(&from.change, w, -1)
	add(&to.change, w, 1)
	to.through[through] += cost(l.set, w).Mid()
}

// blame says who causes the change in a function's calls: the callers that changed the
// same way, as far as the change in their own calls does not account for it.
func (a *account) blame() []blame {
	if a.blamed != nil {
		return a.blamed
	}
	a.blamed = []blame{{a, a.Name, 1}} // This ends a recursion.
	along := func(n [2]float64) float64 { return max(0, math.Copysign(1, rise(a.calls))*rise(n)) }
	whole := 0.0
	for _, e := range a.callers {
		whole += along(e.calls)
	}
	if whole == 0 || rise(a.calls) == 0 {
		return a.blamed
	}
	var found []blame
	note := func(b blame) {
		i := slices.IndexFunc(found, func(other blame) bool { return other.cause == b.cause && other.through == b.through })
		if i >= 0 {
			found[i].share += b.share
		} else if b.share > 0 {
			found = append(found, b)
		}
	}
	for _, e := range a.callers {
		change, passed := along(e.calls), 0.0
		if side := a.busier(); change > 0 && along(e.caller.calls) > 0 {
			passed = min(change, along(e.caller.calls)*e.calls[side]/e.caller.calls[side])
			for _, b := range e.caller.blame() {
				note(blame{b.cause, b.through, b.share * passed / whole})
			}
		}
		note(blame{e.caller, a.Name, (change - passed) / whole})
	}
	a.blamed = found
	return found
}

// blameHandler moves the cost of more or fewer exits from the loop that runs the vCPU
// to the handler whose calls changed most.
func (l *ledger) blameHandler() {
	for _, loop := range l.accounts {
		exits := loop.change.Switches
		if math.Abs(exits) < 0.5 {
			continue
		}
		handler, most := loop, rare
		for _, a := range l.accounts {
			if along := rise(a.calls) * math.Copysign(1, exits); along > most && matches(l.set.Handlers, a.Name) {
				handler, most = a, along
			}
		}
		if handler != loop {
			l.move(loop, handler, loop.change, handler.Name)
		}
	}
}

// cancelMoves joins a rise and a fall that mostly cancel, where one function calls the
// other or took over its calls. The code has then moved between them.
func (l *ledger) cancelMoves() {
	var pairs [][2]*account
	for _, a := range l.accounts {
		for _, e := range a.callers {
			pairs = append(pairs, [2]*account{e.caller, a})
			for _, other := range a.callers {
				if e.calls[0] == 0 && e.calls[1] > 0 && other.calls[1] == 0 && other.calls[0] > 0 {
					pairs = append(pairs, [2]*account{e.caller, other.caller})
				}
			}
		}
	}
	for _, pair := range pairs {
		large, small := pair[0], pair[1]
		x, y := cost(l.set, large.change).Mid(), cost(l.set, small.change).Mid()
		if math.Abs(y) > math.Abs(x) {
			large, small, x, y = small, large, y, x
		}
		if math.Abs(x+y) < math.Abs(y) && large.Name != minorCalls[counted] && small.Name != minorCalls[counted] {
			l.move(small, large, small.change, small.Name)
		}
	}
}

// mostForks is how many functions may run other code for their list to be a lead.
const mostForks = 16

// Forks returns the functions of KVM that run other code than before: first those whose
// every call takes another path, and then new ones. The function that decides on some
// work is among them, also where another pays for it. If many differ, it returns none.
func (e *Explanation) Forks() []*Function {
	each := func(f *Function, side int) float64 { return f.Own[side] / f.Calls[side] }
	whole := func(n float64) bool { return math.Abs(n-math.Round(n)) < 1e-3 }
	var forked, fresh []*Function
	for _, f := range e.Functions {
		switch c := f.heaviest[1]; {
		case c == nil || c.part != counted || !c.inKVM() || f.Calls[1] < rare:
		case f.Status() != "":
			fresh = append(fresh, f)
		case whole(each(f, 0)) && whole(each(f, 1)) && math.Abs(each(f, 1)-each(f, 0)) > 0.5:
			forked = append(forked, f)
		}
	}
	if len(forked)+len(fresh) > mostForks {
		return nil
	}
	SortBy(forked, func(f *Function) float64 { return math.Abs(math.Log(each(f, 1) / each(f, 0))) })
	return append(forked, fresh...)
}

// InVMM returns the function of a user's VMM that rose most in a window, if that is a
// change at all. A window's causes are only KVM's, since a VMM may spin while it waits.
func (e *Explanation) InVMM() (Cause, bool) {
	work := e.Sum(func(f *Function) bool { return !f.Idle() })[0]
	i := slices.IndexFunc(e.Functions, func(f *Function) bool { return f.InVMM() && f.Object != Self && f.Change() > unexplained*work })
	if !e.window || i < 0 {
		return Cause{}, false
	}
	change := result.Work{Instructions: e.Functions[i].Change()}
	return Cause{Function: e.Functions[i], Change: change, Cycles: cost(e.set, change)}, true
}
