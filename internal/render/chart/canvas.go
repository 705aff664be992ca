// Package chart draws the charts of HTML pages, which doc's style.css colours.
package chart

import (
	"fmt"
	"html/template"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/kvmbench/kvmbench/internal/base/plain"
)

// Spell writes a value on an axis or in a tooltip.
type Spell func(float64) string

var finite = plain.Finite

func escape(s string) string { return template.HTMLEscapeString(plain.Line(s)) }

// tone returns the class that colours the i'th series.
func tone(i int) string { return fmt.Sprintf("s%d", i%4) }

// scale maps values from low to high onto the positions from start to end.
type scale struct {
	low, high, start, end float64
	log                   bool
}

// fit returns a scale with some room around the finite values. It spans at least
// 2% of their size, so that a difference of nothing does not fill a chart.
func fit(start, end float64, values ...float64) scale {
	s := scale{low: math.Inf(1), high: math.Inf(-1), start: start, end: end}
	for _, v := range values {
		if finite(v) {
			s.low, s.high = min(s.low, v), max(s.high, v)
		}
	}
	switch room := max(0.06*(s.high-s.low), 0.01*math.Abs(s.high)); {
	case !(room > 0) || !finite(room):
		s.low, s.high = 0, 1
	case s.low > 0 && s.high > 10*s.low:
		s.low, s.high, s.log = s.low/1.15, s.high*1.15, true
	default:
		s.low, s.high = max(s.low-room, min(0, 2*s.low)), s.high+room
	}
	return s
}

// share returns how far along the scale v lies, from 0 to 1.
func (s scale) share(v float64) float64 {
	v = min(max(v, s.low), s.high)
	if s.log {
		return math.Log(v/s.low) / math.Log(s.high/s.low)
	}
	return (v - s.low) / (s.high - s.low)
}

func (s scale) at(v float64) float64 { return s.start + s.share(v)*(s.end-s.start) }

// ticks returns a few round values on the scale.
func (s scale) ticks() []float64 {
	var ticks []float64
	if s.log {
		decades := math.Log10(s.high / s.low)
		for power := math.Floor(math.Log10(s.low)); power <= math.Log10(s.high); power += math.Ceil(decades / 5) {
			for _, factor := range []float64{1, 3} {
				if v := factor * math.Pow(10, power); v >= s.low && v <= s.high && (factor == 1 || decades < 2.6) {
					ticks = append(ticks, v)
				}
			}
		}
		return ticks
	}
	step := math.Pow(10, math.Floor(math.Log10((s.high-s.low)/5)))
	for _, factor := range []float64{2, 2.5, 2} {
		if (s.high-s.low)/step > 5 {
			step *= factor
		}
	}
	for n := math.Ceil(s.low / step); n*step <= s.high && len(ticks) < 10; n++ {
		ticks = append(ticks, n*step)
	}
	return ticks
}

// canvas is an SVG drawing in the making.
type canvas struct{ strings.Builder }

func newCanvas(class, label string, width, height float64) *canvas {
	c := &canvas{}
	fmt.Fprintf(c, `<svg class="%s" viewBox="0 0 %g %g" role="img" aria-label="%s">`, escape(class), width, height, escape(label))
	return c
}

func (c *canvas) line(class string, x1, y1, x2, y2 float64) {
	fmt.Fprintf(c, `<path class="%s" d="M%.1f %.1fL%.1f %.1f"/>`, class, x1, y1, x2, y2)
}

func (c *canvas) text(anchor string, x, y float64, text string) {
	fmt.Fprintf(c, `<text x="%.1f" y="%.1f" text-anchor="%s">%s</text>`, x, y, anchor, escape(text))
}

func (c *canvas) dot(class string, x, y, radius float64, tip string) {
	fmt.Fprintf(c, `<circle class="dot %s" cx="%.1f" cy="%.1f" r="%g"><title>%s</title></circle>`, class, x, y, radius, escape(tip))
}

func (c *canvas) box(class string, x, y, width, height float64, tip string) {
	fmt.Fprintf(c, `<rect class="%s" x="%.1f" y="%.1f" width="%.1f" height="%.1f"><title>%s</title></rect>`, class, x, y, width, height, escape(tip))
}

type point struct{ x, y float64 }

// path joins points, leaving out those inside a straight run.
func (c *canvas) path(class string, points []point) {
	fmt.Fprintf(c, `<polyline class="%s" points="`, class)
	for i, p := range points {
		if i > 0 && i < len(points)-1 {
			if a, b := points[i-1], points[i+1]; a.x == p.x && b.x == p.x || a.y == p.y && b.y == p.y {
				continue
			}
		}
		fmt.Fprintf(c, "%.1f,%.1f ", p.x, p.y)
	}
	c.WriteString(`"/>`)
}

// xAxis draws grid lines from top to bottom, with their values below where they fit.
func (c *canvas) xAxis(x scale, top, bottom float64, spell Spell) {
	const halfLetter = 4.5
	taken := math.Inf(-1)
	for _, tick := range x.ticks() {
		at, label := x.at(tick), spell(tick)
		c.line("grid", at, top, at, bottom)
		if half := halfLetter * float64(utf8.RuneCountInString(label)); at-half >= taken {
			c.text("middle", at, bottom+14, label)
			taken = at + half
		}
	}
	c.line("grid", x.start, bottom, x.end, bottom)
}

func (c *canvas) yAxis(x, y scale, ticks []float64, spell Spell) {
	for _, tick := range ticks {
		c.line("grid", x.start, y.at(tick), x.end, y.at(tick))
		c.text("end", x.start-6, y.at(tick)+4, spell(tick))
	}
}

func (c *canvas) finish() template.HTML { return template.HTML(c.String() + "</svg>") }

// legend names the series, if there are several, starting at a tone.
func legend(first int, names []string) template.HTML {
	if len(names) < 2 {
		return ""
	}
	return swatches(first, names)
}

func swatches(first int, names []string) template.HTML {
	var spans string
	for i, name := range names {
		spans += fmt.Sprintf(`<span class="%s">%s</span>`, tone(first+i), escape(name))
	}
	return template.HTML(`<div class="legend">` + spans + "</div>")
}
