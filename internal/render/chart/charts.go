package chart

import (
	"fmt"
	"html/template"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/kvmbench/kvmbench/internal/base/plain"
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

// Frame is a function in a flame graph. Width is its percentage of its caller's.
type Frame struct {
	Name, Tip string
	Width     float64
	// Tone is a class, and Strength the percentage of that colour.
	Tone     string
	Strength int
	// Only underlines a function that runs on one side only.
	Only     bool
	Children []Frame
}

// Flame draws a frame above those that it calls.
func Flame(f Frame) template.HTML {
	if f.Only {
		f.Tone += " only"
	}
	var children strings.Builder
	for _, child := range f.Children {
		children.WriteString(string(Flame(child)))
	}
	return template.HTML(fmt.Sprintf(`<div class="frame" style="width:%g%%"><span tabindex="0" class="%s" style="--strength:%d%%" title="%s">%s</span><div>%s</div></div>`,
		f.Width, escape(f.Tone), f.Strength, template.HTMLEscapeString(plain.Lines(f.Tip)), escape(f.Name), &children))
}

// Steps draws each group's values as levels that last one step, the last of them until end.
func Steps(spellX, spellY Spell, step, end float64, groups ...Group) template.HTML {
	const width, height = 1100, 220
	x, y := scale{high: end, start: 84, end: width - 30}, scale{high: 1, start: height - 20, end: plotTop + 4}
	var names []string
	for _, g := range groups {
		names = append(names, g.Name)
		for _, v := range g.Values {
			y.high = max(y.high, v)
		}
	}
	c := newCanvas("chart wide", "rate over time", width, height)
	c.xAxis(x, y.end, y.start, spellX)
	c.yAxis(x, y, y.ticks()[1:], spellY)
	for i, g := range groups {
		var points []point
		for j, v := range g.Values {
			points = append(points, point{x.at(float64(j) * step), y.at(v)}, point{x.at(float64(j+1) * step), y.at(v)})
		}
		points[len(points)-1].x = x.end
		c.path("line "+tone(i), points)
	}
	return c.finish() + swatches(0, names)
}
