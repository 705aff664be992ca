//go:build kvm

package trace

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"

	kt "github.com/kvmbench/kvmbench/internal/testkit/kvmtest"
	"github.com/kvmbench/kvmbench/internal/vm/lab"
)

var perfTableRow = regexp.MustCompile(`(?m)^ *\S+ +\d+ +[\d.]+% +[\d.]+% +[\d.]+us +[\d.]+us +[\d.]+us`)

func perfTableRows(table string) (rows []string) {
	for _, row := range perfTableRow.FindAllString(table, -1) {
		rows = append(rows, strings.Join(strings.Fields(row), " "))
	}
	return rows
}

var _ = Describe("record", func() {
	withPerf := map[string][]string{"linux-perf": {"perf"}}

	It("tells two POWER guests apart, and perf reads its raw file", func() {
		first, files := kt.GuestCommand("ppc64le", "hypercall")
		second, more := kt.GuestCommand("ppc64le", "hypercall-user")
		parts := kt.Sections(kt.InLab("ppc64le", kt.RecordHelpers+fmt.Sprintf(`
guest one %s
guest two %s
record all -a --raw raw.data
work one '\003'; work two '\005'
kill -INT $all; wait $all
echo == one; kvmbench report all.json -p $one --event=hcall --format csv
echo == two; kvmbench report all.json -p $two --event=hcall --format csv
echo == perf; perf kvm -i raw.data stat report --event=hcall -p $two 2>&1
echo == ours; kvmbench report raw.data --perf --event=hcall -p $two
`, first, second), lab.Config{Wall: true, Files: append(files, more...), Tools: withPerf}))
		Expect(parts["one"]).To(And(ContainSubstring(",H_SET_DABR,300,"), Not(ContainSubstring("H_LOGICAL_CI_LOAD"))))
		Expect(parts["two"]).To(And(ContainSubstring(",H_LOGICAL_CI_LOAD,500,"), Not(ContainSubstring("H_SET_DABR"))))
		named := slices.DeleteFunc(perfTableRows(parts["perf"]), func(row string) bool { return strings.HasPrefix(row, "UNKNOWN") })
		Expect(named).To(ContainElement(HavePrefix("H_LOGICAL_CI_LOAD 500 ")))
		Expect(perfTableRows(parts["ours"])).To(ContainElements(named))
	})

	It("counts alike by every method and in a container, agrees with perf, counts losses exactly, and cleans up after SIGKILL", func() {
		command, files := kt.GuestCommand("amd64", "msr-read")
		parts := kt.Sections(kt.InLab("amd64", kt.RecordHelpers+fmt.Sprintf(`
instances=/sys/kernel/tracing/instances
mkdir $instances/other
record killed -a; kill -KILL $killed; wait $killed || true
echo == killed; cat $instances/kvmbench-*/tracing_on
guest vm %s
record tracefs -p $vm --method tracefs --raw tracefs.data
record perf_event -p $vm --method perf_event --raw perf_event.data
record bpf -p $vm --method bpf
unshare -pf --mount-proc kvmbench record -a -o container.json sh -c 'echo up; until [ -e over ]; do sleep 0.1; done' >container.out &
container=$!; await container.out up
record tiny_tracefs -p $vm --method tracefs -m 2 --raw tiny_tracefs.data
record tiny_perf_event -p $vm --method perf_event -m 2 --raw tiny_perf_event.data
kill -STOP $tiny_tracefs $tiny_perf_event
work vm '\012'; sleep 0.3
for pid in $tiny_tracefs $tiny_perf_event; do kill -CONT $pid; kill -INT $pid; wait $pid; done
for name in tiny_tracefs tiny_perf_event; do
	echo == lost $name; grep '"lost"' $name.json | tr -dc 0-9; echo
done
kill -TERM $tracefs $perf_event $bpf; touch over; wait $tracefs; wait $perf_event; wait $bpf; wait $container
for file in tracefs.json perf_event.json bpf.json container.json tracefs.data perf_event.data; do
	echo == $file; kvmbench report $file --format csv | cut -d, -f2-4 | grep -v ^counter | sort
done
for method in tracefs perf_event; do for event in vmexit ioport; do
	echo == perf $method $event; perf kvm -i $method.data stat report --event=$event 2>&1
	echo == ours $method $event; kvmbench report $method.data --perf --event=$event
done; done
for name in tracefs tiny_tracefs tiny_perf_event; do
	echo == kept $name; perf report --stats -i $name.data 2>/dev/null | awk '/SAMPLE events/ { print $3; exit }'
done
echo == method; grep '"capture"' container.json
echo == left; ls $instances
`, command), lab.Config{Wall: true, Files: files, Tools: withPerf}))
		Expect(parts["tracefs.json"]).To(ContainSubstring("msr,0x1b:R,1000\n"))
		for _, file := range []string{"perf_event.json", "bpf.json", "container.json", "tracefs.data", "perf_event.data"} {
			Expect(parts[file]).To(Equal(parts["tracefs.json"]), file)
		}
		for _, table := range []string{"tracefs vmexit", "tracefs ioport", "perf_event vmexit", "perf_event ioport"} {
			Expect(perfTableRows(parts["ours "+table])).To(And(Not(BeEmpty()), ConsistOf(perfTableRows(parts["perf "+table]))), table)
		}
		number := func(part string) int {
			n, err := strconv.Atoi(strings.TrimSpace(parts[part]))
			Expect(err).NotTo(HaveOccurred(), part)
			return n
		}
		for _, name := range []string{"tiny_tracefs", "tiny_perf_event"} {
			Expect(number("lost "+name)).To(And(BeNumerically(">", 0), Equal(number("kept tracefs")-number("kept "+name))), name)
		}
		Expect(parts["method"]).To(ContainSubstring("perf_event"))
		Expect(strings.Fields(parts["killed"])).To(Equal([]string{"0"}))
		Expect(strings.Fields(parts["left"])).To(Equal([]string{"other"}))
	})

	It("names the privilege that it lacks, and writes nothing", func() {
		program, err := os.Open(kt.Program(runtime.GOARCH))
		Expect(err).NotTo(HaveOccurred())
		defer program.Close()
		// Another user may not be able to reach the program by its path.
		cmd := exec.Command("/proc/self/fd/3", "record", "--duration", "0.1", "-o", "-")
		cmd.Dir, cmd.ExtraFiles = "/", []*os.File{program}
		if os.Getuid() == 0 {
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		}
		session := kt.Finish(cmd)
		Expect(session).To(gexec.Exit(2))
		Expect(session.Err).To(gbytes.Say("run as root"))
		Expect(session.Out.Contents()).To(BeEmpty())
	})

	// The lab counts instructions, so these figures do not depend on its load.
	It("adds at most 0.45 times the instructions that perf adds to an exit, and 0.25 through BPF", func() {
		command, files := kt.GuestCommand("amd64", "cpuid")
		script := kt.WriteFile("guest.sh", "rm -f in out; mkfifo in out\n"+command+" <>in >out &\n"+
			`while read -r line; do case $line in *'kvmbench: ready'*) echo "${line#*ready}"; break; esac; done <out; kill -KILL $!`)
		parts := kt.Sections(kt.InLab("amd64", fmt.Sprintf(`
echo == untraced; sh %[1]s
echo == tracefs; kvmbench record sh %[1]s
echo == perf_event; kvmbench record --method perf_event sh %[1]s
echo == bpf; kvmbench record --method bpf sh %[1]s
echo == perf; perf kvm stat record sh %[1]s
`, script), lab.Config{Files: append(files, script), Tools: withPerf}))
		trip := map[string]float64{}
		for name, text := range parts {
			var batches []uint64
			for _, word := range strings.Fields(text)[2:] {
				ticks, err := strconv.ParseUint(word, 16, 64)
				Expect(err).NotTo(HaveOccurred())
				batches = append(batches, ticks)
			}
			slices.Sort(batches)
			trip[name] = float64(batches[len(batches)/2]) / 16
		}
		share := map[string]float64{}
		for _, name := range []string{"bpf", "tracefs", "perf_event", "perf"} {
			added := trip[name] - trip["untraced"]
			share[name] = added / (trip["perf"] - trip["untraced"])
			AddReportEntry(name, fmt.Sprintf("adds %.0f instructions to a cpuid round trip of %.0f, %.3f of what perf adds", added, trip["untraced"], share[name]))
		}
		Expect(share["tracefs"]).To(And(BeNumerically(">", 0), BeNumerically("<=", 0.45)))
		Expect(share["bpf"]).To(And(BeNumerically(">", 0), BeNumerically("<=", 0.25)))
	})
})
