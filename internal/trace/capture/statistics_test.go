package capture

import (
	"fmt"
	"testing/fstest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = It("gives the growth of KVM's counts and the present levels, and reads nothing else of a VM", func() {
	folder := fstest.MapFS{"exits": {}, "pages_2m": {}, "halt_wait_hist": {}}
	set := func(vm string, value int) {
		for _, name := range []string{"exits", "pages_2m", "halt_wait_hist", "mmu_rmaps_stat"} {
			folder[vm+"/"+name] = &fstest.MapFile{Data: fmt.Appendln(nil, value)}
		}
	}
	s := &Statistics{folder: folder, processes: []int{7, 8}}
	set("7-11", 100)
	s.Take()
	set("7-11", 130)
	set("8-11", 5)
	set("9-11", 5)
	var rows []string
	for _, row := range s.Take() {
		rows = append(rows, fmt.Sprint(row.VM, " ", row.Reason, " ", row.Time.Count))
	}
	Expect(rows).To(ConsistOf("7 exits 30", "7 pages_2m 130", "8 exits 5", "8 pages_2m 5"))
})
