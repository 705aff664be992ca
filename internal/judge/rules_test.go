package judge_test

import (
	"math/rand/v2"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/judge"
	"github.com/kvmbench/kvmbench/internal/judge/policy"
	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/result"
)

// An entry may add these to its two scenes and its verdict.
type (
	// uncounted is the verdict where no operations are counted, if that is another.
	uncounted judge.Verdict
	// saying is a pattern for what a comparison of runs says.
	saying string
	// ruled is a policy's rule.
	ruled string
	extra interface{ isExtra() }
)

func (uncounted) isExtra() {}
func (saying) isExtra()    {}
func (ruled) isExtra()     {}

var (
	busy  = exits{msr(200, 1e5)}
	stuck = func(_ int, b *result.Boot) { b.Rows[0].Open, b.Rows[0].OpenTime = 1, 4e8 }
	// inMicroseconds rounds exits of 1,500 as such time stamps would.
	inMicroseconds = one(msr(2000, 1000), msr(2000, 2000)).each(func(_ int, b *result.Boot) {
		b.Rows[0].Time, b.Tick = testkit.Boot(0, 0, msr(2000, 1000), msr(2000, 2000)).Rows[0].Time, 1000
	})
	thrice = func(_ int, b *result.Boot) { b.Ops, b.Window = 3*b.Ops, 3*b.Window }
	warned = func(faults ...string) func(*result.Result) {
		return func(r *result.Result) { r.Origin.KernelLog = &result.KernelLog{Faults: faults} }
	}
	reporting = func(value float64) func(int, *result.Boot) {
		return func(_ int, b *result.Boot) { b.Figures = []result.Figure{{Name: "speed", Value: value, Higher: true}} }
	}
	declaring = func(r *result.Result) { r.Workloads[0].Causes = []result.Key{{Event: result.VMExit, Reason: "io"}} }
)

var _ = DescribeTable("every rule holds for every kind of input", func(base, next scene, want judge.Verdict, extras ...extra) {
	var rules *policy.Policy
	wantUncounted, pattern := want, ""
	for _, e := range extras {
		switch e := e.(type) {
		case uncounted:
			wantUncounted = judge.Verdict(e)
		case saying:
			pattern = string(e)
		case ruled:
			var err error
			rules, err = policy.Parse("policy", []byte("rules: [{"+e+"}]"))
			Expect(err).NotTo(HaveOccurred())
		}
	}
	for _, k := range kinds {
		expected := map[bool]judge.Verdict{true: want, false: wantUncounted}[k.counted]
		if k.nights > 1 && expected == gone { // A history keeps its error for files that cannot be read.
			expected = unsure
		}
		got, words := k.verdict(base, next, rules, 1)
		Expect(got).To(Equal(expected), "in %s:\n%s", k.name, words)
		if k == run {
			Expect(words).To(MatchRegexp(pattern))
		}
	}
},
	Entry("1: nothing changed", one(plain, pio(50, 9000), hlt(100)), one(plain, pio(50, 9000), hlt(100)), pass),
	Entry("1: every exit is slower", one(plain), one(msr(4000, 1700)), fail, saying("regression msr trimmed_mean")),
	Entry("1: a small row is slower", one(plain, pio(60, 500)), one(plain, pio(60, 900)), fail, saying("regression io trimmed_mean")),
	Entry("1: more exits", one(plain), one(msr(5200, 1500)), fail, saying("regression msr rate")),
	Entry("1: a new reason", one(plain), one(plain, pio(900, 4000)), fail, saying("the base has none of these exits")),
	Entry("1: a rare slow path", one(plain), one(msr(3980, 1500), msr(20, 3e5)), fail, saying(`tail: 1 exit in 200 now takes \d+µs; that is 50% of the time`)),
	Entry("1: a slow path in a small row", one(plain, pio(300, 1500)), one(plain, pio(280, 1500), pio(20, 5e4)), fail, saying("tail: 1 exit in 15 ")),
	Entry("1: a slower p99", one(plain), one(msr(3920, 1500), msr(80, 3000)), fail, saying("regression msr p99")),
	Entry("1: one stall in every boot", one(plain), one(plain, msr(1, 2e6)), fail, saying("time: 1 exit in 4,000 ")),
	Entry("1: longer stalls", one(plain, msr(3, 2e6)), one(plain, msr(3, 9e6)), fail),
	Entry("1: a lost fast path", one(msr(3600, 1500), msr(400, 100)), one(msr(4000, 1550)), fail),
	Entry("1: an exit that never ends", one(plain), one(plain).each(stuck), fail, saying("vCPU 0 never re-entered the guest after msr")),
	Entry("1: slower host interrupts", one(plain, irq(8, 2500)), one(plain, irq(8, 4e5)), fail),
	Entry("1: a storm of halts", one(plain, hlt(100)), one(plain, hlt(4000)), fail, saying("regression hlt idle_rate")),
	Entry("1: the same operations take longer", one(plain), one(plain).each(func(_ int, b *result.Boot) { b.Window *= 2 }), fail, uncounted(unsure), saying("regression window")),
	Entry("1: the workload's own figure is worse", one(plain).each(reporting(500)), one(plain).each(reporting(400)), fail),
	Entry("1: it is better", one(plain).each(reporting(500)), one(plain).each(reporting(600)), pass, saying("improvement speed")),
	Entry("1: a trade", one(msr(3740, 1500), msr(260, 9000)), one(msr(4000, 1700)), pass, saying("pass msr trimmed_mean: a trade")),
	Entry("1: no trade where the tail is worse", one(msr(5000, 3000)), one(msr(4400, 3000), msr(100, 15000)), fail, saying("regression msr tail")),
	Entry("1: work moves to a cheaper reason", one(plain, pio(900, 9000)), one(plain, testkit.Exits{Reason: "npf", Count: 900, Cost: 4000}), pass),
	Entry("1: long stalls are broken up", one(plain, msr(10, 2e6)), one(plain, msr(22, 1e5)), pass),
	Entry("1: cheaper exits come faster", one(msr(4000, 2000)), one(msr(5800, 1200)), pass),
	Entry("1: cheaper requests, and so more halts", one(pio(800, 4e5), hlt(800)), one(pio(1100, 6e4), hlt(1100)), unsure),
	Entry("1: an exit that the workload exists to cause is gone", one(plain, pio(500, 2000)).edit(declaring), one(msr(4500, 1300)).edit(declaring), fail, saying("regression io lost")),
	Entry("1: the host's kernel warns", one(plain).edit(warned("old")), one(plain).edit(warned("old", "WARNING in kvm_mmu")), fail, saying("faults: WARNING in kvm_mmu$")),
	Entry("1: it warned before", one(plain).edit(warned("old")), one(plain).edit(warned("old")), pass),

	Entry("2: one long preemption", one(plain), one(plain).sometimes(1, msr(1, 5e8)), pass),
	Entry("2: a quarter of the boots are full of slow exits", one(plain), one(plain).sometimes(2, msr(60, 1.5e6)), unsure, saying("more slow exits than preemptions")),
	Entry("2: a slow path against a preempted base", one(plain).sometimes(1, msr(1, 5e8)), one(msr(3980, 1500), msr(20, 1e5)), fail),
	Entry("2: most boots wait for lost wake-ups", one(plain), one(plain).each(func(i int, b *result.Boot) { b.Window *= uint64(1 + 2*min(1, i/3)) }), unsure),
	Entry("2: a stall in all boots but one", one(plain), one(plain).sometimes(7, msr(1, 2e7)), fail),

	Entry("3: one slow vCPU of 32", among(32, exits{msr(200, 1500)}, msr(200, 1500)), among(32, exits{msr(200, 1500)}, msr(200, 3000)), fail, saying("worst_vcpu: .* is vCPU 31")),
	Entry("3: a quiet vCPU is far slower", among(8, busy, msr(10, 2000)), among(8, busy, msr(10, 2e5)), fail, saying("worst_vcpu: number 8 of 8")),
	Entry("3: a storm on a quiet vCPU", among(16, busy, pio(20, 2000)), among(16, busy, pio(900, 2000)), fail),
	Entry("3: halts on one vCPU", among(16, exits{plain, hlt(200)}, plain, hlt(200)), among(16, exits{plain, hlt(200)}, plain, hlt(450)), fail, saying("worst_idle_rate")),
	Entry("3: a quiet vCPU is preempted once", among(4, busy, msr(10, 2000)), among(4, busy, msr(10, 2000)).sometimes(1, msr(1, 3e6)), pass),
	Entry("3: work moves between vCPUs", among(2, exits{plain}, msr(30, 1500)), among(2, exits{msr(30, 1500)}, plain), pass),

	Entry("4: only the timer is left", one(pio(3000, 4000), msr(250, 1500), irq(250, 900)), one(msr(250, 1500), irq(250, 900)), pass, uncounted(unsure)),
	Entry("4: one vCPU stops halfway", among(8, exits{plain}, plain), among(8, exits{plain}, msr(2000, 1500)), pass, uncounted(unsure)),
	Entry("4: slower exits, and fewer", one(plain), one(msr(3400, 1700)), pass, uncounted(unsure)),
	Entry("4: fewer exits, and the guest's own figure holds", one(plain).each(reporting(5)), one(msr(400, 1500)).each(reporting(5)), pass),

	Entry("5: a row of two kinds gains its hundredth exit", one(plain, pio(66, 1000), pio(33, 3e4)), one(plain, pio(67, 1000), pio(33, 3e4)), pass),
	Entry("5: a longer recording", one(msr(995, 2000), msr(5, 3e5)), one(msr(2985, 2000), msr(15, 3e5)).each(thrice), pass),
	Entry("5: exits creep past a millisecond", one(plain, pio(30, 0.997e6)), one(plain, pio(30, 1.003e6)), pass),
	Entry("5: coarser time stamps", one(plain), inMicroseconds, pass),
	Entry("5: finer ones", inMicroseconds, one(plain), pass),

	Entry("6: a boot lost events", one(plain), one(plain).each(func(i int, b *result.Boot) { b.Losses.Lost = uint64(i / 7) }), unsure),
	Entry("6: the run stopped short", one(plain), one(plain).edit(func(r *result.Result) { r.Workloads[0].Error = "hung" }), gone),
	Entry("6: a figure is no longer measured", one(plain).each(func(_ int, b *result.Boot) { b.HostCPU = 1e7 }), one(plain), unsure, saying("the new side did not")),
	Entry("6: the base never measured it", one(plain), one(plain).each(reporting(5)), pass),
	Entry("6: the kernel's log was not read", one(plain).edit(warned()), one(plain), unsure),
	Entry("6: a limit is broken", one(plain, msr(1, 2e6)), one(plain, msr(1, 2e6)), fail, ruled("metric: max, limit: 1ms")),
	Entry("6: a small row's p99 is past its limit", one(msr(180, 2000), msr(20, 9e4)), one(msr(180, 2000), msr(20, 9e4)), fail, ruled("metric: p99, limit: 10us")),
	Entry("6: a limit on a row that only one boot has", one(plain).sometimes(1, irq(1, 900)), one(plain).sometimes(1, irq(1, 900)), pass, ruled("metric: max, limit: 1ms")),

	Entry("7: the host was busy", one(plain), one(msr(4000, 2500)).each(func(_ int, b *result.Boot) { b.Disturbed = true }), unsure, saying("too busy")),
)

var _ = Describe("rules that only some inputs can show", func() {
	var random *rand.Rand
	BeforeEach(func() { random = rand.New(rand.NewPCG(5, 6)) })
	verdict := func(k kind, boots int, base, next scene, options ...judge.Options) judge.Verdict {
		return judged(k.measure(base, boots, random), k.measure(next, boots, random), append(options, judge.Options{})[0]).Verdict
	}
	loop := func(trip float64, groups ...testkit.Exits) scene {
		return one(groups...).each(func(_ int, b *result.Boot) {
			b.Ops, b.RoundTrip, b.Window = 4000, trip, b.Rows[0].Time.Sum+4e6
		}).edit(func(r *result.Result) { r.Workloads[0].Loop = true })
	}
	rebuilt := func(r *result.Result) { r.Origin.Kernel = "6.12.0" }

	It("takes a small rise of every exit for possible drift, unless the boots were interleaved", func() {
		Expect(verdict(run, 10, one(plain), one(msr(4000, 1595)))).To(Equal(unsure))
		Expect(verdict(run, 10, one(plain), one(msr(4000, 1595)), judge.Options{Interleaved: true})).To(Equal(fail))
	})
	It("believes the drift that a baseline's runs show", func() {
		nights := func(levels ...float64) *result.Result {
			r := run.measure(scene{vcpus: func(boot int) []exits { return []exits{{msr(4000, 1500*levels[boot/4])}} }}, 4*len(levels), random)
			for i := range r.Workloads[0].Boots {
				r.Workloads[0].Boots[i].Run = i / 4
			}
			return r
		}
		Expect(judged(nights(1, 1, 1, 1, 1, 1, 1, 1), nights(1.065), judge.Options{}).Verdict).To(Equal(fail))
		Expect(judged(nights(0.9, 1.08, 1, 0.94, 1.1), nights(1.12), judge.Options{}).Verdict).To(Equal(unsure))
	})
	It("counts copies of a recording as one boot, which shows no noise", func() {
		copies := func(r *result.Result) {
			for i := range r.Workloads[0].Boots {
				r.Workloads[0].Boots[i] = r.Workloads[0].Boots[0]
			}
		}
		Expect(verdict(recording, 8, one(plain).edit(copies), one(msr(4000, 1900)).edit(copies))).To(Equal(unsure))
	})
	It("does not pass a guest that hangs in one recording", func() {
		Expect(verdict(recording, 8, one(irq(250, 900), plain), one(irq(250, 900)).sometimes(7, plain))).To(Equal(unsure))
	})
	It("does not pass a slow path that preemptions on both sides drown", func() {
		Expect(verdict(run, 8, one(plain).sometimes(3, msr(1, 6e6)), one(plain, msr(4, 9e5)).sometimes(3, msr(1, 6e6)))).NotTo(Equal(pass))
	})
	It("does not pass a VM start that is 80% slower, however noisy", func() {
		starting := func(factor float64) scene {
			return one(plain).each(func(i int, b *result.Boot) { b.Start = uint64(factor * 1e8 * float64(1+i)) })
		}
		Expect(verdict(run, 3, starting(1), starting(1.8))).To(Equal(unsure))
	})
	It("says how many boots would settle a noisy figure, and they do", func() {
		noisy := one(plain).each(func(i int, b *result.Boot) { b.RoundTrip = 3000 * (1 + 0.3*float64(i%2)) })
		trip := judged(run.measure(noisy, 4, random), run.measure(noisy, 4, random), judge.Options{}).Workloads[0].Figures[0]
		Expect(trip.Verdict).To(Equal(unsure))
		Expect(verdict(run, trip.BootsNeeded, noisy, noisy)).To(Equal(pass))
	})
	It("trusts one boot in the lab only of a workload that is known to repeat", func() {
		Expect(verdict(inLab, 1, loop(900, plain), loop(905, msr(4000, 1508)))).To(Equal(pass))
		Expect(verdict(inLab, 1, loop(900, plain), loop(914, msr(4000, 1523)))).To(Equal(fail))
		Expect(verdict(inLab, 1, one(plain), one(plain))).To(Equal(unsure))
		Expect(verdict(inLab, 2, one(plain), one(msr(4000, 1523)))).To(Equal(fail))
	})
	It("judges an exit's count and not its time where the lab's CPUs share a clock", func() {
		shared := func(s scene) scene {
			return s.edit(func(r *result.Result) { r.Workloads[0].Loop, r.Origin.Lab, r.Origin.CPUs = true, "amd64", 2 })
		}
		Expect(verdict(inLab, 1, shared(loop(900, plain)), shared(loop(900, msr(3900, 1500), msr(100, 9000))))).To(Equal(pass))
		Expect(verdict(inLab, 1, shared(loop(900, plain)), shared(loop(900, plain, pio(900, 1500))))).To(Equal(fail))
		Expect(verdict(inLab, 1, shared(loop(900, plain)), shared(loop(930, plain)))).To(Equal(fail))
	})
	It("lets one boot in the lab have a stray exit, doubts a few, and fails more", func() {
		Expect(verdict(inLab, 1, loop(900, plain), loop(900, plain, irq(1, 1e6)))).To(Equal(pass))
		Expect(verdict(inLab, 1, loop(900, plain), loop(900, plain, msr(4, 3e5)))).To(Equal(unsure))
		Expect(verdict(inLab, 1, loop(900, plain), loop(900, plain, msr(9, 1e5)))).To(Equal(fail))
	})
	It("allows a short program in the lab a few exits more by chance, and no more than that", func() {
		program := func(counts ...int) scene {
			return scene{vcpus: func(boot int) []exits { return []exits{{pio(55, 9000), msr(counts[boot], 9000)}} }}
		}
		Expect(verdict(inLab, 3, program(30, 30, 30), program(32, 30, 31))).To(Equal(pass))
		Expect(verdict(inLab, 3, program(30, 30, 30), program(38, 38, 38))).To(Equal(fail))
	})
	It("judges an operation that needs no exit by its round trip, and fails it when exits appear", func() {
		timed := func(trip float64, groups ...testkit.Exits) scene {
			return one(groups...).each(func(_ int, b *result.Boot) { b.RoundTrip = trip })
		}
		for _, k := range []kind{run, inLab} {
			Expect(verdict(k, 3, timed(90), timed(90).sometimes(1, irq(1, 9000)))).To(Equal(pass))
			Expect(verdict(k, 3, timed(90), timed(110))).To(Equal(fail))
			Expect(verdict(k, 3, timed(90), timed(90, msr(1000, 3000)))).To(Equal(fail))
		}
	})
	It("excuses a moved tracepoint only with another kernel, and the round trip and the window unchanged", func() {
		sameWindow := func(_ int, b *result.Boot) { b.Window = 1e7 }
		base, slower := loop(900, plain).each(sameWindow), loop(900, msr(4000, 1700))
		Expect(verdict(inLab, 1, base, slower.each(sameWindow).edit(rebuilt))).To(Equal(pass))
		Expect(verdict(inLab, 1, base, slower.each(sameWindow))).To(Equal(fail))
		Expect(verdict(inLab, 1, base, slower.edit(rebuilt))).To(Equal(fail))
		Expect(verdict(inLab, 1, base, loop(900, msr(2400, 1500), msr(1600, 1650)).edit(rebuilt))).To(Equal(fail), "the typical exit did not move")
		Expect(verdict(inLab, 1, base, loop(900, msr(3970, 1700), msr(30, 3e4)).each(sameWindow).edit(rebuilt))).To(Equal(fail), "a tail of its own")
	})
})
