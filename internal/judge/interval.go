package judge

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/kvmbench/kvmbench/internal/judge/tuning"
)

// sample is one side's costs: for each run, those of its boots in rising order.
type sample [][]float64

// sampleOf leaves out the boots that did not give the figure. runs numbers the boots.
func sampleOf(values []float64, runs []int, sign float64) (s sample) {
	places := map[int]int{}
	for i, value := range values {
		if math.IsNaN(value) {
			continue
		}
		if _, placed := places[runs[i]]; !placed {
			places[runs[i]], s = len(s), append(s, nil)
		}
		s[places[runs[i]]] = append(s[places[runs[i]]], sign*value)
	}
	for _, run := range s {
		slices.Sort(run)
	}
	return s
}

// with returns the sample with each cost changed, in a way that keeps their order.
func (s sample) with(change func(float64) float64) sample {
	changed := make(sample, len(s))
	for i, run := range s {
		for _, cost := range run {
			changed[i] = append(changed[i], change(cost))
		}
	}
	return changed
}

func (s sample) all() []float64 { return slices.Sorted(slices.Values(slices.Concat(s...))) }

// noise is a variance, with its degrees of freedom. One that is assumed has infinitely many.
type noise struct{ variance, df float64 }

// plus adds an independent noise, with Satterthwaite's degrees of freedom.
func (n noise) plus(other noise) noise {
	sum := n.variance + other.variance
	return noise{sum, sum * sum / (n.variance*n.variance/n.df + other.variance*other.variance/other.df)}
}

func (n noise) t() distuv.StudentsT {
	return distuv.StudentsT{Sigma: math.Sqrt(n.variance), Nu: min(n.df, 1e6)}
}

// summary is a sample's level, which is the mean of its runs' trimmed means.
type summary struct {
	level float64
	// boot is the noise of one boot, and share the part of its variance that the level has.
	boot  noise
	share float64
	// apart is the sum of squares between the runs.
	runs, apart float64
}

// summary trims each run's odd boots, and takes its noise as Yuen's test does.
func (s sample) summary() summary {
	found := summary{runs: float64(len(s))}
	levels := make([]float64, len(s))
	for i, run := range s {
		odd := int(tuning.OddBoots * float64(len(run)))
		kept := run[odd : len(run)-odd]
		levels[i] = kept[0]
		if kept[0] != kept[len(kept)-1] {
			winsorised := slices.Concat(slices.Repeat(kept[:1], odd), kept, slices.Repeat(kept[len(kept)-1:], odd))
			levels[i] = stat.Mean(kept, nil)
			found.boot.variance += stat.Variance(winsorised, nil) * float64(len(run)-1)
		}
		found.boot.df += float64(len(kept) - 1)
		found.share += 1 / (float64(len(kept)) * found.runs * found.runs)
	}
	found.level = stat.Mean(levels, nil)
	found.boot.variance /= max(1, found.boot.df)
	if len(s) > 1 {
		found.apart = stat.Variance(levels, nil) * (found.runs - 1)
	}
	return found
}

// model says what is known of a figure's noise besides what its boots show.
type model struct {
	// floor is the least standard deviation between boots, since ties must not divide by zero.
	floor float64
	// sampling is the one that few exits give, which boots can understate by chance.
	sampling float64
	// drift is the usual standard deviation between runs as a share, or 0 where they share one host and time.
	drift float64
	// shift and scatter are the drift that the other rows show: together, and each by itself.
	shift   float64
	scatter noise
	// repeat is the usual one between boots, for a figure that repeats in the lab.
	// promised is true if the workload is known to, so that no boot need show it.
	repeat   float64
	promised bool
	// lab is true where one side's boots can show the noise of both.
	lab bool
}

// assumed returns the variance to take as known, given the usual standard deviation and
// a measured variance. Above the usual it grows fast, until the measured test takes over.
func assumed(usual, measured float64) float64 { return math.Pow(max(usual, measured/usual), 2) }

// noises returns the noise of a difference between two levels: as measured, and as
// assumed. The narrower decides. There is none where it is neither known nor shown.
// Without drift, the runs of a side differ only by their boots.
func (m model) noises(a, b summary, drift bool) (found []noise) {
	if m.lab && a.boot.df == 0 {
		a.boot = b.boot
	} else if m.lab && b.boot.df == 0 {
		b.boot = a.boot
	}
	// A new side whose costs were limited must not look steadier than the base.
	b.boot.variance = max(a.boot.variance, b.boot.variance)
	ofLevel := func(s summary) noise {
		return noise{max(s.boot.variance, m.floor*m.floor, m.sampling*m.sampling) * s.share, s.boot.df}
	}
	boots, shown := ofLevel(a).plus(ofLevel(b)), min(a.boot.df, b.boot.df) > 0
	if drift && m.drift > 0 {
		share, df := 1/a.runs+1/b.runs, a.runs+b.runs-2
		between := (a.apart + b.apart) / max(1, df)
		if df > 0 {
			found = append(found, noise{max(between*share, boots.variance), df})
		}
		if shown {
			usual := max(m.floor, m.drift*math.Abs(a.level+b.level)/2)
			found = append(found, boots.plus(noise{share * assumed(usual, max(0, between-boots.variance/share)), math.Inf(1)}))
		}
		return found
	}
	if shown {
		found = append(found, boots)
	}
	if m.repeat > 0 && (m.promised || 1/a.share+1/b.share > 3) {
		share := a.share + b.share
		found = append(found, noise{share * assumed(m.repeat, (a.boot.variance*a.share+b.boot.variance*b.share)/share), math.Inf(1)})
	}
	return found
}

// trial is the test of whether one sample lies above another.
type trial struct {
	model
	base, next sample
	from, to   summary
}

func (m model) trial(base, next sample) trial {
	return trial{m, base, next, base.summary(), next.summary()}
}

func (t trial) with(change func(float64) float64) trial { return t.trial(t.base, t.next.with(change)) }

func (t trial) rise() float64 { return t.to.level - t.from.level }

// testable reports whether the noise is known.
func (t trial) testable() bool {
	return len(t.base) > 0 && len(t.next) > 0 && len(t.noises(t.from, t.to, true)) > 0
}

// clamped calls visit with the new side as it is, and with its costs limited by some
// of its own and by the given ones. A boot that gets slower also widens the noise, and
// so could make a rise look less sure. Taking the best of these keeps that from happening.
func (t trial) clamped(limit func(float64, float64) float64, limits []float64, visit func(summary)) {
	all := slices.Compact(t.next.all())
	visit(t.to)
	for i := 0; i < len(all); i += 1 + len(all)/16 {
		limits = append(limits, all[i])
	}
	for _, at := range limits {
		if len(all) > 1 && at >= all[0] && at <= all[len(all)-1] {
			visit(t.next.with(func(cost float64) float64 { return limit(cost, at) }).summary())
		}
	}
}

// p returns the chance of so large a rise with no change, or 1 if that is not known.
// Limiting the new side's costs must leave a rise of at least the given size.
func (t trial) p(least float64, drift bool) float64 {
	p := 1.0
	var limits []float64
	for rise := least; rise > 0 && len(limits) < 16; rise *= math.Sqrt2 {
		limits = append(limits, t.from.level+rise)
	}
	t.clamped(math.Min, limits, func(to summary) {
		for _, n := range t.noises(t.from, to, drift) {
			if rise := to.level - t.from.level; rise >= min(least, t.rise()) {
				p = min(p, n.t().Survival(rise))
			}
		}
		if rise := to.level - t.from.level - t.shift; drift && t.scatter.df > 0 && rise >= least {
			for _, n := range t.noises(t.from, to, false) {
				p = min(p, n.plus(t.scatter).t().Survival(rise))
			}
		}
	})
	return p
}

// under reports whether the upper end of the rise's interval is under a limit. Drift
// counts only where it was measured: assuming it would keep every pass from a quiet host.
func (t trial) under(limit, misses float64) (under bool) {
	check := func(to summary) {
		for _, n := range t.noises(t.from, to, t.from.runs+to.runs > 2) {
			under = under || n.t().Survival(limit-(to.level-t.from.level)) < misses
		}
	}
	check(t.to)
	if !under {
		t.clamped(math.Max, nil, check)
	}
	return under
}

// margin returns how far the rise may be off, but for the given chance. It is NaN if that is not known.
func (t trial) margin(chance float64) float64 {
	margin := math.NaN()
	for _, n := range t.noises(t.from, t.to, true) {
		if reach := -n.t().Quantile(chance); !(margin < reach) {
			margin = reach
		}
	}
	return margin
}

// grown returns the trial as it would be with more boots of the same, at least so many a side.
func (t trial) grown(boots int) trial {
	grow := func(s summary, of sample) summary {
		factor := max(1, float64(boots)/float64(len(of.all())))
		s.boot.df, s.share = (s.boot.df+s.runs)*factor-s.runs, s.share/factor
		return s
	}
	t.from, t.to, t.next = grow(t.from, t.base), grow(t.to, t.next), nil
	return t
}

// Level returns the level of one run's boots, and its standard error.
func Level(boots []float64) (level, se float64) {
	s := sampleOf(boots, make([]int, len(boots)), 1).summary()
	return s.level, math.Sqrt(s.boot.variance * s.share)
}

// Noise is what a figure's base says about its host, as fractions of its level.
type Noise struct {
	// Boots and Runs are the standard deviations between boots, and between runs beyond that.
	Boots, Runs float64
	// Reach is the rise that one more such run seldom shows, and Detectable the least
	// that would fail it four times in five.
	Reach, Detectable float64
}

// Noise imagines one more run compared against all of the base's.
func (f *Figure) Noise() Noise {
	t := f.shown
	t.to = t.base[:1].summary()
	t.to.boot = t.from.boot
	found := Noise{Boots: math.Sqrt(t.from.boot.variance) / f.Base}
	if t.from.runs > 1 {
		found.Runs = math.Sqrt(max(0, t.from.apart/(t.from.runs-1)-t.from.boot.variance*t.from.share*t.from.runs)) / f.Base
	}
	found.Detectable = (t.margin(f.level) + t.margin(0.2)) / f.Base
	// A threshold should follow the drift that was measured, and none that is assumed.
	t.drift = found.Runs
	found.Reach = t.margin(tuning.FalseAlarms/2) / f.Base
	return found
}
