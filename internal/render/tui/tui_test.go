package tui

import (
	"errors"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/result"
)

func TestTUI(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "tui")
}

// interval has cpuid exits on VM 10, and five dearer hypercalls on vCPU 1 of VM 20.
func interval(cpuids int, lost uint64) *result.Result {
	boot := testkit.Boot(0, 0,
		testkit.Exits{Reason: "cpuid", Count: cpuids, Cost: 100},
		testkit.Exits{Reason: "hypercall", Count: 5, Cost: 900},
		testkit.Exits{Event: result.HCall, Reason: "KICK", Count: 5, Cost: 900})
	for i := range boot.Rows {
		if row := &boot.Rows[i]; row.Reason == "cpuid" {
			row.VM = 10
		} else {
			row.VM, row.VCPU = 20, 1
		}
	}
	boot.Losses.Lost = lost
	boot.Slowest = []result.Exit{{Duration: 900, Reason: "hypercall", VM: 20, VCPU: 1, Thread: 4321}}
	return testkit.Result(result.ClockWall, result.Workload{Name: "live", Boots: []result.Boot{boot}})
}

var _ = Describe("the screen", func() {
	var m *model
	var next *result.Result
	var failure error
	after := func(keys ...string) string {
		for _, key := range keys {
			m.press(key)
		}
		return ansi.Strip(m.View().Content)
	}
	arrive := func(r *result.Result) {
		next = r
		m.Update(tick{})
	}
	BeforeEach(func() {
		failure = nil
		m = newModel(Screen{Result: interval(9, 0), Next: func() (*result.Result, error) { return next, failure }})
	})

	It("sorts, and switches the kind of event", func() {
		Expect(after()).To(MatchRegexp(`(?s)↓samples.*cpuid +9 .*hypercall +5 `))
		Expect(after("right")).To(MatchRegexp(`(?s)↓time.*hypercall.*cpuid`))
		Expect(after("tab")).To(And(ContainSubstring("KICK"), Not(ContainSubstring("cpuid"))))
		Expect(after("tab")).To(ContainSubstring("No mmio events"))
	})

	It("goes round the VMs and the vCPUs", func() {
		Expect(after("v")).To(And(ContainSubstring("VM 10"), Not(ContainSubstring("hypercall"))))
		Expect(after("v")).To(And(ContainSubstring("VM 20"), Not(ContainSubstring("cpuid"))))
		Expect(after("v", "c", "c")).To(And(ContainSubstring("all VMs, vCPU 1"), Not(ContainSubstring("cpuid"))))
	})

	It("stays on the open histogram when the order changes, or its row goes", func() {
		Expect(after("enter")).To(MatchRegexp(`(?s)vmexit cpuid: .* 9 +100% +█`))
		arrive(interval(2, 0))
		Expect(after()).To(MatchRegexp(`(?s)vmexit cpuid: .* 2 +100% +█`))
		arrive(interval(0, 0))
		Expect(after()).To(ContainSubstring("No such exits"))
		Expect(after("x")).To(ContainSubstring("4321"))
	})

	It("opens the histogram of the slow exit under the cursor", func() {
		r := interval(9, 0)
		boot := &r.Workloads[0].Boots[0]
		boot.Slowest = []result.Exit{{Duration: 900, Reason: "hypercall", Event: result.HCall, Detail: "KICK"}, {Duration: 100, Reason: "cpuid"}}
		arrive(r)
		Expect(after("x", "enter")).To(ContainSubstring("vmexit hypercall: "))
		Expect(after("x", "down", "enter")).To(ContainSubstring("vmexit cpuid: "))
		Expect(after("tab", "x")).NotTo(ContainSubstring("cpuid"))
		Expect(after("enter")).To(ContainSubstring("hcall KICK: "))
	})

	It("holds still when paused, but goes on counting losses", func() {
		arrive(interval(9, 3))
		after("space")
		arrive(interval(77, 4))
		Expect(after()).To(And(MatchRegexp(`cpuid +9 `), ContainSubstring("since the start: 7 lost")))
	})

	It("ends with the capture's error", func() {
		failure = errors.New("the buffer is gone")
		_, cmd := m.Update(tick{})
		Expect(cmd()).To(Equal(tea.QuitMsg{}))
		Expect(m.err).To(MatchError(failure))
	})

	It("fits any window", func() {
		for _, size := range []tea.WindowSizeMsg{{Width: 1, Height: 1}, {Width: 12, Height: 4}, {Width: 40, Height: 5}, {Width: 200, Height: 60}} {
			m.Update(size)
			for _, key := range []string{"end", "enter", "x", "pgdown", "?", "end", "esc", "left"} {
				screen := after(key)
				Expect(lipgloss.Width(screen)).To(BeNumerically("<=", size.Width))
				Expect(strings.Count(screen, "\n")).To(BeNumerically("<", size.Height))
			}
		}
	})
})
