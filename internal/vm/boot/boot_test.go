package boot

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/result"
	"github.com/kvmbench/kvmbench/tracer"
)

// calls is an Observer that notes what is asked of it.
type calls []string

func (c *calls) Take() (result.Boot, error) { *c = append(*c, "take"); return result.Boot{}, nil }
func (c *calls) Stop() (result.Boot, error) { *c = append(*c, "stop"); return result.Boot{}, nil }

var _ = Describe("supervising a command", func() {
	var observer calls
	var dir string
	run := func(script, start, end string, timeout time.Duration) error {
		observer, dir = nil, GinkgoT().TempDir()
		spec := Spec{Kind: catalog.Command, Driver: &ownCommand{ownGuest: ownGuest{Start: start, End: end}}, Argv: []string{"sh", "-c", script}, Dir: dir, Timeout: timeout}
		_, err := Run(context.Background(), spec, func(tracer.Options) (Observer, error) { return &observer, nil }, nil)
		return err
	}

	It("takes a mark with no line break, and leaves no child behind", func() {
		Expect(run(`setsid sleep 600 & echo $! > pid; echo go; printf 'login: '; wait`, "go", "login:", time.Minute)).To(Succeed())
		Expect(observer).To(Equal(calls{"take", "stop"}))
		pid, err := os.ReadFile(filepath.Join(dir, "pid"))
		Expect(err).NotTo(HaveOccurred())
		Eventually(func() string {
			cmdline, _ := os.ReadFile("/proc/" + strings.TrimSpace(string(pid)) + "/cmdline")
			return string(cmdline)
		}, "10s").Should(BeEmpty())
	})

	It("ends with a command that has no end mark, if that succeeds", func() {
		Expect(run("true", "", "", time.Minute)).To(Succeed())
		Expect(run("exit 3", "", "", time.Minute)).To(MatchError(ContainSubstring("exit status 3")))
	})

	DescribeTable("stops observing, and gives the cause, the console and the command", func(script string, timeout time.Duration, cause string) {
		Expect(run("echo last words; "+script, "", "done", timeout)).To(MatchError(And(
			ContainSubstring(cause), ContainSubstring("| last words"), ContainSubstring("sh -c 'echo last words"))))
		Expect(observer).To(Equal(calls{"stop"}))
	},
		Entry(nil, "true", time.Minute, "shut down or reset"),
		Entry(nil, "kill -9 $$", time.Minute, "died (signal: killed)"),
		Entry(nil, "sleep 600", time.Second, "hung: 1s passed"),
		Entry(nil, "echo KVM internal error. Suberror: 1; sleep 600", time.Minute, "KVM could not run the guest"),
	)
})

var _ = It("does not count against a boot the time in which the console waits", func() {
	ctx, l, stop := withLimit(context.Background(), 300*time.Millisecond)
	defer stop()
	Expect(l.aside(func() error { time.Sleep(400 * time.Millisecond); return ctx.Err() })).To(Succeed())
	Eventually(ctx.Done(), "10s").Should(BeClosed())
	Expect(late(ctx, ctx.Err())).To(MatchError(context.DeadlineExceeded))
})

var _ = Describe("a guest's report", func() {
	unknown := func() (uint64, error) { return 0, errors.New("asked") }

	It("gives the median operation in nanoseconds", func() {
		Expect(roundTrip(" 3b9aca0 10 400 ffff 100", unknown)).To(Equal(1024.0))
		Expect(roundTrip(" 0 10 400", func() (uint64, error) { return 2e9, nil })).To(Equal(32.0))
	})

	It("is refused when garbled or timed by a stopped clock", func() {
		for _, report := range []string{"", " 1 10 4[ 0.1] oops", " 1 10 0 0 0", " 0 10 400"} {
			Expect(roundTrip(report, unknown)).Error().To(HaveOccurred(), report)
		}
	})
})

var _ = DescribeTable("checking a trace against the declared exits", func(want catalog.Exits, count, mismatches, missing int) {
	want.Event, want.Reasons, want.PerOp = result.VMExit, []string{"CPUID", "cpuid"}, 2
	spec, b := &Spec{Exits: []catalog.Exits{want}}, &result.Boot{Ops: 100}
	for vcpu, share := range []int{count / 2, count - count/2} {
		b.Rows = append(b.Rows, result.Row{Key: result.Key{Event: result.VMExit, Reason: "cpuid"}, VCPU: vcpu, Time: result.Distribution{Count: uint64(share)}})
	}
	d, err := spec.Check(b)
	Expect(d, err).To(And(HaveField("Mismatches", HaveLen(mismatches)), HaveField("Missing", HaveLen(missing))))
	Expect(d.Causes).To(ContainElements(d.Missing))
	b.Losses.Lost = 1
	_, err = spec.Check(b)
	Expect(err != nil).To(Equal(mismatches > 0), "a wrong count says nothing of the host if events were lost")
},
	Entry(nil, catalog.Exits{}, 200, 0, 0),
	Entry(nil, catalog.Exits{}, 199, 1, 0),
	Entry(nil, catalog.Exits{}, 400, 1, 0),
	Entry(nil, catalog.Exits{}, 0, 1, 1),
	Entry(nil, catalog.Exits{AtLeast: true}, 201, 0, 0),
	Entry(nil, catalog.Exits{AtLeast: true}, 12, 1, 1),
	Entry(nil, catalog.Exits{Optional: true}, 0, 0, 0),
	Entry(nil, catalog.Exits{Optional: true}, 100, 1, 0),
)

var _ = It("keeps a row for each vCPU, with its open exits and without process ids", func() {
	halt := result.Key{Event: result.VMExit, Reason: "hlt"}
	Expect(byVCPU([]result.Row{{Key: halt, VM: 7, VCPU: 1, Open: 1, OpenTime: 9}, {Key: halt, VM: 7, Stalls: 1}, {Key: halt, VM: 8, Stalls: 2}})).To(Equal(
		[]result.Row{{Key: halt, Stalls: 3}, {Key: halt, VCPU: 1, Open: 1, OpenTime: 9}}))
})

func FuzzConsole(f *testing.F) {
	f.Add("noise\nkvmbench: ready 3b9aca0 10 488 487\nkvmbench: done 7d0\n", uint8(3))
	f.Fuzz(func(t *testing.T, output string, cut uint8) {
		c := newConsole(nil, "ready", "done")
		for line := range strings.SplitSeq(output, "\n") {
			c.partial(line[:min(len(line), int(cut))])
			c.line(line)
		}
		for len(c.seen) > 0 {
			if ns, err := roundTrip(<-c.seen, func() (uint64, error) { return 1e9, nil }); err == nil && !(ns >= 0) {
				t.Errorf("a round trip of %v", ns)
			}
		}
	})
}

var _ = It("names as a cause the row that holds the declared exits", func() {
	nested := result.Key{Event: result.Nested, Reason: "cpuid"}
	spec := Spec{Exits: []catalog.Exits{{Event: result.VMExit, Reasons: []string{"cpuid"}, PerOp: 1}}}
	Expect(spec.Check(&result.Boot{Ops: 5, Rows: []result.Row{{Key: nested, Time: result.Distribution{Count: 5}}}})).To(Equal(Declared{Causes: []result.Key{nested}}))
})
