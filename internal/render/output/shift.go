package output

import (
	"cmp"
	"math"
	"slices"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/judge/tuning"
	"github.com/kvmbench/kvmbench/internal/render/doc"
	"github.com/kvmbench/kvmbench/result"
)

// maxShifts is the most reasons that are ranked without --all.
const maxShifts = 10

// An amount is one reason's exits and their time on one side, per second or per
// boot. What the side does not tell is NaN.
type amount struct{ count, time float64 }

// A shift is one reason on both sides.
type shift struct {
	result.Row
	base, next amount
}

// isRanked reports whether a workload is a recording or a paste that got no verdict.
func (r Report) isRanked(w compare.Workload) bool {
	base, next := r.Base.Workload(w.Name), r.New.Workload(w.Name)
	return w.Verdict == compare.Inconclusive && base != nil && next != nil && base.IsRecording() && len(base.Boots) > 0 && len(next.Boots) > 0
}

// shifts gives the answer that people work out by hand where there is no verdict:
// the reasons, ranked by their share of the change in total time.
func (r Report) shifts() (tables []*doc.Table) {
	for _, w := range r.Workloads {
		if !r.isRanked(w) {
			continue
		}
		base, next, _ := figure.Alike(r.Base.Workload(w.Name), r.New.Workload(w.Name))
		perSecond := !slices.ContainsFunc(slices.Concat(base.Boots, next.Boots), func(b result.Boot) bool { return b.Window == 0 })
		per := map[bool]string{true: "/s"}[perSecond]
		if t := figureTable(w); t.Len() > 0 {
			tables = append(tables, t)
		}
		for i, kind := range shiftsByKind(base, next, perSecond) {
			// In a trace the other kinds repeat the exits. A paste's tables were each chosen.
			if i == 0 || r.All || kind[0].IsExit() || kind[0].Lacks != "" && (figure.Tabular(&base.Boots[0]) || figure.Tabular(&next.Boots[0])) {
				t := r.shiftTable(kind, per)
				if kind[0].Event == result.Counter {
					t = counterTable(kind, per)
				}
				if len(r.Workloads) > 1 {
					t.Title = w.Name
				}
				tables = append(tables, t)
			}
		}
	}
	return tables
}

// ranked shows up to most of those tables, and without All only the first rows of each.
func (r Report) ranked(tables []*doc.Table, most int) doc.Section {
	section := doc.Titled("What changed, with no test of whether it is noise")
	for i, t := range tables {
		if i == most {
			section.Blocks = append(section.Blocks, doc.Notes{"--all has " + plain.Plural(len(tables)-i, "more table") + "."})
			break
		}
		if !r.All {
			t = new(*t).Cut(min(most, maxShifts), "and %d more; --all lists them")
		}
		section.Blocks = append(section.Blocks, t)
	}
	return section
}

func shiftsByKind(base, next *result.Workload, perSecond bool) (kinds [][]shift) {
	baseRows, nextRows := base.Rows(), next.Rows()
	inBase, inNext := amounts(base, baseRows, perSecond), amounts(next, nextRows, perSecond)
	for _, row := range result.Merge(slices.Concat(baseRows, nextRows)) {
		if len(kinds) == 0 || kinds[len(kinds)-1][0].Event != row.Event {
			kinds = append(kinds, nil)
		}
		kinds[len(kinds)-1] = append(kinds[len(kinds)-1], shift{row, inBase(&row), inNext(&row)})
	}
	return kinds
}

// amounts returns a function that finds a row among w's merged rows.
func amounts(w *result.Workload, rows []result.Row, perSecond bool) func(*result.Row) amount {
	divisor := float64(len(w.Boots))
	if perSecond {
		divisor = 0
		for _, boot := range w.Boots {
			divisor += float64(boot.Window) / 1e9
		}
	}
	type identity struct {
		result.Key
		idle bool
	}
	index := map[identity]int{}
	for i := range rows {
		index[identity{rows[i].Key, rows[i].Idle}] = i
	}
	tabular := slices.ContainsFunc(w.Boots, func(b result.Boot) bool { return figure.Tabular(&b) })
	return func(like *result.Row) amount {
		if (tabular || like.Reason == result.UnknownReason) && slices.ContainsFunc(w.Boots, func(b result.Boot) bool { return b.Omits(like.Key) }) {
			return amount{math.NaN(), math.NaN()}
		}
		i, found := index[identity{like.Key, like.Idle}]
		if !found {
			return amount{}
		}
		a := amount{float64(rows[i].Time.Count) / divisor, float64(rows[i].Time.Sum) / divisor}
		if figure.IsLevel(like.Key) {
			a.count = float64(rows[i].Time.Count) / float64(len(w.Boots))
		}
		if rows[i].Lacks == "time" {
			a.time = math.NaN()
		}
		return a
	}
}

func (s shift) countChange() float64 { return s.next.count - s.base.count }

// timeChange leaves out an idle reason, whose time is the guest's own.
func (s shift) timeChange() float64 {
	if s.Idle {
		return math.NaN()
	}
	return s.next.time - s.base.time
}

// shiftTable ranks one kind of row by time, or by count where there are no times.
func (r Report) shiftTable(shifts []shift, per string) *doc.Table {
	change, of := shift.timeChange, "non-idle time"
	timed := slices.ContainsFunc(shifts, func(s shift) bool { return plain.Finite(s.timeChange()) })
	if !timed {
		change, of = shift.countChange, "the number of exits"
	}
	slices.SortStableFunc(shifts, func(a, b shift) int {
		return cmp.Or(cmp.Compare(math.Abs(change(b)), math.Abs(change(a))), cmp.Compare(math.Abs(b.countChange()), math.Abs(a.countChange())))
	})
	var net float64
	for _, s := range shifts {
		if plain.Finite(change(s)) {
			net += change(s)
		}
	}
	instructions := r.New.Origin.Clock == result.ClockInstructions
	time := func(ns float64) string { return plain.Time(ns, instructions) }
	t := doc.NewTable("lrrrrRr", shifts[0].Event, "base count"+per, "new count"+per, "base mean", "new mean", "change in time"+per, "share")
	for _, s := range shifts {
		moved := plain.Signed(s.timeChange(), time)
		if s.Idle {
			moved = "idle"
		}
		t.Add(s.Reason, count(s.base.count), count(s.next.count), time(s.base.time/s.base.count), time(s.next.time/s.next.count),
			moved, plain.Known("%.1f%%", 100*change(s)/net+0))
	}
	spellNet := time
	if !timed {
		spellNet = count
		t.Drop("base mean", "new mean", "change in time"+per)
	}
	if slices.ContainsFunc(shifts, func(s shift) bool { return plain.Finite(change(s)) }) {
		t.After = append(t.After, "Each share is of the change in "+of+" over the rows that both sides give, which is "+plain.Signed(net, spellNet)+per+".")
	}
	if slices.ContainsFunc(shifts, func(s shift) bool { return math.IsNaN(s.countChange()) }) {
		t.After = append(t.After, "A count of "+plain.Unknown+" is unknown, because that side leaves the row out.")
	}
	return t
}

// counterTable ranks counters by how far they moved. They overlap and differ in their
// units, so each is measured against itself, and against chance.
func counterTable(shifts []shift, per string) *doc.Table {
	moved := func(s shift) float64 {
		base, next := s.base.count, s.next.count
		return math.Abs(math.Log((next + tuning.Few) / (base + tuning.Few)))
	}
	shifts = slices.DeleteFunc(shifts, func(s shift) bool { return s.base.count == 0 && s.next.count == 0 })
	slices.SortStableFunc(shifts, func(a, b shift) int { return cmp.Compare(moved(b), moved(a)) })
	t := doc.NewTable("lrrR", result.Counter, "base"+per, "new"+per, "change")
	for _, s := range shifts {
		name := s.Reason
		if s.Label != "" {
			name += " (" + s.Label + ")"
		}
		t.Add(name, count(s.base.count), count(s.next.count), plain.Known("%+.1f%%", 100*s.countChange()/s.base.count))
	}
	return t
}

func count(n float64) string {
	if !plain.Finite(n) || n < 100 && n != math.Round(n) {
		return plain.Rate(n)
	}
	return plain.Count(uint64(math.Round(n)))
}

// figureTable sets a benchmark's figures side by side, the furthest apart first.
func figureTable(w compare.Workload) *doc.Table {
	own := slices.DeleteFunc(slices.Clone(w.Findings), func(f compare.Finding) bool { return f.Metric != figure.Own && f.Metric != figure.OwnHigher })
	moved := func(f compare.Finding) float64 { return math.Abs(math.Log(f.New / f.Base)) }
	slices.SortStableFunc(own, func(a, b compare.Finding) int { return cmp.Compare(moved(b), moved(a)) })
	t := doc.NewTable("lrrR", "figure", "base", "new", "change")
	for _, f := range own {
		t.Add(f.Reason, plain.Value(f.Base, f.Unit), plain.Value(f.New, f.Unit), plain.Known("%+.1f%%", 100*(f.New/f.Base-1)))
	}
	return t
}
