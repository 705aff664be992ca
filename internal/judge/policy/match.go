package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/ast"

	"github.com/kvmbench/kvmbench/internal/base/yamlfile"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/result"
)

// Match selects figures. Each field is a pattern in which * stands for any
// text and letter case is ignored. An empty field matches everything.
type Match struct {
	Workload Pattern `yaml:"workload"`
	Event    Pattern `yaml:"event"`
	Reason   Pattern `yaml:"reason"`
	Metric   Pattern `yaml:"metric"`
}

var events = []string{
	result.VMExit, result.HCall, result.MMIO, result.IOPort, result.MSR, result.Nested, result.Counter,
	figure.GuestEvent, figure.WorkloadEvent, figure.HostEvent, result.Costly,
}

func (m Match) matches(id figure.ID) bool {
	return m.Metric.matches(id.Metric) && m.Workload.matches(id.Workload) && m.Event.matches(id.Event) && m.Reason.matches(id.Reason)
}

func (m Match) check() error {
	var metrics []string
	for _, metric := range figure.Metrics {
		if !metric.Hidden {
			metrics = append(metrics, metric.Name)
		}
	}
	if !slices.ContainsFunc(metrics, m.Metric.matches) {
		return fmt.Errorf("there is no metric %q; choose among %s", m.Metric, strings.Join(metrics, ", "))
	}
	if !slices.ContainsFunc(events, m.Event.matches) {
		return fmt.Errorf("there is no event %q; choose among %s", m.Event, strings.Join(events, ", "))
	}
	return nil
}

// Pattern is one field of a [Match].
type Pattern yamlfile.Text

// UnmarshalYAML implements yaml.NodeUnmarshaler.
func (p *Pattern) UnmarshalYAML(node ast.Node) error { return (*yamlfile.Text)(p).UnmarshalYAML(node) }

func (p Pattern) matches(name string) bool {
	if !strings.Contains(string(p), "*") {
		return p == "" || strings.EqualFold(string(p), name)
	}
	parts := strings.Split(strings.ToLower(string(p)), "*")
	rest, ok := strings.CutPrefix(strings.ToLower(name), parts[0])
	for _, part := range parts[1 : len(parts)-1] {
		if ok {
			_, rest, ok = strings.Cut(rest, part)
		}
	}
	return ok && strings.HasSuffix(rest, parts[len(parts)-1])
}

// index finds the entries that match a figure without trying them all. It files
// each under the texts with which its four patterns start and end.
type index struct {
	entries []Match
	// shapes are the lengths of those texts. A whole name is a start of the length -1.
	shapes map[[4][2]int]bool
	byEnds map[[4][2]string][]int
}

func (x *index) add(m Match) {
	if x.shapes == nil {
		x.shapes, x.byEnds = map[[4][2]int]bool{}, map[[4][2]string][]int{}
	}
	var shape [4][2]int
	var ends [4][2]string
	for i, p := range []Pattern{m.Workload, m.Event, m.Reason, m.Metric} {
		start, rest, wild := strings.Cut(strings.ToLower(string(p)), "*")
		end := rest[strings.LastIndex(rest, "*")+1:]
		ends[i], shape[i] = [2]string{start, end}, [2]int{len(start), len(end)}
		if !wild && p != "" {
			shape[i][0] = -1
		}
	}
	x.shapes[shape], x.byEnds[ends] = true, append(x.byEnds[ends], len(x.entries))
	x.entries = append(x.entries, m)
}

// find returns the numbers of the matching entries, in order. One for a plain reason
// also matches the reasons behind it, and a nested guest's.
func (x *index) find(id figure.ID) []int {
	found, plain := x.exactly(id), figure.Plain(id.Key())
	if plain != id.Key() {
		id.Event, id.Reason = plain.Event, plain.Reason
		found = append(found, x.exactly(id)...)
		slices.Sort(found)
	}
	return slices.Compact(found)
}

func (x *index) exactly(id figure.ID) (found []int) {
	names := [4]string{strings.ToLower(id.Workload), strings.ToLower(id.Event), strings.ToLower(id.Reason), strings.ToLower(id.Metric)}
	for shape := range x.shapes {
		var ends [4][2]string
		for i, name := range names {
			ends[i] = [2]string{name, name[max(0, len(name)-shape[i][1]):]}
			if shape[i][0] >= 0 {
				ends[i][0] = name[:min(shape[i][0], len(name))]
			}
		}
		found = append(found, x.byEnds[ends]...)
	}
	slices.Sort(found)
	return slices.DeleteFunc(slices.Compact(found), func(i int) bool { return !x.entries[i].matches(id) })
}
