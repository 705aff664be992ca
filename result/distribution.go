package result

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/stat"
)

// Distribution is a histogram with an exact count, sum, minimum and maximum.
// Values below 1,024 are exact, and larger ones are kept within 0.1%. The zero
// value is empty and ready to use. A copy shares its buckets with the original,
// so add to only one of them.
type Distribution struct {
	Count, Sum, Min, Max uint64

	// slots is an open-addressed hash table, so that memory follows the number
	// of buckets in use. A slot holds the bucket's number plus one above
	// countBits, and its count below. As read from a file, the table is packed:
	// full, sorted and never written to, since adding a value first grows it.
	slots []uint64
	used  int
}

const (
	// Each power of two is split into 1<<splitBits buckets.
	splitBits = 9
	countBits = 48
	countMask = 1<<countBits - 1
)

func bucketOf(value uint64) uint64 {
	shift := max(0, bits.Len64(value)-splitBits-1)
	return uint64(shift)<<splitBits + value>>shift
}

// bounds returns the smallest value of a bucket and the number of values in it.
func bounds(bucket uint64) (low, width uint64) {
	shift := max(1, bucket>>splitBits) - 1
	return (bucket - shift<<splitBits) << shift, 1 << shift
}

// Add records one value.
func (d *Distribution) Add(value uint64) {
	if d.Count == 0 || value < d.Min {
		d.Min = value
	}
	d.Max = max(d.Max, value)
	d.Count++
	d.Sum += value
	bucket := bucketOf(value)
	if at := bucket & uint64(len(d.slots)-1); d.used < len(d.slots) && d.slots[at]>>countBits == bucket+1 {
		d.slots[at]++
		return
	}
	d.addBucket(bucket, 1)
}

func (d *Distribution) addBucket(bucket, count uint64) {
	if d.used*2 >= len(d.slots) {
		d.grow()
	}
	mask := uint64(len(d.slots) - 1)
	// Neighbouring buckets get neighbouring slots, and so seldom collide or miss the cache.
	for i, stride := bucket, bucket*0x9e3779b97f4a7c15>>40|1; ; i += stride {
		slot := &d.slots[i&mask]
		switch *slot >> countBits {
		case bucket + 1:
			*slot += count
			return
		case 0:
			*slot = (bucket+1)<<countBits | count
			d.used++
			return
		}
	}
}

func (d *Distribution) grow() {
	old := d.slots
	d.slots, d.used = make([]uint64, max(4, 2<<bits.Len(uint(d.used)))), 0
	d.addSlots(old)
}

func (d *Distribution) addSlots(slots []uint64) {
	for _, slot := range slots {
		if slot != 0 {
			d.addBucket(slot>>countBits-1, slot&countMask)
		}
	}
}

// Merge adds all of other's values to d.
func (d *Distribution) Merge(other *Distribution) {
	if other.Count == 0 {
		return
	}
	if d.Count == 0 && other.packed() {
		*d = *other
		return
	}
	if d.Count == 0 || other.Min < d.Min {
		d.Min = other.Min
	}
	d.Max = max(d.Max, other.Max)
	d.Count += other.Count
	d.Sum += other.Sum
	d.addSlots(other.slots)
}

func (d *Distribution) packed() bool { return d.used == len(d.slots) }

// sorted returns the slots in use, by rising bucket.
func (d *Distribution) sorted() []uint64 {
	if d.packed() {
		return d.slots
	}
	slots := make([]uint64, 0, d.used)
	for _, slot := range d.slots {
		if slot != 0 {
			slots = append(slots, slot)
		}
	}
	slices.Sort(slots)
	return slots
}

// Buckets returns the middle of each bucket in use, in rising order, and its
// count. It returns nothing unless the buckets hold every value counted.
func (d *Distribution) Buckets() (values, counts []float64) {
	var total uint64
	values, counts = make([]float64, 0, d.used), make([]float64, 0, d.used)
	for _, slot := range d.sorted() {
		low, width := bounds(slot>>countBits - 1)
		values = append(values, float64(min(max(low+width/2, d.Min), d.Max)))
		counts = append(counts, float64(slot&countMask))
		total += slot & countMask
	}
	if total != d.Count {
		return nil, nil
	}
	return values, counts
}

// Mean returns the exact mean, or NaN for an empty distribution.
func (d *Distribution) Mean() float64 {
	return float64(d.Sum) / float64(d.Count)
}

// Quantile returns the nearest-rank quantile p, from 0 to 1. It returns NaN
// when there are no buckets.
func (d *Distribution) Quantile(p float64) float64 {
	values, counts := d.Buckets()
	if len(values) == 0 || !(p >= 0 && p <= 1) {
		return math.NaN()
	}
	return stat.Quantile(p, stat.Empirical, values, counts)
}

// TrimmedMean returns the mean without the given share of values at each end.
// It returns NaN when there are no buckets.
func (d *Distribution) TrimmedMean(share float64) float64 {
	values, counts := d.Buckets()
	low, high := share*float64(d.Count), (1-share)*float64(d.Count)
	var below float64
	for i, count := range counts {
		counts[i] = max(0, min(below+count, high)-max(below, low))
		below += count
	}
	return stat.Mean(values, counts)
}

// AddGroup records count values of which only the sum and the extremes are known.
// The others are put at their mean, so the quantiles are as exact as the group is narrow.
func (d *Distribution) AddGroup(count, sum, least, most uint64) {
	if count == 0 {
		return
	}
	d.Add(least)
	if count == 1 {
		return
	}
	d.Add(most)
	if others, rest := count-2, sum-least-most; others > 0 {
		d.Count += others
		d.Sum += rest
		d.addBucket(bucketOf(min(max(rest/others, least), most)), others)
	}
}

// storedDistribution is a Distribution in a file. Buckets lists LOW:COUNT pairs
// in one string, which keeps a row to a few lines of a diff.
type storedDistribution struct {
	Count   uint64 `json:"count"`
	Sum     uint64 `json:"sum"`
	Min     uint64 `json:"min"`
	Max     uint64 `json:"max"`
	Buckets string `json:"buckets,omitempty"`
}

// MarshalJSON implements [json.Marshaler].
func (d Distribution) MarshalJSON() ([]byte, error) {
	var text []byte
	for i, slot := range d.sorted() {
		if i > 0 {
			text = append(text, ' ')
		}
		low, _ := bounds(slot>>countBits - 1)
		text = append(strconv.AppendUint(text, low, 10), ':')
		text = strconv.AppendUint(text, slot&countMask, 10)
	}
	return json.Marshal(storedDistribution{d.Count, d.Sum, d.Min, d.Max, string(text)})
}

// UnmarshalJSON implements [json.Unmarshaler].
func (d *Distribution) UnmarshalJSON(data []byte) error {
	// The buckets are most of a file, so the library is spared scanning them again.
	const key = `"buckets": "`
	var buckets []byte
	if head, rest, _ := bytes.Cut(data, []byte(key)); bytes.IndexByte(data, '\\') < 0 && len(rest) > 0 {
		buckets, rest, _ = bytes.Cut(rest, []byte(`"`))
		data = slices.Concat(head, []byte(key+`"`), rest)
	}
	var stored storedDistribution
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	if stored.Count > countMask && stored.Max+stored.Sum > 0 || stored.Min > stored.Max {
		return fmt.Errorf("impossible distribution: count %d, min %d, max %d", stored.Count, stored.Min, stored.Max)
	}
	*d = Distribution{Count: stored.Count, Sum: stored.Sum, Min: stored.Min, Max: stored.Max}
	return d.readBuckets(cmp.Or(stored.Buckets, string(buckets)))
}

func (d *Distribution) readBuckets(text string) error {
	left, lowest, highest, rising := d.Count, bucketOf(d.Min), bucketOf(d.Max), true
	slots := make([]uint64, 0, min(strings.Count(text, ":"), 1<<15))
	for pair := range strings.SplitSeq(text, " ") {
		if pair == "" {
			continue
		}
		lowText, countText, _ := strings.Cut(pair, ":")
		low, lowErr := strconv.ParseUint(lowText, 10, 64)
		count, countErr := strconv.ParseUint(countText, 10, 64)
		bucket := bucketOf(low)
		if lowErr != nil || countErr != nil || count == 0 || count > min(left, countMask) || bucket < lowest || bucket > highest {
			return fmt.Errorf("bucket %.40q does not fit count %d, min %d and max %d", pair, d.Count, d.Min, d.Max)
		}
		rising = rising && (len(slots) == 0 || slots[len(slots)-1]>>countBits <= bucket)
		slots, left = append(slots, (bucket+1)<<countBits|count), left-count
	}
	switch {
	case left != 0 && left != d.Count:
		return fmt.Errorf("buckets hold %d values, but the count is %d", d.Count-left, d.Count)
	case !rising:
		d.addSlots(slots)
	case len(slots) > 0:
		d.slots, d.used = slots, len(slots)
	}
	return nil
}
