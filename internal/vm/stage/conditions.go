package stage

import (
	"context"
	"fmt"
	"maps"

	"github.com/kvmbench/kvmbench/internal/vm/boot"
)

// noteConditions records how the guests run, where that changes what hardware
// measures. Results store these names, and package likeness explains them.
func (s *Stage) noteConditions(ctx context.Context, planner *boot.Planner) error {
	if s.Lab || s.QEMUToAsk() == "" {
		return nil
	}
	s.conditions = map[string]string{}
	note := func(holds bool, name, value string) {
		if holds {
			s.conditions[name] = value
		}
	}
	maps.Copy(s.conditions, s.Arch.Conditions)
	note(s.host.HugeShared, "huge pages in page-fault and linux-memory", "withheld")
	note(len(planner.Arch.Linux) < len(s.Arch.Linux), "firmware", "QEMU's default")
	if !s.host.APICv && !s.host.AVIC {
		return nil
	}
	state, err := planner.APICAcceleration(ctx)
	if err != nil {
		return fmt.Errorf("cannot tell whether APICv or AVIC is active: %w", err)
	}
	note(true, "APIC acceleration", state)
	return nil
}
