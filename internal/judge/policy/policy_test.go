package policy_test

import (
	"fmt"
	"math"
	"os"
	"testing"
	"time"

	"github.com/goccy/go-yaml"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/judge/policy"
	"github.com/kvmbench/kvmbench/internal/testkit"
)

func TestPolicy(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "policy")
}

const sample = "testdata/v1.yaml"

func id(workload, reason, metric string) figure.ID {
	return figure.ID{Workload: workload, Event: "vmexit", Reason: reason, Metric: metric}
}

var _ = Describe("the stored sample of version 1", func() {
	It("opens whole", func() {
		p, err := policy.Read(sample)
		Expect(err).NotTo(HaveOccurred())
		Expect(p.For(id("Linux-boot", "npf", "total"))).To(Equal(policy.Setting{Threshold: 0.08}))
		Expect(p.For(id("my-linux-boot", "npf", "total"))).To(BeZero())
		Expect(p.For(id("cpuid", "interrupt", "p99"))).To(Equal(policy.Setting{ReportOnly: true}))
		Expect(p.For(id("hypercall", "hypercall", "max"))).To(Equal(policy.Setting{Limit: 2.5e6, HasLimit: true}))
		Expect(p.For(id("cpuid", "0x400", "p99"))).To(Equal(policy.Setting{Threshold: 0.3}))

		accepts := func(change float64, now time.Time) bool {
			accepted, _ := p.Accepts(id("cpuid", "cpuid", "p99"), change, now)
			return accepted
		}
		lastHour := time.Date(2027, 3, 31, 23, 0, 0, 0, time.UTC)
		Expect(accepts(0.25, lastHour)).To(BeTrue())
		Expect(accepts(0.25, lastHour.Add(time.Hour))).To(BeFalse())
		Expect(accepts(0.26, lastHour)).To(BeFalse())
		Expect(accepts(math.NaN(), lastHour)).To(BeFalse())
	})
	It("fits the published schema", func() {
		data, err := os.ReadFile(sample)
		Expect(err).NotTo(HaveOccurred())
		data, err = yaml.YAMLToJSON(data)
		Expect(err).NotTo(HaveOccurred())
		Expect(testkit.ValidateSchema("policy", data)).To(Succeed())
		Expect(testkit.ValidateSchema("policy", []byte(`{"rules": [{"threshold": 5}]}`))).NotTo(Succeed())
	})
})

var _ = It("reads no-break spaces as spaces", func() {
	p, err := policy.Parse("p.yaml", []byte("rules:\n\u00a0\u00a0- threshold:\u00a07\u00a0%"))
	Expect(err).NotTo(HaveOccurred())
	Expect(p.For(id("w", "r", "p99")).Threshold).To(Equal(0.07))
})

var _ = DescribeTable("report-only takes the usual words", func(word string, want bool) {
	p, err := policy.Parse("p.yaml", []byte("rules: [{report-only: true}, {report-only: "+word+"}]"))
	Expect(err).NotTo(HaveOccurred())
	Expect(p.For(id("w", "r", "p99")).ReportOnly).To(Equal(want))
}, Entry(nil, "no", false), Entry(nil, "Off", false), Entry(nil, "FALSE", false), Entry(nil, "yes", true), Entry(nil, `"true"`, true))

var _ = It("applies entries of every shape in their order", func() {
	p, err := policy.Parse("p.yaml", []byte(`rules: [{workload: linux-boot, threshold: 1%}, {workload: "L*t", threshold: 2%}, {reason: "*PF", metric: rate, threshold: 3%}, {workload: linux, threshold: 4%}]`))
	Expect(err).NotTo(HaveOccurred())
	var got []float64
	for _, probe := range []figure.ID{id("linux-boot", "io", "rate"), id("linux-boot", "npf", "rate"), id("LINUX", "npf", "rate"), id("linux-idle", "io", "rate")} {
		got = append(got, p.For(probe).Threshold)
	}
	Expect(got).To(Equal([]float64{0.02, 0.03, 0.04, 0}))
})

var _ = It("applies an entry for a plain reason to the reasons behind it", func() {
	p, err := policy.Parse("p.yaml", []byte(`rules: [{event: vmexit, reason: EXCEPTION_NMI, threshold: 9%}]`))
	Expect(err).NotTo(HaveOccurred())
	Expect(p.For(figure.ID{Workload: "w", Event: "nested", Reason: "EXCEPTION_NMI PF", Metric: "rate"}).Threshold).To(Equal(0.09))
})

var _ = It("lends a wider threshold to the figures that rise with a cost, and never a narrower one", func() {
	p, err := policy.Parse("p.yaml", []byte(`rules: [{metric: total, threshold: 12%}, {metric: p99, threshold: 3%}]`))
	Expect(err).NotTo(HaveOccurred())
	Expect(p.For(figure.ID{Workload: "w", Event: "workload", Reason: "exit-time", Metric: "time"}).Threshold).To(Equal(0.12))
	Expect(p.For(id("w", "io", "tail"))).To(BeZero())
})

// BenchmarkFor looks up a figure among the most entries that a policy may have.
func BenchmarkFor(b *testing.B) {
	rules := make([]policy.Rule, 10000)
	for i := range rules {
		rules[i] = policy.Rule{Match: policy.Match{Workload: policy.Pattern(fmt.Sprint("w", i%100, "*")), Reason: policy.Pattern(fmt.Sprint("r", i))}, Threshold: 0.1}
	}
	p, err := policy.New(rules, nil)
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		p.For(id("w7", "r507", "p99"))
	}
}

var _ = DescribeTable("a mistake gets its line and cause",
	func(text, cause string) {
		_, err := policy.Parse("p.yaml", []byte("# policy\n"+text))
		Expect(err).To(MatchError(And(HavePrefix("p.yaml:2: "), ContainSubstring(cause))))
	},
	Entry(nil, "rules: [{threshold: 0.05}]", "such as 7.5%"),
	Entry(nil, "rules: [{threshold: -5%}]", "above zero"),
	Entry(nil, "rules: [{threshold: NaN%}]", "above zero"),
	Entry(nil, "rules: [{treshold: 5%}]", "treshold"),
	Entry(nil, "rules: [{workload: cpuid}]", "sets nothing"),
	Entry(nil, `rules: [{workload: "", threshold: 5%}]`, "no value"),
	Entry(nil, "rules: [{workload: null, threshold: 5%}]", "no value"),
	Entry(nil, "rules: [{workload: [a, b], threshold: 5%}]", "a single value"),
	Entry(nil, "rules: [{metric: p95, threshold: 5%}]", "choose among cycles, round_trip"),
	Entry(nil, "rules: [{event: exit, threshold: 5%}]", "choose among vmexit"),
	Entry(nil, "rules: [{metric: mean, threshold: 5%}]", "never gated"),
	Entry(nil, "rules: [{limit: 5us}]", "needs one metric"),
	Entry(nil, "rules: [{metric: rate, limit: 5us}]", "no unit"),
	Entry(nil, "rules: [{metric: max, limit: soon}]", "such as 2.5us"),
	Entry(nil, "accept: [{workload: a, expires: 2027-01-01}]", `"why:"`),
	Entry(nil, "accept: [{workload: a, why: b}]", `"expires:"`),
	Entry(nil, "accept: [{workload: a, why: b, expires: 01/02/2027}]", "2027-03-31"),
	Entry(nil, "accept: [{why: b, expires: 2027-01-01}]", "to accept everything"),
	Entry(nil, "rules: [{report-only: maybe}]", "is not true or false"),
	Entry(nil, "version: 2", "upgrade kvmbench"),
)

func FuzzParse(f *testing.F) {
	data, err := os.ReadFile(sample)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(data)
	f.Add([]byte("rules: [&a {reason: 'a*b*', metric: rate, limit: 3}, *a]"))
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := policy.Parse("fuzz", data)
		if err != nil {
			return
		}
		probe := id("linux-boot", "ab", "total")
		if s := p.For(probe); !(s.Threshold >= 0 && s.Limit >= 0) {
			t.Errorf("impossible setting %+v", s)
		}
		p.Accepts(probe, 0.1, time.Unix(0, 0))
		p.Unused([]figure.ID{probe}, true)
	})
}
