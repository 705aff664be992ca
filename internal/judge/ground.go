package judge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/judge/tuning"
	"github.com/kvmbench/kvmbench/result"
)

// Ground is why a figure has its verdict.
type Ground int

// The grounds. [Figure.Why] has their words.
const (
	Gated Ground = iota
	Shown
	ReportOnly
	Unsound
	NotInBase
	Vanished
	NewReason
	Small
	Unknown
	Untested
	Rose
	OnThreshold
	MayHaveDrifted
	MayHaveRisen
	Noisy
	Held
	Fell
	Moved
	Weighed
	EitherWay
	Traded
	Shifted
	MayBeTraded
	SlowExits
	LessWork
	WithRow
	Happened
	Accepted
	PastLimit
	LimitUnchecked
)

// In these words, T stands for the threshold and U for what a pass must rule out.
var words = map[Ground]string{
	Shown:          "shown and never gated",
	ReportOnly:     "report-only by policy",
	Unsound:        "the evidence is not sound enough to judge",
	NotInBase:      "not yet judged, since the base lacks this figure",
	Vanished:       "this reason has vanished",
	NewReason:      "a new reason, so judged by its rate",
	Small:          "too small to fail by itself; it counts in the workload's exit time",
	Unknown:        "the new side did not measure this, or some boots did not",
	Untested:       "too few boots to show the noise",
	Rose:           "worse by more than the {T} threshold",
	OnThreshold:    "on the {T} threshold, too closely to tell",
	MayHaveDrifted: `worse by {T} or more, but the host's drift between runs could explain that; settle it with "kvmbench ab", or with a baseline of several nights`,
	MayHaveRisen:   "may be worse by {T} or more",
	Noisy:          "too noisy to rule out {U}",
	Held:           "no worse by {T}",
	Fell:           "better by more than {T}",
	Moved:          "the round trip did not move with this, so the measurement changed and not the cost",
	Weighed:        "judged in cycles, which leave out what only the lab runs",
	EitherWay:      "slower on some CPUs and faster on others; only hardware can tell",
	Traded:         "a trade: the usual exit is slower, but for the same work the exits take less time in all",
	Shifted:        "more exits, but the workload's time in exits did not rise",
	MayBeTraded:    "worse, but the exits take no more time in all; nothing shows whether that is a trade or less work",
	SlowExits:      "there are more slow exits than preemptions would explain, though not in every boot; measure more boots",
	WithRow:        "rose no more than the rest of its row, which fails",
	LessWork:       "lower, but the guest may have stopped working",
	LimitUnchecked: "its limit cannot be checked, since the new side did not measure it",
}

// Why gives the reason for the figure's verdict in plain words.
func (f *Figure) Why() string {
	why := words[f.Ground]
	switch {
	case f.Ground == Rose && f.Metric == figure.Count:
		why = fmt.Sprintf("%.3g more in each operation", f.rise())
	case f.Ground == Rose && f.Base == 0 && f.metric.Counts:
		why = map[bool]string{false: "the base has none of these exits", true: "the base has none"}[f.Event == result.Counter]
	case f.Ground == Held && f.rise() > f.Threshold*f.Base:
		why = "the rise is too few exits, or too small a part of the workload's time, to matter"
	case f.Ground == Untested && f.BootsNeeded > 0:
		why += fmt.Sprintf("; measure %d a side", f.BootsNeeded)
	case f.BootsNeeded > 0:
		why += fmt.Sprintf("; about %d boots a side would settle it", f.BootsNeeded)
	case f.Verdict == Inconclusive && (f.Ground == Noisy || f.Ground == MayHaveRisen):
		why += `; more boots would not settle it, but "kvmbench ab", a quieter host or "kvmbench calibrate" can`
	}
	if strings.Contains(why, "{") {
		why = strings.Replace(why, "{T}", fmt.Sprintf("%.4g%%", 100*f.Threshold), 1)
		why = strings.Replace(why, "{U}", fmt.Sprintf("%.4g%%", 100*tuning.Unproven*f.Threshold), 1)
	}
	if f.Weight != nil {
		why = strings.TrimSuffix(plain.Range(f.Weight.Low, f.Weight.High)+" cycles on hardware; "+why, "; ")
	}
	return strings.Join(slices.DeleteFunc([]string{f.Detail, why, f.Remark}, func(part string) bool { return part == "" }), "; ")
}
