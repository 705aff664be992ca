package vmm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("a VMM", func() {
	var lines chan string
	start := func(c Command, script string) *Process {
		lines = make(chan string, 100)
		c.Argv, c.Line = []string{"sh", "-c", script}, func(line string) bool { lines <- line; return line != "private" }
		p, err := Start(c)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(p.Kill)
		return p
	}

	It("fails with its last lines and a command to paste", func() {
		p := start(Command{}, `seq 40; echo private; printf 'end\r\n' >&2; exit 3`)
		Eventually(p.Ended(), "30s").Should(BeClosed())
		Expect(p.State().ExitCode()).To(Equal(3))
		Expect(p.Failure(errors.New("why"))).To(MatchError(And(
			HavePrefix("why\nthe console's last lines:\n  | 17\n"), ContainSubstring("| 40\n  | end\nto start it by hand:\n  sh -c 'seq 40;"))))
		Expect(p.Failure(context.Canceled)).To(BeIdenticalTo(context.Canceled))
	})

	It("is held until a line is written, and gets the input after that", func() {
		p := start(Command{Held: true}, `echo started; read word; echo "got $word"`)
		Consistently(lines, "50ms").ShouldNot(Receive())
		Expect(io.WriteString(p.Input, "\nsecond\n")).Error().NotTo(HaveOccurred())
		Eventually(lines, "30s").Should(Receive(Equal("got second")))
	})

	It("has a very long line delivered in parts", func() {
		p := start(Command{}, `head -c 300000 /dev/zero | tr '\0' x; echo; echo after`)
		Eventually(p.Ended(), "30s").Should(BeClosed())
		var all strings.Builder
		for len(lines) > 0 {
			all.WriteString(<-lines)
		}
		Expect(all.String()).To(Equal(strings.Repeat("x", 300000) + "after"))
	})

	It("is seen to be stopped, and is killed with a child of another session", func() {
		p := start(Command{}, `setsid sleep 600 & kill -STOP $$`)
		Eventually(p.Stopped, "30s").Should(BeTrue())
		family := Family(p.PID())
		Expect(family).To(HaveLen(2))
		p.Kill()
		Eventually(func() []byte {
			cmdline, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", family[1]))
			return cmdline
		}, "30s").Should(BeEmpty())
	})

	Describe("with a monitor", func() {
		// answers plays QEMU's side of QMP, with one reply to each command.
		answers := func(replies ...string) *Monitor {
			script := `echo '{"QMP": {}}' >&3`
			for _, reply := range replies {
				script += fmt.Sprintf("; read command <&3; echo '%s' >&3", reply)
			}
			return start(Command{Monitor: true}, script+"; read command <&3").Monitor
		}

		It("passes over greetings and events, and tells a refusal from an exit", func(ctx SpecContext) {
			m := answers(`{"return": {}}`, `{"event": "STOP"} {"return": [{"cpu-index": 1, "thread-id": 77, "qom-path": "/cpu"}]}`,
				`{"return": 2000000000}`, `{"error": {"desc": "not now"}}`)
			Expect(m.Connect(ctx)).To(Equal([]VCPU{{Index: 1, Thread: 77, Path: "/cpu"}}))
			Expect(m.TSCFrequency(ctx, VCPU{})).To(BeEquivalentTo(2_000_000_000))
			Expect(m.Do(ctx, "cont")).To(MatchError("QEMU refused cont: not now"))
			Expect(m.Do(ctx, "stop")).To(MatchError(ErrGone))
		})

		It("stops waiting when its time is up", func() {
			ctx, cancel := context.WithTimeout(context.Background(), 20*time.Millisecond)
			defer cancel()
			Expect(start(Command{Monitor: true}, "sleep 600").Monitor.Do(ctx, "cont")).To(MatchError(context.DeadlineExceeded))
		})
	})
})
