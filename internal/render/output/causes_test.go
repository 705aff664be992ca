package output_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/render/output"
	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/result"
)

var _ = Describe("a comparison of results with profiles", func() {
	var r output.Report
	BeforeEach(func() {
		of := func(run, leave string) *result.Result {
			return testkit.Result(result.ClockInstructions,
				testkit.Profiled("cpuid", "0 "+run+" 1 kvm.ko vcpu_run"), testkit.Profiled("msr", "0 "+run+" 1 kvm.ko vcpu_run"),
				testkit.Profiled("pio", "0 5000 1 kvm.ko ioctl", "1 9 1 kvm.ko leave "+leave), testkit.Profiled("same", "0 5000 1 kvm.ko quiet"))
		}
		c, err := compare.Results(of("3000", "wrmsr=0"), of("3100", "wrmsr=1"), compare.Options{})
		Expect(err).NotTo(HaveOccurred())
		r = output.Report{Comparison: c}
	})

	It("has a finding for each cause, the dearest first, with its cycles, its workloads and a command", func() {
		text := written("text", r)
		Expect(text).To(MatchRegexp(`\n1. leave in kvm.ko:\n  cost: +\+\d+ to \+[\d,]+ cycles for each operation of pio\n  slows: pio \+\S+%\n  next: +kvmbench explain pio .*\n` +
			`\n2. vcpu_run in kvm.ko:\n  cost: +\+33 to \+100 cycles for each operation of cpuid\n  slows: cpuid \+3.3%, msr \+3.3%\n`))
		Expect(strings.Count(text, "vcpu_run")).To(Equal(1))
		r.All = true
		Expect(written("text", r)).To(And(MatchRegexp(`\+100 +vcpu_run +kvm.ko .* cpuid, msr\n`), MatchRegexp(`wrmsr +0 → 1 +leave +kvm.ko +ioctl +pio\n`), Not(ContainSubstring("quiet"))))
	})

	It("names a gain, and a loss that the gain hides", func() {
		of := func(entry, apic string) *result.Result {
			return testkit.Result(result.ClockInstructions,
				testkit.Profiled("cpuid", "0 1000 1 kvm.ko vcpu_run", "1 "+entry+" 1 kvm.ko enter", "1 "+apic+" 1 kvm.ko update_apic"))
		}
		Expect(written("text", reportOf(of("1000", "100"), of("100", "250")))).To(And(HavePrefix("PASS"),
			ContainSubstring("hidden loss: update_apic +50 to +150 cycles"), MatchRegexp(`gain: +enter -900 to -300 cycles`)))
	})

	It("names the function that decides on some work, beside the one that pays for it", func() {
		of := func(decide, pay string) *result.Result {
			return testkit.Result(result.ClockInstructions, testkit.Profiled("cpuid", "0 1000 1 kvm.ko vcpu_run", "1 "+decide+" 1 kvm.ko decide", "1 "+pay+" 1 kvm.ko pay"))
		}
		Expect(written("text", reportOf(of("40", "100"), of("39", "900")))).To(MatchRegexp(`(?s)1\. pay .*also: +other code runs in decide\n`))
	})

	It("gives a lead where a workload fails although it does less, and counts that as no gain", func() {
		of := func(collapse string, pages float64) *result.Result {
			w := testkit.Profiled("toggle", "0 1000 1 kvm.ko vcpu_run", "1 "+collapse+" 1 kvm.ko collapse")
			for i := range w.Boots {
				w.Boots[i].Figures = []result.Figure{{Name: "huge-pages", Value: pages, Higher: true}}
			}
			return testkit.Result(result.ClockInstructions, w)
		}
		Expect(written("text", reportOf(of("900", 4), of("10", 1)))).To(And(HavePrefix("REGRESSION"),
			MatchRegexp(`1\. collapse .*\n +lead: `), ContainSubstring("huge-pages"), Not(MatchRegexp(`gain: +collapse`))))
	})

	It("fits 40 lines of 120 columns, and a mail 72 columns, however much changed", func() {
		of := func(instructions int) *result.Result {
			r := testkit.Result(result.ClockInstructions)
			r.Origin.Cmdline, r.Origin.KVMParams = strings.Repeat("quiet ", 50)+fmt.Sprint(instructions), map[string]string{}
			for i := range 70 {
				r.Workloads = append(r.Workloads, testkit.Profiled(fmt.Sprint("a-long-name-", i), fmt.Sprint("0 ", instructions, " 1 kvm.ko handle_a_long_name_", i%9)))
				r.Origin.KVMParams[fmt.Sprint("kvm.p", i)] = fmt.Sprint(instructions)
			}
			return r
		}
		r := reportOf(of(3000), of(3300))
		Expect(strings.Split(written("text", r), "\n")).To(And(HaveEach(MatchRegexp(`^.{0,120}$`)), WithTransform(func(lines []string) int { return len(lines) }, BeNumerically("<=", 41))))
		Expect(strings.Split(written("mail", r), "\n")).To(And(HaveEach(MatchRegexp(`^.{0,72}$`)), ContainElement(HavePrefix("1. handle_a_long_name_0"))))
	})

	It("says what share of its time a real guest would lose, also on the other vendor's CPU", func() {
		guest := recorded([]testkit.Exits{{Reason: "CPUID", Count: 300_000, Cost: 900}}, []testkit.Exits{{Reason: "CPUID", Count: 300_000, Cost: 900}})
		var err error
		r.Guest, err = output.NewGuest("db.json", guest)
		Expect(err).NotTo(HaveOccurred())
		// 300,000 exits a second of 33 to 100 cycles, at 3 GHz.
		Expect(written("text", r)).To(And(ContainSubstring("guest: db.json would lose 0.33% to 1% of its time, at 300k exits"), ContainSubstring("\n1. vcpu_run")))
		Expect(written("csv", r)).To(And(ContainSubstring("\n,guest,db.json,guest_loss,,,,info,,0.3333,1,"), ContainSubstring("\n,function,vcpu_run,guest_loss,,,,info,,0.3333,1,")))
		Expect(written("ktap", r)).To(And(ContainSubstring("\n# guest: db.json would lose 0.33% to 1% "), ContainSubstring("\n# guest: loses 0.33% to 1% of its time to vcpu_run\n")))
		Expect(strings.Join(strings.Fields(written("json", r)), "")).To(And(
			ContainSubstring(`"exits_per_second":300000,"loss_pct":{"low":0.3333,"high":1}`), ContainSubstring(`"guest_loss_pct":{"low":0.3333,"high":1}`)))
		Expect(testkit.ValidateSchema("comparison", []byte(written("json", r)))).To(Succeed())

		By("giving no number where no loop can weigh it")
		for i := range r.New.Workloads {
			r.New.Workloads[i].Loop = false
		}
		Expect(written("csv", r)).To(ContainSubstring("\n,guest,db.json,guest_loss,,,,info,,,,"))
		Expect(written("json", r) + written("text", r)).To(And(ContainSubstring("cannot be weighed"), Not(ContainSubstring("loss_pct")), Not(ContainSubstring("loses"))))
		guest.Workloads[0].Boots[0].Window = 0
		Expect(output.NewGuest("db.json", guest)).Error().To(MatchError(ContainSubstring("--window")))
	})

	It("names a check that was not made in the first lines of every format", func() {
		r.Unchecked = []string{"the-moon"}
		for _, format := range output.Formats.Names() {
			text := written(format, r)
			if _, page, isPage := strings.Cut(text, "<header"); isPage {
				text = page
			} else if format == "junit" {
				_, text, _ = strings.Cut(text, "<properties>")
			}
			Expect(text[:min(len(text), 600)]).To(ContainSubstring("the-moon"), format)
		}
	})

	It("sends a slower start to the command that can see it", func() {
		of := func(start uint64, w result.Workload) *result.Result {
			w.Hash = "1"
			for i := range w.Boots {
				w.Boots[i].Start = start
			}
			return testkit.Result(result.ClockInstructions, w)
		}
		text := func(workload func() result.Workload) string {
			c, err := compare.Results(of(1e8, workload()), of(2e8, workload()), compare.Options{})
			Expect(err).NotTo(HaveOccurred())
			return written("text", output.Report{Comparison: c})
		}
		Expect(text(func() result.Workload { return testkit.Profiled("cpuid", "0 3000 1 kvm.ko vcpu_run") })).To(
			And(ContainSubstring("kvmbench explain cpuid --start --base="), Not(ContainSubstring("Functions behind"))))
		Expect(text(func() result.Workload { return testkit.Loop("cpuid", 3, 4000, func() float64 { return 1 }) })).To(ContainSubstring("kvmbench explain vm-life --base="))
	})

	It("names them in the other formats, with a flame graph on the page", func() {
		Expect(written("markdown", r)).To(And(ContainSubstring("vcpu"), ContainSubstring("leave")))
		Expect(written("html", r)).To(And(ContainSubstring(`class="frame"`), ContainSubstring(">vcpu_run<"), ContainSubstring(">leave<")))
		Expect(written("csv", r)).To(And(
			ContainSubstring("\npio,costly,wrmsr,count,0,1,,regression,count/op,"), ContainSubstring("\ncpuid,function,vcpu_run,instructions,3000,3100,3.333,info,"),
			ContainSubstring("\npio,function,leave,wrmsr,0,1,,info,")))
		Expect(written("json", r)).To(And(ContainSubstring(`"function": "vcpu_run"`), ContainSubstring(`"class": "wrmsr"`)))
		Expect(testkit.ValidateSchema("comparison", []byte(written("json", r)))).To(Succeed())
	})
})
