package callgraph

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/kvmbench/kvmbench/internal/profile"
	"github.com/kvmbench/kvmbench/result"
)

// VMM names the time outside any traced function: the VMM's own code, and the
// way into and out of its system calls.
const VMM = "[VMM]"

// Profile is where one operation's time goes.
type Profile struct {
	// Tree has only frames. The first is VMM, and the others are below it.
	Tree result.Profile
	// Overhead is the tracer's cost for each call, which has been taken out.
	Overhead float64
}

// Trace is what a capture saw.
type Trace struct{ tree *tree }

// Profile returns where an operation's time went. It must be called on the
// traced host, whose symbols it reads.
func (t *Trace) Profile(w Work) (*Profile, error) {
	if t.tree.full() {
		return nil, errors.New("the workload takes too many different paths through the kernel; explain a smaller one")
	}
	symbols, err := os.Open("/proc/kallsyms")
	if err != nil {
		return nil, errors.Join(err, errors.New("build the kernel with CONFIG_KALLSYMS"))
	}
	defer symbols.Close()
	found, err := readSymbols(symbols, t.tree.addresses())
	if err != nil {
		return nil, err
	}
	p := t.tree.profile(w, found)
	if p == nil {
		return nil, errors.New("the function-graph tracer saw almost no calls; check that the kernel.ftrace_enabled sysctl is 1, and that no filter is set")
	}
	return p, nil
}

// Work describes what was traced.
type Work struct {
	// Ops is the number of operations.
	Ops uint64
	// Uniform says that the operations are all alike. The profile is then of the
	// typical one, without the timer ticks and console output around it.
	Uniform bool
	// Instructions says that the clock counts them, and Arch whose they are.
	Instructions bool
	Arch         string
}

const (
	// slack is how far, as a share, from a whole number the repeats in a uniform operation
	// can be, and still be put down to what else happened in the window.
	slack = 0.15
	// enough repeats let a span calibrate the tracer's cost.
	enough = 5
	// wakes is the first function that a thread calls when it has a CPU again.
	wakes = "finish_task_switch"
)

// estimate turns a tree into a profile.
type estimate struct {
	Work
	symbols map[uint64]symbol
	// inner is the tracer's cost between a call's two events, and outer the rest
	// of its cost for the call, which falls to the caller.
	inner, outer float64
	// step is the clock's.
	step float64
}

// profile returns nil if the tree has too little to calibrate by.
func (t *tree) profile(w Work, symbols map[uint64]symbol) *Profile {
	e := estimate{Work: w, symbols: symbols, step: t.step()}
	e.calibrate(t.spans)
	if math.IsInf(e.inner+e.outer, 0) {
		return nil
	}
	own := map[*profile.Call]float64{}
	for key, s := range t.spans {
		if key.before == nil || symbols[key.before.ID].name != wakes {
			own[key.in] += e.rate(float64(s.count)) * e.length(key, s)
		}
	}
	p, root := &Profile{Overhead: e.inner + e.outer}, &profile.Call{}
	e.fill(root.Named(VMM, "VMM"), &t.root, own)
	root.Store(&p.Tree)
	return p
}

func (t *tree) addresses() (all []uint64) {
	t.root.Walk(func(c *profile.Call) { all = append(all, c.ID) })
	return all
}

// calibrate takes the shortest call to be of an empty function, and the shortest
// gap between two calls to be nothing but the second call.
func (e *estimate) calibrate(spans map[bounds]*span) {
	e.inner, e.outer = math.Inf(1), math.Inf(1)
	for key, s := range spans {
		if s.count < enough {
			continue
		}
		// On a coarse clock a rare span can look short by chance.
		atMost := s.mean(e.step) + (e.step-1)/math.Sqrt(float64(s.count))
		if key.after == nil && key.before == nil {
			e.inner = min(e.inner, atMost)
		} else if key.after != nil && key.before != nil {
			e.outer = min(e.outer, atMost-e.landing(key.before))
		}
	}
	if e.Instructions {
		// Untraced, those still run the hook's no-op and a return, and a call.
		e.inner, e.outer = e.inner-2, e.outer-1
	}
}

// landing returns the instructions that a function runs before the tracer's hook.
// With indirect branch tracking most x86 functions begin with a four-byte ENDBR,
// which calibration would otherwise take for the tracer's.
func (e *estimate) landing(n *profile.Call) float64 {
	if n != nil && e.Instructions && e.Arch == "amd64" && n.ID == e.symbols[n.ID].start+4 {
		return 1
	}
	return 0
}

// rate returns a count for each operation.
func (e *estimate) rate(count float64) float64 {
	rate := count / float64(max(1, e.Ops))
	if whole := math.Round(rate); e.Uniform && math.Abs(rate-whole) <= slack*max(1, whole) {
		return whole
	}
	return rate
}

// length returns a span's time without the tracer's.
func (e *estimate) length(key bounds, s *span) float64 {
	cost := (e.inner + e.outer) / 2
	if key.after == nil && key.before == nil {
		cost = e.inner
	} else if key.after != nil && key.before != nil {
		cost = e.outer
	}
	fence := math.Inf(1)
	if e.Uniform {
		fence = e.step
	}
	return s.mean(fence) - cost - e.landing(key.before)
}

// fill names a traced call and those below it. The tracer does not say which module holds a function.
func (e *estimate) fill(named, traced *profile.Call, own map[*profile.Call]float64) {
	named.Instructions += round(max(0, own[traced]+e.rate(traced.Calls)*e.landing(traced)))
	named.Calls += e.rate(traced.Calls)
	for _, c := range traced.Callees {
		if !e.Uniform || e.usual(c) {
			e.fill(named.Named(e.symbols[c.ID].name, profile.AnyKernel), c, own)
		}
	}
	named.Callees = slices.DeleteFunc(named.Callees, func(c *profile.Call) bool { return c.Calls == 0 && c.Instructions == 0 && len(c.Callees) == 0 })
}

// usual reports whether a call is part of the typical operation, or like the
// vCPU's run loop encloses many. A timer tick is neither, even if it has a loop.
func (e *estimate) usual(c *profile.Call) bool {
	found := e.rate(c.Calls) > 0
	c.Walk(func(within *profile.Call) { found = found || e.rate(within.Calls) >= 1 })
	return found
}

// round keeps a profile short as text, and the same whatever the order of its sums.
func round(v float64) float64 { return math.Round(v*1000) / 1000 }

// symbol is a function's name and the address at which it starts.
type symbol struct {
	name  string
	start uint64
}

// readSymbols returns the function at each address, from a list in the form of
// /proc/kallsyms. It drops the suffixes that compilers add, such as ".isra.0",
// since they come and go between builds.
func readSymbols(list io.Reader, addresses []uint64) (map[uint64]symbol, error) {
	addresses = slices.Compact(slices.Sorted(slices.Values(addresses)))
	// nearest[i] is the last symbol after addresses[i-1] and not after addresses[i].
	nearest := make([]symbol, len(addresses))
	lines, shown := bufio.NewScanner(list), false
	lines.Buffer(make([]byte, 1<<16), 1<<16)
	for lines.Scan() {
		number, rest, _ := bytes.Cut(lines.Bytes(), []byte(" "))
		if len(rest) < 3 || !strings.ContainsRune("tTwW", rune(rest[0])) || rest[2] == '$' {
			continue
		}
		address, err := strconv.ParseUint(string(number), 16, 64)
		if err != nil || address == 0 {
			continue
		}
		shown = true
		i := sort.Search(len(addresses), func(i int) bool { return addresses[i] >= address })
		if i < len(addresses) && address > nearest[i].start {
			name, _, _ := bytes.Cut(rest[2:], []byte("\t"))
			nearest[i] = symbol{string(name), address}
		}
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("cannot read the kernel's symbols: %w", err)
	}
	if !shown {
		return nil, errors.New("/proc/kallsyms hides the kernel's addresses; run as root, with kernel.kptr_restrict below 2")
	}
	symbols, last := map[uint64]symbol{}, symbol{}
	for i, address := range addresses {
		if nearest[i].start != 0 {
			last = nearest[i]
			last.name, _, _ = strings.Cut(strings.TrimLeft(last.name, "."), ".")
		}
		symbols[address] = last
		if last.name == "" {
			symbols[address] = symbol{fmt.Sprintf("%#x", address), address}
		}
	}
	return symbols, nil
}
