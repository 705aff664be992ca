package profile_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/arch/instruction"
	"github.com/kvmbench/kvmbench/internal/profile"
	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/result"
)

// finished returns a profile as a lab makes it now, and resulttest.Profile one as it used to.
func finished(window bool, frames ...string) *result.Profile {
	p := &result.Profile{Window: window, Costly: map[string]float64{}}
	for _, class := range instruction.For("amd64").Classes() {
		p.Costly[class.Name] = 0
	}
	root := profile.Tree(testkit.Profile(frames...))
	root.Walk(func(c *profile.Call) {
		for name, n := range c.Costly {
			p.Costly[name] += n
			if class, _ := instruction.Lookup(name); class.Within != "" {
				p.Costly[class.Within] += n
			}
		}
	})
	profile.Finish(p, root, instruction.For("amd64"), false)
	return p
}

func works(base, next *result.Profile) [2][]result.Work {
	return profile.Works("amd64", &result.Workload{Boots: []result.Boot{{Profile: base}}}, &result.Workload{Boots: []result.Boot{{Profile: next}}})
}

func change(base, next *result.Profile) result.Work {
	w := works(base, next)
	return profile.Difference(w[0][0], w[1][0])
}

func causes(base, next *result.Profile) (all []string) {
	lab := result.Origin{Arch: "amd64", Lab: "QEMU"}
	for _, c := range profile.Between("w", profile.Side{Profile: base, Origin: lab}, profile.Side{Profile: next, Origin: lab}).Causes() {
		all = append(all, strings.TrimSuffix(fmt.Sprintf("%s %v %.0f not %s", c.Name, c.Through, c.Change.Instructions, c.Instead), " not "))
	}
	return all
}

var skipping = []string{"0 10 0 kvm.ko loop", "1 20 1 kvm_amd.ko __svm_vcpu_run", "1 5 1 kvm_amd.ko svm_skip_emulated_instruction", "2 1 1 kvm.ko kvm_emulate_instruction"}

var _ = Describe("an operation's work", func() {
	It("leaves out lab-only code with its thunks and classes, kvmbench, what Go's runtime asks for, and idle time", func() {
		p := finished(false, append(skipping, "3 99 1 kvm.ko walk lfence=3", "0 24 8 vmlinux srso_safe_ret", "0 500 0 vmlinux [idle]",
			"0 7 0 kvmbench runtime.sysmon", "1 800 1 vmlinux nanosleep locked=2", "1 7 1 kvmbench main.run", "2 40 3 vmlinux ioctl lfence=1")...)
		Expect(p.Hardware).To(Equal(&result.Work{Instructions: 75 + 15, Switches: 1, LabOnly: 100 + 6, Costly: map[string]float64{"lfence": 1}}))
		cost := profile.Cost("amd64", *p.Hardware)
		Expect([]float64{cost.Low, cost.High}).To(Equal([]float64{30 + 600 + 4, 90 + 1100 + 20}))
	})

	It("has of an idle host's work only what KVM does, however many ticks it took", func() {
		idling := func(ticks int) *result.Profile {
			return finished(false, "0 10 0 kvm.ko loop locked=1", "0 50 0 vmlinux do_idle", fmt.Sprintf("1 %d %d vmlinux tick locked=%[2]d", 900*ticks, ticks),
				"1 200 1 vmlinux hrtimer_interrupt", "2 30 1 kvm.ko apic_timer_fn", "3 60 1 vmlinux try_to_wake_up locked=1")
		}
		Expect(idling(2).Hardware).To(And(Equal(idling(3).Hardware), Equal(&result.Work{Instructions: 100, Costly: map[string]float64{"locked": 2}})))
	})

	It("has what hardware does for a control register, without the decoding that leads there", func() {
		p := finished(false, "0 5 1 kvm_amd.ko cr_interception", "1 900 1 kvm.ko kvm_emulate_instruction", "2 50 1 kvm.ko kvm_set_cr0", "3 40 1 kvm_amd.ko svm_set_cr0")
		Expect(p.Hardware).To(And(HaveField("Instructions", 95.0), HaveField("LabOnly", 900.0)))
	})

	It("in a window is KVM's functions with their callees, and not the guest, interrupts, polling or other threads", func() {
		p := finished(true, "0 900 0 vmm main", "1 900 1 vmlinux ioctl", "2 10 1 kvm.ko set_memory", "3 20 1 vmlinux memset", "4 900 1 vmlinux asm_sysvec_apic_timer_interrupt",
			"3 900 1 vmlinux __schedule", "2 3 1 vmlinux kvm_vcpu_ioctl", "3 900 0 guest [guest]", "3 900 1 vmlinux kvm_vcpu_halt")
		Expect(p.Hardware.Instructions).To(Equal(33.0))
		Expect(works(p, &result.Profile{Window: true, Frames: p.Frames})).To(HaveExactElements(HaveLen(1), BeEmpty()))
	})

	It("is weighed in the narrowest classes that both sides counted", func() {
		old, light, heavy := testkit.Profile("0 9 0 vmlinux f fence=1"), finished(false, "0 9 0 vmlinux f lfence=1 rdtsc=1"), finished(false, "0 9 0 vmlinux f mfence=1 rdtsc=1")
		delete(old.Costly, "rdtsc")
		Expect(profile.Cost("amd64", change(old, heavy))).To(BeZero())
		Expect(causes(heavy, old)).To(BeEmpty())
		Expect(profile.Cost("amd64", change(light, heavy))).To(Equal(instruction.Cycles{Low: 33 - 20, High: 80 - 4}))
	})

	It("lacks a class of calls on a side that could not see it", func() {
		base := testkit.Profile("0 9 0 qemu-system-x86_64 run exclusive-lock=1")
		Expect(change(base, testkit.Profile("0 9 0 qemu-system-x86_64 run")).Costly).To(HaveKeyWithValue("exclusive-lock", -1.0))
		w := works(base, testkit.Profile("0 9 0 qemu-system-x86_64 [unnamed]"))
		Expect(w[0][0].Costly).To(HaveKeyWithValue("exclusive-lock", 1.0))
		Expect(w[1][0].Costly).To(And(HaveKey("mutex"), Not(HaveKey("exclusive-lock"))))
	})

	It("does not compare the MMU lock of a lab that once could not see it", func() {
		old := &result.Workload{Boots: []result.Boot{{Profile: testkit.Profile("0 9 0 vmlinux f")}}}
		w := profile.Works("arm64", old, &result.Workload{Boots: []result.Boot{{Profile: finished(false, "0 9 0 vmlinux f exclusive-lock=3")}}})
		Expect(w[0][0].Costly).NotTo(HaveKey("exclusive-lock"))
		Expect(w[1][0].Costly).To(HaveKeyWithValue("exclusive-lock", 3.0))
	})

	It("is known for a boot without frames, whether or not it was stored", func() {
		for _, p := range []*result.Profile{finished(false, "0 100 0 vmlinux f"), testkit.Profile("0 100 0 vmlinux f")} {
			bare := &result.Profile{Costly: p.Costly}
			if p.Hardware != nil {
				bare.Hardware = &result.Work{Instructions: 107}
			}
			w := &result.Workload{Boots: []result.Boot{{Profile: bare, RoundTrip: 107}, {Profile: p, RoundTrip: 100}, {}}}
			Expect(profile.Works("amd64", w, w)[1]).To(HaveExactElements(HaveField("Instructions", 107.0), HaveField("Instructions", 100.0)))
		}
	})

	It("keeps each function's count and part when a large tree is thinned, and still equals an old profile's", func() {
		frames := append(slices.Clone(skipping), "3 2 1 kvm.ko walk", "0 1000000 0 vmlinux main")
		for i := range 1200 {
			frames = append(frames, fmt.Sprintf("1 1 1 vmlinux path%d", i%400), fmt.Sprintf("2 1 1 vmlinux leaf%d", i%7))
		}
		p := finished(false, frames...)
		Expect(len(p.Frames)).To(BeNumerically("<", 1000))
		Expect(profile.Tree(p).Total()).To(Equal(1002438.0))
		Expect(p.Hardware.Instructions).To(Equal(1002435.0))
		Expect(causes(p, finished(false, slices.Replace(frames, 4, 5, "3 50 1 kvm.ko walk")...))).To(BeEmpty())
		old := &result.Profile{Costly: p.Costly}
		for _, f := range p.Frames {
			if f.Function[0] != '[' {
				old.Frames = append(old.Frames, result.Frame{Instructions: f.Instructions, Calls: f.Calls, Object: f.Object, Function: f.Function})
			}
		}
		Expect(change(old, p).Instructions).To(BeZero())
	})
})

var _ = DescribeTable("the causes of a change", func(base, next, want []string) {
	Expect(causes(finished(false, base...), finished(false, next...))).To(ConsistOf(want))
},
	Entry("a function that calls more, also of what others call, with the thunks of those calls",
		[]string{"0 9 0 vmlinux loop", "1 9 1 vmlinux update", "1 20 1 vmlinux recalc", "0 6 2 vmlinux srso_safe_ret"},
		[]string{"0 9 0 vmlinux loop", "1 10 1 vmlinux update", "2 50 1 vmlinux intercept", "3 20 1 vmlinux recalc", "1 20 1 vmlinux recalc", "0 12 4 vmlinux srso_safe_ret"},
		[]string{"update [intercept] 77"}),
	Entry("a slower function below a renamed one",
		[]string{"0 9 0 vmlinux loop", "1 400 1 vmlinux old", "2 10 1 vmlinux leaf"}, []string{"0 9 0 vmlinux loop", "1 400 1 vmlinux new", "2 30 1 vmlinux leaf"},
		[]string{"leaf [] 20"}),
	Entry("none for one copy that is inlined",
		[]string{"0 9 0 vmlinux a", "1 50 1 vmlinux helper", "0 9 0 vmlinux b", "1 50 1 vmlinux helper"}, []string{"0 59 0 vmlinux a", "0 9 0 vmlinux b", "1 50 1 vmlinux helper"},
		[]string{}),
	Entry("what is left of code that moved into a callee",
		[]string{"0 309 0 vmlinux a", "1 50 1 vmlinux b"}, []string{"0 9 0 vmlinux a", "1 355 1 vmlinux b"}, []string{"b [] 5"}),
	Entry("none for a renamed loop whose caller was never seen",
		[]string{"0 160 0 vmlinux old", "1 50 1 vmlinux b"}, []string{"0 160 0 vmlinux new", "1 50 1 vmlinux b"}, []string{}),
	Entry("a loss beside a gain that hides it",
		[]string{"0 9 0 vmlinux loop", "1 10 1 vmlinux a", "1 200 1 vmlinux b"}, []string{"0 9 0 vmlinux loop", "1 160 1 vmlinux a", "1 20 1 vmlinux b"},
		[]string{"a [] 150", "b [] -180"}),
	Entry("what asks for work that the vCPU's loop does later",
		[]string{"0 9 0 vmlinux loop", "1 10 1 vmlinux set_cr0"},
		[]string{"0 9 0 vmlinux loop", "1 10 1 vmlinux set_cr0", "2 20 1 vmlinux kvm_mmu_unload", "1 300 1 vmlinux kvm_mmu_load"}, []string{"set_cr0 [kvm_mmu_unload] 320"}),
	Entry("a slow path in place of a fast one",
		[]string{"0 9 0 vmlinux fault", "1 100 1 vmlinux fast"}, []string{"0 9 0 vmlinux fault", "1 10 1 vmlinux fast", "1 600 1 vmlinux slow"},
		[]string{"fault [slow] 600 not fast", "fast [] -90"}),
	Entry("a new thunk", []string{"0 9 0 vmlinux loop", "1 9 4 vmlinux a"}, []string{"0 9 0 vmlinux loop", "1 9 4 vmlinux a", "0 12 4 vmlinux srso_safe_ret"},
		[]string{"srso_safe_ret [] 12"}),
	Entry("the handler of more exits",
		[]string{"0 100 0 vmlinux loop", "1 100 1 vmlinux __svm_vcpu_run", "1 10 1 vmlinux dr_interception"},
		[]string{"0 300 0 vmlinux loop", "1 300 3 vmlinux __svm_vcpu_run", "1 30 3 vmlinux dr_interception"}, []string{"dr_interception [] 420"}),
)

var _ = It("has causes that add up to the change, in any two trees", func() {
	random, lab := rand.New(rand.NewPCG(3, 4)), result.Origin{Arch: "amd64", Lab: "QEMU"}
	for range 200 {
		var sides [2]profile.Side
		for side := range sides {
			frames, depth := []string{fmt.Sprintf("0 %d 1 vmlinux srso_safe_ret", random.IntN(90))}, -1
			for range 30 {
				depth = random.IntN(depth + 2)
				frames = append(frames, fmt.Sprintf("%d %d %d vmlinux f%d", depth, random.IntN(900), random.IntN(4), random.IntN(20)))
			}
			sides[side] = profile.Side{Profile: finished(false, frames...), Origin: lab}
		}
		sum := 0.0
		for _, c := range profile.Between("w", sides[0], sides[1]).Causes() {
			sum += c.Change.Instructions
		}
		Expect(sum).To(BeNumerically("~", change(sides[0].Profile, sides[1].Profile).Instructions, 2))
	}
})
