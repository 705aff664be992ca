package result_test

import (
	"encoding/json"
	"math"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/kvmbench/kvmbench/result"
)

var latencies = rapid.SliceOfN(rapid.OneOf(rapid.Uint64Range(0, 2000), rapid.Uint64Range(0, 1<<44)), 1, 200)

// forSeeds checks a property on values drawn from fixed seeds.
func forSeeds(property func(values []uint64)) {
	for seed := range 200 {
		property(latencies.Example(seed))
	}
}

func distribution(values ...uint64) result.Distribution {
	var d result.Distribution
	for _, value := range values {
		d.Add(value)
	}
	return d
}

func encoded(d result.Distribution) string {
	data, err := json.Marshal(d)
	Expect(err).NotTo(HaveOccurred())
	return string(data)
}

var _ = Describe("a distribution", func() {
	It("gives nearest-rank quantiles within 0.1%", func() {
		forSeeds(func(values []uint64) {
			d := distribution(values...)
			slices.Sort(values)
			for _, p := range []float64{0.5, 0.9, 0.99, 1} {
				exact := float64(values[int(math.Ceil(p*float64(len(values))))-1])
				Expect(d.Quantile(p)).To(BeNumerically("~", exact, exact/1000))
			}
			Expect([]uint64{d.Min, d.Max}).To(Equal([]uint64{values[0], values[len(values)-1]}))
		})
	})

	It("is the same merged as inserted", func() {
		forSeeds(func(values []uint64) {
			left, right := distribution(values[:len(values)/3]...), distribution(values[len(values)/3:]...)
			left.Merge(&right)
			Expect(encoded(left)).To(Equal(encoded(distribution(values...))))
		})
	})

	It("survives JSON", func() {
		forSeeds(func(values []uint64) {
			d := distribution(append(values, math.MaxUint64>>8)...)
			var read result.Distribution
			Expect(json.Unmarshal([]byte(encoded(d)), &read)).To(Succeed())
			Expect(encoded(read)).To(Equal(encoded(d)))
		})
	})

	It("trims a share of the values from each end, splitting a bucket if need be", func() {
		d := distribution(1, 10, 10, 10, 10, 20, 20, 20, 20, 1000)
		Expect(d.TrimmedMean(0.1)).To(Equal(15.0))
		Expect(d.TrimmedMean(0.05)).To(BeNumerically("~", (0.5+120+500)/9, 1e-9))
	})

	It("has no quantiles without buckets for every value", func() {
		summary, whole := result.Distribution{Count: 5, Sum: 50, Min: 1, Max: 20}, distribution(7)
		whole.Merge(&summary)
		for _, d := range []result.Distribution{{}, summary, whole} {
			Expect(math.IsNaN(d.Quantile(0.5)) && math.IsNaN(d.TrimmedMean(0.1))).To(BeTrue())
		}
	})
})

var _ = It("can add to a distribution that was read, without touching a merge of it", func() {
	for _, buckets := range []string{"1:1 2:2 5:1", "5:1 2:1 1:1 2:1"} {
		var read, merged result.Distribution
		Expect(read.UnmarshalJSON([]byte(`{"count": 4, "sum": 10, "min": 1, "max": 5, "buckets": "` + buckets + `"}`))).To(Succeed())
		merged.Merge(&read)
		merged.Add(2)
		read.Add(3)
		Expect(read.MarshalJSON()).To(ContainSubstring(`"1:1 2:2 3:1 5:1"`))
		Expect(merged.MarshalJSON()).To(ContainSubstring(`"1:1 2:3 5:1"`))
	}
})
