package render_test

import (
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/render"
	"github.com/kvmbench/kvmbench/result"
)

func ExampleComparison() {
	// A program would read these from files, or measure them with package harness.
	measured := func(roundTrip float64) *result.Result {
		boot := result.Boot{RoundTrip: roundTrip, Ops: 1000, Window: 1e9, Rows: []result.Row{{Key: result.Key{Event: result.VMExit, Reason: "cpuid"}}}}
		for range boot.Ops {
			boot.Rows[0].Time.Add(2000)
		}
		return &result.Result{
			Origin:    result.Origin{Arch: "amd64", Clock: result.ClockInstructions},
			Workloads: []result.Workload{{Name: "cpuid", Boots: []result.Boot{boot}}},
		}
	}
	c, err := compare.Results(measured(3000), measured(3600), compare.Options{})
	if err != nil {
		log.Fatal(err)
	}
	if err := render.Comparison(os.Stdout, c, render.Options{Format: "ktap"}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(errors.Is(render.Comparison(os.Stdout, c, render.Options{Format: "pdf"}), render.ErrNoFormat))
	// Output:
	// KTAP version 1
	// 1..1
	// # cpuid: regression: round trip: 3,000 to 3,600 (+20.0%, 95% interval +19.7% to +20.3%): worse by more than the 1% threshold
	// not ok 1 cpuid
	// true
}
