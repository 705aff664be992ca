//go:build kvm && long

package long_test

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"

	kt "github.com/kvmbench/kvmbench/internal/testkit/kvmtest"
	"github.com/kvmbench/kvmbench/internal/vm/lab"
	"github.com/kvmbench/kvmbench/result"
)

// schedScript's "measure NAME RIVAL FLAG..." records 12,000 operations of a new guest
// while the command RIVAL runs. The lab has one CPU, so the script waits without forking.
const schedScript = `
hear() { while read -r line <&3; do case $line in *"$1"*) return; esac; done; }
printf '#!/bin/sh\nwhile :; do :; done\n' >busyloop; chmod +x busyloop
measure() {
	name=$1; rival=$2; shift 2; mkfifo $name.in $name.out
	%s <>$name.in >$name.out 2>&1 &
	vm=$!; exec 3<$name.out; hear 'kvmbench: ready'; kill -STOP $vm; sleep 0.2
	kvmbench record --sched -p $vm -o $name.json --raw $name.data "$@" 2>$name.err &
	recorder=$!; until grep -qs 'Recording\|kvmbench:' $name.err; do sleep 0.1; done
	$rival & rival=$!; sleep 0.02
	printf '\170' >$name.in; kill -CONT $vm; hear 'kvmbench: done'
	kill $rival; kill -INT $recorder; wait $recorder; kill -KILL $vm; cat $name.err >&2
	echo == $name; kvmbench report $name.json --format csv
	echo == $name raw; kvmbench report $name.data --format csv
}
measure quiet 'sleep 1000'
measure loop ./busyloop
measure loop_perf_event ./busyloop --method perf_event --faults
echo == text; kvmbench report loop.json
echo == timeline; kvmbench report loop.data --format perfetto
(%s)
measure kprobe 'sleep 1000'
`

// exitRows returns the cells of a report's vmexit rows, by reason and column.
func exitRows(text string) map[string]map[string]string {
	GinkgoHelper()
	records, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	Expect(err).NotTo(HaveOccurred())
	rows := map[string]map[string]string{}
	for _, record := range records[1:] {
		cells := map[string]string{}
		for i, name := range records[0] {
			cells[name] = record[i]
		}
		if cells["event"] == result.VMExit {
			rows[cells["reason"]] = cells
		}
	}
	return rows
}

var _ = Describe("report", func() {
	It("puts a busy loop's time under preempted and names it, a kprobe's under kernel, and draws what it counts", func() {
		command, files := kt.GuestCommand("amd64", "cpuid")
		parts := kt.Sections(kt.InLab("amd64", fmt.Sprintf(schedScript, command, kt.Kprobe("kvm_emulate_cpuid")), lab.Config{Files: files}))
		sum := func(part, column string, reasons ...string) (ns float64) {
			for _, reason := range reasons {
				if row := exitRows(parts[part])[reason]; row != nil {
					n, err := strconv.ParseFloat(row[column], 64)
					Expect(err).NotTo(HaveOccurred(), "%s of %s", column, part)
					ns += n
				}
			}
			return ns
		}
		// The scheduler takes the CPU in an operation's exit, or in that of the timer's interrupt.
		added := func(part, column string) float64 {
			return sum(part, column, "cpuid", "interrupt") - sum("quiet", column, "cpuid", "interrupt")
		}
		AddReportEntry("with a busy loop", parts["text"])
		for _, part := range []string{"loop", "loop_perf_event"} {
			AddReportEntry(part, fmt.Sprintf("%.0f added, %.0f of it preempted", added(part, "total_ns"), added(part, "preempted_ns")))
			Expect(exitRows(parts[part+" raw"])["cpuid"]["preempted_ns"]).To(Equal(exitRows(parts[part])["cpuid"]["preempted_ns"]))
			Expect(exitRows(parts[part])).To(ContainElement(HaveKeyWithValue("preempted_by", "busyloop")))
		}
		Expect(added("loop", "total_ns")).To(BeNumerically(">", sum("quiet", "kernel_ns", "cpuid")/2))
		Expect(added("loop", "preempted_ns") / added("loop", "total_ns")).To(BeNumerically("~", 1, 0.05))
		Expect(parts["text"]).To(MatchRegexp(`Tasks that took the CPU:\n.*\nbusyloop `))

		onCPU := func(part string) float64 { return sum(part, "total_ns", "cpuid") - sum(part, "preempted_ns", "cpuid") }
		slowed := 12000 * (sum("kprobe", "p50_ns", "cpuid") - sum("quiet", "p50_ns", "cpuid"))
		AddReportEntry("kprobe", fmt.Sprintf("%.0f added, %.0f of it kernel", slowed, added("kprobe", "kernel_ns")))
		Expect(slowed).To(BeNumerically(">", onCPU("quiet")/10))
		Expect(added("kprobe", "kernel_ns") / slowed).To(BeNumerically("~", 1, 0.05))

		var timeline struct {
			TraceEvents []struct {
				Name, Cat string
				Dur       float64
			}
		}
		Expect(json.Unmarshal([]byte(parts["timeline"]), &timeline)).To(Succeed())
		var drawn, counted float64
		for _, event := range timeline.TraceEvents {
			if strings.HasPrefix(event.Name, "preempted by ") {
				drawn += math.Round(event.Dur * 1000)
			}
		}
		for reason := range exitRows(parts["loop"]) {
			counted += sum("loop", "preempted_ns", reason)
		}
		Expect(drawn).To(Equal(counted))
	})

	It("names the functions of a shipped Linux guest with no flag", func() {
		_, path := kt.Run("--lab=amd64", "--boots=1", "linux-boot")
		shown := kt.Kvmbench("report", path, "--event=msr", "--sites=3", "--slowest=3")
		Expect(shown).To(gexec.Exit(0))
		Expect(string(shown.Out.Contents())).To(MatchRegexp(`(?s)Busiest guest addresses:.*_msr\w*\+0x.*Slowest non-idle exits:\n[^\n]*\nmsr `))
	})
})
