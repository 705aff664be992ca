// Command selftest ends as each kind of KVM's selftests does, by the name that it is run under.
package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

func main() {
	cmdline, _ := os.ReadFile("/proc/cmdline")
	switch name := filepath.Base(os.Args[0]); {
	case name == "absent_perf_test":
		fmt.Println("1..0 # SKIP - no such feature")
		os.Exit(4)
	case name == "stuck_test":
		time.Sleep(time.Hour)
	case name == "failing_test", name == "fragile_test" && strings.Contains(string(cmdline), "broken"):
		fmt.Println("==== Test Assertion Failure ====\n  a.c:7: ok")
		os.Exit(254)
	}
}
