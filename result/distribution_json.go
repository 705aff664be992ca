package result

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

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
