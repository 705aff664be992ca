package output

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/arch/instruction"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/result"
)

// exitKind is what makes two exits take the same path, on any vendor's CPU.
type exitKind struct {
	reason string
	toVMM  bool
}

// Guest is a real guest's exits, for each vCPU and second.
type Guest struct {
	Name, Arch string
	rates      map[exitKind]float64
	// rate is their sum.
	rate float64
}

// NewGuest takes the rates of a recording's exits.
func NewGuest(name string, r *result.Result) (*Guest, error) {
	g := &Guest{Name: name, Arch: r.Origin.Arch, rates: map[exitKind]float64{}}
	var seconds float64
	for i := range r.Workloads {
		w := &r.Workloads[i]
		for _, b := range w.Boots {
			if b.Window == 0 {
				return nil, fmt.Errorf(`%s does not say how long it took; record the guest with "kvmbench record", or import it with --window`, name)
			}
			if b.Losses.Lost > 0 {
				return nil, fmt.Errorf(`%s lost events, so its rates are not known; record the guest again with a larger buffer`, name)
			}
			seconds += float64(b.Window) / 1e9 * float64(figure.Alone(&result.Workload{Boots: []result.Boot{b}}, &r.Origin).Width())
		}
		for kind, count := range exitKinds(w) {
			g.rates[kind] += count
		}
	}
	if len(g.rates) == 0 {
		return nil, fmt.Errorf(`%s has no exits; record the guest with "kvmbench record"`, name)
	}
	for kind := range g.rates {
		g.rates[kind] /= seconds
		g.rate += g.rates[kind]
	}
	return g, nil
}

func exitKinds(w *result.Workload) map[exitKind]float64 {
	counts := map[exitKind]float64{}
	for _, row := range w.Rows() {
		for toVMM, count := range map[bool]uint64{true: row.VMMExits, false: row.Time.Count - min(row.Time.Count, row.VMMExits)} {
			if row.IsExit() && count > 0 {
				counts[exitKind{arch.CommonReason(row.Reason), toVMM}] += float64(count)
			}
		}
	}
	return counts
}

// loss returns the share of its time that the guest would lose, given what an operation
// of each workload gains. Each of its exits costs what the loops of that exit do. One
// that no loop makes costs what all loops have in common.
func (r Report) loss(gained func(compare.Workload) (instruction.Cycles, bool)) (share instruction.Cycles, known bool) {
	costs := map[exitKind][]instruction.Cycles{}
	var all []instruction.Cycles
	for _, w := range r.Workloads {
		if cycles, known := gained(w); known && r.New.Workload(w.Name).Loop {
			var main exitKind
			counts := exitKinds(r.New.Workload(w.Name))
			for kind, count := range counts {
				if count > counts[main] {
					main = kind
				}
			}
			costs[main], all = append(costs[main], cycles), append(all, cycles)
		}
	}
	if len(all) == 0 {
		return share, false
	}
	common := slices.MinFunc(all, func(a, b instruction.Cycles) int { return cmp.Compare(a.Mid()*a.Mid(), b.Mid()*b.Mid()) })
	for kind, rate := range r.Guest.rates {
		each := common
		if len(all) == 1 { // One loop cannot show what is common.
			each = instruction.Cycles{Low: min(0, common.Low), High: max(0, common.High)}
		}
		for i, cycles := range costs[kind] {
			if i == 0 {
				each = cycles
			}
			each = instruction.Cycles{Low: min(each.Low, cycles.Low), High: max(each.High, cycles.High)}
		}
		share = share.Plus(each.Times(rate / cyclesPerNanosecond / 1e9))
	}
	return share, true
}

// lossTo returns the guest's loss to one cause.
func (r Report) lossTo(c Cause) (share instruction.Cycles, known bool) {
	return r.loss(func(w compare.Workload) (instruction.Cycles, bool) {
		if i := slices.IndexFunc(c.Effects, func(e Effect) bool { return e.Workload == w.Name }); i >= 0 {
			return c.Effects[i].Cycles, true
		}
		return instruction.Cycles{}, w.Cycles != nil
	})
}

// wholeLoss returns the guest's loss to the whole change.
func (r Report) wholeLoss() (share instruction.Cycles, known bool) {
	return r.loss(func(w compare.Workload) (instruction.Cycles, bool) {
		i := slices.IndexFunc(w.Findings, func(f compare.Finding) bool { return f.Metric == figure.RoundTrip && plain.Finite(f.Change) })
		switch {
		case w.Cycles != nil:
			return instruction.Cycles(*w.Cycles), true
		case i < 0:
			return instruction.Cycles{}, false
		case r.New.Origin.Clock == result.ClockInstructions:
			return instruction.Plain.Times(w.Findings[i].New - w.Findings[i].Base), true
		}
		return instruction.Cycles{Low: cyclesPerNanosecond, High: cyclesPerNanosecond}.Times(w.Findings[i].New - w.Findings[i].Base), true
	})
}

// guestLine says what the whole change means for the guest.
func (r Report) guestLine() string {
	share, known := r.wholeLoss()
	if !known {
		return r.Guest.Name + " cannot be weighed, since no workload is a loop of one exit"
	}
	verb := "lose"
	if share.High < 0 {
		verb, share = "gain", share.Times(-1)
	}
	return fmt.Sprintf("%s would %s %s of its time, at %s exits a second on each vCPU and %d GHz", r.Guest.Name, verb, shareSpan(share), plain.Rate(r.Guest.rate), cyclesPerNanosecond)
}

func shareSpan(share instruction.Cycles) string {
	percent := func(part float64) string { return plain.Field(plain.Round(100*part, 2)+0, 'f', -1) + "%" }
	return strings.Join(slices.Compact([]string{percent(share.Low), percent(share.High)}), " to ")
}

// These types are the guest of docs/schema/comparison.schema.json.
type (
	jsonGuest struct {
		Name    string     `json:"name"`
		Summary string     `json:"summary"`
		Rate    float64    `json:"exits_per_second"`
		Loss    *jsonShare `json:"loss_pct,omitempty"`
	}
	jsonShare struct {
		Low  float64 `json:"low"`
		High float64 `json:"high"`
	}
)

func inPercent(share instruction.Cycles) *jsonShare {
	return &jsonShare{plain.Round(100*share.Low, 4) + 0, plain.Round(100*share.High, 4) + 0}
}

func (r Report) jsonGuest() *jsonGuest {
	if r.Guest == nil {
		return nil
	}
	g := &jsonGuest{Name: r.Guest.Name, Summary: r.guestLine(), Rate: plain.Round(r.Guest.rate, 6)}
	if share, known := r.wholeLoss(); known {
		g.Loss = inPercent(share)
	}
	return g
}
