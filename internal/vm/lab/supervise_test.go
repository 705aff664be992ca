package lab

import (
	"context"
	"io"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/vm/vmm"
)

var _ = Describe("watching a lab", func() {
	var c Config
	up := "echo " + frame(frameStderr, nil)
	supervise := func(script string) error {
		return c.supervise(context.Background(), vmm.Command{Argv: []string{"sh", "-c", script}})
	}
	BeforeEach(func() {
		c = Config{Stdout: io.Discard, Stderr: io.Discard, Silence: 200 * time.Millisecond}
		c.Emulator, bootPatience["fake"], watchEvery = "fake", time.Hour, 20*time.Millisecond
	})

	DescribeTable("says what has happened", func(wall bool, script, message string) {
		c.Wall = wall
		Expect(supervise(script)).To(MatchError(ContainSubstring(message)))
	},
		Entry("a triple fault that leaves the emulator running", true, "echo 'exception(): 3rd (13) exception with no resolution'; exec sleep 600", "while its kernel booted, as on a triple fault"),
		Entry("a panic", false, "echo '[  0.5] kernel BUG at mm/a.c:9!'; echo '[  0.7] Kernel panic - not syncing: Fatal exception'", `(Fatal exception), after "kernel BUG at mm/a.c!"`),
		Entry("a reset", false, up, "reset or shut down after its kernel had booted"),
		Entry("a halt on the instruction clock", false, "exec sleep 600", "halted while its kernel booted"),
		Entry("a spin", false, up+"while :; do :; done", "hung after its kernel had booted"),
		Entry("a long sleep on the wall clock", true, up+"exec sleep 600", "hung after its kernel had booted"))

	It("does not count the time for which the emulator had no CPU", func() {
		d := watchdog{patience: time.Minute}
		for range 10 * time.Minute / watchEvery {
			Expect(d.look(&c, look{ran: watchEvery / 100}, "")).To(Succeed())
		}
		Expect(d.look(&c, look{ran: time.Minute}, "")).To(MatchError(ContainSubstring("hung")))
	})
})
