//go:build kvm && long

package long_test

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"

	"github.com/kvmbench/kvmbench/harness"
	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/host"
	kt "github.com/kvmbench/kvmbench/internal/testkit/kvmtest"
	"github.com/kvmbench/kvmbench/internal/vm/lab"
	"github.com/kvmbench/kvmbench/internal/vm/parts/debian"
	"github.com/kvmbench/kvmbench/internal/vm/parts/kernel"
	"github.com/kvmbench/kvmbench/result"
)

// asInstalled lays the lab's modules out as a distribution does, for the real modprobe.
const asInstalled = `
modules=/lib/modules/$(uname -r)
mkdir -p $modules /var/lib /sbin
for module in /modules/*.ko; do cp $module $modules/${module#*-}; done
for tool in depmod modinfo modprobe rmmod; do ln -sf kmod /usr/bin/$tool; done
depmod 2> /dev/null
`

var withKmod = lab.Config{Wall: true, Tools: map[string][]string{"kmod": {"kmod"}}, Silence: 30 * time.Minute}

func resultIn(text string) *result.Result {
	GinkgoHelper()
	var r result.Result
	Expect(json.Unmarshal([]byte(text), &r)).To(Succeed(), text)
	return &r
}

var _ = Describe("natively, on a host that is the lab", func() {
	It("changes settings for a cell, and puts them back however the run ends", func() {
		guest, files := kt.GuestCommand("amd64", "halt")
		config := withKmod
		config.Files = files
		out := kt.Sections(kt.InLab("amd64", asInstalled+`
thp=/sys/kernel/mm/transparent_hugepage/shmem_enabled
cd /sys/module
rmmod kvm_amd; modprobe kvm_amd nested=0; echo 1234 > kvm/parameters/halt_poll_ns
cd /tmp
state() { echo "== $1"; grep -r . /sys/module/kvm*/parameters $thp | sort; ls /var/lib/kvmbench-settings 2> /dev/null || true; }
await() { for i in $(seq 600); do if eval "$1"; then return; fi; sleep 0.5; done; false; }
echo "echo always > $thp; touch changed" > setup.sh
echo "echo never > $thp; rm -f changed; echo \"rebooted=\$KVMBENCH_REBOOTED\" >> teardowns" > teardown.sh
cat > plan.yaml <<PLAN
hosts: [{name: here, change-host: true}]
workloads: [page-fault]
boots: 1
settings: [{name: tuned, module-params: [kvm.halt_poll_ns=0, kvm_amd.npt=0], setup: setup.sh, teardown: teardown.sh}]
PLAN
begin() { kvmbench qualify plan.yaml -o $1 >&2 & qualify=$!; await '[ -e changed ]'; }
guardian() { grep -l '^kvmbench-restore' /proc/[0-9]*/cmdline | cut -d/ -f3; }
state before

kvmbench qualify plan.yaml -o whole --save-baselines >&2 || true
echo "== result"; cat whole/cells/*/result.json
state finished

begin interrupted; kill $qualify; wait $qualify || true
state interrupted

begin killed; kill -9 $qualify; wait $qualify || true
await '[ -z "$(ls /var/lib/kvmbench-settings)" ]'
state killed

begin both; kill -9 $(guardian) $qualify; wait $qualify || true
echo "== refusal"; kvmbench run --native cpuid 2>&1 || true
kvmbench restore
state restored

begin rebooted; kill -9 $(guardian) $qualify; wait $qualify || true
await 'rmmod kvm_amd'; modprobe kvm_amd nested=0; echo 1234 > /sys/module/kvm/parameters/halt_poll_ns
echo another > boot_id; mount -o bind boot_id /proc/sys/kernel/random/boot_id
kvmbench qualify plan.yaml --resume >&2
state rebooted
echo "== teardowns"; cat teardowns

sleep 1000 | `+guest+` > console &
await 'grep -q ready console'
echo "== busy"; kvmbench qualify plan.yaml -o busy > /dev/null 2>&1 || true; cat busy/cells/*/console.log
state beside
`, config))
		Expect(out["before"]).To(And(ContainSubstring("npt:Y"), ContainSubstring("nested:0"), ContainSubstring("halt_poll_ns:1234"), ContainSubstring("[never]")))
		for _, ending := range []string{"finished", "interrupted", "killed", "restored", "rebooted", "beside"} {
			Expect(strings.TrimSpace(out[ending])).To(Equal(out["before"]), ending)
		}
		r := resultIn(out["result"])
		Expect(r.Origin.KVMParams).To(And(HaveKeyWithValue("kvm_amd.npt", "N"), HaveKeyWithValue("kvm.halt_poll_ns", "0"), HaveKeyWithValue("kvm_amd.nested", "0")))
		Expect(r.Origin).To(And(HaveField("Setup", HavePrefix("setup.sh ")), HaveField("Conditions", ContainElement("withheld"))))
		// Each page faulted by itself although shared memory could have had huge pages.
		Expect(r.Workloads[0]).To(And(HaveField("Error", ""), HaveField("Causes", ConsistOf(HaveField("Reason", "PF excp")))))
		Expect(out["refusal"]).To(ContainSubstring("sudo kvmbench restore"))
		Expect(strings.Fields(out["teardowns"])).To(HaveExactElements("rebooted=", "rebooted=", "rebooted=", "rebooted=", "rebooted=1"))
		Expect(out["busy"]).To(ContainSubstring(`VMs are running on this host ("qemu-system-x86"`))
	})

	// The emulator has no AVIC, but KVM can be made to act as if it had.
	It("lifts the PIT's inhibit of AVIC, and records whether AVIC was active", func() {
		out := kt.Sections(kt.InLab("amd64", `
measure() { echo "== $1"; shift; kvmbench run --native --boots 1 cpuid -o r.json "$@" >&2; cat r.json; }
measure lifted
measure kept --qemu-arg=-global --qemu-arg=kvm-pit.lost_tick_policy=delay
`, lab.Config{Wall: true, ModuleParams: []string{"kvm_amd.avic=1", "kvm_amd.force_avic=1"}}))
		Expect(resultIn(out["lifted"]).Origin.Conditions).To(HaveKeyWithValue("APIC acceleration", "active"))
		Expect(resultIn(out["kept"]).Origin.Conditions).To(HaveKeyWithValue("APIC acceleration", "inhibited"))
	})

	It("keeps huge pages from page-fault where shared memory has them", func() {
		r, _ := kt.Run("--lab=amd64", "--boots=1", "page-fault", "--setup", kt.WriteFile("huge.sh", "echo force > /sys/kernel/mm/transparent_hugepage/shmem_enabled"))
		Expect(r.Workloads[0].Causes).To(ConsistOf(HaveField("Reason", "npf")))
	})

	It("runs where QEMU is laid out as on RHEL", func() {
		out := kt.InLab("amd64", `
mkdir -p /usr/libexec; mv /usr/bin/qemu-system-x86_64 /usr/libexec/qemu-kvm; rm /usr/share/qemu/qboot.rom
kvmbench run --native --boots 1 cpuid -o r.json >&2; cat r.json`, lab.Config{Wall: true})
		Expect(resultIn(out).Origin.Conditions).To(HaveKey("firmware"))
	})

	It("passes the probe with a GICv2, and runs all that takes no interrupts", func() {
		r := resultIn(kt.InLab("gicv2", "kvmbench run --native --boots 1 mmio-kernel page-fault halt -o r.json >&2; cat r.json", lab.Config{Wall: true}))
		Expect(r.Workloads).To(HaveExactElements(HaveField("Boots", HaveLen(1)), HaveField("Boots", HaveLen(1)), HaveField("Unsupported", ContainSubstring("GICv2"))))
		Expect(r.Origin.Conditions).To(HaveKeyWithValue("bare guests' instruction cache", "on"))
	})
})

func stockKernel(ctx context.Context, name string) *kernel.Kernel {
	GinkgoHelper()
	arch, err := machine.Find(name)
	Expect(err).NotTo(HaveOccurred())
	k, err := kernel.Find(ctx, "", arch, debian.Archive{Arch: arch.Debian, Note: func(string) {}})
	Expect(err).NotTo(HaveOccurred())
	return k
}

var _ = Describe("a kernel packaged as Fedora does", func() {
	It("boots from its kernel-core RPM, with KVM from the RPM beside it", func(ctx context.Context) {
		k, top := stockKernel(ctx, "amd64"), GinkgoT().TempDir()
		spec := kt.WriteFile("spec", strings.NewReplacer("ROOT", filepath.Dir(filepath.Dir(k.Image)), "REL", k.Release).Replace(`
%global __os_install_post %{nil}
%global _build_id_links none
%global _binary_payload w1.zstdio
Name: kernel
Version: 1
Release: 1.fc42
Summary: a kernel
License: none
%description
%package core
Summary: its image
AutoReqProv: no
%description core
%package modules-core
Summary: its modules
AutoReqProv: no
%description modules-core
%install
mkdir -p %{buildroot}/lib/modules/REL/kernel
cd %{buildroot}/lib/modules/REL
cp ROOT/boot/vmlinuz-REL vmlinuz
cp ROOT/boot/config-REL config
find ROOT \( -name 'kvm*.ko*' -o -name 'irqbypass.ko*' -o -name 'ccp.ko*' \) -exec cp {} kernel \;
%files core
/lib/modules/REL/vmlinuz
/lib/modules/REL/config
%files modules-core
/lib/modules/REL/kernel
`))
		Expect(kt.Finish(exec.Command("rpmbuild", "--quiet", "-bb", "--target", "x86_64", "-D", "_topdir "+top, spec))).To(gexec.Exit(0))
		r, _ := kt.Run("--lab=amd64", "--boots=1", "cpuid", "--kernel", top+"/RPMS/x86_64/kernel-core-1-1.fc42.x86_64.rpm")
		Expect(r.Origin).To(And(HaveField("Kernel", k.Release), HaveField("KVMParams", HaveKey("kvm_amd.npt"))))
	})

	It("is the lab's default where it is the running one, on a machine laid out as RHEL", func(ctx context.Context) {
		k := stockKernel(ctx, "amd64")
		root := GinkgoT().TempDir()
		Expect(kt.Finish(exec.Command("sh", "-ec", `cd $0; mkdir -p boot proc/sys/kernel usr/libexec usr/share/qemu
			echo $2 > proc/sys/kernel/osrelease; ln -s $1 boot; cp /usr/bin/qemu-system-x86_64 usr/libexec/qemu-kvm
			cp /usr/share/qemu/kvmvapic.bin /usr/share/qemu/linuxboot_dma.bin /usr/share/seabios/bios-256k.bin usr/share/qemu`, root, k.Image, k.Release))).To(gexec.Exit(0))
		usual := host.This
		DeferCleanup(func() { host.This = usual })
		host.This = host.At(root)
		GinkgoT().Setenv("PATH", root)
		GinkgoT().Setenv("KVMBENCH_CACHE", root+"/cache")
		GinkgoT().Setenv("QEMU_MODULE_DIR", "/usr/lib/x86_64-linux-gnu/qemu")
		r, err := harness.Run(ctx, harness.Options{Lab: "amd64", Boots: 1, Workloads: []string{"cpuid", "linux-boot"}, Progress: GinkgoWriter})
		Expect(r, err).To(HaveField("Origin.GuestKernel", HavePrefix(k.Release)))
	})

	It("boots from a zstd EFI image on arm64", func(ctx context.Context) {
		k := stockKernel(ctx, "arm64")
		image, err := os.ReadFile(k.Image)
		Expect(err).NotTo(HaveOccurred())
		encoder, _ := zstd.NewWriter(nil)
		payload := encoder.EncodeAll(image, nil)
		header := binary.LittleEndian.AppendUint32([]byte("MZ\x00\x00zimg\x40\x00\x00\x00"), uint32(len(payload)))
		header = slices.Concat(header, make([]byte, 8), []byte("zstd"), make([]byte, 36))
		r, _ := kt.Run("--lab=arm64", "--boots=1", "hypercall", "--kernel", kt.WriteFile("vmlinuz", string(header)+string(payload)))
		Expect(r.Origin.Kernel).To(Equal(k.Release))
	})
})
