package host

import (
	"os"
	"testing/fstest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func hostWith(files map[string]string) Host {
	tree := fstest.MapFS{}
	for name, content := range files {
		tree[name] = &fstest.MapFile{Data: []byte(content + "\n")}
	}
	root := GinkgoT().TempDir()
	Expect(os.CopyFS(root, tree)).To(Succeed())
	return Host{root}
}

var _ = Describe("a host", func() {
	const cpus = "sys/devices/system/cpu/"

	It("names every source of noise", func() {
		var sources []string
		for _, noise := range hostWith(map[string]string{
			cpus + "cpu0/cpufreq/scaling_governor": "performance", cpus + "cpu1/cpufreq/scaling_governor": "powersave",
			cpus + "intel_pstate/no_turbo": "0", cpus + "smt/active": "1", "proc/loadavg": "3.10 1 1", "proc/cpuinfo": "flags : fpu hypervisor",
			"sys/devices/system/clocksource/clocksource0/current_clocksource": "jiffies",
		}).Noise() {
			sources = append(sources, noise.Source)
		}
		Expect(sources).To(Equal([]string{"governor", "turbo", "SMT", "load", "nesting", "clock"}))
	})

	It("sees none when tuned", func() {
		Expect(hostWith(map[string]string{
			cpus + "cpu0/cpufreq/scaling_governor": "performance", cpus + "cpufreq/boost": "0", cpus + "smt/active": "0", "proc/loadavg": "0.02 1 1",
		}).Noise()).To(BeEmpty())
	})

	It("records its CPU, KVM's parameters and its mitigations", func() {
		origin := hostWith(map[string]string{
			"proc/cpuinfo": "CPU implementer\t: 0x41\nCPU part\t: 0xd0c", "sys/module/kvm_amd/parameters/npt": "Y", cpus + "vulnerabilities/mds": "Not affected",
		}).Origin()
		Expect(origin.CPU).To(Equal("implementer 0x41 part 0xd0c"))
		Expect(origin.KVMParams).To(Equal(map[string]string{"kvm_amd.npt": "Y"}))
		Expect(origin.Mitigations).To(Equal(map[string]string{"mds": "Not affected"}))
	})
})
