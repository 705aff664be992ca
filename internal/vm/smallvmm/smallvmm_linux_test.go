package smallvmm

import (
	"encoding/binary"
	"maps"
	"slices"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/vm/catalog"
)

func TestSpecs(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "internal/vm/smallvmm")
}

var _ = It("has a job for each of its workloads", func() {
	var names []string
	for _, w := range catalog.All() {
		if w.Kind == catalog.Small && len(w.Extras) == 0 {
			names = append(names, w.Name)
		}
	}
	Expect(slices.Collect(maps.Keys(jobs))).To(ConsistOf(names))
})

var _ = It("finds each statistic at the offset that its descriptor gives", func() {
	data, err := binary.Append(nil, binary.NativeEndian, []uint32{
		0, 4, 2, 0, 24, 64, // The names have 4 bytes.
		0, 0, 8, 0, 'a',
		0, 0, 0, 0, 'b',
		7, 0, 9, 0,
	})
	Expect(err).NotTo(HaveOccurred())
	values := map[string]float64{}
	decodeStatistics(data, values)
	Expect(values).To(Equal(map[string]float64{"a": 9, "b": 7}))
})
