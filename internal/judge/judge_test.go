package judge_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/base/progress"
	"github.com/kvmbench/kvmbench/internal/judge"
	"github.com/kvmbench/kvmbench/internal/judge/policy"
	"github.com/kvmbench/kvmbench/internal/study/history"
	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/result"
)

func TestJudge(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "judge")
}

var trials = flag.Int("trials", 4, "comparisons in each simulation")

const (
	wall, lab                = result.ClockWall, result.ClockInstructions
	pass, fail, unsure, gone = judge.Pass, judge.Regression, judge.Inconclusive, judge.Error
)

type exits = []testkit.Exits

func msr(count int, cost float64) testkit.Exits {
	return testkit.Exits{Reason: "msr", Count: count, Cost: cost}
}
func pio(count int, cost float64) testkit.Exits {
	return testkit.Exits{Reason: "io", Count: count, Cost: cost}
}
func irq(count int, cost float64) testkit.Exits {
	return testkit.Exits{Reason: "interrupt", Count: count, Cost: cost}
}
func hlt(count int) testkit.Exits {
	return testkit.Exits{Reason: "hlt", Count: count, Cost: 1e5, Idle: true}
}

var plain = msr(4000, 1500)

// scene is one side: the exits of each vCPU in each boot, and what else is done to it.
type scene struct {
	vcpus func(boot int) []exits
	edits []func(*result.Result)
}

func one(groups ...testkit.Exits) scene {
	return scene{vcpus: func(int) []exits { return []exits{groups} }}
}

// among gives n vCPUs the usual exits, but for the last.
func among(n int, usual exits, last ...testkit.Exits) scene {
	return scene{vcpus: func(int) []exits { return append(slices.Repeat([]exits{usual}, n-1), last) }}
}

// sometimes adds exits to the first n boots.
func (s scene) sometimes(n int, extra ...testkit.Exits) scene {
	return scene{func(boot int) []exits {
		all := slices.Clone(s.vcpus(boot))
		if boot < n {
			all[len(all)-1] = slices.Concat(all[len(all)-1], extra)
		}
		return all
	}, s.edits}
}

func (s scene) edit(change func(*result.Result)) scene {
	return scene{s.vcpus, append(slices.Clip(s.edits), change)}
}

func (s scene) each(change func(i int, b *result.Boot)) scene {
	return s.edit(func(r *result.Result) {
		for i := range r.Workloads[0].Boots {
			change(i, &r.Workloads[0].Boots[i])
		}
	})
}

// kind is a way of measuring a scene.
type kind struct {
	name, clock string
	counted     bool
	nights      int
}

var (
	recording = kind{"a recording", wall, false, 1}
	run       = kind{"a run", wall, true, 1}
	inLab     = kind{"the lab", lab, true, 1}
	kinds     = []kind{recording, run, inLab, {"a history of recordings", wall, false, 2}, {"a history in the lab", lab, true, 2}}
)

// measure returns a scene's boots. On a wall clock they differ by 1%.
func (k kind) measure(s scene, boots int, random *rand.Rand) *result.Result {
	w := testkit.Workload("w", boots, func(i int) result.Boot {
		b := result.Boot{Window: 1e9 + random.Uint64N(1000)}
		for number, groups := range s.vcpus(i) {
			groups, factor := slices.Clone(groups), 1.0
			if k.clock == wall {
				factor = math.Exp(0.01 * random.NormFloat64())
			}
			for j := range groups {
				groups[j].Cost *= factor
			}
			for _, row := range testkit.Boot(0, 0, groups...).Rows {
				row.VM, row.VCPU = 100, number
				b.Rows = append(b.Rows, row)
			}
		}
		if k.counted {
			b.Ops = 1000
		}
		return b
	})
	if !k.counted {
		w.Hash = ""
	}
	r := testkit.Result(k.clock, w)
	for _, edit := range s.edits {
		edit(r)
	}
	return r
}

func judged(base, next *result.Result, o judge.Options) *judge.Comparison {
	GinkgoHelper()
	c, err := judge.Results(base, next, o)
	Expect(err).NotTo(HaveOccurred())
	return c
}

// said lists what a comparison has against a pass, and what it let through.
func said(c *judge.Comparison) string {
	lines := slices.Concat(c.Unchecked, c.Notes)
	for _, w := range c.Workloads {
		lines = append(lines, w.Problems...)
		for _, f := range w.Figures {
			if f.Threshold > 0 && f.Ground != judge.Held || f.Verdict == fail || f.Verdict == unsure {
				lines = append(lines, fmt.Sprintf("%s %s %s: %s", f.Verdict, f.Reason, f.Metric, f.Why()))
			}
		}
	}
	return strings.Join(lines, "\n")
}

// verdict measures two scenes and judges them. A history has some nights of each.
func (k kind) verdict(base, next scene, rules *policy.Policy, seed uint64) (judge.Verdict, string) {
	GinkgoHelper()
	random := rand.New(rand.NewPCG(seed, 21))
	if k.nights == 1 {
		c := judged(k.measure(base, 8, random), k.measure(next, 8, random), judge.Options{Policy: rules})
		return c.Verdict, said(c)
	}
	dir, source := GinkgoT().TempDir(), history.Source{}
	for night := range 2 * k.nights {
		file := filepath.Join(dir, fmt.Sprint(night, ".json"))
		Expect(write(k.measure([]scene{base, next}[night/k.nights], 8, random), file)).To(Succeed())
		source.Files = append(source.Files, file)
	}
	found, err := history.Of(context.Background(), []history.Source{source}, history.Options{Policy: rules}, progress.New(io.Discard))
	Expect(err).NotTo(HaveOccurred())
	text, err := history.Formats.Lookup("text")
	Expect(err).NotTo(HaveOccurred())
	var out strings.Builder
	Expect(text(&out, found)).To(Succeed())
	return found[0].Verdict, out.String()
}

func write(r *result.Result, file string) error {
	var data bytes.Buffer
	return errors.Join(r.Write(&data), os.WriteFile(file, data.Bytes(), 0o666))
}
