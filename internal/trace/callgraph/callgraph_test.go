package callgraph

import (
	"encoding/binary"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/profile"
	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
)

func TestCallGraph(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "callgraph")
}

// kernel plays a traced thread. The tracer costs it 300 before each stamp of an
// entry and 400 after, and 250 before each stamp of a return and 450 after.
type kernel struct {
	*tree
	symbols       map[uint64]symbol
	now           uint64
	thread        uint32
	depth, events int
	// step makes the clock coarse.
	step uint64
}

func newKernel() *kernel {
	return &kernel{tree: newTree(), symbols: map[uint64]symbol{}, thread: 1, step: 1}
}

func (k *kernel) stamp(name string, returns bool, before, after uint64) {
	address := uint64(len(k.symbols)+1) << 8
	for known, s := range k.symbols {
		if s.name == name {
			address = known
		}
	}
	k.symbols[address] = symbol{name, address}
	k.events++
	turned := k.events%60 == 0
	k.now += before
	if turned {
		after += 900
	}
	k.add(event{time: k.now / k.step * k.step, function: address, thread: k.thread, depth: k.depth, returns: returns, turned: turned})
	k.now += after
}

// call runs a function, which spends own and then calls others. The call
// instruction is its caller's, and the no-op and the return are in own.
func (k *kernel) call(name string, own uint64, body ...func()) {
	k.now++
	k.stamp(name, false, 300, 400)
	k.now += own
	k.depth++
	for _, do := range body {
		do()
	}
	k.depth--
	k.stamp(name, true, 250, 450)
}

// operations runs 200 of them in one run loop.
func (k *kernel) operations(extra func(op int)) {
	k.call("run", 2, func() {
		for op := range 200 {
			k.call("exit", 40, func() {
				k.call("empty", 2)
				k.call("work", 100)
				extra(op)
			})
		}
	})
}

func (k *kernel) uniform() *Profile {
	return k.profile(Work{Ops: 200, Uniform: true, Instructions: true}, k.symbols)
}

// at returns the call at the end of a path from the VMM.
func at(p *Profile, path ...string) *profile.Call {
	c := profile.Tree(&p.Tree).Named(VMM, "VMM")
	for _, name := range path {
		c = c.Named(name, profile.AnyKernel)
	}
	return c
}

func frame(name string, calls, own float64) OmegaMatcher {
	return And(HaveField("Function", name), HaveField("Calls", calls), HaveField("Instructions", own))
}

var _ = Describe("a profile", func() {
	var k *kernel
	BeforeEach(func() { k = newKernel() })
	exitOf := func(p *Profile) *profile.Call { return at(p, "run", "exit") }

	It("gives each function its own instructions, whatever the tracer costs", func() {
		k.operations(func(int) {})
		p := k.uniform()
		Expect(p.Overhead).To(Equal(1400.0))
		Expect(p.Tree.Frames[2:]).To(HaveExactElements(frame("exit", 1, 42), frame("empty", 1, 2), frame("work", 1, 100)))
		Expect(at(p).Total()).To(Equal(145.0))
	})

	It("leaves a timer tick, loop and all, out of the typical operation", func() {
		k.operations(func(op int) {
			if op%25 == 0 {
				k.call("tick", 5000, func() {
					for range 10 {
						k.call("account", 50)
					}
				})
			}
		})
		Expect(at(k.uniform()).Total()).To(Equal(145.0))
		all := k.profile(Work{Ops: 200, Instructions: true}, k.symbols)
		Expect(exitOf(all).Named("tick", profile.AnyKernel).Calls).To(Equal(0.04))
	})

	It("sees through a coarse clock", func() {
		k.step = 16
		k.operations(func(op int) { k.call("varied", uint64(500+op*op%16)) })
		Expect(exitOf(k.uniform()).Named("work", profile.AnyKernel).Instructions).To(BeNumerically("~", 100, 3))
	})

	It("keeps a slow path that every other operation takes", func() {
		k.operations(func(op int) {
			if op%2 == 0 {
				k.call("slow", 80)
			}
		})
		Expect(exitOf(k.uniform()).Named("slow", profile.AnyKernel)).To(frame("slow", 0.5, 40))
	})

	It("does not count the time for which a thread has no CPU", func() {
		k.operations(func(int) { k.call("schedule", 1e6, func() { k.call(wakes, 10) }) })
		Expect(at(k.uniform()).Total()).To(BeNumerically("<", 250))
	})

	It("does not charge one thread for another's turn on the CPU", func() {
		k.operations(func(int) {
			k.call("switch", 2, func() {
				depth := k.depth
				k.thread, k.depth = 2, 0
				k.call("other", 7000)
				k.thread, k.depth = 1, depth
			})
		})
		p := k.uniform()
		Expect(at(p).Named("other", profile.AnyKernel).Instructions).To(Equal(7000.0))
		Expect(at(p).Total()).To(BeNumerically("<", 7200))
	})

	It("calls the time between system calls the VMM's", func() {
		for range 200 {
			k.call("ioctl", 10, func() { k.call("empty", 2); k.call("small", 3) })
			k.now += 3000
		}
		Expect(at(k.uniform()).Instructions).To(Equal(3001.0))
	})

	It("finds its place again after a call that never returned, or one that began unseen", func() {
		k.stamp("unseen", true, 0, 0)
		k.stamp("stuck", false, 0, 0)
		k.operations(func(int) {})
		Expect(exitOf(k.uniform()).Total()).To(Equal(144.0))
	})

	It("forgets what came before a restart", func() {
		k.operations(func(int) { k.call("early", 9) })
		k.clear()
		k.operations(func(int) {})
		Expect(exitOf(k.uniform()).Callees).To(HaveLen(2))
	})

	It("is not made from too few calls", func() {
		k.call("once", 5)
		Expect(k.uniform()).To(BeNil())
	})
})

const kallsyms = `0000000000000000 A fixed_percpu_data
ffffffff81000100 T __pfx_vcpu_load
ffffffff81000110 T vcpu_load
ffffffff81000180 D a_variable
ffffffffc0001000 t svm_run.isra.0	[kvm_amd]
ffffffff81000200 t finish_task_switch.constprop.0
`

var _ = Describe("symbols", func() {
	It("are found from inside a function, in any order, without the compiler's suffixes", func() {
		Expect(readSymbols(strings.NewReader(kallsyms), []uint64{0xffffffffc0001008, 0xffffffff81000114, 0xffffffff81000190, 0xffffffff81000200, 0x10})).To(Equal(map[uint64]symbol{
			0x10:               {"0x10", 0x10},
			0xffffffff81000114: {"vcpu_load", 0xffffffff81000110},
			0xffffffff81000190: {"vcpu_load", 0xffffffff81000110},
			0xffffffff81000200: {"finish_task_switch", 0xffffffff81000200},
			0xffffffffc0001008: {"svm_run", 0xffffffffc0001000},
		}))
	})

	It("are refused when the kernel hides addresses", func() {
		_, err := readSymbols(strings.NewReader("0000000000000000 T vcpu_load\n"), []uint64{1})
		Expect(err).To(MatchError(ContainSubstring("kptr_restrict")))
	})
})

func testDecoder() *decoder {
	fields := map[string]tracefmt.Field{"common_pid": {Offset: 4, Size: 4}, "func": {Offset: 8, Size: 8}, "depth": {Offset: 16, Size: 4}}
	d, _ := newDecoder(tracefmt.Format{ID: 11, Fields: fields}, tracefmt.Format{ID: 10, Fields: fields})
	return d
}

func opened(data []byte) *tracefmt.Page {
	layout, _ := tracefmt.ParsePageLayout(tracefmt.Order{}, "field: local_t commit;\toffset:8;\tsize:8;\nfield: char data;\toffset:16;\tsize:4080;\n")
	page := layout.Open(data)
	return &page
}

// testPage has an entry, an event of another kind, and a return.
func testPage(flags uint64) []byte {
	le := binary.LittleEndian
	page := le.AppendUint64(le.AppendUint64(nil, 1000), 3*24|flags)
	for _, id := range []uint32{11, 5, 10} {
		page = le.AppendUint32(le.AppendUint64(le.AppendUint32(le.AppendUint32(le.AppendUint32(page, 7<<5|5), id), 42), 0xabc), 3)
	}
	return page
}

var _ = Describe("a page", func() {
	It("gives its calls and returns", func() {
		Expect(testDecoder().page(nil, opened(testPage(0)), 1)).To(Equal([]event{
			{time: 1007, function: 0xabc, thread: 42, cpu: 1, depth: 3, turned: true},
			{time: 1021, function: 0xabc, thread: 42, cpu: 1, depth: 3, returns: true},
		}))
	})

	It("is refused after lost events", func() {
		Expect(testDecoder().page(nil, opened(testPage(1<<31)), 0)).Error().To(MatchError(errLost))
	})
})

func FuzzTrace(f *testing.F) {
	f.Add(testPage(0), kallsyms)
	d := testDecoder()
	f.Fuzz(func(t *testing.T, page []byte, list string) {
		tree := newTree()
		events, _ := d.page(nil, opened(page), 0)
		for range enough {
			for _, e := range events {
				tree.add(e)
			}
		}
		symbols, _ := readSymbols(strings.NewReader(list), tree.addresses())
		if p := tree.profile(Work{Ops: enough, Uniform: len(list)%2 == 0}, symbols); p != nil && !(at(p).Total() >= 0) {
			t.Fatalf("the total is %v", at(p).Total())
		}
	})
}
