package figure

import (
	"cmp"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/result"
)

// Describe says in plain words which of the side's exits made a figure rise, or
// nothing when the figure's name says it all.
func (s *Side) Describe(f *Series) string {
	switch f.Metric {
	case Time:
		if i := slices.IndexFunc(s.Boots[0].Rows, func(r result.Row) bool { return !r.Idle && r.OpenTime > r.Time.Sum }); i >= 0 {
			r := &s.Boots[0].Rows[i]
			return fmt.Sprintf("vCPU %d never re-entered the guest after %s", r.VCPU, r.Reason)
		}
		fallthrough
	case Tail, P99:
		return slowExits(s.other.Lengths(f.ID), s.Lengths(f.ID), s.clock)
	case WorstVCPU, WorstIdle:
		of, vcpus := Lookup(f.Metric).ofVCPU, vcpusOf(&s.Boots[0], nil)
		slices.SortFunc(vcpus, func(a, b *vcpu) int { return cmp.Compare(of(b), of(a)) })
		if f.Rank == 0 && len(vcpus) > 0 {
			return fmt.Sprintf("the highest of %d vCPUs, which in the first boot is vCPU %d", s.width, vcpus[0].number)
		}
		return fmt.Sprintf("number %d of %d vCPUs, counted from the highest", f.Rank+1, s.width)
	}
	return ""
}

// slowExits finds the length above which exits gained the most time, and
// describes those exits if they are a minority.
func slowExits(was, is Lengths, clock string) string {
	type cut struct{ exits, time, gain float64 }
	var sum, best cut
	exits := floats.Sum(is.Counts)
	scale := exits / floats.Sum(was.Counts)
	for i, j := len(is.Values)-1, len(was.Values)-1; i >= 0; i-- {
		for ; j >= 0 && was.Values[j] >= is.Values[i]; j-- {
			sum.gain -= was.Values[j] * was.Counts[j] * scale
		}
		time := is.Values[i] * is.Counts[i]
		sum = cut{sum.exits + is.Counts[i], sum.time + time, sum.gain + time}
		// More exits must add a fair part of what the slow ones gained on average.
		if sum.gain-best.gain > 0.25*(sum.exits-best.exits)*best.gain/max(1, best.exits) {
			best = sum
		}
	}
	if best.exits == 0 || best.exits > exits/3 {
		return ""
	}
	length := plain.BriefTime(best.time/best.exits, false)
	if clock == result.ClockInstructions {
		length = plain.Value(best.time/best.exits, clock) + " instructions"
	}
	return fmt.Sprintf("1 exit in %s now takes %s; that is %.2g%% of the time",
		plain.Value(plain.Round(exits/best.exits, 2), ""), length, min(99, 100*best.time/sum.time))
}
