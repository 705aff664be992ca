package figure

import (
	"fmt"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/result"
)

// vcpu is the exits of one vCPU in one boot.
type vcpu struct {
	vm, number int
	// time is in non-idle exits. idle counts the others, and exits both.
	time, idle, exits float64
}

// vcpusOf returns a boot's vCPUs, with no exit longer than its row's ceiling, if it has one.
func vcpusOf(b *result.Boot, ceilings map[rowKey]float64) []*vcpu {
	all, index := []*vcpu{}, map[[2]int]*vcpu{}
	for i := range b.Rows {
		r := &b.Rows[i]
		if !r.IsExit() {
			continue
		}
		id := [2]int{r.VM, r.VCPU}
		if index[id] == nil {
			index[id] = &vcpu{vm: r.VM, number: r.VCPU}
			all = append(all, index[id])
		}
		v := index[id]
		v.exits += float64(r.Time.Count)
		if r.Idle {
			v.idle += float64(r.Time.Count)
			continue
		}
		v.time += float64(r.Time.Sum + r.OpenTime)
		if ceiling, capped := ceilings[rowKey{Key: r.Key}]; capped && float64(r.Time.Max) > ceiling {
			v.time = max(0, v.time-lengthsOf(&r.Time, 0).above(ceiling))
		}
	}
	return all
}

// Shape is the most VMs and vCPUs that exit in any boot of a recording. It is zero
// for a table, which does not say, and for a run, whose workload fixes them.
type Shape struct{ VMs, VCPUs int }

// ShapeOf returns a workload's shape.
func ShapeOf(w *result.Workload) (s Shape) {
	for i := range w.Boots {
		if !w.IsRecording() || Tabular(&w.Boots[i]) {
			return Shape{}
		}
		vms, vcpus := map[int]bool{}, vcpusOf(&w.Boots[i], nil)
		for _, v := range vcpus {
			vms[v.vm] = true
		}
		s = Shape{max(s.VMs, len(vms)), max(s.VCPUs, len(vcpus))}
	}
	return s
}

func (s Shape) String() string {
	return fmt.Sprintf("%s in %s", plain.Plural(s.VCPUs, "vCPU"), plain.Plural(s.VMs, "VM"))
}

// Outline returns a boot without its exits, which keeps only the workload's shape.
func Outline(w *result.Workload) (outline result.Boot) {
	s := ShapeOf(w)
	for i := range s.VCPUs {
		outline.Rows = append(outline.Rows, result.Row{Key: result.Key{Event: result.VMExit}, VM: min(i, s.VMs-1), VCPU: i})
	}
	return outline
}
