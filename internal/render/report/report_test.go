package report_test

import (
	"encoding/csv"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"charm.land/lipgloss/v2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/perf/benchfmt"

	"github.com/kvmbench/kvmbench/internal/render/report"
	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/result"
)

func TestReport(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "report")
}

func row(event, reason string, vm, vcpu int, times ...uint64) result.Row {
	r := result.Row{Key: result.Key{Event: event, Reason: reason}, VM: vm, VCPU: vcpu}
	for _, time := range times {
		r.Time.Add(time)
	}
	return r
}

// recording is two seconds of two VMs.
func recording() *result.Result {
	asleep, toVMM := row(result.VMExit, "trap", 10, 0, 1e9), row(result.VMExit, "io", 20, 1, 400, 600)
	asleep.Idle = true
	toVMM.VMMExits, toVMM.VMMTime = 2, 750
	return testkit.Result(result.ClockWall, result.Workload{Name: "trace", Boots: []result.Boot{{
		Window: 2e9,
		Losses: result.Losses{Lost: 7, Unpaired: 1},
		Rows: []result.Row{
			row(result.VMExit, "cpuid", 10, 0, 10, 20, 30), row(result.VMExit, "cpuid", 10, 1, 40), asleep,
			row(result.VMExit, "trap", 10, 0, 900), toVMM, row(result.IOPort, "0x80:POUT", 20, 1, 400, 600),
		},
		Sites:   []result.Site{{VM: 10, Address: 0x7c00, Reason: "cpuid", Count: 4}, {VM: 20, Address: 0x8000, Reason: "io", Count: 2}},
		Slowest: []result.Exit{{At: 5e9, Duration: 600, Reason: "io", VM: 20, VCPU: 1, Thread: 22}, {At: 4e9, Duration: 900, Reason: "trap", VM: 10, Thread: 11}},
	}}})
}

func suite(clock string) *result.Result {
	var workloads []result.Workload
	for _, name := range []string{"cpuid", "hypercall", "pio-user", "pio-kernel", "msr-read", "mmio-user", "mmio-kernel"} {
		workloads = append(workloads, testkit.Workload(name, 3, func(i int) result.Boot {
			boot := testkit.Boot(1000, float64(1500+i*i),
				testkit.Exits{Reason: "EXTERNAL_INTERRUPT", Count: 3, Cost: 123_456},
				testkit.Exits{Reason: "EPT_MISCONFIG", Count: 1000, Cost: 12_345},
				testkit.Exits{Event: result.MMIO, Reason: "0xfee00030:R", Count: 1000, Cost: 12_345})
			boot.Rows[len(boot.Rows)-1].Label = "a label that is far too long to be shown whole in any table"
			return boot
		}))
	}
	return testkit.Result(clock, workloads...)
}

func render(r *result.Result, format report.Format, options report.Options) (out, warnings string) {
	GinkgoHelper()
	shown, err := report.New(r, options)
	Expect(err).NotTo(HaveOccurred())
	var stdout, stderr strings.Builder
	Expect(shown.Write(&stdout, &stderr, format)).To(Succeed())
	return stdout.String(), stderr.String()
}

func write(r *result.Result, name string, options report.Options) string {
	GinkgoHelper()
	format, err := report.Formats.Lookup(name)
	Expect(err).NotTo(HaveOccurred())
	out, _ := render(r, format, options)
	return out
}

// columns returns the named columns of each CSV record, joined by commas.
func columns(r *result.Result, options report.Options, names string) []string {
	GinkgoHelper()
	records, err := csv.NewReader(strings.NewReader(write(r, "csv", options))).ReadAll()
	Expect(err).NotTo(HaveOccurred())
	var out []string
	for _, record := range records[1:] {
		var cells []string
		for name := range strings.SplitSeq(names, ",") {
			for i, heading := range records[0] {
				if heading == name {
					cells = append(cells, record[i])
				}
			}
		}
		out = append(out, strings.Join(cells, ","))
	}
	return out
}

// squeezed returns the lines of a text with single spaces between their words.
func squeezed(text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return lines
}

var _ = Describe("text", func() {
	It("keeps idle exits and detail rows out of the overhead, and shows losses", func() {
		var out, warnings strings.Builder
		Expect(report.Summarise(&out, &warnings, recording(), "kvmbench report")).To(Succeed())
		Expect(squeezed(out.String())).To(ContainElements("trace 1 - - io, median 400ns", "kvmbench report"))
		Expect(squeezed(write(recording(), "text", report.Options{}))).To(ContainElements(
			"workload window exits idle overhead kernel VMM",
			"trace 2.00s 8 1 2.00µs 1.25µs 750ns",
			"cpuid 4 50.0% 2.00 5.0% 10ns 20ns 40ns 40ns 40ns 25ns 0%",
			"io 2 25.0% 1.00 50.0% 400ns 400ns 600ns 600ns 600ns 500ns 75%",
			"trap 1 12.5% 0.50 idle 1.00s 1.00s 1.00s 1.00s 1.00s 1.00s 0%",
			"Events left out: 7 lost, 1 unpaired"))
		Expect(warnings.String()).To(HavePrefix("warning: 7 events were lost"))
	})

	DescribeTable("fits a suite in 120 columns",
		func(clock, roundTrip string) {
			out := write(suite(clock), "text", report.Options{})
			Expect(lipgloss.Width(out)).To(BeNumerically("<=", 120))
			Expect(squeezed(out)).To(ContainElement(HavePrefix("mmio-kernel 3 " + roundTrip)))
		},
		Entry(nil, result.ClockWall, "1.50µs"), Entry(nil, result.ClockInstructions, "1,501"))

	It("does not claim a split between kernel and VMM that was not traced", func() {
		r := recording()
		r.Workloads[0].Boots[0].Rows = r.Workloads[0].Boots[0].Rows[:2]
		Expect(write(r, "text", report.Options{})).NotTo(ContainSubstring("VMM"))
	})

	It("draws a histogram that holds every sample, and lists the chosen VM's exits", func() {
		lines := squeezed(write(recording(), "text", report.Options{Histograms: []string{"CPUID"}, VMs: []int{10}, Sites: 5, Slowest: 5}))
		Expect(lines).To(ContainElements(
			"vmexit cpuid:", HavePrefix("10ns 1 25.0% █"), MatchRegexp(`^3\dns 1 100% █`),
			"cpuid 0x7c00 10 4 66.7%", "trap 900ns 4.000000000 10 0 11"))
		Expect(lines).NotTo(ContainElement(HavePrefix("io ")))
	})

	It("says what was asked for and is not there", func() {
		_, warnings := render(recording(), report.PerfTable, report.Options{Event: result.MSR, Histograms: []string{"HLT"}})
		Expect(warnings).To(And(ContainSubstring("no msr rows, only vmexit, ioport"), ContainSubstring(`no row "HLT"`)))
	})
})

var _ = Describe("CSV", func() {
	It("has one record for each reason, with its idle part in columns of its own", func() {
		Expect(write(recording(), "csv", report.Options{})).To(HavePrefix("workload,event,reason,samples,total_ns,min_ns,max_ns,mean_ns,p50_ns,p90_ns,p99_ns,"))
		Expect(columns(recording(), report.Options{}, "event,reason,samples,total_ns,p50_ns,vmm_ns,idle_samples,idle_ns")).To(Equal([]string{
			"vmexit,cpuid,4,100,20,0,0,0", "vmexit,io,2,1000,400,750,0,0", "vmexit,trap,2,1000000900,900,0,1,1000000000", "ioport,0x80:POUT,2,1000,400,0,0,0"}))
	})

	It("gives the median round trip, and sums rows over boots", func() {
		Expect(columns(suite(result.ClockWall), report.Options{Workloads: []string{"cpuid"}}, "workload,event,reason,samples,p50_ns")).To(ContainElements(
			"cpuid,guest,round-trip,3,1501", "cpuid,vmexit,EPT_MISCONFIG,3000,12345"))
	})

	It("leaves empty what the input lacks", func() {
		r := recording()
		for i, lacks := range []string{"quantiles", "", "", "extremes", "time"} {
			r.Workloads[0].Boots[0].Rows[i].Lacks = lacks
		}
		Expect(columns(r, report.Options{Event: result.VMExit}, "reason,total_ns,max_ns,p99_ns")).To(Equal([]string{"cpuid,100,40,", "io,,,", "trap,1000000900,,"}))
	})

	DescribeTable("selects, groups and sorts",
		func(options report.Options, want ...string) {
			options.Event = result.VMExit
			Expect(columns(recording(), options, "vm,vcpu,reason,samples")).To(Equal(want))
		},
		Entry("one vCPU of every VM", report.Options{VCPUs: []int{1}}, ",,io,2", ",,cpuid,1"),
		Entry("by VM", report.Options{GroupBy: "vm"}, "10,,cpuid,4", "10,,trap,2", "20,,io,2"),
		Entry("by vCPU", report.Options{GroupBy: "vcpu", VMs: []int{10}}, "10,0,cpuid,3", "10,0,trap,2", "10,1,cpuid,1"),
		Entry("by perf's key", report.Options{Key: "min_t"}, ",,trap,2", ",,io,2", ",,cpuid,4"),
		Entry("by name", report.Options{Key: "ev_name", VCPUs: []int{1}}, ",,cpuid,1", ",,io,2"),
	)
})

var _ = Describe("the other formats", func() {
	It("lays out perf's table to the column", func() {
		out, _ := render(recording(), report.PerfTable, report.Options{Event: result.IOPort, VMs: []int{20}})
		Expect(out).To(HavePrefix("\n\nAnalyze events for pid(s) 20, all VCPUs:\n\n" +
			"                          IO Port Access    Samples  Samples%     Time%    Min Time    Max Time         Avg time \n\n" +
			"                               0x80:POUT          2   100.00%   100.00%      0.40us      0.60us      0.50us ( +-  20.00% )\n\n" +
			"Total Samples:2, Total events handled time:1.00us.\n\n"))
	})

	It("gives JSON the names of the CSV columns", func() {
		var got struct {
			Workloads []struct{ Rows []json.RawMessage }
		}
		Expect(json.Unmarshal([]byte(write(recording(), "json", report.Options{Event: result.IOPort})), &got)).To(Succeed())
		Expect(got.Workloads[0].Rows).To(ConsistOf(MatchJSON(`{"event": "ioport", "reason": "0x80:POUT", "samples": 2, "total_ns": 1000,
			"min_ns": 400, "max_ns": 600, "mean_ns": 500, "p50_ns": 400, "p90_ns": 600, "p99_ns": 600, "share_pct": 100, "rate_per_s": 1, "vmm_ns": 0, "kernel_ns": 1000}`)))
	})

	It("gives benchstat a line for each boot, and no configuration that would keep two files apart", func() {
		var roundTrips []float64
		reader := benchfmt.NewReader(strings.NewReader(write(suite(result.ClockInstructions), "benchfmt", report.Options{})), "report")
		for reader.Scan() {
			line, ok := reader.Result().(*benchfmt.Result)
			Expect(ok).To(BeTrue(), "%v", reader.Result())
			Expect(line.Config).To(BeEmpty())
			if value, ok := line.Value("instructions/op"); ok && line.Name.String() == "KVM/workload=pio-user" {
				roundTrips = append(roundTrips, value)
			}
		}
		Expect(roundTrips).To(Equal([]float64{1500, 1501, 1504}))
	})

	It("draws charts in HTML", func() {
		Expect(write(suite(result.ClockWall), "html", report.Options{})).To(And(ContainSubstring("<svg"), ContainSubstring("<td>EPT_MISCONFIG</td>")))
	})

	It("writes odd results, and keeps their names harmless", func() {
		const name = "=<script>\x1b[2J"
		odd := result.Workload{Name: name, Error: name, Boots: []result.Boot{{}, {Warnings: []string{name}, Rows: []result.Row{
			row(result.VMExit, name, 0, -1, 0, 0), row(result.HCall, "huge", 0, -1, 0, 1<<64-1), row(result.MSR, "none", 0, -1)}}}}
		for _, r := range []*result.Result{{}, testkit.Result(result.ClockWall, odd, result.Workload{Name: "skipped", Unsupported: name})} {
			for _, format := range report.Formats.Names() {
				out := write(r, format, report.Options{Histograms: []string{"all"}})
				Expect(out).NotTo(Or(ContainSubstring("\x1b"), ContainSubstring("NaN")), format)
			}
			Expect(write(r, "html", report.Options{})).NotTo(ContainSubstring("<script"))
			Expect(write(r, "csv", report.Options{})).NotTo(MatchRegexp(`(?m)(^|,)=`))
			Expect(report.Summarise(io.Discard, io.Discard, r, "")).To(Succeed())
		}
	})
})
