package exporter

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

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

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("kvmbench_"+name, help, labels, nil)
}

func seconds(nanoseconds uint64) float64 { return float64(nanoseconds) / 1e9 }

// series returns the totals as metrics.
func (t *totals) series() []prometheus.Metric {
	var (
		exits    = describe("exits_total", "Exits from the guest. An idle one is the guest's own waiting.", "vm", "reason", "idle")
		exitTime = describe("exit_seconds_total", "Time from exits to the next entries, summed over vCPUs.", "vm", "reason", "idle")
		duration = describe("exit_duration_seconds", "How long each exit took that was not idle.", "vm", "reason")
		vmmExits = describe("vmm_exits_total", "Exits that were not idle and went out to the VMM.", "vm", "reason")
		vmmTime  = describe("vmm_seconds_total", "The part of those exits' time that came after the kernel handed over.", "vm", "reason")
		stalls   = describe("stalls_total", "Exits that were not idle and took over a millisecond.", "vm", "reason")
		calls    = describe("hypercalls_total", "Hypercalls, each of which is also counted as an exit.", "vm", "call", "idle")
		callTime = describe("hypercall_seconds_total", "Time of the exits that carried hypercalls.", "vm", "call", "idle")
		counts   = describe("statistic_total", "One of KVM's own counts, or sums of nanoseconds, since the exporter started.", "vm", "name")
		levels   = describe("statistic_level", "One of KVM's own present values or peaks.", "vm", "name")
		losses   = describe("losses_total", "Events that are in no other metric.", "kind")
		vms      = describe("vms", "Running VMM processes that have had an exit.")
	)
	processes := len(t.names)
	if t.names[0] != "" {
		processes--
	}
	all := []prometheus.Metric{prometheus.MustNewConstMetric(vms, prometheus.GaugeValue, float64(processes))}
	counter := func(desc *prometheus.Desc, value float64, labels ...string) {
		all = append(all, prometheus.MustNewConstMetric(desc, prometheus.CounterValue, value, labels...))
	}
	counter(losses, float64(t.losses.Lost), "lost")
	counter(losses, float64(t.losses.Gaps), "gap")
	counter(losses, float64(t.losses.Unpaired), "unpaired")
	counter(losses, float64(t.losses.OutOfOrder), "out_of_order")
	counter(losses, float64(t.losses.Unfinished), "unfinished")
	for name, v := range t.vms {
		for statistic, value := range v.counters {
			if arch.IsLevel(statistic) {
				all = append(all, prometheus.MustNewConstMetric(levels, prometheus.GaugeValue, float64(value), name, statistic))
			} else {
				counter(counts, float64(value), name, statistic)
			}
		}
		for k, s := range v.calls {
			counter(calls, float64(s.count), name, k.name, strconv.FormatBool(k.idle))
			counter(callTime, seconds(s.time), name, k.name, strconv.FormatBool(k.idle))
		}
		for k, s := range v.exits {
			counter(exits, float64(s.count), name, k.name, strconv.FormatBool(k.idle))
			counter(exitTime, seconds(s.time), name, k.name, strconv.FormatBool(k.idle))
			if k.idle {
				continue
			}
			counter(vmmExits, float64(s.vmmExits), name, k.name)
			counter(vmmTime, seconds(s.vmmTime), name, k.name)
			counter(stalls, float64(s.stalls), name, k.name)
			all = append(all, prometheus.MustNewConstHistogram(duration, s.count, seconds(s.time), s.cumulative(), name, k.name))
		}
	}
	return all
}

// cumulative maps each bound, in seconds, to the number of exits that took no longer.
func (s *sums) cumulative() map[float64]uint64 {
	buckets := make(map[float64]uint64, len(bounds))
	var count uint64
	for i, bound := range bounds {
		count += s.buckets[i]
		buckets[bound/1e9] = count
	}
	return buckets
}
