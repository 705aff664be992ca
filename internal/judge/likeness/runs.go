package likeness

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/result"
)

// ErrUnfit is the kind of error with which [Join] refuses a result.
const ErrUnfit fault.Kind = "the results cannot be joined"

// Join returns a result with the boots of all results, numbered by run, and the
// origin of the last. A result that is itself joined keeps its runs apart. Join
// refuses results that nothing could pass against, and unlike ones.
func Join(results ...*result.Result) (*result.Result, error) {
	if len(results) == 0 {
		return nil, errors.New("no result was given")
	}
	joined := &result.Result{}
	first := 0
	for i, r := range results {
		if err := admit(joined, r, i > 0); err != nil {
			if len(results) > 1 {
				err = fmt.Errorf("result %d of %d: %w", i+1, len(results), err)
			}
			return nil, ErrUnfit.Of(err)
		}
		log := joined.Origin.KernelLog
		joined.Created, joined.Origin = r.Created, r.Origin
		if log != nil && r.Origin.KernelLog != nil {
			faults := slices.Concat(log.Faults, r.Origin.KernelLog.Faults)
			slices.Sort(faults)
			joined.Origin.KernelLog = &result.KernelLog{Faults: slices.Compact(faults)}
		}
		offset := first
		for _, w := range r.Workloads {
			into := joined.Workload(w.Name)
			if into == nil {
				joined.Workloads = append(joined.Workloads, result.Workload{Name: w.Name})
				into = joined.Workload(w.Name)
			}
			boots := w.Boots
			if len(into.Boots) == 0 {
				*into = w
				into.Boots = nil
			}
			for _, boot := range boots {
				boot.Run += offset
				first = max(first, boot.Run+1)
				into.Boots = append(into.Boots, boot)
			}
		}
	}
	if err := Fits(joined); err != nil {
		return nil, ErrUnfit.Of(err)
	}
	return joined, nil
}

func admit(joined, r *result.Result, later bool) error {
	if !slices.ContainsFunc(r.Workloads, func(w result.Workload) bool { return len(w.Boots) > 0 }) {
		return errors.New("the result has no boots; measure again")
	}
	if unlike := Unlike(joined, r); later && len(unlike) > 0 {
		return fmt.Errorf("it is unlike the runs before it in %s; join only runs of one configuration", unlike[0])
	}
	if err := Finished(r); err != nil {
		return err
	}
	for _, w := range r.Workloads {
		if len(figure.Missing(&w)) > 0 {
			return fmt.Errorf("workload %q lacks the exit that it exists to cause, so nothing could pass against it; measure again", w.Name)
		}
		if slices.ContainsFunc(w.Boots, func(b result.Boot) bool { return figure.Holed(&b) }) {
			return fmt.Errorf("workload %q lost trace events, so nothing could pass against it; measure again on a quieter host, or record with a larger -m", w.Name)
		}
		if slices.ContainsFunc(w.Boots, func(b result.Boot) bool { return b.Disturbed }) {
			return fmt.Errorf("workload %q was measured on a busy host, so nothing could pass against it; measure again when it is quiet", w.Name)
		}
	}
	if later && repeats(joined, r) {
		return errors.New("it repeats a run before it, which would hide the drift between runs; give each run once")
	}
	return nil
}

// repeats reports whether joined already holds r's boots. Runs on the instruction
// clock can be equal by right.
func repeats(joined, r *result.Result) bool {
	if r.Origin.Clock == result.ClockInstructions {
		return false
	}
	for _, w := range r.Workloads {
		have := joined.Workload(w.Name)
		for _, boot := range w.Boots {
			if have == nil || !slices.ContainsFunc(have.Boots, func(b result.Boot) bool {
				b.Run = boot.Run
				return reflect.DeepEqual(b, boot)
			}) {
				return false
			}
		}
	}
	return true
}

// Finished returns the error of the first workload that broke.
func Finished(r *result.Result) error {
	for _, w := range r.Workloads {
		if w.Error != "" || len(w.Boots) == 0 && w.Unsupported == "" {
			return fmt.Errorf("workload %q did not finish; measure again\n%s", w.Name, w.Error)
		}
	}
	return nil
}

// Mixed warns of runs that are joined although their origins differ.
func Mixed(results []*result.Result) string {
	for _, r := range results[1:] {
		if differences := Between(results[0].Origin, r.Origin); len(differences) > 0 {
			return fmt.Sprintf("Warning: the runs differ in %s. What that changes will be taken for drift.", differences[0])
		}
	}
	return ""
}

// Single warns of a baseline that cannot tell drift from a change.
func Single(r *result.Result) string {
	if figure.Runs(r) > 1 || r.Origin.Clock == result.ClockInstructions {
		return ""
	}
	return `The baseline is a single run, so drift of the host can look like a change. Add runs from other nights with "kvmbench baseline save --add".`
}
