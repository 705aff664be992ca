package table

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/result"
)

// The units of a cell. A row's shape is the units of its cells, in order.
const (
	bare    = "n"
	percent = "%"
	micros  = "u"
)

// An entry is a row as it was printed.
type entry struct {
	line int
	name string
	// cells are the figures after the name, starting with the count. Times are in
	// nanoseconds.
	cells []float64
	shape string
	// step is the last decimal place of the first percentage.
	step float64
	// ended says that the standard error follows, which comes after the mean.
	ended bool
	// who is the thread, CPU or interval, where a tool has a row for each.
	who string
	vm  int
	// The rest are set where a tool other than perf kvm stat gives them. digits is the count as it was printed.
	digits     string
	vcpu       *int
	rate, mean *float64
	buckets    []bucket
}

var (
	wholeCell   = lazily(`^(?:\d{1,14}|\d{1,3}(?:[,.']\d{3}){1,4})$`)
	decimalCell = lazily(`(?i)^(\d{1,3}(?:,\d{3})+\.|\d{1,14}[.,]?)(\d{0,2})(%|[uµμ]s)$`)
	looseUnit   = lazily(`(?i)(\d)\s+(%|[uµμ]s\b)`)
	hasLetter   = lazily(`[A-Za-z]`)
	// markup is what people add to lay a table out, or to stress a row.
	markup = strings.NewReplacer("|", " ", "*", " ", "`", " ", "±", "+-")
)

// split finds a name, a count and the figures after it. It passes over a line
// number or a label in front and a remark behind, and stops at a figure that was cut.
func split(line string) (e entry, ok bool) {
	line, _, e.ended = strings.Cut(looseUnit().ReplaceAllString(line, "$1$2"), "+-")
	words := strings.Fields(strings.TrimSuffix(strings.TrimSpace(line), "("))
	first := slices.IndexFunc(words, func(word string) bool { return hasLetter().MatchString(word) && !strings.HasSuffix(word, ":") })
	if first < 0 {
		return e, false
	}
	words = words[first:]
	count := slices.IndexFunc(words, wholeCell().MatchString)
	if count < 0 || slices.ContainsFunc(words[:count], decimalCell().MatchString) {
		return e, false
	}
	e.name = strings.Join(words[:count], " ")
	for _, word := range words[count:] {
		if !e.add(word) {
			break
		}
	}
	return e, true
}

// add reports whether word is a whole cell, and appends it if so.
func (e *entry) add(word string) bool {
	if wholeCell().MatchString(word) {
		e.cells, e.shape = append(e.cells, digitsOf(word)), e.shape+bare
		return true
	}
	match := decimalCell().FindStringSubmatch(word)
	if match == nil {
		return false
	}
	step := math.Pow10(-len(match[2]))
	figure, unit := digitsOf(match[1]+match[2])*step, percent
	if match[3] != percent {
		figure, unit = figure*1e3, micros
	} else if e.step == 0 {
		e.step = step
	}
	e.cells, e.shape = append(e.cells, figure), e.shape+unit
	return true
}

// digitsOf reads a number without its separators.
func digitsOf(text string) float64 {
	n, _ := strconv.ParseFloat(strings.Map(func(c rune) rune {
		if c < '0' || c > '9' {
			return -1
		}
		return c
	}, text), 64)
	return n
}

// A layout names the figure in each column: samples, share, time, min, max or
// mean. A column that is not used has no name.
type layout struct {
	shape   string
	figures []string
}

var columnTitle = lazily(`\b(?:(samples?%)|time%|(samples)|(?:(min|max|avg|mean) )?(time)( ?\(ns\))?)`)

// layoutOf finds the columns in a heading. Their order and number differ between versions.
func layoutOf(heading string) (l layout) {
	for _, title := range columnTitle().FindAllStringSubmatch(heading, 16) {
		figure, unit := title[2]+title[4], percent
		switch {
		case title[1] != "":
			figure = "share"
		case title[2] != "" || title[5] != "":
			unit = bare
		case title[4] != "":
			unit = micros
		}
		if title[3] != "" {
			figure = strings.Replace(title[3], "avg", "mean", 1)
		}
		l.shape, l.figures = l.shape+unit, append(l.figures, figure)
	}
	return l
}

// usual are the layouts that a row's shape shows without a heading. A row has the
// first that it starts with. None ends in a bare number that it uses, which may
// have lost digits.
var usual = []layout{
	{"n%%uuu", []string{"samples", "share", "", "min", "max", "mean"}},
	{"n%n%nnn", []string{"samples", "share", "time", "", "max", "min", ""}},
	{"n%n%", []string{"samples", "share", "time", ""}},
	{"n%%", []string{"samples", "share", ""}},
	{"n%n", []string{"samples", "share", ""}},
	{"n", []string{"samples"}},
}

// figures names an entry's cells, by the heading if they fit it.
func (t *table) figures(e *entry) map[string]float64 {
	l := t.layout
	if e.shape != l.shape || !slices.Contains(l.figures, "samples") {
		l = usual[slices.IndexFunc(usual, func(l layout) bool { return strings.HasPrefix(e.shape, l.shape) })]
	}
	figures := map[string]float64{}
	for i, name := range l.figures {
		figures[name] = e.cells[i]
	}
	if e.ended && strings.HasSuffix(e.shape, micros) {
		figures["mean"] = e.cells[len(e.cells)-1]
	} else if e.mean != nil {
		figures["mean"] = *e.mean
	}
	return figures
}

// row returns what an entry says of its exits.
func (t *table) row(e *entry) result.Row {
	figures := t.figures(e)
	row := result.Row{Key: result.Key{Event: t.event, Reason: e.name}, VM: max(t.vm, e.vm), VCPU: -1, Lacks: "time", Rate: e.rate}
	if t.oneVCPU {
		row.VCPU = t.vcpu
	} else if e.vcpu != nil {
		row.VCPU = *e.vcpu
	}
	if e.buckets != nil {
		for _, b := range e.buckets {
			row.Time.AddGroup(b.count, b.count*b.middle, b.middle, b.middle)
		}
		row.Lacks, row.Bucketed = "quantiles", true
		return row
	}
	row.Time.Count = uint64(figures["samples"])
	total, timed := figures["time"]
	if mean, ok := figures["mean"]; ok && !timed {
		total, timed = mean*figures["samples"], true
	}
	if timed {
		row.Time.Sum, row.Lacks = uint64(math.Round(min(total, 1<<62))), "extremes"
	}
	least, hasMin := figures["min"]
	// With --vcpu, perf prints every minimum as zero.
	if most := figures["max"]; timed && hasMin && most >= least && most > 0 && (least > 0 || !t.oneVCPU) {
		row.Time.Min, row.Time.Max, row.Lacks = uint64(math.Round(least)), uint64(math.Round(most)), "quantiles"
	}
	return row
}

func (t *table) samples() (sum uint64) {
	for i := range t.entries {
		sum += uint64(t.entries[i].cells[0])
	}
	return sum
}

// totals returns the least and the most exits in all of which an entry's count can
// be its share. perf's interactive screen rounds shares down to whole numbers.
func (t *table) totals(e *entry) (least, most float64) {
	share, ok := t.figures(e)["share"]
	if !ok {
		return 0, math.Inf(1)
	}
	step := e.step
	if !strings.HasPrefix(e.shape, "n%%") && math.Abs(share-math.Round(share)) < 1e-9 {
		step = 1
	}
	return 100 * e.cells[0] / (share + step), 100 * e.cells[0] / max(0, share-step/2)
}

// admits reports whether an entry's share is of the same total as the table's first.
func (t *table) admits(e *entry) bool {
	least, most := t.totals(e)
	firstLeast, firstMost := t.totals(&t.entries[0])
	return least <= firstMost && firstLeast <= most
}

// extent returns how many exits the whole table held, and says why if rows are missing.
func (t *table) extent() (all result.Partial, missing string) {
	samples := t.samples()
	all = result.Partial{Event: t.event, Total: samples}
	var least, shares float64
	for i := range t.entries {
		bound, _ := t.totals(&t.entries[i])
		least, shares = max(least, bound), shares+t.figures(&t.entries[i])["share"]
	}
	switch {
	case t.total > samples:
		all.Total = t.total
		return all, fmt.Sprintf("its rows hold %s exits, but its total says %s", plain.Count(samples), plain.Count(t.total))
	case t.total > 0:
		return all, ""
	case least > float64(samples)+0.5:
		missing = fmt.Sprintf("its rows' shares add up to %.4g%%", shares)
	case t.listed > uint64(len(t.entries)):
		missing = fmt.Sprintf("it shows %d of its %d rows", len(t.entries), t.listed)
	case t.cut:
		missing = "it has no total, and lines were left out"
	default:
		return all, ""
	}
	all.Total = 0
	if shares > 0 {
		all.Total, all.Estimated = max(samples, uint64(math.Round(min(100*float64(samples)/shares, 1<<48)))), true
	}
	return all, missing
}

// partial lists the kinds of row of which some were cut, and warns of each table.
func partial(tables []*table, warn func(string)) []result.Partial {
	var kinds []result.Partial
	cut := map[string]bool{}
	for _, t := range tables {
		if t.event == result.Counter {
			continue
		}
		all, missing := t.extent()
		if missing != "" {
			cut[t.event] = true
			warn(fmt.Sprintf("rows are missing from %s: %s; those rows are unknown, not zero", t, missing))
		} else if t.total > 0 && t.total < all.Total && t.tool == perfTool {
			warn(fmt.Sprintf("the rows of %s hold %s exits, but its total says only %s; check that they are of one table", t, plain.Count(all.Total), plain.Count(t.total)))
		}
		i := slices.IndexFunc(kinds, func(p result.Partial) bool { return p.Event == t.event })
		switch {
		case i < 0:
			kinds = append(kinds, all)
		case kinds[i].Total == 0 || all.Total == 0:
			kinds[i] = result.Partial{Event: t.event}
		default:
			kinds[i].Total += all.Total
			kinds[i].Estimated = kinds[i].Estimated || all.Estimated
		}
	}
	return slices.DeleteFunc(kinds, func(p result.Partial) bool { return !cut[p.Event] })
}
