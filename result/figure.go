package result

import (
	"fmt"
	"math"
	"strings"
)

// Figure is a number that a workload reports of itself, once in each boot. Reports
// and comparisons list it under the event "guest", with its name as the reason.
type Figure struct {
	Name string `json:"name"`
	// Value is never negative. Unlike a boot's other figures, it may be a measured 0.
	Value float64 `json:"value"`
	// Traced is its value in a second boot, whose exits were traced. A user's workload has it.
	Traced *float64 `json:"traced,omitempty"`
	// Unit is any text. A time in "ns" is on the result's clock.
	Unit string `json:"unit,omitempty"`
	// Higher is true when more is better.
	Higher bool `json:"higher,omitempty"`
	// Slack is set for a coarse figure, such as one of KVM's own statistics, and is the
	// least change that matters.
	Slack float64 `json:"slack,omitempty"`
}

// CheckFigures returns an error if figures could not be stored in a [Boot].
func CheckFigures(figures []Figure) error {
	taken := map[string]bool{"": true, "round-trip": true}
	for _, f := range figures {
		if taken[f.Name] {
			return fmt.Errorf("the figure name %q is empty, repeated or reserved", f.Name)
		}
		if !(f.Value >= 0 && f.Slack >= 0 && (f.Traced == nil || *f.Traced >= 0)) || math.IsInf(f.Value+f.Slack, 0) {
			return fmt.Errorf("the figure %q is negative or not a number", f.Name)
		}
		taken[f.Name] = true
	}
	return nil
}

// UnitOn returns the figure's unit on a clock, where a time in "ns" may be instructions.
func (f Figure) UnitOn(clock string) string {
	if what, _, _ := strings.Cut(f.Unit, "/"); what == ClockWall {
		return clock + f.Unit[len(what):]
	}
	return f.Unit
}
