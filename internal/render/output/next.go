package output

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/profile"
	"github.com/kvmbench/kvmbench/internal/render/doc"
	"github.com/kvmbench/kvmbench/result"
)

// canRun reports whether kvmbench ran a workload itself, and so can run it again.
func canRun(r *result.Result, name string) bool {
	w := r.Workload(name)
	return w != nil && !w.IsRecording() && !notWorkload.MatchString(name)
}

// nextSteps spells out the commands for what no finding explains.
func (r Report) nextSteps(causes Causes) doc.Doc {
	var explain string
	for _, w := range r.byVerdict() {
		if explain == "" && !causes.explains(w) && failed(w, func(f compare.Finding) bool { return f.Metric != figure.Start && f.Metric != figure.Failed }) {
			explain = r.explain(w.Name)
		}
	}
	return doc.Doc{
		doc.Command{Purpose: "To see where the time went", Line: explain},
		doc.Command{Purpose: "To see why VMs start more slowly", Line: r.explainCommand(true)},
		doc.Command{Purpose: "To look at those exits", Line: r.reportCommand()},
		doc.Command{Purpose: "To settle what is inconclusive, measure each side again, as in", Line: r.runCommand()},
	}
}

// ExplainCommand returns the command that looks into the worst regression of results
// that were just measured, or nothing when there is none that can be run again.
func ExplainCommand(c *compare.Comparison) string {
	return Report{Comparison: c, Own: true}.explainAny()
}

func (r Report) explainAny() string { return cmp.Or(r.explainCommand(false), r.explainCommand(true)) }

// inLab are the flags of "kvmbench run" that can run nothing outside a lab or a guest.
var inLab = []string{"--native", "--lab", "--lab-cpus", "--lab-release", "--kernel", "--guest-kernel", "--append", "--module-param", "--clock", "--setup"}

var (
	flagName = regexp.MustCompile(`^--[a-z][a-z-]*$`)
	// notWorkload matches a name that a command would take for a flag or a workload's file.
	notWorkload = regexp.MustCompile(`(?i)^-|/|\.ya?ml$`)
)

// flagsOf returns a side's flags for a command that the user may paste. A stored result
// may come from anyone, so the user fills in whatever could run on this machine.
func (r Report) flagsOf(side *result.Result) (flags []string) {
	if r.Own {
		return side.Origin.Flags
	}
	for _, flag := range side.Origin.Flags {
		switch name, _, hasValue := strings.Cut(flag, "="); {
		case slices.Contains(inLab, name) && (hasValue || name == "--native" || name == "--lab"):
			flags = append(flags, flag)
		case flagName.MatchString(name):
			flags = append(flags, name+"=YOUR-"+strings.ToUpper(name[2:]))
		}
	}
	return slices.Compact(flags)
}

// explain looks into a workload: with no new run, where two files hold its profiles.
func (r Report) explain(workload string) string {
	_, inBase := profile.SideOf(r.Base, workload)
	_, inNew := profile.SideOf(r.New, workload)
	switch {
	case !canRun(r.New, workload):
		return ""
	case inBase && inNew && isFile(r.BaseName) && isFile(r.NewName):
		return shellquote.Join("kvmbench", "explain", r.BaseName, r.NewName, "--workload", workload)
	}
	return r.explainAgain(shellquote.Join(workload))
}

// explainAgain measures both sides again, in order to explain them.
func (r Report) explainAgain(what string) string {
	flags := func(side *result.Result) string {
		return "'" + strings.ReplaceAll(shellquote.Join(r.flagsOf(side)...), "'", `'\''`) + "'"
	}
	return fmt.Sprintf("kvmbench explain %s --base=%s --new=%s", what, flags(r.Base), flags(r.New))
}

func isFile(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular()
}

// explainCommand looks into the worst regression of a VM's start, or else of any other figure.
func (r Report) explainCommand(start bool) string {
	c := r.Comparison
	for _, f := range Notable(c.Workloads...) {
		if f.Verdict != compare.Regression || !canRun(c.New, f.Workload) || start != (f.Metric == figure.Start) {
			continue
		}
		what := shellquote.Join(f.Workload)
		if _, profiled := profile.SideOf(c.New, f.Workload); start && profiled {
			what += " --start"
		} else if start {
			what = "vm-life" // KVM's part of a start, which any host can trace.
		}
		return r.explainAgain(what)
	}
	return ""
}

// reportCommand shows the first recording that regressed.
func (r Report) reportCommand() string {
	i := slices.IndexFunc(r.Workloads, func(w compare.Workload) bool {
		return w.Verdict == compare.Regression && r.New.Workload(w.Name) != nil && !canRun(r.New, w.Name)
	})
	if i < 0 {
		return ""
	}
	words := []string{"kvmbench", "report", "FILE", "--key", "time"}
	if f, _ := deciding(r.Workloads[i]); f.Event == figure.GuestEvent {
		return ""
	} else if isRow(f) {
		words = append(words, "--histogram", f.Reason)
	} else if f.Metric == figure.WorstVCPU || f.Metric == figure.WorstIdle {
		words = append(words, "--group-by", "vcpu")
	}
	if isFile(r.NewName) {
		words[2] = r.NewName
	}
	if len(r.New.Workloads) > 1 {
		words = append(words, "--workload", r.Workloads[i].Name)
	}
	return shellquote.Join(words...)
}

// runCommand measures the workloads that more boots would settle.
func (r Report) runCommand() string {
	var names []string
	most := 0
	for _, w := range r.Workloads {
		boots := 0
		for _, f := range w.Findings {
			boots = max(boots, f.BootsNeeded)
		}
		if w.Verdict == compare.Inconclusive && boots > 0 && canRun(r.New, w.Name) {
			names, most = append(names, w.Name), max(most, boots)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return shellquote.Join(slices.Concat([]string{"kvmbench", "run"}, names, r.flagsOf(r.New), []string{fmt.Sprint("--boots=", most), "-o", "more.json"})...)
}
