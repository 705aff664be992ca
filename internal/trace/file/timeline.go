package file

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/trace/pair"
	"github.com/kvmbench/kvmbench/result"
)

// TimelineOptions choose the exits of a timeline.
type TimelineOptions struct {
	// Event, unless it is empty or vmexit, keeps the exits that have a row of that kind.
	Event string
	// Around, when set, keeps the exits that come within Margin nanoseconds of one of these.
	Around []result.Exit
	Margin uint64
	// Function names a guest's address, or returns "".
	Function func(address uint64) string
}

// Timeline writes each exit as it comes, so its memory does not grow with them.
type Timeline struct {
	TimelineOptions
	// Exits counts those written.
	Exits uint64

	out     io.Writer
	encoder *json.Encoder
	err     error
	begun   bool
	// vms has the VM of each track so far, and named the VMs.
	vms   map[int]int
	named map[int]bool
}

type (
	event struct {
		Phase    string       `json:"ph"`
		Name     string       `json:"name"`
		Category string       `json:"cat,omitempty"`
		Process  int          `json:"pid"`
		Track    int          `json:"tid"`
		At       microseconds `json:"ts"`
		Duration microseconds `json:"dur"`
		Args     args         `json:"args,omitzero"`
	}
	args struct {
		Name        string `json:"name,omitempty"`
		Detail      string `json:"detail,omitempty"`
		Address     string `json:"address,omitempty"`
		Function    string `json:"function,omitempty"`
		VMM         uint64 `json:"vmm_ns,omitempty"`
		Preempted   uint64 `json:"preempted_ns,omitempty"`
		Blocked     uint64 `json:"blocked_ns,omitempty"`
		PreemptedBy string `json:"preempted_by,omitempty"`
	}
	// microseconds holds nanoseconds, and is written without rounding.
	microseconds uint64
)

func (m microseconds) MarshalJSON() ([]byte, error) {
	return fmt.Appendf(nil, "%d.%03d", m/1000, m%1000), nil
}

// NewTimeline returns a writer that writes nothing before its first exit.
func NewTimeline(out io.Writer, options TimelineOptions) *Timeline {
	return &Timeline{TimelineOptions: options, out: out, encoder: plain.NewEncoder(out), vms: map[int]int{}, named: map[int]bool{}}
}

// Add writes an exit if the options keep it.
func (w *Timeline) Add(span pair.Span) {
	if !w.keeps(&span) {
		return
	}
	w.Exits++
	e := event{Phase: "X", Name: span.Reason, Category: "exit", Process: w.place(&span), Track: span.Track,
		At: microseconds(span.At), Duration: microseconds(span.Duration),
		Args: args{VMM: span.VMMTime, Preempted: span.Preempted, Blocked: span.Blocked, PreemptedBy: span.PreemptedBy}}
	if span.Idle {
		e.Category = "idle"
	}
	var details []string
	for _, detail := range span.Details {
		details = append(details, detail.Event+" "+detail.Reason)
	}
	e.Args.Detail = strings.Join(details, ", ")
	if span.Address != 0 {
		e.Args.Address, e.Args.Function = fmt.Sprintf("%#x", span.Address), w.Function(span.Address)
	}
	w.write(e)
	for _, absence := range span.Absences {
		e.Name, e.Category, e.Args = "blocked", "off CPU", args{}
		e.At, e.Duration = microseconds(absence.At), microseconds(absence.Duration)
		if absence.Taker != "" {
			e.Name = "preempted by " + absence.Taker
		}
		w.write(e)
	}
}

func (w *Timeline) keeps(span *pair.Span) bool {
	near := func(slow result.Exit) bool {
		return span.At <= slow.At+slow.Duration+w.Margin && slow.At <= span.At+span.Duration+w.Margin
	}
	if w.Around != nil && !slices.ContainsFunc(w.Around, near) {
		return false
	}
	return w.Event == "" || w.Event == result.VMExit || slices.ContainsFunc(span.Details, func(k result.Key) bool { return k.Event == w.Event })
}

// place names a new track and a new VM, and returns the track's VM.
func (w *Timeline) place(span *pair.Span) int {
	if vm, ok := w.vms[span.Track]; ok {
		return vm
	}
	w.vms[span.Track] = span.VM
	if !w.named[span.VM] {
		w.named[span.VM] = true
		w.write(event{Phase: "M", Name: "process_name", Process: span.VM, Args: args{Name: "VM"}})
	}
	name := "vCPU"
	if span.VCPU >= 0 {
		name += fmt.Sprint(" ", span.VCPU)
	}
	if span.Thread > 0 {
		name += fmt.Sprintf(" (thread %d)", span.Thread)
	}
	w.write(event{Phase: "M", Name: "thread_name", Process: span.VM, Track: span.Track, Args: args{Name: name}})
	return span.VM
}

func (w *Timeline) write(e event) {
	before := ","
	if !w.begun {
		before, w.begun = `{"displayTimeUnit":"ns","traceEvents":[`+"\n", true
	}
	if w.err == nil {
		_, w.err = io.WriteString(w.out, before)
	}
	if w.err == nil {
		w.err = w.encoder.Encode(e)
	}
}

// Close ends a timeline that has exits, and returns the first error in writing it.
func (w *Timeline) Close() error {
	if w.err == nil {
		_, w.err = io.WriteString(w.out, "]}\n")
	}
	return w.err
}
