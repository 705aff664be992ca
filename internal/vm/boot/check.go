package boot

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/arch/alias"
	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/result"
)

// ErrNoExits means that a guest ran but the trace shows none of its exits.
var ErrNoExits = errors.New("the trace holds no exits")

// Declared is how a boot's rows compare with the exits that its workload declares.
type Declared struct {
	// Causes are the rows that the workload is for, and Missing those of them of which
	// the boot made under half as many as it should.
	Causes, Missing []result.Key
	// Mismatches describe each count that is not the declared one.
	Mismatches []string
}

// Check compares a boot's rows with the declared exits. A wrong count is the host's
// doing, and so for a comparison to judge, unless the trace has lost events.
func (s *Spec) Check(b *result.Boot) (d Declared, err error) {
	rows := slices.DeleteFunc(result.Merge(b.Rows), func(row result.Row) bool { return row.Event == result.Counter })
	if len(rows) == 0 && len(s.Exits) == 0 && !s.Driver.script().Kept {
		return d, fmt.Errorf("%w; check that the guest runs under KVM, and that its marks enclose some work", ErrNoExits)
	}
	for _, want := range s.Exits {
		cause, count := commonest(want, rows)
		if count == 0 && want.Instead != nil {
			if _, instead := commonest(*want.Instead, rows); instead > 0 {
				want = *want.Instead
				cause, count = commonest(want, rows)
			}
		}
		expected := want.PerOp * b.Ops
		// Where the host can cause the exit too, a few are as good as none.
		if want.Optional && (count == 0 || want.AtLeast && count < expected/10) {
			continue
		}
		d.Causes = append(d.Causes, cause)
		if count == expected || want.AtLeast && count > expected {
			continue
		}
		mismatch := fmt.Sprintf("%d operations should have made %d %s %s, but %d were traced", b.Ops, expected, cause.Event, cause.Reason, count)
		if b.Losses.Lost > 0 {
			return Declared{}, fmt.Errorf("%s: the kernel dropped %d events; run on a quieter host", mismatch, b.Losses.Lost)
		}
		d.Mismatches = append(d.Mismatches, mismatch+": the trace holds "+describe(rows))
		if 2*count < expected {
			d.Missing = append(d.Missing, cause)
		}
	}
	return d, nil
}

// commonest returns the one of want's reasons that has the most exits. Another
// may be there by chance, as a host's NMI is on Intel. If none has any, it returns
// the one that this CPU would make.
func commonest(want catalog.Exits, rows []result.Row) (most result.Key, count uint64) {
	for _, reason := range want.Reasons {
		key, exits := result.Key{Event: want.Event, Reason: reason}, uint64(0)
		var largest result.Row // It may be that of a nested guest, or have a finer name.
		for _, row := range rows {
			if row.Key == key || row.IsExit() && key == (result.Key{Event: result.VMExit, Reason: alias.Unrefined(row.Reason)}) {
				exits += row.Time.Count
				if row.Time.Count > largest.Time.Count {
					largest = row
				}
			}
		}
		if exits > count {
			most, count = largest.Key, exits
		}
	}
	if count > 0 {
		return most, count
	}
	own := slices.IndexFunc(want.Reasons, func(reason string) bool {
		set, _, _ := arch.Lookup(reason)
		return (set == arch.VMX) == (host.This.Read("sys/module/kvm_intel/parameters/ept") != "")
	})
	return result.Key{Event: want.Event, Reason: want.Reasons[max(0, own)]}, 0
}

func describe(rows []result.Row) string {
	var parts []string
	for _, row := range rows[:min(len(rows), 8)] {
		parts = append(parts, fmt.Sprintf("%d %s %s", row.Time.Count, row.Event, row.Reason))
	}
	if len(parts) == 0 {
		return "no exits"
	}
	return strings.Join(parts, ", ")
}
