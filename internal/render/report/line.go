package report

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/result"
)

// Line is a row with its figures. A figure that the input cannot give is NaN.
type Line struct {
	result.Row
	// Share is the line's percentage of the samples of its kind, and TimeShare
	// its percentage of their time, idle exits left out.
	Share, TimeShare float64
	// Rate is samples a second.
	Rate                                 float64
	Total, Min, P50, P90, P99, Max, Mean float64
	// Kernel, VMM, Preempted and Blocked are the parts of Total. Where the last two are
	// not known, they are within the first two.
	Kernel, VMM, Preempted, Blocked float64
	// Slept is the part of an idle line's Total for which the guest had nothing to do,
	// and Guest is how long the guest ran before the exits.
	Slept, Guest float64
}

// blankLine returns a line with no figures.
func blankLine(row result.Row) Line {
	nan := math.NaN()
	return Line{Row: row, Share: nan, TimeShare: nan, Rate: nan, Total: nan, Min: nan, P50: nan, P90: nan, P99: nan, Max: nan, Mean: nan,
		Kernel: nan, VMM: nan, Preempted: nan, Blocked: nan, Slept: nan, Guest: nan}
}

// lines works out the figures of merged rows, and sorts each kind by key.
func (s *Section) lines(rows []result.Row, key string) []Line {
	samples, busy := map[string]float64{}, map[string]float64{}
	for _, row := range rows {
		samples[family(row.Key)] += float64(row.Time.Count)
		if !row.Idle {
			busy[family(row.Key)] += known(float64(row.Time.Sum), row.Lacks != "time")
		}
	}
	nan := math.NaN()
	for event := range samples {
		// The rows that were cut may or may not be idle.
		if exits, cut, _ := s.leftOut(event); cut {
			samples[event], busy[event] = samples[event]+exits, nan
		}
	}
	lines := make([]Line, len(rows))
	for i, row := range rows {
		count := float64(row.Time.Count)
		values, counts := row.Time.Buckets()
		l := blankLine(row)
		l.Share = known(100*count/samples[family(row.Key)], row.Event != result.Counter) // Counters overlap.
		l.Total, l.Mean, l.Min, l.Max = float64(row.Time.Sum), row.Time.Mean(), float64(row.Time.Min), float64(row.Time.Max)
		l.P50, l.P90, l.P99 = quantile(0.5, values, counts), quantile(0.9, values, counts), quantile(0.99, values, counts)
		switch row.Lacks {
		case "time":
			l.Total, l.Mean = nan, nan
			fallthrough
		case "extremes":
			l.Min, l.Max = nan, nan
			fallthrough
		case "quantiles":
			if !row.Bucketed {
				l.P50, l.P90, l.P99 = nan, nan, nan
			}
		}
		if row.Bucketed {
			l.Total, l.Mean, l.Min, l.Max = nan, nan, nan, nan
		}
		if !row.Idle {
			l.TimeShare = 100 * l.Total / busy[family(row.Key)]
		}
		l.Rate = s.rate(&row)
		if row.Lacks != "time" {
			s.divide(&l)
		}
		l.Guest = known(float64(row.GuestTime), s.timesGuest && row.IsExit() && (row.Lacks != "time" || row.GuestTime > 0))
		lines[i] = l
	}
	order, _ := findKey(key)
	slices.SortStableFunc(lines, func(a, b Line) int {
		return cmp.Or(
			cmp.Compare(slices.Index(Events, a.Event), slices.Index(Events, b.Event)),
			cmp.Compare(order.of(&b), order.of(&a)),
			strings.Compare(a.Reason, b.Reason))
	})
	return lines
}

// family names the rows that a row's shares are of. A nested guest's exits are among all exits.
func family(key result.Key) string {
	if key.IsExit() {
		return result.VMExit
	}
	return key.Event
}

// rate returns a merged row's samples a second, or NaN.
func (s *Section) rate(row *result.Row) float64 {
	switch {
	case row.Event == result.Counter && arch.IsLevel(row.Reason):
		return math.NaN()
	case row.Rate != nil: // It is the sum of the rates in the boots that have the row.
		boots := slices.DeleteFunc(slices.Clone(s.Workload.Boots), func(b result.Boot) bool {
			return !slices.ContainsFunc(b.Rows, func(other result.Row) bool { return other.Key == row.Key })
		})
		return *row.Rate / float64(len(boots))
	}
	timed := !slices.ContainsFunc(s.Workload.Boots, func(b result.Boot) bool { return b.Window == 0 && len(b.Rows) > 0 && b.Rows[0].Lacks != "" })
	return known(float64(row.Time.Count)*1e9/float64(s.Window), s.Window > 0 && timed)
}

// divide fills in the parts of a line's time, as far as the section knows them.
func (s *Section) divide(l *Line) {
	row := &l.Row
	l.VMM = known(float64(row.VMMTime), s.Split)
	l.Kernel = l.Total - l.VMM
	if s.Scheduled {
		l.Preempted, l.Blocked = float64(row.Preempted), float64(row.Blocked)
		l.Kernel -= l.Preempted + l.Blocked
	}
	l.Slept = known(float64(row.Slept), row.Slept > 0)
}

// whole returns the lines with one for each reason, even where only some of a
// reason's exits were idle, as on POWER.
func (s *Section) whole(key string) []Line {
	rows := make([]result.Row, len(s.Lines))
	busy := map[result.Key]bool{}
	for _, line := range s.Lines {
		busy[line.Key] = busy[line.Key] || !line.Idle
	}
	for i, line := range s.Lines {
		rows[i] = line.Row
		rows[i].Idle = !busy[line.Key]
	}
	return s.lines(result.Merge(rows), key)
}

// sortKey orders lines by a falling figure, and then by name.
type sortKey struct {
	// names holds our name and then perf's.
	names []string
	of    func(*Line) float64
}

var sortKeys = []sortKey{
	{[]string{"sample", "samples", "percent_sample"}, func(l *Line) float64 { return float64(l.Time.Count) }},
	{[]string{"time", "total", "percent_time"}, func(l *Line) float64 { return l.Total }},
	{[]string{"min", "min_t"}, func(l *Line) float64 { return l.Min }},
	{[]string{"p50", "median"}, func(l *Line) float64 { return l.P50 }},
	{[]string{"p90"}, func(l *Line) float64 { return l.P90 }},
	{[]string{"p99"}, func(l *Line) float64 { return l.P99 }},
	{[]string{"max", "max_t"}, func(l *Line) float64 { return l.Max }},
	{[]string{"mean", "mean_t"}, func(l *Line) float64 { return l.Mean }},
	{[]string{"name", "ev_name"}, func(*Line) float64 { return 0 }},
}

func findKey(name string) (sortKey, bool) {
	for _, key := range sortKeys {
		if name == "" || slices.Contains(key.names, strings.ToLower(name)) {
			return key, true
		}
	}
	return sortKey{}, false
}

// Keys lists the sort keys by their first names.
func Keys() []string {
	names := make([]string, len(sortKeys))
	for i, key := range sortKeys {
		names[i] = key.names[0]
	}
	return names
}

// KeyName returns the first name of the sort key that has the given name.
func KeyName(name string) string {
	if key, ok := findKey(name); ok {
		return key.names[0]
	}
	return name
}

func (s *Section) clock() string {
	if s.Instructions {
		return result.ClockInstructions
	}
	return result.ClockWall
}

// known returns the figure if it is known, and otherwise NaN.
func known(figure float64, ok bool) float64 {
	if !ok {
		return math.NaN()
	}
	return figure
}

// leftOut returns how many exits of a kind are in rows that a paste left out, or
// NaN if that is not known. cut says whether any rows were, and exact that the
// number is no estimate.
func (s *Section) leftOut(event string) (exits float64, cut, exact bool) {
	exact = true
	for _, boot := range s.Workload.Boots {
		i := slices.IndexFunc(boot.Partial, func(p result.Partial) bool { return p.Event == event })
		if i < 0 {
			continue
		}
		partial := boot.Partial[i]
		cut, exact = true, exact && !partial.Estimated && partial.Total > 0
		exits += known(float64(partial.Total), partial.Total > 0)
		for _, row := range boot.Rows {
			if row.Event == event {
				exits -= float64(row.Time.Count)
			}
		}
	}
	return math.Max(0, exits), cut, exact
}
