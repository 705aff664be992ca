package workloads_test

import (
	"fmt"

	"github.com/kvmbench/kvmbench/workloads"
)

func ExampleAll() {
	for _, w := range workloads.All()[:2] {
		fmt.Println(w.Name, w.Suites, w.Arches)
	}
	// Output:
	// cpuid [quick full] [amd64]
	// hypercall [quick full] [amd64 arm64 ppc64le]
}
