package figure

import (
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/kvmbench/kvmbench/internal/judge/tuning"
	"github.com/kvmbench/kvmbench/result"
)

// Lengths is a histogram of exits, in rising order of length.
type Lengths struct{ Values, Counts []float64 }

// lengthsOf returns a distribution as time stamps of the given step would show it.
// An exit of 1.2 steps measures 2 steps one time in five, and otherwise 1.
func lengthsOf(d *result.Distribution, step float64) Lengths {
	values, counts := d.Buckets()
	if step == 0 {
		return Lengths{values, counts}
	}
	rounded := map[float64]float64{}
	for i, value := range values {
		steps, part := math.Modf(value / step)
		rounded[steps*step] += counts[i] * (1 - part)
		rounded[(steps+1)*step] += counts[i] * part
	}
	l := Lengths{Values: slices.Sorted(maps.Keys(rounded))}
	for _, value := range l.Values {
		l.Counts = append(l.Counts, rounded[value])
	}
	return l
}

func (l Lengths) quantile(p float64) float64 {
	left := min(1, max(0, p)) * floats.Sum(l.Counts)
	for i, count := range l.Counts {
		left -= count
		if left <= 1e-9 && count > 0 {
			return l.Values[i]
		}
	}
	return l.Values[len(l.Values)-1]
}

// between adds up the exits from one rank to another, each at no more than a ceiling.
func (l Lengths) between(from, to, ceiling float64) (sum float64) {
	var rank float64
	for i, value := range l.Values {
		sum += max(0, min(rank+l.Counts[i], to)-max(rank, from)) * min(value, ceiling)
		rank += l.Counts[i]
	}
	return sum
}

// above returns the time by which exits are longer than a ceiling.
func (l Lengths) above(ceiling float64) (sum float64) {
	for i, value := range l.Values {
		sum += l.Counts[i] * max(0, value-ceiling)
	}
	return sum
}

// cell is one row in one boot, with its VMs and vCPUs folded.
type cell struct {
	*result.Row
	// byChance is true for the host's own interrupts.
	byChance bool
	// typical is the trimmed mean, and tail the time of the slowest exits.
	typical, median, p99, tail float64
	// excess is the time by which exits were longer than the ceiling.
	excess float64
	// sampling is the standard error that the exits' own spread gives the trimmed mean.
	sampling float64
}

// measure fills in one bound of the costs. Every count of exits gets the same estimators.
func (c *cell) measure(l Lengths, bound Bound, tick, ceiling float64) {
	if c.Time.Count == 0 {
		return
	} else if c.Lacks != "" || len(l.Values) == 0 {
		c.typical, c.median, c.p99, c.tail = math.NaN(), math.NaN(), math.NaN(), math.NaN()
		return
	}
	n := c.count()
	from, to := tuning.Tail*n, (1-tuning.Tail)*n
	c.tail, c.excess = l.between(to, n, ceiling), l.above(ceiling)
	if tick > 0 {
		// Trimming the exits that measured a step longer would hide the fraction of a
		// step that they stand for. So keep what lies within a step of the body.
		below := func(value float64) float64 { return n * stat.CDF(value, stat.Empirical, l.Values, l.Counts) }
		from, to = below(l.quantile(tuning.Tail)-1.5*tick), below(l.quantile(1-tuning.Tail)+1.5*tick)
	}
	c.typical, c.median = l.between(from, to, ceiling)/(to-from), l.quantile(0.5)
	c.sampling = (l.quantile(0.84) - l.quantile(0.16)) / 2 / math.Sqrt(n)
	// A p99 on the edge of a slow group jumps when a few exits more are slow. Its
	// bounds are two standard errors of its rank away.
	c.p99 = min(ceiling, l.quantile(0.99+bound.lean()*2*math.Sqrt(0.99*0.01/n)))
	if bound == High { // Rounding alone can move the slowest exits by a step.
		c.p99, c.tail = c.p99+tick, c.tail+tick*tuning.Tail*n
	}
}

func (c *cell) count() float64 { return float64(c.Time.Count) }
func (c *cell) total() float64 { return c.count() * c.typical }

// common is the row's part of the path that the workload itself takes.
func (c *cell) common() float64 {
	if c.byChance {
		return 0
	}
	return c.total()
}

func (c *cell) sum() float64 {
	if c.Lacks == "time" {
		return math.NaN()
	}
	return float64(c.Time.Sum)
}

// each returns a figure of one exit, which does not apply where there is none.
func (c *cell) each(value float64) float64 {
	if c.Time.Count == 0 {
		return math.NaN()
	}
	return measured(value)
}
