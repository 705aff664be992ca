// Kvmbench measures the VM exits and hypercalls of KVM guests and gates them
// against stored baselines. Run "kvmbench help" for its commands.
package main

import (
	"os"

	"github.com/kvmbench/kvmbench/internal/cli"
)

func main() {
	os.Exit(cli.Main())
}
