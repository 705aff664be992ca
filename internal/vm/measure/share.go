package measure

import (
	"cmp"
	"slices"

	"github.com/kvmbench/kvmbench/internal/vm/boot"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
)

// The boots of a workload, unless the user says.
const wallBoots, countedBoots = 10, 3

// bootsOf returns how often to boot each spec. On the instruction clock one boot
// is enough for a guest that repeats. QEMU's start does not repeat, so the first
// such guest under QEMU is booted as often as the others, to measure that.
func bootsOf(specs []boot.Spec, asked int, counted bool) []int {
	if asked > 0 || !counted {
		return slices.Repeat([]int{cmp.Or(asked, wallBoots)}, len(specs))
	}
	boots := slices.Repeat([]int{countedBoots}, len(specs))
	starter := slices.IndexFunc(specs, func(s boot.Spec) bool { return s.Repeats && s.OurQEMU() })
	for i, s := range specs {
		if s.Repeats && i != starter {
			boots[i] = 1
		}
	}
	return boots
}

// labCost and cost are rough CPU times, in tenths of a second, of booting a lab's host and a guest in it.
const labCost = 40

func cost(s boot.Spec) int {
	return cmp.Or(map[catalog.Kind]int{catalog.Small: 5, catalog.Bare: 12}[s.Kind], 120)
}

// share deals the boots out evenly among at most the given number of labs, and
// returns each lab's boots of each spec. No lab gets less work than its own boot takes.
func share(specs []boot.Spec, boots []int, labs int) [][]int {
	order, total, count := make([]int, len(specs)), 0, 0
	for i, s := range specs {
		order[i], total, count = i, total+boots[i]*cost(s), count+boots[i]
	}
	slices.SortStableFunc(order, func(a, b int) int { return cost(specs[b]) - cost(specs[a]) })
	shares := make([][]int, max(1, min(labs, count, total/labCost)))
	for lab := range shares {
		shares[lab] = make([]int, len(specs))
	}
	loads := make([]int, len(shares))
	follows := func(i int) bool {
		return i > 0 && i < len(specs) && specs[i].Follows != "" && specs[i].Follows == specs[i-1].Name && boots[i] == boots[i-1]
	}
	for _, i := range slices.DeleteFunc(order, follows) {
		for range boots[i] {
			lab := slices.Index(loads, slices.Min(loads))
			shares[lab][i]++
			loads[lab] += cost(specs[i])
			if follows(i + 1) { // It needs no guest of its own there.
				shares[lab][i+1]++
			}
		}
	}
	return shares
}
