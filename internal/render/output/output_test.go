package output_test

import (
	"bytes"
	"encoding/csv"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/joshdk/go-junit"
	"github.com/kballard/go-shellquote"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/render/output"
	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/result"
)

func TestOutput(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "output")
}

// mixed returns a comparison with a workload of each verdict. The one that
// regresses has the given name.
func mixed(name string) output.Report {
	GinkgoHelper()
	exact, unsupported := testkit.Noise(0, 0), result.Workload{Name: "skipped", Unsupported: "not on this host"}
	base := testkit.Result(result.ClockInstructions, testkit.Loop(name, 3, 4000, exact), testkit.Loop("same", 3, 4000, exact),
		testkit.Loop("noisy", 3, 4000, testkit.Noise(1, 0.03)), testkit.Loop("gone", 3, 4000, exact), unsupported)
	next := testkit.Result(result.ClockInstructions, testkit.Loop(name, 3, 4600, exact), testkit.Loop("same", 3, 4000, exact),
		testkit.Loop("noisy", 3, 4000, testkit.Noise(2, 0.03)), unsupported)
	for i := range next.Workloads[0].Boots {
		b := &next.Workloads[0].Boots[i]
		b.Rows = append(b.Rows, testkit.Boot(0, 0, testkit.Exits{Reason: "fresh", Count: 200, Cost: 900}).Rows...)
		b.Warnings = []string{name}
	}
	next.Origin.Kernel, next.Origin.Flags = name, []string{"--lab", "--append=it's quiet"}
	c, err := compare.Results(base, next, compare.Options{})
	Expect(err).NotTo(HaveOccurred())
	return output.Report{Comparison: c, BaseName: "base.json", NewName: name}
}

func written(format string, r output.Report) string {
	GinkgoHelper()
	write, err := output.Formats.Lookup(format)
	Expect(err).NotTo(HaveOccurred())
	var out strings.Builder
	Expect(write(&out, r)).To(Succeed())
	return out.String()
}

var _ = Describe("the formats", func() {
	It("text leads with the verdict, a line for each workload, and a command that a shell reads back", func() {
		lines := strings.Split(written("text", mixed("cpuid")), "\n")
		Expect(lines[0]).To(HavePrefix("REGRESSION: cpuid regressed; 1 workload could not be compared"))
		Expect(lines[6:12]).To(HaveExactElements(
			MatchRegexp(`^regression +cpuid +round trip \+20.0%, from 3,000 to 3,600$`),
			MatchRegexp(`^error +gone +missing from the new result`),
			MatchRegexp(`^inconclusive +noisy +round trip .* boots a side would settle it$`),
			MatchRegexp(`^pass +same +round trip 0.0%, from 3,000 to 3,000$`),
			MatchRegexp(`^info +skipped +unsupported: not on this host$`), BeEmpty()))
		Expect(lines[16]).To(MatchRegexp(`^  kvmbench run noisy --lab .*--append=.* --boots=\d+ -o more.json$`))
		words, err := shellquote.Split(lines[13])
		Expect(err).NotTo(HaveOccurred())
		Expect(words[:4]).To(Equal([]string{"kvmbench", "explain", "cpuid", "--base="}))
		Expect(shellquote.Split(strings.TrimPrefix(words[4], "--new="))).To(Equal([]string{"--lab", "--append=it's quiet"}))
	})
	It("suggests no command that runs what a stored result names", func() {
		r := mixed("cpuid")
		r.New.Origin.Flags = []string{"--kernel=/k", "--qemu=./stub", "--qemu-arg=-plugin", "--qemu-arg=stub.so", "--lab-pack", "stub.pack", "-o", "stub", "--", "./stub"}
		Expect(written("text", r)).To(And(ContainSubstring("--kernel=/k --qemu=YOUR-QEMU "), Not(ContainSubstring("stub"))))
		Expect(written("json", r)).NotTo(MatchRegexp(`"explain".*stub`))
		Expect(written("text", mixed("./stub.yaml"))).NotTo(ContainSubstring("kvmbench explain"))
	})
	It("CSV keeps its columns and gives each workload its own verdict", func() {
		rows, err := csv.NewReader(strings.NewReader(written("csv", mixed("cpuid")))).ReadAll()
		Expect(err).NotTo(HaveOccurred())
		Expect(strings.Join(rows[0], ",")).To(Equal(
			"workload,event,reason,metric,base,new,change_pct,verdict,unit,low_pct,high_pct,threshold_pct,p,primary,boots_needed,why"))
		Expect(rows[1][:8]).To(Equal([]string{"cpuid", "guest", "round-trip", "round_trip", "3000", "3600", "20.000", "regression"}))
		for _, row := range rows[1:] {
			Expect(row[7]).To(BeElementOf("pass", "regression", "improvement", "inconclusive", "info", "error"))
		}
		Expect(rows).To(ContainElement(ContainElements("gone", "evidence", "error")))
		Expect(rows).To(ContainElement(ContainElements("skipped", "evidence", "info")))
	})
	It("CSV keeps a unit from being a formula", func() {
		r := mixed("cpuid")
		r.Workloads[0].Findings[0].Unit = "=cmd()\x1b[2J"
		Expect(written("csv", r)).To(And(ContainSubstring(",'=cmd()"), Not(ContainSubstring("\x1b"))))
	})
	It("JSON fits its schema, as does the stored sample of version 1", func() {
		Expect(testkit.ValidateSchema("comparison", []byte(written("json", mixed("cpuid"))))).To(Succeed())
		sample, err := os.ReadFile("testdata/comparison-v1.json")
		Expect(err).NotTo(HaveOccurred())
		Expect(testkit.ValidateSchema("comparison", sample)).To(Succeed())
	})
	It("a JUnit parser reads each workload's status", func() {
		suites, err := junit.Ingest([]byte(written("junit", mixed("cpuid"))))
		Expect(err).NotTo(HaveOccurred())
		statuses := map[string]junit.Status{}
		for _, test := range suites[0].Tests {
			statuses[test.Name] = test.Status
		}
		Expect(statuses).To(Equal(map[string]junit.Status{
			"cpuid": junit.StatusFailed, "same": junit.StatusPassed, "noisy": junit.StatusError, "gone": junit.StatusError, "skipped": junit.StatusSkipped,
		}))
		Expect(suites[0].Tests[0].Message).To(ContainSubstring("round trip: 3,000 to 3,600"))
	})
	It("KTAP has a plan and a line for each workload", func() {
		var lines []string
		for line := range strings.Lines(written("ktap", mixed("a # SKIP\nok 9"))) {
			if !strings.HasPrefix(line, "# ") {
				lines = append(lines, strings.TrimSpace(line))
			}
		}
		Expect(lines).To(Equal([]string{
			"KTAP version 1", "1..5", `not ok 1 a \x23 SKIP\nok 9`, "ok 2 same", "not ok 3 noisy # ERROR inconclusive",
			"not ok 4 gone # ERROR could not be compared", "ok 5 skipped # SKIP not judged",
		}))
	})
	It("never shows nothing but skips as green", func() {
		r := testkit.Result(result.ClockWall, result.Workload{Name: "w", Unsupported: "no"})
		c, err := compare.Results(r, r, compare.Options{})
		Expect(err).NotTo(HaveOccurred())
		Expect(written("ktap", output.Report{Comparison: c})).To(ContainSubstring("not ok 2"))
	})
	It("HTML has its charts and fetches nothing", func() {
		page := written("html", mixed("cpuid"))
		for _, chart := range []string{"histogram", "percentiles", "each boot", "split of time", "change and its interval"} {
			Expect(page).To(ContainSubstring(`aria-label="` + chart))
		}
		Expect(page).NotTo(MatchRegexp(`https?:|<script|NaN|Inf\b|ZgotmplZ`))
	})
	It("keeps names as text", func() {
		r := mixed("=1+1|<script>x</script>\x1b[2J\n[a](b) @all")
		for _, format := range output.Formats.Names() {
			Expect(written(format, r)).NotTo(ContainSubstring("\x1b"), format)
		}
		Expect(written("csv", r)).NotTo(MatchRegexp(`(?m)(^|,)"?=`))
		Expect(written("html", r)).NotTo(ContainSubstring("<script"))
		Expect(junit.Ingest([]byte(written("junit", r)))).To(HaveLen(1))
		prose, _, _ := strings.Cut(written("markdown", r), "\n    kvmbench ")
		Expect(prose).NotTo(MatchRegexp(`<script|[^\\]\[a|1\||@all`))
	})
})

// fill sets every exported field, so that no key is left out of the JSON.
func fill(v reflect.Value) {
	switch {
	case !v.CanSet():
	case v.CanInt():
		v.SetInt(1)
	case v.CanUint():
		v.SetUint(1)
	case v.CanFloat():
		v.SetFloat(1)
	case v.Kind() == reflect.String:
		v.SetString(result.ClockWall)
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.Kind() == reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key)
		fill(value)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i))
		}
	}
}

var _ = It("the result schema describes every key of a result", func() {
	var r result.Result
	fill(reflect.ValueOf(&r).Elem())
	w := &r.Workloads[0]
	row := &w.Boots[0].Rows[0]
	row.Event, row.Lacks, w.Causes[0].Event, w.Missing[0].Event = result.VMExit, "time", result.VMExit, result.VMExit
	for _, r := range []*result.Result{&r, mixed("cpuid").New} {
		var data bytes.Buffer
		Expect(r.Write(&data)).To(Succeed())
		Expect(testkit.ValidateSchema("result", data.Bytes())).To(Succeed())
	}
})
