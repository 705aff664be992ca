package why

import (
	"cmp"
	"fmt"
	"math"

	"github.com/kvmbench/kvmbench/internal/profile"
	"github.com/kvmbench/kvmbench/internal/render/chart"
	"github.com/kvmbench/kvmbench/internal/render/doc"
)

// narrowest is the share of a graph's width below which a frame is left out.
const narrowest = 0.001

func (v view) flameGraph(side int) doc.Charts { return doc.Wide(chart.Flame(v.flame(side))) }

// flame lays out one side's call paths, with the colour of each function's
// change. Colours go by function and not by path, since one renamed caller
// would otherwise make all that it calls look new. Idle time is left out.
func (v view) flame(side int) chart.Frame {
	largest, work := 1.0, v.Sum(func(f *profile.Function) bool { return !f.Idle() })
	for _, f := range v.Functions {
		if !f.Idle() {
			largest = max(largest, f.Size())
		}
	}
	percent := func(part, whole float64) float64 { return math.Floor(1e5*part/cmp.Or(whole, 1)) / 1e3 }
	var lay func(callees []*profile.Call, callers float64) []chart.Frame
	lay = func(callees []*profile.Call, callers float64) (frames []chart.Frame) {
		for _, c := range callees {
			f := c.Of
			if f.Idle() || c.Total() <= narrowest*work[side] {
				continue
			}
			b := chart.Frame{Name: f.Name, Width: percent(c.Total(), callers), Tone: "regression", Only: f.Status() != "", Children: lay(c.Callees, c.Total())}
			if f.Change() < 0 {
				b.Tone = "improvement"
			}
			b.Strength = int(70 * math.Sqrt(math.Round(f.Size())/largest))
			b.Tip = fmt.Sprintf("%s (%s) %s\nhere: %s with its callees, %s its own\non all paths: %s to %s (%s), calls %s", f.Name, f.Object, marks(f),
				v.time(c.Total()), v.time(c.Instructions), v.time(f.Own[0]), v.time(f.Own[1]), v.signed(f.Change()), counts(f.Calls))
			frames = append(frames, b)
		}
		return frames
	}
	// Both graphs are to one scale.
	return chart.Frame{
		Name: v.Workload, Tip: v.time(work[side]) + v.unit(), Tone: "regression",
		Width: percent(work[side], max(1, work[0], work[1])), Children: lay(v.Roots[side].Callees, work[side]),
	}
}
