package compare_test

import (
	"fmt"
	"log"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/result"
)

func Example() {
	// Real results come from harness.Run or result.ReadFile.
	measured := func(cost uint64) *result.Result {
		row := result.Row{Key: result.Key{Event: result.VMExit, Reason: "cpuid"}}
		for range 500 {
			row.Time.Add(cost)
		}
		return &result.Result{
			Origin:    result.Origin{Clock: result.ClockInstructions},
			Workloads: []result.Workload{{Name: "cpuid", Boots: []result.Boot{{Ops: 500, Rows: []result.Row{row}}}}},
		}
	}
	c, err := compare.Results(measured(4000), measured(4800), compare.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(c.Verdict)
	for _, f := range c.Workloads[0].Findings {
		if f.Verdict == compare.Regression {
			fmt.Printf("%s %s: %+.0f%%\n", f.Event, f.Metric, 100*f.Change)
		}
	}
	// Output:
	// regression
	// workload total: +20%
	// vmexit trimmed_mean: +20%
}
