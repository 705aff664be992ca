package profile

import (
	"math"

	"github.com/kvmbench/kvmbench/internal/arch/instruction"
	"github.com/kvmbench/kvmbench/result"
)

// Likely returns the one number of cycles that stands for the range of [Cost]. Each
// part is at the geometric middle of its own range, since CPUs differ by factors.
func Likely(arch string, w result.Work) float64 {
	middle := func(c instruction.Cycles) float64 { return math.Sqrt(c.Low * c.High) }
	set := setOf(arch)
	sum := w.Instructions*middle(instruction.Plain) + w.Switches*middle(set.Switch)
	for _, class := range set.Classes() {
		sum += w.Costly[class.Name] * middle(class.Cycles)
	}
	return sum
}
