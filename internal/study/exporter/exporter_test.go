package exporter

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/result"
)

// These specs give the exporter constructed intervals. Those in ci/long give it real guests.
func TestExporter(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "exporter")
}

func row(process int, event, reason string, times ...uint64) result.Row {
	r := result.Row{Key: result.Key{Event: event, Reason: reason}, VM: process}
	for _, took := range times {
		r.Time.Add(took)
	}
	return r
}

var _ = Describe("the exporter", func() {
	var (
		e       *exporter
		next    result.Boot
		failure error
		ended   map[int]bool
		notes   []string
	)
	BeforeEach(func() {
		next, failure, ended, notes = result.Boot{}, nil, map[int]bool{}, nil
		e = &exporter{totals: newTotals(), running: func(process int) bool { return !ended[process] }, note: func(text string) { notes = append(notes, text) }}
		e.take = func() (boot result.Boot, err error) {
			boot, next = next, result.Boot{}
			return boot, failure
		}
	})
	get := func() *httptest.ResponseRecorder {
		response := httptest.NewRecorder()
		e.handler(result.Origin{Capture: "bpf"}).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		return response
	}
	scrape := func(names map[int]string, rows ...result.Row) map[string]float64 {
		GinkgoHelper()
		next.Names, next.Rows = names, rows
		response := get()
		Expect(response.Code).To(Equal(http.StatusOK))
		return testkit.ReadMetrics(response.Body.String())
	}

	It("adds up KVM's counts, keeps its levels, and tells a nested guest's exits apart", func() {
		rows := []result.Row{row(7, result.Nested, "cpuid", 1), row(7, result.Counter, "tlb_flush", 0, 0), row(7, result.Counter, "pages_2m", 0)}
		scrape(map[int]string{7: "web"}, rows...)
		Expect(scrape(nil, rows...)).To(And(
			HaveKeyWithValue(`kvmbench_exits_total{idle="false",reason="nested cpuid",vm="web"}`, 2.0),
			HaveKeyWithValue(`kvmbench_statistic_total{name="tlb_flush",vm="web"}`, 4.0),
			HaveKeyWithValue(`kvmbench_statistic_level{name="pages_2m",vm="web"}`, 1.0)))
	})

	It("adds up vCPUs and intervals, and keeps idle exits and details out of the histogram", func() {
		io, halt := row(7, result.VMExit, "io", 1000, 3000, 2e6), row(7, result.VMExit, "hlt", 1e9)
		io.VMMExits, io.VMMTime, io.Stalls, halt.Idle = 2, 1500, 1, true
		next.Losses.Lost = 3
		scrape(map[int]string{7: "web"}, io, halt, row(7, result.IOPort, "0x80:POUT", 1000), row(7, result.HCall, "KICK", 500))
		next.Losses.Lost = 4
		got := scrape(nil, io, io)
		for series, value := range map[string]float64{
			`exits_total{idle="false",reason="io",vm="web"}`:                9,
			`exit_seconds_total{idle="false",reason="io",vm="web"}`:         0.006012,
			`exit_seconds_total{idle="true",reason="hlt",vm="web"}`:         1,
			`exit_duration_seconds_bucket{reason="io",vm="web",le="5e-07"}`: 0,
			`exit_duration_seconds_bucket{reason="io",vm="web",le="1e-06"}`: 3,
			`exit_duration_seconds_bucket{reason="io",vm="web",le="0.001"}`: 6,
			`exit_duration_seconds_bucket{reason="io",vm="web",le="0.01"}`:  9,
			`vmm_exits_total{reason="io",vm="web"}`:                         6,
			`vmm_seconds_total{reason="io",vm="web"}`:                       4.5e-6,
			`stalls_total{reason="io",vm="web"}`:                            3,
			`hypercalls_total{call="KICK",idle="false",vm="web"}`:           1,
			`losses_total{kind="lost"}`:                                     7,
			`vms`:                                                           1,
		} {
			Expect(got).To(HaveKeyWithValue("kvmbench_"+series, value))
		}
		Expect(got).NotTo(HaveKey(MatchRegexp(`duration.*(hlt|KICK)|POUT`)))
	})

	It("keeps a name as text, and names a VM without one by its process", func() {
		got := scrape(map[int]string{1: "a\"} 1\nb\\"}, row(1, result.VMExit, "io", 1), row(2, result.VMExit, "io", 1), row(0, result.VMExit, "io", 1))
		for _, name := range []string{`a\"} 1\nb\\`, "pid 2", "(other)"} {
			Expect(got).To(HaveKey(`kvmbench_stalls_total{reason="io",vm="` + name + `"}`))
		}
		Expect(got).To(HaveKeyWithValue("kvmbench_vms", 2.0))
	})

	It("shows an ended VM's last counts once, and keeps a name that another process still has", func() {
		const old, twin = `kvmbench_exits_total{idle="false",reason="io",vm="old"}`, `kvmbench_exits_total{idle="false",reason="io",vm="twin"}`
		scrape(map[int]string{1: "old", 2: "twin", 3: "twin"}, row(1, result.VMExit, "io", 1), row(2, result.VMExit, "io", 1), row(3, result.VMExit, "io", 1))
		ended[1], ended[2] = true, true
		next.Rows = []result.Row{row(1, result.VMExit, "io", 1, 1)}
		Expect(e.refresh()).To(Succeed())
		Expect(scrape(nil)).To(HaveKeyWithValue(old, 3.0))
		Expect(scrape(nil)).To(And(Not(HaveKey(ContainSubstring(`"old"`))), HaveKeyWithValue(twin, 2.0)))
	})

	It("keeps nothing of VMs that come and go while nobody scrapes", func() {
		now := time.Now()
		for process := 1; process < 2000; process++ {
			now = now.Add(takeEvery)
			e.totals.add(result.Boot{Rows: []result.Row{row(process, result.VMExit, "io", 1)}}, []int{process - 1}, now)
			Expect(len(e.totals.vms)).To(BeNumerically("<=", 1+patience/takeEvery))
		}
		e.totals.add(result.Boot{}, []int{1999}, now)
		e.totals.add(result.Boot{}, nil, now.Add(patience))
		Expect(e.totals).To(Equal(newTotals()))
	})

	It("has at most the stated series, and still counts every exit", func() {
		for reason := range 100 {
			for _, event := range []string{result.VMExit, result.HCall} {
				next.Rows = append(next.Rows, row(1, event, fmt.Sprint(reason), 1))
				next.Rows[len(next.Rows)-1].Idle = reason > 90
			}
		}
		series := slices.Collect(maps.Keys(scrape(nil, next.Rows...)))
		Expect(slices.DeleteFunc(series, func(name string) bool { return !strings.Contains(name, `vm="`) })).To(HaveLen(1082))
		for process := 2; process <= 1000; process++ {
			next.Rows = append(next.Rows, row(process, result.VMExit, "io", 1))
		}
		Expect(e.refresh()).To(Succeed())
		var exits uint64
		for _, v := range e.totals.vms {
			for _, s := range v.exits {
				exits += s.count
			}
		}
		Expect(e.totals.vms).To(HaveLen(257))
		Expect(exits).To(BeEquivalentTo(100 + 999))
	})

	It("fails a scrape once the capture has failed, and says a warning once", func() {
		for range 2 {
			next.Warnings = []string{"the clock is coarse"}
			scrape(nil)
		}
		Expect(notes).To(Equal([]string{"warning: the clock is coarse"}))
		failure = errors.New("cannot swap")
		Expect(get()).To(And(HaveHTTPStatus(http.StatusInternalServerError), HaveHTTPBody(ContainSubstring("cannot swap"))))
	})
})
