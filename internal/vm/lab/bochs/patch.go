package bochs

import (
	"bytes"
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"math"
	"slices"
)

// signedDivision is Bochs's long_idiv(quotient, remainder, dividend, divisor) for an x86-64
// machine. It divides the magnitudes, and then gives the results their signs.
const signedDivision = "" +
	"\xf3\x0f\x1e\xfa" + // endbr64
	"\x4c\x8b\x02\x4c\x8b\x4a\x08" + // mov r8, [rdx]; mov r9, [rdx+8]
	"\x4d\x89\xca\x49\xc1\xfa\x3f" + // mov r10, r9; sar r10, 63
	"\x4d\x31\xd0\x4d\x31\xd1\x4d\x29\xd0\x4d\x19\xd1" + // xor r8, r10; xor r9, r10; sub r8, r10; sbb r9, r10
	"\x49\x89\xcb\x49\xc1\xfb\x3f" + // mov r11, rcx; sar r11, 63
	"\x4c\x31\xd9\x4c\x29\xd9\x4d\x31\xd3" + // xor rcx, r11; sub rcx, r11; xor r11, r10
	"\x31\xd2\x4c\x89\xc8\x48\xf7\xf1" + // xor edx, edx; mov rax, r9; div rcx
	"\x49\x89\xc1\x4c\x89\xc0\x48\xf7\xf1" + // mov r9, rax; mov rax, r8; div rcx
	"\x4c\x31\xd2\x4c\x29\xd2\x48\x89\x16" + // xor rdx, r10; sub rdx, r10; mov [rsi], rdx
	"\x4c\x31\xd8\x4d\x31\xd9\x4c\x29\xd8\x4d\x19\xd9" + // xor rax, r11; xor r9, r11; sub rax, r11; sbb r9, r11
	"\x48\x89\x07\x4c\x89\x4f\x08\xc3" // mov [rdi], rax; mov [rdi+8], r9; ret

// faultyDivision is the SHA-256 of that function in the one build that is known to be wrong.
const faultyDivision = "8d7b5f375d90c3ceacc46cdce1ef557423affb9cb361de28a8508d1e3f0e6268"

// Repair returns a copy of Bochs's program with a sound signed division, or nil unless it
// is the build that needs one.
//
// Bochs reads a signed dividend through an unsigned type, which C++ does not allow. The
// compiler of Debian's 3.1 therefore drops its lower half, and each IDIV of 64 bits gives
// a wrong answer. Linux panics at the first that it checks.
func Repair(program []byte) []byte { return replace(program, faultyDivision) }

func replace(program []byte, faulty string) []byte {
	program = slices.Clone(program)
	code := function(program, "_Z9long_idivP7Bit128sPlPKS_l")
	if fmt.Sprintf("%x", sha256.Sum256(code)) != faulty {
		return nil
	}
	copy(code, signedDivision)
	return program
}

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
