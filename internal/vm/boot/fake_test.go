package boot

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/internal/vm/guest"
	"github.com/kvmbench/kvmbench/result"
	"github.com/kvmbench/kvmbench/tracer"
)

// fakeWord makes the test's own program a machine, which acts out the steps that follow it:
// "cont" waits to be resumed, "<TEXT" expects that input, "!EVENT" sends an event once a
// migration has begun, and any other is printed.
const fakeWord = "fake-machine"

func init() {
	if len(os.Args) < 3 || os.Args[1] != fakeWord {
		return
	}
	steps, resumed, migrating := strings.Split(os.Args[2], "|"), make(chan bool, 9), make(chan bool, 1)
	monitor := os.NewFile(3, "monitor")
	if slices.Contains(os.Args, "-incoming") {
		steps = []string{"cont", "!MIGRATION"}
		migrating <- true
	}
	if slices.Contains(os.Args, "-S") {
		go serveMonitor(monitor, resumed, migrating)
	}
	input := bufio.NewReader(os.Stdin)
	for _, step := range steps {
		switch {
		case step == "cont":
			<-resumed
		case step[0] == '!':
			<-migrating
			send(monitor, step[1:])
		case step[0] == '<':
			if got, _ := input.Peek(len(step) - 1); string(got) != step[1:] {
				panic(fmt.Sprintf("the machine got %q, and not %q", got, step[1:]))
			}
			_, _ = input.Discard(len(step) - 1)
		default:
			fmt.Println(step)
		}
	}
	time.Sleep(time.Hour)
}

func send(monitor *os.File, event string) {
	data := map[string]string{"MIGRATION": `"status": "completed"`, "MIGRATION_PASS": `"pass": 2`}[event]
	fmt.Fprintf(monitor, `{"event": %q, "data": {%s}, "timestamp": {"seconds": %d}}`, event, data, time.Now().Unix()+map[string]int64{"STOP": 100, "RESUME": 200}[event])
}

func serveMonitor(monitor *os.File, resumed, migrating chan<- bool) {
	counter, throttled := map[bool]int{true: 1000}[slices.Contains(os.Args, "-incoming")], true
	conts := 0
	for commands := json.NewDecoder(monitor); ; {
		var c struct {
			Execute   string
			Arguments map[string]string
		}
		if commands.Decode(&c) != nil {
			return
		}
		reply, line := "{}", c.Arguments["command-line"]
		switch {
		case c.Execute == "query-cpus-fast":
			reply = fmt.Sprintf(`[{"cpu-index": 0, "thread-id": %d}]`, os.Getpid())
		case c.Execute == "qom-get":
			reply = "2000000000"
		case strings.HasPrefix(line, "xp "):
			counter += 10
			reply = fmt.Sprintf(`"0: %#x"`, counter)
		case strings.Contains(line, "max-bandwidth"):
			throttled = false
		case c.Execute == "migrate" && throttled:
			panic("the migration is throttled")
		case c.Execute == "stop":
			send(monitor, "STOP")
		case c.Execute == "cont" && conts > 0:
			send(monitor, "RESUME")
		}
		fmt.Fprintf(monitor, `{"return": %s}`, reply)
		switch c.Execute {
		case "cont":
			conts++
			resumed <- true
		case "migrate":
			migrating <- true
		}
	}
}

// seeing is an Observer that sees one exit at a kernel's address.
type seeing struct{}

func (seeing) Take() (result.Boot, error) { return result.Boot{}, nil }

func (seeing) Stop() (result.Boot, error) {
	return result.Boot{Window: 7, Rows: []result.Row{{Key: result.Key{Event: result.VMExit, Reason: "io"}, VM: 9}}, Sites: []result.Site{{Address: 1 << 63}}}, nil
}

var _ = Describe("a driver, sent as JSON and set on a fake machine,", func() {
	marks := exitMarks{result.Key{Reason: "from"}, result.Key{Reason: "until"}}
	const ready, names = "kvmbench: ready 3b9aca00 10 640", "<8000000000000000\n|kvmbench: functions poll+4"
	boot := func(kind catalog.Kind, d driver, ops uint64, steps ...string) (result.Boot, error) {
		data, err := json.Marshal(Spec{Kind: kind, Driver: d, Ops: ops, Timeout: time.Minute, Emulated: true, Argv: []string{os.Args[0], fakeWord, strings.Join(steps, "|")}})
		var spec Spec
		Expect(json.Unmarshal(data, &spec), err).To(Succeed())
		Expect(spec.Driver).To(Equal(d))
		return Run(context.Background(), spec, func(o tracer.Options) (Observer, error) {
			Expect(exitMarks{o.From, o.Until}).To(Equal(d.script().exitMarks))
			return seeing{}, nil
		}, nil)
	}
	named := HaveField("Sites", ConsistOf(HaveField("Function", "poll+4")))

	It("times a bare-metal guest by QEMU's frequency, and takes the window from its marks", func() {
		Expect(boot(catalog.Bare, &bare{marks}, 300, "cont|kvmbench: ready 0 10 640|cont|<\x03|kvmbench: done 12c")).To(And(
			HaveField("RoundTrip", 50.0), HaveField("Ops", uint64(300)), HaveField("Window", uint64(7)), HaveField("Start", BeNumerically(">", 0))))
	})

	It("refuses a guest that did other than it was asked", func() {
		Expect(boot(catalog.Bare, &bare{marks}, 300, "cont", ready, "cont|<\x03|kvmbench: done 12b")).Error().To(MatchError(ContainSubstring("did 299 operations")))
	})

	It("takes the small VMM's figures, and counts a paced guest's time as waiting", func() {
		Expect(boot(catalog.Small, &small{marks, true}, 20, "kvmbench: made|<\n", ready, "<\x02|kvmbench: done 14|<\n", `kvmbench: figures [{"name": "a", "value": 3}]`)).To(And(
			HaveField("Figures", ConsistOf(HaveField("Value", 3.0))), HaveField("RoundTrip", 0.0), HaveField("Rows", ConsistOf(HaveField("Idle", true)))))
	})

	It("passes on what the small VMM lacks", func() {
		Expect(boot(catalog.Small, &small{}, 20, "kvmbench: made nothing, since it is old")).Error().To(MatchError(ErrUnsupported))
	})

	It("asks a Linux guest for its operations, and then for its functions", func() {
		Expect(boot(catalog.Linux, &linux{}, 50, "cont|kvmbench: soon", ready, "<50\n|kvmbench: done 32", names)).To(And(HaveField("RoundTrip", 100.0), named))
	})

	It("passes on what a Linux guest lacks", func() {
		Expect(boot(catalog.Linux, &linux{}, 50, "cont|kvmbench: soon nothing, since it is old")).Error().To(MatchError(ErrUnsupported))
	})

	It("hands a Linux guest to the workload that follows, which then has no start of its own", func() {
		work := func(ops int) string {
			return fmt.Sprintf("kvmbench: soon|%s|<%d\n|kvmbench: done %x|%s", ready, ops, ops, names)
		}
		var kept Handover
		defer kept.Close()
		run := func(s Spec) (result.Boot, error) {
			s.Kind, s.Driver, s.Timeout, s.Takes = catalog.Linux, &linux{}, time.Minute, &kept
			return Run(context.Background(), s, func(tracer.Options) (Observer, error) { return seeing{}, nil }, nil)
		}
		Expect(run(Spec{Ops: 5, Leaves: &kept, Argv: []string{os.Args[0], fakeWord, "cont|" + work(5) + "|<second\n|" + work(7)}})).To(HaveField("Start", Not(BeZero())))
		Expect(run(Spec{Ops: 7, Name: "second", Follows: "first", Argv: []string{"false"}})).To(And(HaveField("Ops", uint64(7)), HaveField("Start", BeZero())))
	})

	It("is unsupported on a host with too few CPUs", func() {
		Expect(Run(context.Background(), Spec{Driver: &small{}, HostCPUs: 1 << 20, Timeout: time.Minute}, nil, nil)).Error().To(MatchError(ErrUnsupported))
	})

	It("measures a boot of Linux as far as its init", func() {
		Expect(boot(catalog.LinuxBoot, &linuxBoot{}, 1, "cont", ready, names)).To(And(HaveField("RoundTrip", 0.0), named))
	})

	It("reads the figures that a user's guest prints", func() {
		d := &ownGuest{Start: "go", End: "end", Figures: []catalog.Figure{{Name: "speed", Match: `at (\d+)`}}, limits: limits{Spin: time.Hour}}
		Expect(boot(catalog.Own, d, 0, "cont|go|at 42|end")).To(HaveField("Figures", ConsistOf(HaveField("Value", 42.0))))
	})

	It("fails with a user's program", func() {
		Expect(boot(catalog.Program, &ownProgram{}, 0, "cont", ready, "<\n|kvmbench: done 64|<\n", guest.Ended+" with status 3")).Error().To(MatchError(ContainSubstring("failed with status 3")))
	})

	DescribeTable("times a migration by the two QEMUs' events", func(event string) {
		b, err := boot(catalog.Migration, &migration{}, 1, "cont", ready, "cont|cont|!"+event)
		Expect(b.Figures, err).To(ContainElement(And(HaveField("Name", "downtime"), HaveField("Value", BeNumerically("~", 100e9, 60e9)))))
	}, Entry("where QEMU stops the guest", "STOP"), Entry("where it would go round again", "MIGRATION_PASS"))
})
