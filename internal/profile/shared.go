package profile

import (
	"cmp"
	"math"
	"slices"
)

const (
	// unexplained is the share of a change that its list of functions may leave unexplained.
	unexplained = 0.005
	// unchanged is the share of an operation within which its profile says nothing.
	unchanged = 0.001
)

// Change returns the change in the whole operation. Work that only takes the place
// of waiting counts, since it is CPU time.
func (e *Explanation) Change() (sum float64) {
	for _, f := range e.Functions {
		sum += f.counted()
	}
	return sum
}

func (f *Function) counted() float64 {
	if f.Idle() {
		return max(0, f.Change())
	}
	return f.Change()
}

// Main returns the functions that account for the change, the largest first, or
// none if the operation has hardly changed. It does not stop where rises and falls
// happen to cancel, while large ones remain.
func (e *Explanation) Main() []*Function {
	whole := e.Change()
	if work := e.Sum(func(f *Function) bool { return !f.Idle() }); math.Abs(whole) <= unchanged*work[0] {
		return nil
	}
	all := slices.DeleteFunc(slices.Clone(e.Functions), func(f *Function) bool { return f.counted() == 0 })
	SortBy(all, (*Function).Size)
	rest := whole
	for i, f := range all {
		if math.Abs(rest) <= unexplained*math.Abs(whole) && f.Size() <= 10*unexplained*math.Abs(whole) {
			return all[:i]
		}
		rest -= f.Change()
	}
	return all
}

// Shared is something that changed alike in one or more workloads.
type Shared[T any] struct {
	What      T
	Workloads []string
}

// share says once each thing that several explanations have, by its key.
func share[T any, K comparable](all []*Explanation, list func(*Explanation) []T, key func(T) K) (found []Shared[T]) {
	index := map[K]int{}
	for _, e := range all {
		for _, what := range list(e) {
			i, seen := index[key(what)]
			if !seen {
				i = len(found)
				index[key(what)], found = i, append(found, Shared[T]{What: what})
			}
			found[i].Workloads = append(found[i].Workloads, e.Workload)
		}
	}
	return found
}

// SharedFunctions merges the main functions of several workloads. What changed most,
// as a share of each one's operation and over all of them, comes first.
func SharedFunctions(all []*Explanation) []Shared[*Function] {
	type key struct {
		name, object string
		change, lab  float64
	}
	found := share(all, (*Explanation).Main, func(f *Function) key {
		return key{f.Name, f.Object, math.Round(f.Change()), math.Round(f.LabOnly[1] - f.LabOnly[0])}
	})
	work := map[string]float64{}
	for _, e := range all {
		work[e.Workload] = max(1, e.Sum(func(f *Function) bool { return !f.Idle() })[0])
	}
	weight := func(s Shared[*Function]) (sum float64) {
		for _, name := range s.Workloads {
			sum += s.What.Size() / work[name]
		}
		return sum
	}
	slices.SortStableFunc(found, func(a, b Shared[*Function]) int { return cmp.Compare(weight(b), weight(a)) })
	return found
}

// Costly is how many costly instructions or calls of a class one function makes in an operation.
type Costly struct {
	Class string
	*Function
	Count [2]float64
	// From is the caller on the path where the count changed most.
	From string
}

// Rise returns how many more the new side makes.
func (c Costly) Rise() float64 { return c.Count[1] - c.Count[0] }

// Changed reports whether the count differs by more than a rare path would make it.
func (c Costly) Changed() bool { return math.Abs(c.Rise()) >= 0.05 }

// Costly returns the functions that make costly instructions or calls, by class and
// then with the largest rise first.
func (e *Explanation) Costly() (found []Costly) {
	type key struct {
		class string
		*Function
	}
	counts, byCaller := map[key][2]float64{}, map[key]map[string]float64{}
	for side, root := range e.Roots {
		root.Walk(func(c *Call) {
			for class, n := range c.Costly {
				k := key{class, c.Of}
				count := counts[k]
				count[side] += n
				counts[k] = count
				if byCaller[k] == nil {
					byCaller[k] = map[string]float64{}
				}
				byCaller[k][c.Caller.Function] += [2]float64{-1, 1}[side] * n
			}
		})
	}
	for k, count := range counts {
		c := Costly{Class: k.class, Function: k.Function, Count: count}
		most := math.Inf(-1)
		for caller, rise := range byCaller[k] {
			if along := rise * c.Rise(); along > most || along == most && caller < c.From {
				c.From, most = caller, along
			}
		}
		found = append(found, c)
	}
	slices.SortFunc(found, func(a, b Costly) int {
		return cmp.Or(cmp.Compare(a.Class, b.Class), cmp.Compare(b.Rise(), a.Rise()), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Object, b.Object))
	})
	return found
}

// SharedCostly merges the costly instructions and calls that keep accepts.
func SharedCostly(all []*Explanation, keep func(workload string, c Costly) bool) []Shared[Costly] {
	type key struct {
		class, name, from string
		count             [2]float64
	}
	list := func(e *Explanation) []Costly {
		return slices.DeleteFunc(e.Costly(), func(c Costly) bool { return !keep(e.Workload, c) })
	}
	found := share(all, list, func(c Costly) key { return key{c.Class, c.Name, c.From, c.Count} })
	slices.SortStableFunc(found, func(a, b Shared[Costly]) int {
		return cmp.Or(cmp.Compare(a.What.Class, b.What.Class), cmp.Compare(b.What.Rise(), a.What.Rise()))
	})
	return found
}
