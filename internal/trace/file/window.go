package file

import (
	"fmt"
	"time"

	"github.com/kvmbench/kvmbench/result"
)

// Window is how long a source ran, as a user states it for one that does not say.
// It is the value of a flag.
type Window time.Duration

// Set reads a time with a unit, or else in seconds.
func (w *Window) Set(text string) error {
	d, err := time.ParseDuration(text)
	if err != nil {
		d, err = time.ParseDuration(text + "s")
	}
	if err != nil || d <= 0 {
		return fmt.Errorf("%q is not a length of time; give a number of seconds, or one with a unit such as 2m", text)
	}
	*w = Window(d)
	return nil
}

func (w *Window) String() string {
	if *w == 0 {
		return ""
	}
	return time.Duration(*w).String()
}

// Type names the flag's kind of value.
func (*Window) Type() string { return "duration" }

// Fill gives the window to each boot that has none, in place of the rates that its rows state.
func (w Window) Fill(r *result.Result) {
	if w == 0 {
		return
	}
	for _, workload := range r.Workloads {
		for i := range workload.Boots {
			if boot := &workload.Boots[i]; boot.Window == 0 {
				boot.Window = uint64(w)
				for j := range boot.Rows {
					boot.Rows[j].Rate = nil
				}
			} else {
				boot.Warnings = append(boot.Warnings, "--window was not used, since the input says how long it took")
			}
		}
	}
}
