package result_test

import (
	"fmt"
	"log"

	"github.com/kvmbench/kvmbench/result"
)

func Example() {
	r, err := result.ReadFile("testdata/version-1.json")
	if err != nil {
		log.Fatal(err)
	}
	for _, row := range r.Workload("hypercall").Rows() {
		if row.Event == result.HCall {
			fmt.Println(row.Reason, row.Time.Count, row.Time.Quantile(0.5))
		}
	}
	// Output: H_SET_DABR 4 900
}
