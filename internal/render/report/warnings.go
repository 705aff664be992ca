package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/base/plain"
)

// Warnings lists the caveats of every workload shown, each once.
func (r *Report) Warnings() []string {
	return append(r.gather(func(s *Section) []string {
		var texts []string
		if s.Workload.Error != "" {
			texts = append(texts, "stopped short: "+firstLine(s.Workload.Error))
		}
		if lost := s.Losses().Lost; lost > 0 {
			texts = append(texts, plain.Count(lost)+" events were lost, so the counts are too low; record with a larger buffer")
		}
		for _, boot := range s.Workload.Boots {
			texts = append(texts, boot.Warnings...)
		}
		return texts
	}), r.unmet()...)
}

// gather lists what is said of each workload. A text stands once, after the
// names of its workloads unless it is true of them all.
func (r *Report) gather(say func(*Section) []string) []string {
	var texts []string
	about := map[string][]string{}
	workloads := r.workloads()
	for _, s := range workloads {
		for _, text := range say(&s) {
			if about[text] == nil {
				texts = append(texts, text)
			}
			about[text] = slices.Compact(append(about[text], s.Workload.Name))
		}
	}
	for i, text := range texts {
		if len(about[text]) < len(workloads) {
			texts[i] = strings.Join(about[text], ", ") + ": " + text
		}
	}
	return texts
}

// unmet lists what the options ask for and the result does not hold.
func (r *Report) unmet() []string {
	var lines []Line
	for _, s := range r.Sections {
		lines = slices.Concat(lines, s.Lines, s.bootLines(), s.costlyLines())
	}
	var texts []string
	if event := r.Options.Event; event != "" && len(lines) > 0 && !slices.ContainsFunc(lines, func(l Line) bool { return l.Event == event }) {
		texts = append(texts, fmt.Sprintf("there are no %s rows, only %s", event, list(lines, func(l Line) string { return l.Event })))
	}
	for _, name := range r.Options.Histograms {
		if name != "all" && !slices.ContainsFunc(lines, func(l Line) bool { return r.Options.shows(l.Event) && strings.EqualFold(l.Reason, name) }) {
			texts = append(texts, fmt.Sprintf("there is no row %q to draw; name a reason from the table, or all", name))
		}
	}
	if r.Options.MustList && !slices.ContainsFunc(r.Sections, func(s Section) bool { return s.Listings(r.Options.Sites, r.Options.Slowest, "").Text() != "" }) {
		texts = append(texts, "the input keeps no single exits or guest addresses of this kind; traces, recordings and new runs have them")
	}
	return texts
}

// workloads returns the first section of each workload, for what its sections
// have in common.
func (r *Report) workloads() []Section {
	return slices.CompactFunc(slices.Clone(r.Sections), func(a, b Section) bool { return a.Workload.Name == b.Workload.Name })
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}
