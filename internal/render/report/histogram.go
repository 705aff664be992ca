package report

import (
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/render/doc"
)

// bins counts a line's samples in at most n bins of equal ratio, since exit
// times span several powers of ten. Bin i runs from edges[i] up to edges[i+1].
func (l *Line) bins(n int) (edges, counts []float64) {
	values, weights := l.Time.Buckets()
	if len(values) == 0 || l.Lacks != "" {
		return nil, nil
	}
	edges = floats.LogSpan(make([]float64, max(n, 1)+1), max(l.Min, 1), max(l.Max, 1))
	for i := range edges {
		edges[i] = min(max(math.Round(edges[i]), l.Min), l.Max)
	}
	edges[0], edges[len(edges)-1] = l.Min, math.Nextafter(l.Max+1, math.Inf(1))
	edges = slices.Compact(edges)
	return edges, stat.Histogram(nil, edges, values, weights)
}

// Histogram draws a line's distribution in a heading and at most height bars,
// within width columns if the figures leave room.
func (s *Section) Histogram(l *Line, width, height int) string {
	edges, counts := l.bins(height)
	if len(counts) == 0 {
		return "The input has no distribution for this row.\n"
	}
	rows := [][]string{{"from", "samples", "so far"}}
	var below float64
	for i, count := range counts {
		below += count
		rows = append(rows, []string{s.briefTime(edges[i]), plain.Count(uint64(count)), plain.Percent(below / float64(l.Time.Count))})
	}
	lines := strings.Split(doc.Columns("rrr", rows), "\n")
	room := max(1, width-doc.Width(lines[0])-2)
	tallest := slices.Max(counts)
	for i, count := range counts {
		if count > 0 {
			lines[i+1] += "  " + bar(count/tallest, room)
		}
	}
	return strings.Join(lines, "\n")
}

// bar draws a share of width to an eighth of a column, and never as nothing.
func bar(share float64, width int) string {
	eighths := max(1, int(math.Round(share*float64(width)*8)))
	return strings.Repeat("█", eighths/8) + []string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
}

// Title names a line in full.
func (l *Line) Title() string {
	title := strings.TrimSpace(l.Event + " " + l.Reason + " " + l.Label)
	if l.Idle {
		title += " (idle)"
	}
	return title
}

// drawn returns the lines whose histograms are asked for.
func (r *Report) drawn(s *Section) []Line {
	var lines []Line
	for _, kind := range r.kinds(s) {
		for i, line := range kind {
			if slices.ContainsFunc(r.Options.Histograms, func(name string) bool {
				return strings.EqualFold(name, line.Reason) || name == "all" && i < r.limit(line.Event, len(kind))
			}) {
				lines = append(lines, line)
			}
		}
	}
	return lines
}
