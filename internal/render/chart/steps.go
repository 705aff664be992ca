package chart

import "html/template"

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
