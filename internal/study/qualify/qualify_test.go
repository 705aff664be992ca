package qualify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/joshdk/go-junit"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/internal/study/qualify/night"
	"github.com/kvmbench/kvmbench/internal/study/qualify/plan"
	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/result"
)

// These specs cover the folder's bookkeeping with constructed results. Those in
// ci/ run the same paths in the lab and on Slurm.
func TestQualify(t *testing.T) {
	RegisterFailHandler(Fail)
	shortestPause = time.Millisecond
	RunSpecs(t, "qualify")
}

const matrixPlan = "hosts: [amd64, arm64]\nkernels: [old, new]\n"

// bench is a plan in a folder of its own, and the cells that have been measured.
type bench struct {
	dir      string
	measured []string
	// during, if set, is called for each measurement, and can break it.
	during func(cell string, r *result.Result) error
	ctx    context.Context
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

func (b *bench) read(name string) string {
	GinkgoHelper()
	data, err := os.ReadFile(b.path(name))
	Expect(err).NotTo(HaveOccurred())
	return string(data)
}

func (b *bench) write(name, text string) {
	GinkgoHelper()
	Expect(os.WriteFile(b.path(name), []byte(text), 0o666)).To(Succeed())
}

var clock = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

func (b *bench) run(text, output string, o Options) (*night.Summary, error) {
	GinkgoHelper()
	var err error
	o.Plan, err = plan.Parse(b.path("plan.yaml"), []byte(text))
	Expect(err).NotTo(HaveOccurred())
	o.Nights, o.Progress, b.measured = b.path("nights"), io.Discard, nil
	if output != "" {
		o.Output = b.path(output)
	}
	o.measure = func(_ context.Context, run config.Options) (*result.Result, error) {
		cell := run.Lab + "_" + filepath.Base(run.Kernel)
		b.measured, clock = append(b.measured, cell), clock.Add(time.Minute)
		r := testkit.Result(result.ClockInstructions, testkit.Loop("cpuid", 1, 4000, testkit.Noise(0, 0)))
		r.Created = clock
		if b.during != nil {
			if err := b.during(cell, r); err != nil && r.Workloads == nil {
				return nil, err
			} else if err != nil {
				return r, err
			}
		}
		return r, nil
	}
	return Run(b.ctx, o)
}

func verdicts(r *night.Summary, err error) string {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	var words []string
	table := strings.Split(r.Text(), "\n\n")[1]
	for _, line := range strings.Split(table, "\n")[1:] {
		word, _, _ := strings.Cut(line, "  ")
		words = append(words, word)
	}
	return strings.Join(words, ", ")
}

func slow(cell string) func(string, *result.Result) error {
	return func(measured string, r *result.Result) error {
		if measured == cell {
			r.Workloads[0] = testkit.Loop("cpuid", 1, 5000, testkit.Noise(0, 0))
		}
		return nil
	}
}

var _ = Describe("a run", func() {
	var b *bench
	BeforeEach(func() {
		if info, err := os.Stat("/dev/shm"); err == nil && info.IsDir() { // A night syncs every file, which on a disk is most of its time.
			GinkgoT().Setenv("TMPDIR", "/dev/shm")
		}
		b = &bench{dir: GinkgoT().TempDir(), ctx: context.Background()}
		bin := GinkgoT().TempDir() // With no QEMU, which every run would read for its fingerprints.
		Expect(os.Symlink("/bin/sh", filepath.Join(bin, "sh"))).To(Succeed())
		GinkgoT().Setenv("PATH", bin)
	})
	totals := func(output string) (all junit.Totals) {
		suites, err := junit.IngestFile(b.path(output + "/junit.xml"))
		Expect(err).NotTo(HaveOccurred())
		for _, s := range suites {
			all.Passed, all.Failed = all.Passed+s.Totals.Passed, all.Failed+s.Totals.Failed
			all.Error, all.Skipped = all.Error+s.Totals.Error, all.Skipped+s.Totals.Skipped
		}
		return all
	}

	It("does not pass without baselines, and makes them on request without measuring again", func() {
		Expect(verdicts(b.run(matrixPlan, "out", Options{}))).To(Equal("error, error, error, error"))
		Expect(b.read("out/summary.md")).To(ContainSubstring("--save-baselines"))
		Expect(verdicts(b.run(matrixPlan, "out", Options{SaveBaselines: true}))).To(Equal("saved, saved, saved, saved"))
		Expect(b.measured).To(BeEmpty())
		Expect(totals("out")).To(Equal(junit.Totals{Skipped: 4}))
	})
	It("saves a shared baseline from its first cell, and never replaces one", func() {
		b.during = slow("arm64_new")
		shared := matrixPlan + "baseline: '{host}'"
		Expect(verdicts(b.run(shared, "a", Options{SaveBaselines: true}))).To(Equal("saved, pass, saved, regression"))
		b.during = slow("arm64_old")
		Expect(verdicts(b.run(shared, "b", Options{SaveBaselines: true}))).To(Equal("pass, pass, regression, pass"))
	})
	It("refuses a folder of other files, one in use, and several kinds of hardware", func() {
		b.write("notes", "mine")
		Expect(b.run(matrixPlan, ".", Options{})).Error().To(MatchError(ContainSubstring("holds other files")))
		f, err := night.Open(b.path("out"))
		Expect(err).NotTo(HaveOccurred())
		defer f.Close()
		Expect(b.run(matrixPlan, "out", Options{})).Error().To(MatchError(ContainSubstring("another kvmbench")))
		Expect(b.run("hosts: [{name: a}, {name: b}]", "c", Options{})).Error().To(MatchError(ContainSubstring("--host")))
	})
	It("does not pass off an earlier night's results as tonight's", func() {
		report, err := b.run(matrixPlan, "out", Options{SaveBaselines: true})
		Expect(err).NotTo(HaveOccurred())
		report.Started = report.Started.AddDate(0, 0, -1)
		Expect(night.WriteJSON(b.path("out/run.json"), report.Manifest)).To(Succeed())
		Expect(b.run(matrixPlan, "out", Options{})).Error().To(MatchError(ContainSubstring("holds the finished run")))
		Expect(b.run(matrixPlan, "out", Options{OnlyResume: true})).NotTo(BeNil())
		Expect(b.run(matrixPlan, "typo", Options{OnlyResume: true})).Error().To(MatchError(ErrNothingToResume))
	})
	It("adds boots of an unsettled cell up to the plan's budget, and says so", func() {
		boots, noise := 10, testkit.Noise(1, 0.001)
		b.during = func(_ string, r *result.Result) error {
			r.Origin.Clock, r.Workloads[0] = result.ClockWall, testkit.Loop("cpuid", boots, 4000, noise)
			return nil
		}
		Expect(b.run("hosts: [amd64]", "first", Options{SaveBaselines: true})).NotTo(BeNil())
		boots = 1
		Expect(verdicts(b.run("hosts: [amd64]\nmax-boots: 1", "once", Options{}))).To(Equal("inconclusive"))
		Expect(b.read("once/summary.md")).To(ContainSubstring("the budget of 1 boot has ended"))
		Expect(verdicts(b.run("hosts: [amd64]", "settled", Options{}))).To(Equal("pass"))
		Expect(b.read("settled/cells/amd64/comparison.html")).To(ContainSubstring("Boots were added"))
	})
	It("does not rewrite the report for each of many quick cells", func() {
		reports := map[string]bool{}
		b.during = func(_ string, r *result.Result) error {
			reports[b.read("out/summary.md")], r.Workloads = true, nil
			return errors.New("broken")
		}
		Expect(b.run(matrixPlan+"settings: [{name: a}, {name: b}, {name: c}, {name: d}, {name: e}, {name: f}, {name: g}, {name: h}]", "out", Options{})).NotTo(BeNil())
		Expect(len(reports)).To(BeNumerically("~", 12, 4))
		Expect(b.read("out/summary.md")).To(ContainSubstring("32 broke"))
	})
	It("measures a kernel again once it is rebuilt in place", func() {
		b.write("new", "one build")
		Expect(b.run(matrixPlan, "out", Options{})).NotTo(BeNil())
		b.write("new", "the next")
		Expect(b.run(matrixPlan, "out", Options{})).NotTo(BeNil())
		Expect(b.measured).To(Equal([]string{"amd64_new", "arm64_new"}))
	})

	It("measures a cell again once its workload's initrd has changed", func() {
		b.write("own.yaml", "{kernel: own.yaml, initrd: initrd, marks: {end: done}}")
		for _, step := range []struct {
			initrd   string
			measured int
		}{{"one", 1}, {"one", 0}, {"two", 1}} {
			b.write("initrd", step.initrd)
			Expect(b.run("workloads: own.yaml", "out", Options{})).NotTo(BeNil())
			Expect(b.measured).To(HaveLen(step.measured))
		}
	})
	It("merges and resumes a night that the first release wrote", func() {
		Expect(os.CopyFS(b.dir, os.DirFS("testdata/released"))).To(Succeed())
		resume := func(shard int) (*night.Summary, error) {
			return b.run(b.read("plan.yaml"), fmt.Sprint("shard", shard), Options{OnlyResume: true, Part: night.Part{Shard: shard, Shards: 2}})
		}
		Expect(verdicts(resume(1))).To(Equal("saved"))
		Expect(b.measured).To(BeEmpty())
		By("merging the shard that was resumed with the one that was not")
		Expect(verdicts(night.Merge([]string{b.path("shard1"), b.path("shard2")}, b.path("merged"), false))).To(Equal("saved, saved"))
		By("measuring again the cell whose script is now at another path")
		Expect(resume(2)).NotTo(BeNil())
		Expect(b.measured).To(HaveLen(1))
	})

	It("masks the secrets in every file that it merges from such a night", func() {
		Expect(os.CopyFS(b.dir, os.DirFS("testdata/released"))).To(Succeed())
		const cell, secret = "cells/amd64_plain/", "-object secret,id=s,data=hunter2"
		for name, text := range map[string]string{
			"result.json":     strings.Replace(b.read("shard1/"+cell+"result.json"), `"origin": {`, `"origin": {"qemu_args": ["-object", "secret,id=s,data=hunter2"],`, 1),
			"cell.json":       strings.Replace(b.read("shard1/"+cell+"cell.json"), "{", `{"details": ["qemu `+secret+`"],`, 1),
			"console.log":     "booting\nqemu " + secret + "\n",
			"slurm.log":       "password=hunter2",
			"comparison.html": `<td><code>` + secret + `</code></td><td title="token=&#34;a hunter2&#34;">a &lt; b</td>`,
			"junit.xml":       `<testsuites tests="1"><testsuite><testcase name="x"><system-out>password=hunter2</system-out></testcase></testsuite></testsuites>`,
		} {
			Expect(text).To(ContainSubstring("hunter2"))
			b.write("shard1/"+cell+name, text)
		}
		Expect(verdicts(night.Merge([]string{b.path("shard1"), b.path("shard2")}, b.path("merged"), false))).To(Equal("saved, saved"))
		for _, name := range []string{"result.json", "cell.json", "console.log", "slurm.log", "comparison.html", "junit.xml", "../../junit.xml", "../../index.html"} {
			Expect(b.read("merged/"+cell+name)).To(And(ContainSubstring("masked-"), Not(ContainSubstring("hunter2"))), name)
		}
		Expect(b.read("merged/" + cell + "comparison.html")).To(MatchRegexp(`</code></td><td title="token=masked-\w+">a &lt; b</td>$`))
		Expect(totals("merged")).To(Equal(junit.Totals{Passed: 1, Skipped: 1}))
	})

	Context("with baselines", func() {
		BeforeEach(func() { Expect(b.run(matrixPlan, "first", Options{SaveBaselines: true})).NotTo(BeNil()) })

		It("goes on past broken cells, shows none as passed, and tries them again when asked again", func() {
			b.during = func(cell string, r *result.Result) error {
				switch cell {
				case "amd64_old":
					r.Workloads = nil
					return errors.New("no <kernel>\nhere")
				case "amd64_new":
					return errors.New("the lab died after the last boot")
				}
				return slow("arm64_old")(cell, r)
			}
			report, err := b.run(matrixPlan, "out", Options{})
			Expect(verdicts(report, err)).To(Equal("error, error, regression, pass"))
			Expect(report.Verdict()).To(Equal(compare.Regression))
			Expect(totals("out")).To(Equal(junit.Totals{Passed: 1, Failed: 1, Error: 2}))
			Expect(b.read("out/index.html")).To(And(ContainSubstring("no &lt;kernel&gt;"), ContainSubstring(`href="cells/arm64_old/comparison.html"`)))
			const roundTrip = `{cell="arm64_old",event="guest",metric="round_trip",plan="plan",reason="round-trip",unit="instructions",workload="cpuid"}`
			gauges := testkit.ReadMetrics(b.read("out/metrics.prom"))
			Expect(gauges["kvmbench_qualify_level"+roundTrip] - gauges["kvmbench_qualify_baseline_level"+roundTrip]).To(BeNumerically("~", 5000-4000, 0.01))
			Expect(gauges).To(And(HaveKeyWithValue("kvmbench_qualify_regressed"+roundTrip, 1.0),
				HaveKeyWithValue(`kvmbench_qualify_verdict{cell="amd64_new",plan="plan",verdict="error"}`, 1.0),
				HaveKeyWithValue(`kvmbench_qualify_verdict{cell="amd64_new",plan="plan",verdict="pass"}`, 0.0)))
			b.during = nil
			Expect(verdicts(b.run(matrixPlan, "out", Options{}))).To(Equal("pass, pass, regression, pass"))
			Expect(b.measured).To(Equal([]string{"amd64_old", "amd64_new"}))
		})
		It("resumes an interrupted night, and starts another after a finished one", func() {
			var cancel func()
			b.ctx, cancel = context.WithCancel(b.ctx)
			b.during = func(cell string, _ *result.Result) error {
				if cell == "arm64_old" {
					cancel()
				}
				return nil
			}
			_, err := b.run(matrixPlan, "", Options{})
			Expect(err).To(MatchError(ContainSubstring("interrupted")))
			Expect(totals("nights/latest")).To(Equal(junit.Totals{Passed: 2, Error: 2}))
			b.ctx, b.during = context.Background(), nil
			Expect(verdicts(b.run(matrixPlan, "", Options{}))).To(Equal("pass, pass, pass, pass"))
			Expect(b.measured).To(Equal([]string{"arm64_old", "arm64_new"}))
			Expect(b.run(matrixPlan, "", Options{})).NotTo(BeNil())
			Expect(b.measured).To(HaveLen(4))
			Expect(os.ReadDir(b.path("nights"))).To(HaveLen(3))
		})
		It("resumes an old unfinished night only when told to", func() {
			age := func() {
				m, err := night.ReadManifest(b.path("nights/latest"))
				Expect(err).NotTo(HaveOccurred())
				m.Started, m.Finished = m.Started.AddDate(0, 0, -1), false
				Expect(night.WriteJSON(b.path("nights/latest/run.json"), m)).To(Succeed())
			}
			Expect(b.run(matrixPlan, "", Options{})).NotTo(BeNil())
			age()
			Expect(b.run(matrixPlan, "nights/latest", Options{})).Error().To(MatchError(ContainSubstring("holds the unfinished run")))
			Expect(b.run(matrixPlan, "", Options{OnlyResume: true})).NotTo(BeNil())
			Expect(b.measured).To(BeEmpty())
			age()
			Expect(b.run(matrixPlan, "", Options{})).NotTo(BeNil())
			Expect(b.measured).To(HaveLen(4))
			Expect(os.ReadDir(b.path("nights"))).To(HaveLen(3))
		})
		It("gives up a cell that keeps taking the run down", func() {
			b.during = func(cell string, _ *result.Result) error {
				if cell == "amd64_new" {
					panic("the host crashed")
				}
				return nil
			}
			for range maxTries {
				Expect(func() { _, _ = b.run(matrixPlan, "out", Options{}) }).To(Panic())
			}
			Expect(verdicts(b.run(matrixPlan, "out", Options{}))).To(Equal("pass, error, pass, pass"))
		})

		Describe("in shards", func() {
			merge := func(partial bool, names ...string) (*night.Summary, error) {
				for i := range names {
					names[i] = b.path(names[i])
				}
				return night.Merge(names, b.path("merged"), partial)
			}
			BeforeEach(func() {
				b.during = slow("amd64_new")
				for i, name := range []string{"s/1", "s/2", "s/3"} {
					Expect(b.run(matrixPlan, name, Options{Part: night.Part{Shard: i + 1, Shards: 3}})).NotTo(BeNil())
				}
			})
			It("merges them in any order, or from the folder that holds them", func() {
				Expect(verdicts(merge(false, "s/3", "s/1", "s/2"))).To(Equal("pass, regression, pass, pass"))
				Expect(verdicts(merge(false, "s"))).To(Equal("pass, regression, pass, pass"))
				Expect(totals("merged")).To(Equal(junit.Totals{Passed: 3, Failed: 1}))
			})
			It("merges the parts of different hosts, and empty shards", func() {
				Expect(b.run(matrixPlan, "h/a", Options{Part: night.Part{Hosts: []string{"amd64"}}})).NotTo(BeNil())
				Expect(merge(false, "h")).Error().To(MatchError(ContainSubstring("the cell arm64_old is missing")))
				for i, name := range []string{"h/1", "h/2", "h/3"} {
					Expect(b.run(matrixPlan, name, Options{Part: night.Part{Hosts: []string{"arm64"}, Shard: i + 1, Shards: 3}})).NotTo(BeNil())
				}
				Expect(verdicts(merge(false, "h"))).To(Equal("pass, regression, pass, pass"))
			})
			It("refuses a missing, unfinished or repeated shard, and writes nothing", func() {
				Expect(merge(false, "s/1", "s/3")).Error().To(MatchError(ContainSubstring("shard 2/3 is missing")))
				Expect(merge(false, "s", "s/2")).Error().To(MatchError(ContainSubstring("shard 2/3 of plan is repeated")))
				b.write("s/3/cells/arm64_old/cell.json", `{"verdict": "fine"}`)
				Expect(merge(false, "s")).Error().To(MatchError(ContainSubstring("did not finish")))
				Expect(b.path("merged")).NotTo(BeADirectory())
			})
			DescribeTable("does not pass a damaged shard", func(file string, damage func(string) string) {
				if damage == nil {
					Expect(os.Remove(b.path(file))).To(Succeed())
				} else {
					b.write(file, damage(b.read(file)))
				}
				Expect(merge(false, "s")).Error().To(MatchError(ContainSubstring("s/3")))
				if report, _ := merge(true, "s"); report != nil {
					Expect(verdicts(report, nil)).To(Equal("pass, regression, not run, pass"))
				}
			},
				Entry("with no result", "s/3/cells/arm64_old/result.json", nil),
				Entry("with half a result", "s/3/cells/arm64_old/result.json", func(s string) string { return s[:len(s)/2] }),
				Entry("with a verdict alone", "s/3/cells/arm64_old/cell.json", func(string) string { return `{"verdict": "pass"}` }),
				Entry("with an empty manifest", "s/3/run.json", func(string) string { return "" }),
				Entry("with other cells", "s/3/run.json", func(s string) string { return strings.Replace(s, "amd64_old", "x", 1) }))
			It("refuses a whole run that claims none of its cells", func() {
				b.write("first/run.json", strings.ReplaceAll(b.read("first/run.json"), `"place"`, `"elsewhere": true, "place"`))
				Expect(merge(false, "first")).Error().To(MatchError(ContainSubstring("damaged")))
			})
			It("fails even when asked for a partial report", func() {
				report, err := merge(true, "s/1", "s/3")
				Expect(err).To(HaveOccurred())
				Expect(verdicts(report, nil)).To(Equal("pass, not run, pass, pass"))
			})
			It("does not put a partial report over a whole one", func() {
				Expect(merge(false, "s")).NotTo(BeNil())
				Expect(merge(true, "s/1")).Error().To(MatchError(ContainSubstring("would be lost")))
				Expect(totals("merged")).To(Equal(junit.Totals{Passed: 3, Failed: 1}))
			})
			DescribeTable("refuses a foreign shard", func(more string, o Options) {
				Expect(b.run(matrixPlan+more, "other", o)).NotTo(BeNil())
				Expect(merge(true, "s/1", "s/2", "other")).Error().To(MatchError(ContainSubstring("other is a foreign shard")))
			},
				Entry("of another plan", "boots: 2", Options{Part: night.Part{Shard: 3, Shards: 3}}),
				Entry("of another split", "", Options{Part: night.Part{Shard: 3, Shards: 4}}),
				Entry("of another night", "", Options{Part: night.Part{Shard: 3, Shards: 3}, Label: "41"}),
			)
			It("refuses an unlabelled shard of another night", func() {
				m, err := night.ReadManifest(b.path("s/3"))
				Expect(err).NotTo(HaveOccurred())
				m.Started = m.Started.AddDate(0, 0, -1)
				Expect(night.WriteJSON(b.path("s/3/run.json"), m)).To(Succeed())
				Expect(merge(true, "s")).Error().To(MatchError(ContainSubstring("merge the shards of one night")))
			})
			It("refuses a cell whose name would leave the folder", func() {
				b.write("s/1/run.json", strings.Replace(b.read("s/1/run.json"), "amd64_old", "../../x", 1))
				Expect(merge(true, "s")).Error().To(MatchError(ContainSubstring("damaged")))
			})
		})
	})

	Describe("on hardware", func() {
		planWith := func(hook string) string {
			return "hosts: [{name: hw}]\nkernels: [1.2.3, {name: running, kernel: '" + host.This.Origin().Kernel + "'}]\nboot-hook: " + hook
		}
		save := Options{SaveBaselines: true}
		It("runs what it can, calls the hook, and gives up a kernel that does not come up", func() {
			text := planWith(`echo "$KVMBENCH_RELEASE" >>calls`)
			report, err := b.run(text, "out", save)
			Expect(verdicts(report, err)).To(Equal("not run, saved"))
			Expect(report.Verdict()).To(Equal(compare.Inconclusive))
			markers, _ := filepath.Glob(b.path("out/.boots/*"))
			Expect(night.WriteJSON(markers[0], marker{node(), "an earlier boot"})).To(Succeed())
			Expect(verdicts(b.run(text, "out", save))).To(Equal("error, saved"))
			Expect(b.read("out/summary.md")).To(ContainSubstring("the host came back with"))
			Expect(b.read("calls")).To(Equal("1.2.3\n"))
		})
		DescribeTable("breaks only the cell whose kernel cannot be booted", func(hook, why string) {
			Expect(verdicts(b.run(planWith(hook), "out", save))).To(Equal("error, saved"))
			Expect(b.read("out/index.html")).To(ContainSubstring(why))
		}, Entry(nil, "exit 1", "the boot hook failed"), Entry(nil, "''", "give the plan a"))
	})

	It("opens a stored folder of format version 1 whole", func() {
		report, err := night.Merge([]string{"testdata/v1"}, b.path("merged"), false)
		Expect(verdicts(report, err)).To(Equal("regression"))
		m, err := night.ReadManifest("testdata/v1")
		Expect(err).NotTo(HaveOccurred())
		for name, value := range map[string]any{"run.json": m, "cells/amd64_next/cell.json": night.ReadRecord(b.path("merged/cells/amd64_next"))} {
			stored, err := os.ReadFile("testdata/v1/" + name)
			Expect(err).NotTo(HaveOccurred())
			Expect(json.Marshal(value)).To(MatchJSON(stored))
		}
	})
})
