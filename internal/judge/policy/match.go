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
