package host

import (
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = DescribeTable("a kernel's message gives a fault's stable line", func(message, want string) { Expect(FaultIn(message + "\n")).To(Equal(want)) },
	EntryDescription("%[1]s"),
	Entry(nil, "WARNING: CPU: 3 PID: 412 at arch/x86/kvm/x86.c:10412 vcpu_run.part.0+0x1a2/0x9d0 [kvm]", "WARNING: arch/x86/kvm/x86.c in vcpu_run"),
	Entry(nil, "WARNING: arch/x86/kvm/x86.c:11020 at vcpu_run+0x2b/0x8f0 [kvm], CPU#12: CPU 0/KVM/977", "WARNING: arch/x86/kvm/x86.c in vcpu_run"),
	Entry(nil, "WARNING: suspicious RCU usage", "WARNING: suspicious RCU usage"),
	Entry(nil, "BUG: kernel NULL pointer dereference, address: 0000000000000018", "BUG: kernel NULL pointer dereference, address"),
	Entry(nil, "BUG: unable to handle page fault for address: ffffffffffffffff", "BUG: unable to handle page fault for address"),
	Entry(nil, "BUG: KASAN: slab-use-after-free in kvm_put_kvm+0x51/0x70 [kvm]", "BUG: KASAN: slab-use-after-free in kvm_put_kvm [kvm]"),
	Entry(nil, "BUG: scheduling while atomic: qemu/311/0x00000002", "BUG: scheduling while atomic"),
	Entry(nil, "kernel BUG at mm/rmap.c:1301!", "kernel BUG at mm/rmap.c!"),
	Entry(nil, "Oops: 0002 [#2] PREEMPT SMP NOPTI", "Oops"),
	Entry(nil, "watchdog: BUG: soft lockup - CPU#5 stuck for 23s! [qemu:1200]", "watchdog: BUG: soft lockup"),
	Entry(nil, "rcu: INFO: rcu_preempt detected stalls on CPUs/tasks:", "rcu: INFO: rcu_preempt detected stalls"),
	Entry(nil, "INFO: task kworker/2:1:88 blocked for more than 120 seconds.", "INFO: task blocked"),
	Entry(nil, "WARNING: possible circular locking dependency detected", "WARNING: possible circular locking dependency detected"),
	Entry(nil, "WARNING: nvram corruption detected: 0-length partition", ""),
	Entry(nil, "RETBleed: WARNING: Spectre v2 mitigation leaves CPU vulnerable", ""),
	Entry(nil, "INFO: NMI handler (perf_event_nmi_handler) took too long to run", ""),
	Entry(nil, "kvm_amd: Nested Paging enabled", ""),
)

var _ = Describe("a kernel's log", func() {
	const taint, before = "proc/sys/kernel/tainted", "4,1,10,-;WARNING: CPU: 0 PID: 1 at a.c:1 early+0x1/0x2"

	DescribeTable("has each fault once", func(fromBoot bool, want ...string) {
		h := hostWith(files{"dev/kmsg": before, taint: "512"})
		log := h.KernelLog(fromBoot)
		defer log.Close()
		const stall = "3,2,20,-;rcu: INFO: rcu_sched self-detected stall on CPU\n"
		Expect(os.WriteFile(h.Path("dev/kmsg"), []byte(before+"\n"+stall+stall), 0)).To(Succeed())
		Expect(log.Read().Faults).To(Equal(want))
	},
		Entry("from the boot", true, "WARNING: a.c in early", "rcu: INFO: rcu_sched self-detected stall", "tainted by a WARNING"),
		Entry("from now on", false, "rcu: INFO: rcu_sched self-detected stall"))

	It("is unknown where it cannot be read, until a fault taints the kernel", func() {
		h := hostWith(files{taint: "0"})
		log := h.KernelLog(false)
		Expect(os.WriteFile(h.Path(taint), []byte("12288"), 0)).To(Succeed())
		Expect(log.Read()).To(BeNil(), "a module from outside the tree is no fault")
		Expect(os.WriteFile(h.Path(taint), []byte("12416"), 0)).To(Succeed())
		Expect(log.Read().Faults).To(ConsistOf("tainted by an oops"))
	})
})
