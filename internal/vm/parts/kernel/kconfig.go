package kernel

import (
	_ "embed"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
)

//go:embed common.config
var common string

// Fragment returns the options to add to allnoconfig for a lab.
func Fragment(lab machine.Lab) string {
	options := slices.Concat(lab.Arch.Kconfig, lab.KernelOptions)
	return common + "\n# " + lab.Name + "\nCONFIG_" + strings.Join(options, "=y\nCONFIG_") + "=y\n"
}
