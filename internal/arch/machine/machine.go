// Package machine describes the architectures that kvmbench can boot guests of,
// and the labs, which are emulated hosts for those guests.
package machine

import (
	"debug/elf"
	"fmt"
	"runtime"
	"strings"

	"github.com/kvmbench/kvmbench/result"
)

// Arch is one architecture's facts.
type Arch struct {
	// Name is Go's name for the architecture, and Debian is Debian's.
	Name, Debian string
	ELF          elf.Machine
	// Aliases are other names that users know it by.
	Aliases []string

	QEMU, QEMUPackage string
	// Firmware lists the files that QEMU may need for a guest.
	Firmware []string
	Console  string

	// KernelPackage is the default kernel of the lab host and of Linux guests.
	KernelPackage string
	// KernelImage is where a build tree keeps the image to boot.
	KernelImage string
	// KernelMagic maps offsets to bytes, any of which mark a kernel image that is not ELF.
	KernelMagic map[int]string
	// Kconfig is the options that a small kernel needs besides a lab's own.
	Kconfig []string
	// Linux's makefile knows it as KernelArch, and a cross compiler's name begins with Toolchain.
	KernelArch, Toolchain string
	// Triple names the bare-metal guests' target to the assembler.
	Triple string

	// Guest is QEMU's arguments for any KVM guest.
	Guest []string
	// On4KPages is added on a host whose pages have 4 KiB.
	On4KPages []string
	// Bare is added for a bare-metal guest, and is followed by its image.
	Bare []string
	// Linux is added for a guest started with -kernel.
	Linux []string
	// GuestCmdline keeps a stock Linux guest quick and repeatable.
	GuestCmdline string
	// BootCmdline is added where that guest's boot is counted, to leave out what does not repeat.
	BootCmdline string
	// RAM is the address at which a bare-metal guest's memory begins. AsBIOS is true if its image is a PC's BIOS.
	RAM    uint64
	AsBIOS bool
	// Conditions are the ways in which its guests always run, for a result of hardware.
	Conditions map[string]string
	// From and Until are the exits that mark a bare-metal guest's window.
	From, Until result.Key
	// UnitTests is how kvm-unit-tests knows it.
	UnitTests UnitTests
}

// UnitTests has an architecture's folder and name in kvm-unit-tests, and the QEMU arguments
// and the firmware in its tree that those tests need.
type UnitTests struct {
	Dir, Arch, ROM string
	QEMU           []string
}

// Lab is an emulated host with real KVM. Two can share an architecture.
type Lab struct {
	// Name is the value of --lab. An architecture's first lab has its name.
	Name string
	Arch Arch
	// Emulator names one of package lab's emulators, and Args describe the host to it.
	Emulator string
	Args     []string
	// KernelOptions are needed by the host on top of the common ones, and Modules give it KVM.
	KernelOptions, Modules []string
	// Sources are the folders of Linux and QEMU that it runs. A file goes to the labs with its longest match.
	Sources []string
	// CountedCmdline is added to the host's command line on the instruction clock.
	CountedCmdline string
	// SeveralCmdline is added where the host has several CPUs.
	SeveralCmdline string
	// CountedOnly is set where the emulator has no other clock, and OneCPU where the host can have no more.
	CountedOnly, OneCPU bool
	// Recent is set where only QEMU 10 and later can be the emulator.
	Recent bool
	// HoldsBack is set where the firmware keeps what the console cannot take at once, although Linux has drained it.
	HoldsBack bool
	// GICv2 is set for a host with arm64's older interrupt controller.
	GICv2 bool
	// MaxInitrd, if set, is the size of the largest initramfs that the emulator loads.
	MaxInitrd int64
	Fragile   Fragile
}

// EmulatorProgram returns the name of the emulator's program.
func (l Lab) EmulatorProgram() string {
	if l.Emulator == "bochs" {
		return "bochs-bin"
	}
	return l.Arch.QEMU
}

// Fragile is set where the emulator can break a Linux guest. It holds QEMU's and
// the guest kernel's arguments that make that rare.
type Fragile struct {
	QEMUArgs []string
	Cmdline  string
}

// Labs lists the labs.
var Labs = []Lab{{
	Name: "amd64", Arch: amd64, Emulator: "qemu", Args: []string{"-M", "pc", "-cpu", "EPYC,+svm,+npt", "-bios", "qboot.rom"},
	KernelOptions: []string{"KVM_AMD", "SERIAL_8250_CONSOLE"}, Modules: []string{"kvm_amd"},
	Sources:        []string{"arch/x86/", "arch/x86/kvm/svm/", "target/i386/"},
	CountedCmdline: "tsc_early_khz=1000000 tsc=reliable", SeveralCmdline: "tsc=reliable",
	// QEMU's emulated VMRUN delivers an injected interrupt a second time,
	// masked or not, if a host timer expires before the guest's next exit.
	// Without paravirtual EOI that exit comes soon. A tickless guest updates its
	// clock before the EOI, and would spin for ever if interrupted there.
	Fragile: Fragile{QEMUArgs: []string{"-cpu", "host,kvm-pv-eoi=off"}, Cmdline: "nohz=off"},
}, {
	Name: "arm64", Arch: arm64, Emulator: "qemu", Args: []string{"-M", "virt,virtualization=on,gic-version=3", "-cpu", "neoverse-n1"},
	KernelOptions: []string{"SERIAL_AMBA_PL011_CONSOLE"},
	Sources:       []string{"arch/arm64/", "target/arm/"},
}, {
	Name: "gicv2", Arch: arm64, Emulator: "qemu", Args: []string{"-M", "virt,virtualization=on,gic-version=2", "-cpu", "cortex-a76"},
	KernelOptions: []string{"SERIAL_AMBA_PL011_CONSOLE"},
	Sources:       []string{"arch/arm64/", "arch/arm64/kvm/vgic/vgic-v2.c", "arch/arm64/kvm/vgic/vgic-mmio-v2.c", "target/arm/"}, GICv2: true,
}, {
	Name: "ppc64le", Arch: power, Emulator: "qemu", Args: []string{"-M", "pseries,x-vof=on,cap-nested-hv=on", "-cpu", "power9"},
	KernelOptions: []string{"KVM_BOOK3S_64_HV", "PPC_PSERIES", "HVC_CONSOLE"}, Modules: []string{"kvm_hv"},
	Sources: []string{"arch/powerpc/", "target/ppc/"},
}, {
	// Without a BMC its firmware cannot end the machine. On the instruction clock QEMU 7.2 aborts, and several CPUs do not boot.
	Name: "powernv", Arch: power, Emulator: "qemu", Args: strings.Fields("-M powernv9 -device ipmi-bmc-sim,id=bmc -device isa-ipmi-bt,bmc=bmc,irq=10"),
	KernelOptions: []string{"KVM_BOOK3S_64_HV", "PPC_POWERNV", "HVC_OPAL", "RD_ZSTD"}, Modules: []string{"kvm_hv"},
	Sources: []string{"arch/powerpc/", "target/ppc/"}, OneCPU: true, Recent: true, HoldsBack: true, MaxInitrd: 128 << 20,
}, {
	Name: "intel", Arch: amd64, Emulator: "bochs", Args: []string{"corei7_icelake_u"},
	KernelOptions: []string{"KVM_INTEL", "SERIAL_8250_CONSOLE"}, Modules: []string{"kvm_intel"},
	Sources:        []string{"arch/x86/", "arch/x86/kvm/vmx/", "arch/x86/include/asm/vmx", "target/i386/"},
	CountedCmdline: "tsc_early_khz=1000000 tsc=reliable", CountedOnly: true, OneCPU: true,
}}

// All lists the architectures, which are those of the labs.
var All = func() (all []Arch) {
	for _, lab := range Labs {
		if lab.Name == lab.Arch.Name {
			all = append(all, lab.Arch)
		}
	}
	return all
}()

var (
	amd64 = Arch{
		Name: "amd64", Debian: "amd64", ELF: elf.EM_X86_64, Aliases: []string{"x86", "x86_64", "x86-64"},
		QEMU: "qemu-system-x86_64", QEMUPackage: "qemu-system-x86",
		Firmware: []string{"qboot.rom", "bios-256k.bin", "bios-microvm.bin", "kvmvapic.bin", "linuxboot_dma.bin",
			"multiboot_dma.bin", "pvh.bin", "efi-virtio.rom", "efi-e1000.rom", "vgabios-stdvga.bin"},
		Console:       "ttyS0",
		KernelPackage: "linux-image-cloud-amd64", KernelImage: "arch/x86/boot/bzImage",
		KernelMagic: map[int]string{0x202: "HdrS"}, Triple: "x86_64-unknown-none", KernelArch: "x86_64", Toolchain: "x86_64-linux-gnu-",
		// Without ACPI's timer the kernel spins while it boots, which takes the emulator ten seconds.
		Kconfig:      strings.Fields("64BIT ACPI X86_MPPARSE SERIAL_8250 UNWINDER_FRAME_POINTER KVM_IOAPIC KVM_HYPERV KVM_SMM"),
		Guest:        []string{"-M", "pc", "-cpu", "host"},
		UnitTests:    UnitTests{Dir: "x86", Arch: "x86_64", QEMU: strings.Fields("-device pc-testdev -device isa-debug-exit,iobase=0xf4,iosize=4 -device pci-testdev")},
		Bare:         []string{"-bios"},
		Linux:        []string{"-bios", "qboot.rom"},
		GuestCmdline: "no_timer_check tsc=reliable noreplace-smp",
		// The drivers of /dev/hpet and the RTC read the HPET in rounds whose number is left to chance.
		BootCmdline: "initcall_blacklist=hpet_late_init,hpet_init,cmos_init ",
		AsBIOS:      true,
		From:        result.Key{Event: result.IOPort, Reason: "0x5f0:POUT"},
		Until:       result.Key{Event: result.IOPort, Reason: "0x5f1:POUT"},
	}
	arm64 = Arch{
		Name: "arm64", Debian: "arm64", ELF: elf.EM_AARCH64, Aliases: []string{"aarch64"},
		QEMU: "qemu-system-aarch64", QEMUPackage: "qemu-system-arm",
		Firmware:      []string{"efi-virtio.rom"},
		Console:       "ttyAMA0",
		KernelPackage: "linux-image-cloud-arm64", KernelImage: "arch/arm64/boot/Image",
		KernelMagic: map[int]string{0x38: "ARM\x64", 4: "zimg", 0: "\x1f\x8b"}, Triple: "aarch64-unknown-none", KernelArch: "arm64", Toolchain: "aarch64-linux-gnu-",
		Kconfig: []string{"SERIAL_AMBA_PL011"},
		Guest:   []string{"-M", "virt,gic-version=3", "-cpu", "host"},
		UnitTests: UnitTests{Dir: "arm", Arch: "arm64",
			QEMU: strings.Fields("-M virt,gic-version=host -cpu host -device virtio-serial-device -device virtconsole,chardev=end -chardev testdev,id=end -device pci-testdev")},
		Bare: []string{"-kernel"},
		RAM:  1 << 30, Conditions: map[string]string{"bare guests' instruction cache": "on"},
		From:  result.Key{Event: result.HCall, Reason: "0xc600f0f0"},
		Until: result.Key{Event: result.HCall, Reason: "0xc600f0f4"},
	}
	power = Arch{
		Name: "ppc64le", Debian: "ppc64el", ELF: elf.EM_PPC64, Aliases: []string{"power", "ppc64el", "ppc64"},
		QEMU: "qemu-system-ppc64", QEMUPackage: "qemu-system-ppc",
		Firmware:      []string{"vof.bin", "vof-nvram.bin", "slof.bin", "efi-virtio.rom"},
		Console:       "hvc0",
		KernelPackage: "linux-image-powerpc64le", KernelImage: "vmlinux",
		Triple: "powerpc64-unknown-none", KernelArch: "powerpc", Toolchain: "powerpc64le-linux-gnu-",
		Kconfig: strings.Fields(`PPC64 PPC_BOOK3S_64 CPU_LITTLE_ENDIAN ALTIVEC VSX PPC_POWERNV PPC_OF_BOOT_TRAMPOLINE PPC_64K_PAGES PPC_64S_HASH_MMU
			PPC_RADIX_MMU PPC_RADIX_MMU_DEFAULT KVM_BOOK3S_64 KVM_XICS IOMMU_SUPPORT`),
		UnitTests: UnitTests{Dir: "powerpc", Arch: "ppc64", ROM: "powerpc/boot_rom.bin",
			QEMU: strings.Fields("-M pseries,cap-cfpc=broken,cap-sbbc=broken,cap-ibs=broken,cap-ccf-assist=off -bios powerpc/boot_rom.bin")},
		Guest:     []string{"-M", "pseries,cap-cfpc=broken,cap-sbbc=broken,cap-ibs=broken,cap-ccf-assist=off"},
		On4KPages: []string{"-M", "cap-hpt-max-page-size=4k"},
		Bare:      []string{"-M", "ic-mode=xics,kernel-irqchip=off,vsmt=1", "-bios"},
		Linux:     []string{"-M", "x-vof=on"},
		From:      result.Key{Event: result.HCall, Reason: "0xf0f0"},
		Until:     result.Key{Event: result.HCall, Reason: "0xf0f4"},
	}
)

// Find returns the architecture with the given name or alias.
func Find(name string) (Arch, error) {
	var names []string
	for _, arch := range All {
		for _, known := range append([]string{arch.Name}, arch.Aliases...) {
			if strings.EqualFold(name, known) {
				return arch, nil
			}
		}
		names = append(names, arch.Name)
	}
	return Arch{}, fmt.Errorf("cannot boot guests of architecture %q; choose one of %s", name, strings.Join(names, ", "))
}

// Own returns this machine's architecture. It has no facts where kvmbench boots no guests.
func Own() Arch {
	own, _ := Find(runtime.GOARCH)
	return own
}

// FindLab returns the lab with the given name, or else the architecture's first.
func FindLab(name string) (Lab, error) {
	arch, _ := Find(name) // Without one, its name matches no lab.
	for _, lab := range Labs {
		if strings.EqualFold(lab.Name, name) || lab.Name == arch.Name {
			return lab, nil
		}
	}
	return Lab{}, fmt.Errorf("there is no lab %q; choose one of %s", name, LabNames())
}

// LabNames lists the labs for a message.
func LabNames() string {
	var names []string
	for _, lab := range Labs {
		names = append(names, lab.Name)
	}
	return strings.Join(names, ", ")
}
