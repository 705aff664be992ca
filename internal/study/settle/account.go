package settle

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/result"
)

const (
	// room is the factor by which a finding's BootsNeeded overstates the least that could do.
	room = 1 / (0.75 * 0.75)
	// repeatBoots on the instruction clock can show that a workload repeats.
	repeatBoots = 3
	// mostNamed is how many workloads a note lists.
	mostNamed = 10
)

// Why more boots cannot settle a workload.
const (
	noEvidence = "what is missing is not boots"
	noisyBase  = "the baseline has too few boots for how much they vary; save one with more boots"
	noisyHost  = "the host drifts or varies too much"
)

// obstacle says why more boots cannot settle an inconclusive workload, or is "".
func (j *Job) obstacle(w compare.Workload) string {
	why := noEvidence
	for _, f := range w.Findings {
		switch {
		case f.Verdict != compare.Inconclusive || w.Problem != "" || slices.ContainsFunc(slices.Concat(f.BaseBoots, f.NewBoots), unknown):
		case f.BootsNeeded == 0:
			why = noisyHost
		case j.BothSides || j.baseSuffices(f):
			return ""
		default:
			why = noisyBase
		}
	}
	return why
}

func unknown(value float64) bool { return !plain.Finite(value) }

// baseSuffices reports whether new boots alone could bring a figure's uncertainty
// down to what the boots that it asks of both sides would give.
func (j *Job) baseSuffices(f compare.Finding) bool {
	switch {
	case len(f.BaseBoots) < 2:
		return j.Sides[0].Origin.Clock == result.ClockInstructions && len(f.NewBoots) < repeatBoots
	case len(f.NewBoots) < 2:
		return true
	}
	base, next := stat.Variance(f.BaseBoots, nil), stat.Variance(f.NewBoots, nil)
	return base/float64(len(f.BaseBoots)) <= room*(base+next)/float64(f.BootsNeeded)
}

// account says what was added since before, and why any workload is still unsettled.
func (j *Job) account(c *compare.Comparison, before *result.Result, p plan, failure error) []string {
	var said, added, early, reasons []string
	unsettled := map[string][]string{}
	for _, w := range c.Workloads {
		had, has := max(bootsOf(before, w.Name), j.Asked), bootsOf(c.New, w.Name)
		if has > had {
			added = append(added, fmt.Sprintf("%s from %d to %d", w.Name, had, has))
		} else if has > 0 && has < had && w.Verdict != compare.Error {
			early = append(early, w.Name)
		}
		if w.Verdict == compare.Inconclusive {
			why := j.whyUnsettled(w, has > had, p, failure)
			if unsettled[why] == nil {
				reasons = append(reasons, why)
			}
			unsettled[why] = append(unsettled[why], w.Name)
		}
	}
	if len(early) > 0 {
		said = append(said, fmt.Sprintf("Settled at the planned look after %d of %d boots a side: %s.", p[0], j.Asked, plain.Some(early, mostNamed)))
	}
	if len(added) > 0 {
		said = append(said, "Boots were added where the verdict was not settled: "+plain.Some(added, mostNamed)+".")
	}
	for _, why := range reasons {
		said = append(said, fmt.Sprintf("Still unsettled (%s): %s.", plain.Some(unsettled[why], mostNamed), why))
	}
	return said
}

func (j *Job) whyUnsettled(w compare.Workload, added bool, p plan, failure error) string {
	switch obstacle := j.obstacle(w); {
	case obstacle != "" && added:
		return "further boots cannot help, because " + obstacle
	case obstacle != "":
		return "no boots were added, because " + obstacle
	case failure != nil:
		return "boots could not be added: " + fault.Summary(failure)
	}
	return "the budget of " + plain.Plural(p.budget(), "boot") + " has ended; max-boots raises it"
}
