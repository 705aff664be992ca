package chart

import (
	"fmt"
	"html/template"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// Group is a named list of values.
type Group struct {
	Name   string
	Values []float64
}

// Dots draws a lane for each group, with a dot for each of its boots.
func Dots(spell Spell, groups ...Group) template.HTML {
	const lane = 52
	var all []float64
	for _, g := range groups {
		all = append(all, g.Values...)
	}
	x, bottom := fit(42, plotRight, all...), float64(plotTop+lane*len(groups))
	c := newCanvas("chart", "each boot", chartWidth, bottom+20)
	c.xAxis(x, plotTop, bottom, spell)
	for i, g := range groups {
		top := float64(plotTop + lane*i)
		c.text("end", x.start-6, top+lane/2+4, g.Name)
		for j, v := range g.Values {
			if finite(v) {
				y := top + 6 + (lane-12)*(float64(j)+0.5)/float64(len(g.Values))
				c.dot(tone(i), x.at(v), y, 3.5, fmt.Sprintf("boot %d: %s", j+1, spell(v)))
			}
		}
	}
	return c.finish()
}

// Split draws a bar for each group, made of its values, which parts names.
func Split(spell Spell, parts []string, groups ...Group) template.HTML {
	const lane, firstTone = 40, 2
	x := scale{start: 42, end: chartWidth - 80}
	for _, g := range groups {
		if sum := floats.Sum(g.Values); finite(sum) {
			x.high = max(x.high, sum)
		}
	}
	if x.high <= 0 {
		return ""
	}
	c := newCanvas("chart", "split of time", chartWidth, float64(plotTop+lane*len(groups)))
	for i, g := range groups {
		top, sum := float64(plotTop+lane*i), 0.0
		c.text("end", x.start-6, top+17, g.Name)
		for j, v := range g.Values {
			if finite(v) && v > 0 {
				c.box("dot "+tone(firstTone+j), x.at(sum), top, x.at(sum+v)-x.at(sum), 26, parts[j]+": "+spell(v))
				sum += v
			}
		}
		c.text("start", x.at(sum)+6, top+17, spell(sum))
	}
	return c.finish() + legend(firstTone, parts)
}

// Change is a relative change, with NaN for what is not known.
type Change struct {
	Value, Low, High, Threshold float64
	// Verdict is the class that colours it.
	Verdict string
}

// Interval draws a change and its interval in a table cell, from -reach to reach,
// over a band that shows the threshold.
func Interval(change Change, reach float64) template.HTML {
	const width, middle = 170, 9
	x := scale{low: -reach, high: reach, start: 5, end: width - 5}
	c := newCanvas("interval "+change.Verdict, "change and its interval", width, 2*middle)
	if t := change.Threshold; t > 0 {
		c.box("band", x.at(-t), 1, x.at(t)-x.at(-t), 2*middle-2, fmt.Sprintf("threshold: %.4g%%", 100*t))
	}
	c.line("zero", x.at(0), 0, x.at(0), 2*middle)
	if finite(change.Low) && finite(change.High) {
		c.line("line", x.at(change.Low), middle, x.at(change.High), middle)
	}
	switch at := x.at(change.Value); {
	case change.Value > reach:
		c.path("dot", []point{{at - 5, middle - 5}, {at + 4, middle}, {at - 5, middle + 5}})
	case change.Value < -reach:
		c.path("dot", []point{{at + 5, middle - 5}, {at - 4, middle}, {at + 5, middle + 5}})
	case finite(at):
		c.dot("", at, middle, 3.5, fmt.Sprintf("%+.2f%%", 100*change.Value))
	}
	return c.finish()
}

// History is a figure over a series of results, with NaN where it is missing.
type History struct {
	// Labels names each result.
	Labels []string
	Values []float64
	// Level, if set, is the fitted value at each result.
	Level []float64
	// Steps are the indexes of the first results after a step.
	Steps []int
}

// Trend draws a history across the page's width.
func Trend(spell Spell, h History) template.HTML {
	const width, height = 1100, 190
	if len(h.Values) == 0 {
		return ""
	}
	x := scale{low: -0.5, high: float64(len(h.Values)) - 0.5, start: 84, end: width - 10}
	y := fit(height-20, plotTop, slices.Concat(h.Values, h.Level)...)
	c := newCanvas("chart wide", "trend", width, height)
	c.yAxis(x, y, y.ticks(), spell)
	for _, step := range h.Steps {
		c.line("mark", x.at(float64(step)-0.5), y.end, x.at(float64(step)-0.5), y.start)
	}
	var level []point
	for i, v := range h.Level {
		if finite(v) {
			level = append(level, point{x.at(float64(i)), y.at(v)})
		}
	}
	c.path("line s1", level)
	radius := 3.5
	if len(h.Values) > 100 {
		radius = 2
	}
	for i, v := range h.Values {
		if finite(v) {
			c.dot("s0", x.at(float64(i)), y.at(v), radius, h.Labels[i]+": "+spell(v))
		}
	}
	c.text("start", x.start, height-4, h.Labels[0])
	c.text("end", x.end, height-4, h.Labels[len(h.Values)-1])
	return c.finish()
}
