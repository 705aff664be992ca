package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/render/doc"
	"github.com/kvmbench/kvmbench/result"
)

// Only returns the section with the addresses and single exits that have a row of one kind.
func (s Section) Only(event string) Section {
	if event == "" || (result.Key{Event: event}).IsExit() {
		return s
	}
	otherSite := func(site result.Site) bool { return site.Event != event }
	s.Workload.Boots = slices.Clone(s.Workload.Boots)
	for i := range s.Workload.Boots {
		b := &s.Workload.Boots[i]
		b.Sites, b.Pages = slices.DeleteFunc(slices.Clone(b.Sites), otherSite), slices.DeleteFunc(slices.Clone(b.Pages), otherSite)
		b.Slowest = slices.DeleteFunc(slices.Clone(b.Slowest), func(exit result.Exit) bool { return exit.Event != event })
	}
	return s
}

// sites returns the n guest addresses that exited most, added up over boots.
func (s *Section) sites(n int) []result.Site { return s.busiest(n, sitesOf) }

// pages returns the n pages that faulted most.
func (s *Section) pages(n int) []result.Site { return s.busiest(n, pagesOf) }

func sitesOf(boot *result.Boot) *[]result.Site { return &boot.Sites }
func pagesOf(boot *result.Boot) *[]result.Site { return &boot.Pages }

func (s *Section) busiest(n int, of func(*result.Boot) *[]result.Site) []result.Site {
	counts, functions := map[result.Site]uint64{}, map[result.Site]string{}
	for _, boot := range s.Workload.Boots {
		for _, site := range *of(&boot) {
			place := result.Site{VM: site.VM, Address: site.Address, Reason: site.Reason}
			counts[place] += site.Count
			functions[place] = cmp.Or(functions[place], site.Function)
		}
	}
	var sites []result.Site
	for site, count := range counts {
		site.Count, site.Function = count, functions[site]
		sites = append(sites, site)
	}
	slices.SortFunc(sites, func(a, b result.Site) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Address, b.Address), cmp.Compare(a.VM, b.VM), cmp.Compare(a.Reason, b.Reason))
	})
	return sites[:min(n, len(sites))]
}

// Slowest returns the n longest exits of any boot.
func (s *Section) Slowest(n int) []result.Exit {
	var exits []result.Exit
	for _, boot := range s.Workload.Boots {
		exits = append(exits, boot.Slowest...)
	}
	slices.SortStableFunc(exits, func(a, b result.Exit) int { return cmp.Compare(b.Duration, a.Duration) })
	return exits[:min(n, len(exits))]
}

// Listings returns tables of the guest addresses and pages that exit most, and of the
// slowest exits. Each title ends in of.
func (s *Section) Listings(sites, slowest int, of string) doc.Doc {
	exits := float64(s.Totals().Exits)
	places := func(title, heading string, sites []result.Site) *doc.Table {
		t := doc.NewTable("lrrrrl", "reason", heading, "VM", "exits", "share", "function")
		for _, site := range sites {
			t.Add(site.Reason, fmt.Sprintf("%#x", site.Address), s.VM(site.VM), plain.Count(site.Count), plain.Percent(float64(site.Count)/exits),
				cmp.Or(site.Function, plain.Unknown))
		}
		t.Title = title + of
		return dropUnknown(t)
	}
	slow := doc.NewTable("lrrrrrrrrll", "reason", "took", "at (s)", "VM", "vCPU", "thread", "guest address", "blocked", "preempted", "by", "function")
	part := func(ns uint64) string { return s.briefTime(known(float64(ns), ns > 0)) }
	for _, exit := range s.Slowest(slowest) {
		address := plain.Unknown
		if exit.Address != 0 {
			address = fmt.Sprintf("%#x", exit.Address)
		}
		slow.Add(strings.TrimSpace(exit.Reason+" "+exit.Detail), s.time(float64(exit.Duration)),
			stamp(exit.At), s.VM(exit.VM), id(exit.VCPU, 0), id(exit.Thread, 1), address,
			part(exit.Blocked), part(exit.Preempted), cmp.Or(exit.PreemptedBy, plain.Unknown), cmp.Or(exit.Function, plain.Unknown))
	}
	slow.Title = "Slowest non-idle exits" + of
	return doc.Doc{places("Busiest guest addresses", "guest address", s.sites(sites)), places("Pages that faulted most", "page", s.pages(sites)), dropUnknown(slow)}
}

// id spells an identifier, which is unknown when it is below least.
func id(n, least int) string { return plain.Known("%.0f", known(float64(n), n >= least)) }

// extras returns the histograms, causes and listings that were asked for.
func (r *Report) extras() (blocks doc.Doc) {
	const width, height = 100, 20
	for _, s := range r.Sections {
		for _, line := range r.drawn(&s) {
			blocks = append(blocks, doc.Lines{plain.Line(line.Title() + r.of(s.Name) + ":"), strings.TrimSuffix(s.Histogram(&line, width, height), "\n")})
		}
		if r.Options.Causes {
			blocks = append(blocks, r.causes(&s, r.of(s.Name))...)
		}
		if r.Options.Causes && r.Options.Event == "" {
			blocks = append(blocks, r.rateTable(&s, r.of(s.Name)))
		}
		blocks = append(blocks, s.Listings(r.Options.Sites, r.Options.Slowest, r.of(s.Name))...)
	}
	return blocks
}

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
