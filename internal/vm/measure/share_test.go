package measure

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/vm/boot"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
)

var _ = Describe("A run's boots", func() {
	small := boot.Spec{Kind: catalog.Small, Repeats: true}
	bare, linux := boot.Spec{Kind: catalog.Bare, Repeats: true}, boot.Spec{Kind: catalog.Linux}
	specs := []boot.Spec{small, bare, bare, linux, {Kind: catalog.Own}}

	It("are one where a workload repeats, except to measure QEMU's start", func() {
		Expect(bootsOf(specs, 0, true)).To(Equal([]int{1, 3, 1, 3, 3}))
	})

	It("are all alike on the wall clock, or when the user gives a number", func() {
		Expect(bootsOf(specs, 0, false)).To(HaveEach(10))
		Expect(bootsOf(specs, 2, true)).To(HaveEach(2))
	})

	It("are each given to one lab, with even loads", func() {
		boots := []int{1, 3, 1, 3, 3}
		for labs := 1; labs <= 8; labs++ {
			shares, dealt, loads := share(specs, boots, labs), make([]int, len(specs)), []int(nil)
			Expect(shares).To(HaveLen(labs))
			for _, own := range shares {
				load := 0
				for i, n := range own {
					dealt[i] += n
					load += n * cost(specs[i])
				}
				loads = append(loads, load)
			}
			Expect(dealt).To(Equal(boots))
			Expect(loads).To(HaveEach(And(BeNumerically(">", 0), BeNumerically("~", loads[0], cost(linux)))))
		}
	})

	It("keep a workload in the lab of the one whose guest it shares", func() {
		leader, follower := boot.Spec{Name: "a", Kind: catalog.Linux}, boot.Spec{Follows: "a", Kind: catalog.Linux}
		Expect(share([]boot.Spec{linux, leader, follower}, []int{1, 3, 3}, 2)).To(Equal([][]int{{1, 1, 1}, {0, 2, 2}}))
	})

	It("start no lab for less work than starting it", func() {
		Expect(share([]boot.Spec{bare}, []int{3}, 8)).To(Equal([][]int{{3}}))
		Expect(share([]boot.Spec{linux}, []int{1}, 8)).To(Equal([][]int{{1}}))
	})
})
