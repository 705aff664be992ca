package bochs

import (
	"encoding/binary"
	"slices"
)

// The ROM appears twice: below 4 GiB, where the CPU starts, and below 1 MiB,
// where Linux looks for tables.
const (
	romSize = 0x10000
	romHigh = 0xffff0000
	romLow  = 0xf0000

	localAPIC = 0xfee00000
)

// Offsets in the ROM.
const (
	rsdpAt, rsdtAt, madtAt = 0x000, 0x040, 0x080
	mpPointerAt, mpTableAt = 0x100, 0x110

	realModeAt, protectedModeAt = 0xff00, 0xff20
	gdtAt, gdtPointerAt         = 0xffc0, 0xffe0
	resetAt                     = 0xfff0
)

// firmware returns a ROM that starts the kernel which is in RAM already, by
// Linux's 32-bit boot protocol.
func firmware() []byte {
	rom := make([]byte, romSize)
	put := func(at int, parts ...[]byte) { copy(rom[at:], slices.Concat(parts...)) }

	put(resetAt, []byte{0xe9}, u16(realModeAt-resetAt-3+romSize)) // jmp realModeAt
	put(realModeAt,
		[]byte{0x2e, 0x66, 0x0f, 0x01, 0x16}, u16(gdtPointerAt), // lgdt cs:[gdtPointerAt]
		[]byte{0x66, 0xb8}, u32(0x31), // mov eax, protected mode with caches on
		[]byte{0x0f, 0x22, 0xc0},                                    // mov cr0, eax
		[]byte{0x66, 0xea}, u32(romHigh+protectedModeAt), u16(0x10), // jmp far
	)
	put(protectedModeAt,
		[]byte{0xb8}, u32(0x18), // mov eax, the data segment
		[]byte{0x8e, 0xd8, 0x8e, 0xc0, 0x8e, 0xd0}, // mov ds, es and ss
		[]byte{0xbe}, u32(imageAt), // mov esi, the boot parameters

		// Linux does not use the PAT unless the MTRRs are on.
		[]byte{0xb9}, u32(0x2ff), // mov ecx, IA32_MTRR_DEF_TYPE
		[]byte{0xb8}, u32(0x806), // mov eax, enabled and write-back
		[]byte{0x31, 0xd2, 0x0f, 0x30}, // xor edx, edx; wrmsr

		[]byte{0x31, 0xdb},                   // xor ebx, ebx
		[]byte{0xff, 0xa6}, u32(code32Start), // jmp [esi+code32_start]
	)
	put(gdtAt+0x10, u64(0x00cf9b000000ffff), u64(0x00cf93000000ffff))
	put(gdtPointerAt, u16(0x1f), u32(romHigh+gdtAt))

	// Linux uses the local APIC's timer only if a table lists the CPU. Some kernels
	// read only ACPI's tables, and others only the MultiProcessor Specification's.
	put(rsdpAt, checksummed(8, []byte("RSD PTR \x00KVMBEN\x00"), u32(romLow+rsdtAt)))
	put(rsdtAt, acpiTable("RSDT", u32(romLow+madtAt)))
	put(madtAt, acpiTable("APIC", slices.Concat(u32(localAPIC), u32(1), []byte{0, 8, 0, 0}, u32(1)))) // A PIC, and one enabled CPU.
	put(mpPointerAt, checksummed(10, []byte("_MP_"), u32(romLow+mpTableAt), []byte{1, 4, 0, 0, 0, 0, 0, 0}))
	put(mpTableAt, checksummed(7, []byte("PCMP"), u16(44+20), []byte{4, 0}, []byte("KVMBENCHLAB         "), make([]byte, 6), u16(1), u32(localAPIC), u32(0),
		[]byte{0, 0, 0x14, 3}, make([]byte, 16))) // One enabled CPU, which boots.
	return rom
}

func acpiTable(signature string, body []byte) []byte {
	const headerSize = 36
	return checksummed(9, []byte(signature), u32(uint32(headerSize+len(body))), []byte("\x01\x00KVMBENLAB     "), u32(1), []byte("KVMB"), u32(1), body)
}

// checksummed joins the parts, and sets the byte at the given place so that all
// of them add up to 0.
func checksummed(at int, parts ...[]byte) []byte {
	table := slices.Concat(parts...)
	var sum byte
	for _, b := range table {
		sum += b
	}
	table[at] -= sum
	return table
}

func u16(n uint16) []byte { return binary.LittleEndian.AppendUint16(nil, n) }
func u32(n uint32) []byte { return binary.LittleEndian.AppendUint32(nil, n) }
func u64(n uint64) []byte { return binary.LittleEndian.AppendUint64(nil, n) }
