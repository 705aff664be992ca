package history

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/base/progress"
	"github.com/kvmbench/kvmbench/internal/judge"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/judge/policy"
	"github.com/kvmbench/kvmbench/internal/judge/tuning"
	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/result"
)

func TestHistory(t *testing.T) {
	RegisterFailHandler(Fail)
	debug.SetGCPercent(1000) // The simulations keep little and make much garbage.
	RunSpecs(t, "history")
}

const wall, lab = result.ClockWall, result.ClockInstructions

// shape gives the factor by which a night is slower.
type shape func(night int) float64

func flat(int) float64 { return 1 }

func creep(perNight float64) shape {
	return func(night int) float64 { return math.Pow(1+perNight, float64(night)) }
}

func between(from, to int, size float64) shape {
	return func(night int) float64 {
		if night >= from && night < to {
			return 1 + size
		}
		return 1
	}
}

func step(at int, size float64) shape { return between(at, math.MaxInt, size) }

// loop is a workload whose round trip and traced cost are each scaled.
func loop(name string, trip, cost float64) result.Workload {
	w := testkit.Workload(name, 2, func(int) result.Boot {
		return testkit.Boot(200, 3000*trip, testkit.Exits{Reason: name, Count: 200, Cost: 4000 * cost})
	})
	w.Loop = true
	return w
}

func nightsOf(n int, of func(night int) *result.Result) []Night {
	nights := make([]Night, n)
	for i := range nights {
		r := of(i)
		r.Workloads[0].Boots[0].Window += uint64(i) // They are not copies.
		nights[i] = summarise(fmt.Sprintf("night-%d.json", i), r)
	}
	return nights
}

// shaped makes nights of six workloads with noise of their own. The first takes the shape.
func shaped(clock string, n int, noise func() float64, s shape) []Night {
	return nightsOf(n, func(night int) *result.Result {
		r := testkit.Result(clock, loop("cpuid", s(night)*noise(), s(night)*noise()))
		for _, name := range []string{"b", "c", "d", "e", "f"} {
			r.Workloads = append(r.Workloads, loop(name, noise(), noise()))
		}
		r.Origin.Kernel = fmt.Sprintf("6.%d", night)
		return r
	})
}

func analysed(nights []Night, options ...Options) *History {
	GinkgoHelper()
	h, err := analyse(Source{}, nights, append(options, Options{})[0], tuning.FalseAlarms)
	Expect(err).NotTo(HaveOccurred())
	return h
}

func written(format string, h *History) string {
	var out strings.Builder
	write, err := Formats.Lookup(format)
	Expect(err).NotTo(HaveOccurred())
	Expect(write(&out, []*History{h})).To(Succeed())
	return out.String()
}

var repeat = flag.Int("repeat", 1, "multiplies the number of seeded histories")

var exact = testkit.Noise(0, 0)

var _ = Describe("24 nights with 0.5% noise", func() {
	share := func(tries int, of func(try int) shape, good func(try int, h *History) bool) float64 {
		hits, tries := 0, tries**repeat
		for try := range tries {
			if good(try, analysed(shaped(wall, 24, testkit.Noise(uint64(try), 0.005), of(try)))) {
				hits++
			}
		}
		AddReportEntry("share", fmt.Sprintf("%d of %d", hits, tries))
		return float64(hits) / float64(tries)
	}
	It("places a 4% step within one night, wherever two nights show each level", func() {
		at := func(try int) int { return 2 + try%21 }
		Expect(share(21, func(try int) shape { return step(at(try), 0.04) }, func(try int, h *History) bool {
			events := h.Events()
			return h.Verdict == judge.Regression && len(events) > 0 && !slices.ContainsFunc(events, func(e Event) bool {
				return e.Creep || e.To < at(try)-1 || e.To > at(try)+1
			})
		})).To(BeNumerically(">=", 0.95))
	})
	It("reports creep of 0.3% a night as creep", func() {
		Expect(share(10, func(int) shape { return creep(0.003) }, func(_ int, h *History) bool {
			events := h.Events()
			return h.Verdict == judge.Regression && len(events) == 1 && events[0].Creep
		})).To(BeNumerically(">=", 0.95))
	})
	It("seldom reports anything in a flat history", func() {
		Expect(share(40, func(int) shape { return flat }, func(_ int, h *History) bool {
			return h.Verdict != judge.Pass || len(h.Events()) > 0
		})).To(BeNumerically("<=", 0.02))
	})
})

var _ = Describe("a history", func() {
	noisy := func(s shape) []Night { return shaped(wall, 24, testkit.Noise(1, 0.005), s) }

	It("names the first result after a step and what changed there", func() {
		h := analysed(noisy(step(12, 0.04)))
		Expect(written("text", h)).To(MatchRegexp(`(?s)^REGRESSION: cpuid .*Step at night-12.json:.*round trip.*kernel +6.11 +6.12`))
		Expect(written("csv", h)).To(ContainSubstring(",cpuid,guest,round-trip,round_trip,step,night-11.json,night-12.json,"))
		Expect(written("html", h)).To(ContainSubstring(`class="mark"`))
		const roundTrip = `{cell="",event="guest",metric="round_trip",reason="round-trip",unit="ns",workload="cpuid"}`
		gauges := testkit.ReadMetrics(written("prometheus", h))
		Expect(gauges["kvmbench_history_latest_level"+roundTrip] / gauges["kvmbench_history_first_level"+roundTrip]).To(BeNumerically("~", 1.04, 0.005))
		Expect(gauges).To(And(HaveKeyWithValue("kvmbench_history_regressed"+roundTrip, 1.0), HaveKeyWithValue(`kvmbench_history_nights{cell=""}`, 24.0),
			HaveKeyWithValue(`kvmbench_history_verdict{cell="",verdict="regression"}`, 1.0), HaveKeyWithValue(`kvmbench_history_verdict{cell="",verdict="pass"}`, 0.0)))
	})
	DescribeTable("judges the latest level against the first",
		func(nights []Night, verdict judge.Verdict, headline string) {
			h := analysed(nights)
			Expect(h.Headline()).To(HaveSuffix(headline))
			Expect(h.Verdict).To(Equal(verdict))
		},
		Entry("a regression that was fixed", noisy(between(8, 15, 0.06)), judge.Pass, "2 steps in 24 nights"),
		Entry("an improvement", noisy(step(8, -0.06)), judge.Pass, "1 step in 24 nights"),
		Entry("one bad night", noisy(between(22, 23, 0.3)), judge.Pass, "no change in 24 nights"),
		Entry("a step amid creep", noisy(func(n int) float64 { return creep(0.004)(n) * step(12, 0.1)(n) }), judge.Regression, "1 step and creep in 24 nights"),
		Entry("creep that sets in", shaped(wall, 40, testkit.Noise(1, 0.002), func(n int) float64 { return creep(0.003)(max(0, n-20)) }), judge.Regression, "; creep in 40 nights"),
		Entry("1.5% on hardware", shaped(wall, 24, exact, step(12, 0.015)), judge.Pass, "1 step in 24 nights"),
		Entry("1.5% in the lab", shaped(lab, 24, exact, step(12, 0.015)), judge.Regression, "1 step in 24 nights"),
		Entry("0.7% in the lab", shaped(lab, 24, exact, step(12, 0.007)), judge.Pass, "1 step in 24 nights"),
		Entry("two nights in the lab", shaped(lab, 2, exact, step(1, 0.03)), judge.Regression, "1 step in 2 nights"),
		Entry("two nights on hardware", shaped(wall, 2, exact, step(1, 0.03)), judge.Pass, "no change in 2 nights"),
	)
	DescribeTable("follows the policy",
		func(text string, verdict judge.Verdict) {
			p, err := policy.Parse("policy", []byte(text))
			Expect(err).NotTo(HaveOccurred())
			Expect(analysed(noisy(step(12, 0.04)), Options{Policy: p}).Verdict).To(Equal(verdict))
		},
		Entry("accepted", "accept: [{workload: cpuid, why: known, expires: 2999-01-01}]", judge.Pass),
		Entry("expired", "accept: [{workload: cpuid, why: known, expires: 2001-01-01}]", judge.Regression),
		Entry("beyond what was accepted", "accept: [{workload: cpuid, up-to: 3%, why: known, expires: 2999-01-01}]", judge.Regression),
		Entry("a wider threshold", "rules: [{workload: cpuid, threshold: 6%}]", judge.Pass),
		Entry("report-only", "rules: [{workload: cpuid, report-only: true}]", judge.Pass),
	)
	It("takes a traced cost that moved without its round trip for a change of measurement", func() {
		nights := nightsOf(10, func(n int) *result.Result { return testkit.Result(lab, loop("cpuid", 1, step(5, 0.06)(n))) })
		Expect(analysed(nights).Verdict).To(Equal(judge.Regression), "on one kernel")
		nights[9].Outline.Origin.Kernel = "6.12.0"
		h := analysed(nights)
		Expect(h.Verdict).To(Equal(judge.Pass))
		Expect(written("text", h)).To(ContainSubstring("the measurement changed"))
	})
	It("fails on a halt storm where there were no halts", func() {
		h := analysed(nightsOf(10, func(n int) *result.Result {
			return testkit.Result(lab, testkit.Workload("idle", 1, func(int) result.Boot {
				return testkit.Boot(200, 0, testkit.Exits{Reason: "msr", Count: 200, Cost: 4000}, testkit.Exits{Reason: "hlt", Count: n / 5 * 900, Cost: 9000, Idle: true})
			}))
		}))
		Expect(h.Trends).To(ContainElement(And(HaveField("Metric", figure.IdleRate), HaveField("Verdict", judge.Regression))))
	})
	It("says so when a workload has stopped running", func() {
		nights := noisy(flat)
		nights[23] = summarise("last", testkit.Result(wall, loop("b", 1, 1)))
		Expect(analysed(nights)).To(And(HaveField("Verdict", judge.Inconclusive), HaveField("Notes", ContainElement(HavePrefix("No pass for cpuid on the latest nights: missing")))))
	})
	It("refuses unlike nights unless the difference is allowed", func() {
		nights := noisy(flat)
		nights[7].Outline.Origin.CPU = "Another"
		Expect(analyse(Source{}, nights, Options{}, tuning.FalseAlarms)).Error().To(MatchError(MatchRegexp(`(?s)night-7.json is unlike.*--allow cpu`)))
		Expect(analysed(nights, Options{Allow: []string{"CPU"}}).Verdict).To(Equal(judge.Pass))
	})
})

var _ = Describe("a folder", func() {
	var dir string
	BeforeEach(func() { dir = GinkgoT().TempDir() })
	store := func(name string, day int) {
		r := testkit.Result(lab, loop("cpuid", 1, 1))
		r.Created, r.Workloads[0].Boots[0].Start = time.Date(2027, 1, day, 0, 0, 0, 0, time.UTC), uint64(1e8+len(name))
		Expect(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o777)).To(Succeed())
		Expect(r.WriteFile(filepath.Join(dir, name))).To(Succeed())
	}
	read := func() (files []string, err error) {
		sources, err := Find([]string{dir})
		if err != nil {
			return nil, err
		}
		histories, err := Of(context.Background(), sources, Options{}, progress.New(io.Discard))
		for _, h := range histories {
			for _, night := range h.Nights {
				files = append(files, h.Cell+strings.TrimPrefix(night.File, dir))
			}
		}
		return files, err
	}
	It("is read by date and then by number, without its other JSON", func() {
		store("n10.json", 2)
		store("n9.json", 2)
		store("z.json", 1)
		Expect(os.WriteFile(filepath.Join(dir, "other.json"), []byte("[1]"), 0o666)).To(Succeed())
		Expect(read()).To(Equal([]string{"/z.json", "/n9.json", "/n10.json"}))
	})
	It("gives each cell of its runs a history", func() {
		for day, run := range []string{"mon", "fri"} {
			store(run+"/run.json", 1)
			store(run+"/cells/a/result.json", 1+day)
			store(run+"/cells/b/result.json", 1+day)
		}
		Expect(read()).To(Equal([]string{"a/mon/cells/a/result.json", "a/fri/cells/a/result.json", "b/mon/cells/b/result.json", "b/fri/cells/b/result.json"}))
	})
	It("is refused with one result, or a damaged one", func() {
		store("a.json", 1)
		Expect(read()).Error().To(MatchError(ContainSubstring("at least two results")))
		store("b.json", 2)
		Expect(os.Truncate(filepath.Join(dir, "b.json"), 100)).To(Succeed())
		Expect(read()).Error().To(MatchError(ContainSubstring("b.json: line")))
	})
})

var _ = Describe("nights in the lab", func() {
	after := func(change func(*result.Workload)) *History {
		GinkgoHelper()
		h, err := analyse(Source{}, nightsOf(10, func(night int) *result.Result {
			w := testkit.Loop("cpuid", 3, 4000, testkit.Noise(0, 0))
			if w.Loop = false; night >= 5 {
				change(&w)
			}
			return testkit.Result(lab, w)
		}), Options{}, tuning.FalseAlarms)
		Expect(err).NotTo(HaveOccurred())
		return h
	}
	each := func(change func(*result.Boot)) func(*result.Workload) {
		return func(w *result.Workload) {
			for i := range w.Boots {
				change(&w.Boots[i])
			}
		}
	}

	It("pass when there are fewer exits that each cost more", func() {
		Expect(after(each(func(b *result.Boot) {
			*b = testkit.Boot(2000, 3000, testkit.Exits{Reason: "cpuid", Count: 1000, Cost: 5200})
		})).Verdict).To(Equal(judge.Pass))
	})
	It("fail on a round trip although the traces lost events", func() {
		Expect(after(each(func(b *result.Boot) { b.Losses.Lost, b.RoundTrip = 1, 4500 })).Verdict).To(Equal(judge.Regression))
	})
	It("fail on the loss of a workload's own exit", func() {
		Expect(after(each(func(b *result.Boot) { b.Rows = nil })).Headline()).To(Equal("cpuid ended worse than at first; no clear step in 10 nights; evidence is missing for 5 nights"))
	})
})
