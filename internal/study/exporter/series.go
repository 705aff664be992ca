package exporter

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kvmbench/kvmbench/internal/arch"
)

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
