package bochs

import (
	"bytes"
	"debug/elf"
	"math"
	"slices"
)

// signatureMark ends a signed module. Without it the kernel ignores the signature.
const signatureMark = "~Module signature appended~\n"

// AdaptModule returns a kernel module as the host should load it: unsigned, since
// checking KVM's signatures is a quarter of the boot, and able to use the VMX
// preemption timer.
//
// KVM switches that timer off if its 32 bits last less than ten seconds, and with it
// the fast path for writes of the TSC deadline. A real one counts every 32nd tick of
// the TSC or less. Bochs's counts every tick, and lasts four seconds. So the limit is
// raised, in the function that runs once when kvm_intel is loaded. A module in which
// it is not found exactly once stays as it is, and results show preemption_timer=N.
func AdaptModule(module []byte) []byte {
	module = slices.Clone(bytes.TrimSuffix(module, []byte(signatureMark)))
	setUp, limit := function(module, "hardware_setup", "vmx_hardware_setup"), u32(math.MaxUint32/10)
	if bytes.Count(setUp, limit) == 1 {
		copy(setUp[bytes.Index(setUp, limit):], u32(math.MaxInt32))
	}
	return module
}

// function returns the part of a module or program that holds the code of the function with
// any of the names, or nil.
func function(module []byte, names ...string) []byte {
	file, err := elf.NewFile(bytes.NewReader(module))
	if err != nil {
		return nil
	}
	symbols, _ := file.Symbols() // Without any, nothing is found.
	exported, _ := file.DynamicSymbols()
	for _, symbol := range append(symbols, exported...) {
		if slices.Contains(names, symbol.Name) && int(symbol.Section) < len(file.Sections) {
			section := file.Sections[symbol.Section]
			start := section.Offset + symbol.Value - section.Addr
			if size := uint64(len(module)); start <= size && symbol.Size <= size-start {
				return module[start:][:symbol.Size]
			}
		}
	}
	return nil
}
