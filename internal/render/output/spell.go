package output

import (
	"fmt"
	"strings"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/result"
)

func interval(f compare.Finding) string {
	if !plain.Finite(f.Low) || !plain.Finite(f.High) {
		return "-"
	}
	return plain.Change(f.Low) + " to " + plain.Change(f.High)
}

// isTime reports whether a figure's unit is the clock's.
func isTime(f compare.Finding) bool {
	unit, _, _ := strings.Cut(f.Unit, "/")
	return unit == result.ClockWall || unit == result.ClockInstructions || f.Metric == figure.Cycles
}

func isRow(f compare.Finding) bool { return figure.ID{Event: f.Event}.IsRow() }

// Name says which of a workload's figures a finding is about.
func Name(f compare.Finding) string {
	return NameOf(figure.ID{Event: f.Event, Reason: f.Reason, Metric: f.Metric}, f.Label)
}

// NameOf is [Name] for a figure and its row's label.
func NameOf(id figure.ID, label string) string {
	f := compare.Finding{Event: id.Event, Reason: id.Reason, Metric: id.Metric, Label: label}
	title := figure.Lookup(f.Metric).Title
	if (figure.ID{Metric: f.Metric}).IsOwn() {
		return f.Reason
	}
	if f.Metric == figure.Count {
		return rowName(f)
	}
	if !isRow(f) {
		return title
	}
	return rowName(f) + " " + title
}

func rowName(f compare.Finding) string {
	if f.Label != "" {
		return fmt.Sprintf("%s %s (%s)", f.Event, f.Reason, f.Label)
	}
	return f.Event + " " + f.Reason
}

// Sentence spells a whole finding but for its workload.
func Sentence(f compare.Finding) string {
	change := plain.Change(f.Change)
	if f.Metric == figure.Cycles {
		return change + " in each operation: " + f.Why
	}
	if bounds := interval(f); bounds != "-" {
		change += ", 95% interval " + bounds
	}
	return fmt.Sprintf("%s: %s to %s (%s): %s", Name(f), plain.Value(f.Base, f.Unit), plain.Value(f.New, f.Unit), change, f.Why)
}
