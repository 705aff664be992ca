package exporter

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/result"
)

// Guests choose their reasons and calls, and users their VMs. Past these limits,
// the later ones share the name other.
const (
	maxVMs     = 256
	maxReasons = 48
	maxCalls   = 48
	other      = "(other)"
)

// patience is how long an ended VM waits for a scrape to take its last counts.
const patience = 5 * time.Minute

// bounds are the upper ends of the histograms' buckets, in nanoseconds.
var bounds = [...]float64{500, 1e3, 2e3, 4e3, 8e3, 16e3, 32e3, 64e3, 250e3, 1e6, 10e6, 100e6}

// kind names a VM's exits of one reason, or its hypercalls of one name.
type kind struct {
	name string
	idle bool
}

// sums are the totals of one kind.
type sums struct {
	count, time, vmmExits, vmmTime, stalls uint64
	// buckets count the exits above the bound before, and up to their own.
	buckets [len(bounds) + 1]uint64
}

func (s *sums) add(row *result.Row) {
	s.count += row.Time.Count
	s.time += row.Time.Sum
	s.vmmExits += row.VMMExits
	s.vmmTime += row.VMMTime
	s.stalls += row.Stalls
	values, counts := row.Time.Buckets()
	for i, value := range values {
		bucket, _ := slices.BinarySearch(bounds[:], value)
		s.buckets[bucket] += uint64(counts[i])
	}
}

// table has the sums of each kind.
type table map[kind]*sums

func (t table) add(row *result.Row, limit int) {
	k := kind{row.Reason, row.Idle}
	if row.Event == result.Nested {
		k.name = result.Nested + " " + k.name
	}
	if t[k] == nil && len(t) >= limit {
		k.name = other
	}
	if t[k] == nil {
		t[k] = &sums{}
	}
	t[k].add(row)
}

// vm is the totals of the processes that share a name.
type vm struct {
	exits, calls table
	// counters are KVM's statistics, by name.
	counters map[string]uint64
	// ended is when it was found to have no process left, or else zero.
	ended time.Time
}

// totals adds up the intervals of a capture, for the VMs that are still there.
type totals struct {
	vms map[string]*vm
	// names has the key in vms of each running process.
	names  map[int]string
	losses result.Losses
}

func newTotals() *totals { return &totals{vms: map[string]*vm{}, names: map[int]string{}} }

// add takes an interval, which has the last exits of the processes that had ended before it did.
func (t *totals) add(boot result.Boot, ended []int, now time.Time) {
	t.losses.Add(boot.Losses)
	for _, v := range t.vms {
		maps.DeleteFunc(v.counters, func(name string, _ uint64) bool { return arch.IsLevel(name) })
	}
	for i := range boot.Rows {
		switch row := &boot.Rows[i]; row.Event {
		case result.Counter:
			if v := t.vms[t.names[row.VM]]; v != nil {
				v.counters[row.Reason] += row.Time.Count
			}
		case result.VMExit, result.Nested:
			t.find(row.VM, boot.Names[row.VM]).exits.add(row, maxReasons)
		case result.HCall:
			t.find(row.VM, boot.Names[row.VM]).calls.add(row, maxCalls)
		}
	}
	for _, process := range ended {
		delete(t.names, process)
	}
	running := map[string]bool{}
	for _, name := range t.names {
		running[name] = true
	}
	for name, v := range t.vms {
		if running[name] {
			v.ended = time.Time{}
		} else if v.ended.IsZero() {
			v.ended = now
		}
	}
	t.forget(now.Add(-patience))
}

// find returns a process's VM. The given name may be empty.
func (t *totals) find(process int, name string) *vm {
	name = cmp.Or(name, t.names[process], "pid "+strconv.Itoa(process))
	if process == 0 || t.vms[name] == nil && len(t.vms) >= maxVMs {
		name = other
	}
	if t.vms[name] == nil {
		t.vms[name] = &vm{exits: table{}, calls: table{}, counters: map[string]uint64{}}
	}
	t.names[process] = name
	return t.vms[name]
}

// forget drops the VMs that had ended by the given time.
func (t *totals) forget(by time.Time) {
	maps.DeleteFunc(t.vms, func(_ string, v *vm) bool { return !v.ended.IsZero() && !v.ended.After(by) })
}
