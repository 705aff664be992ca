//go:build kvm && long

package long_test

import (
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"

	kt "github.com/kvmbench/kvmbench/internal/testkit/kvmtest"
	"github.com/kvmbench/kvmbench/internal/vm/lab"
	"github.com/kvmbench/kvmbench/result"
)

var _ = Describe("the Intel lab", Label("intel"), func() {
	It("fails only the workload whose function in kvm_intel has a kprobe, and explains it", func() {
		plant := "--setup " + kt.WriteFile("plant.sh", kt.Kprobe("kvm_intel:vmx_get_msr"))
		ab := kt.Kvmbench("ab", "cpuid", "msr-read", "msr-write", "--lab=intel", "--boots=1", "--new="+plant, "--format=csv")
		Expect(ab).To(gexec.Exit(1))
		failed := map[string]bool{}
		for _, row := range kt.Records(ab.Out.Contents()) {
			if row["verdict"] == "regression" {
				failed[row["workload"]] = true
			}
		}
		Expect(failed).To(Equal(map[string]bool{"msr-read": true}))

		explain := kt.Kvmbench("explain", "msr-read", "--lab=intel", "--new="+plant, "--format=csv")
		Expect(explain).To(gexec.Exit(0))
		Expect(kt.Records(explain.Out.Contents())).To(ContainElements(
			And(HaveKeyWithValue("function", "kprobe_ftrace_handler"), HaveKeyWithValue("caller", "vmx_get_msr")),
			And(HaveKeyWithValue("function", "vmx_get_msr"), HaveKeyWithValue("causes_low_cycles", MatchRegexp(`^[1-9]\d\d`)))))
	})

	It("handles a write of the TSC deadline on KVM's fast path", func() {
		// The slow path is a call of kvm_emulate_wrmsr, so a kprobe there tells them apart.
		names := []string{"timer", "msr-write", "--lab=intel", "--boots=1"}
		base, _ := kt.Run(names...)
		probed, _ := kt.Run(append(names, "--setup", kt.WriteFile("plant.sh", kt.Kprobe("kvm_emulate_wrmsr")))...)
		rise := func(name string) float64 {
			return probed.Workload(name).Boots[0].RoundTrip - base.Workload(name).Boots[0].RoundTrip
		}
		Expect(rise("msr-write")).To(BeNumerically(">", 200))
		Expect(rise("timer")).To(BeNumerically("~", 0, 5))
	})

	It("boots a host once, restores it for other scripts and workloads, and measures the same in it as in one that booted", func() {
		// A command line that no earlier run had is a host that is not saved yet.
		unique := "--append=spec=" + filepath.Base(GinkgoT().TempDir())
		run := func(args ...string) (*result.Result, *gexec.Session) {
			path := filepath.Join(GinkgoT().TempDir(), "r.json")
			session := kt.Kvmbench(append(args, "--lab=intel", "--boots=1", unique, "-o", path)...)
			Expect(session).To(gexec.Exit(0))
			r, err := result.ReadFile(path)
			Expect(err).NotTo(HaveOccurred())
			return r, session
		}
		first, session := run("run", "cpuid")
		Expect(session.Err).To(gbytes.Say("to save it"))
		second, session := run("run", "hypercall", "cpuid", "--setup", kt.WriteFile("say.sh", "echo handed in"))
		Expect(string(session.Err.Contents())).To(And(ContainSubstring("lab: handed in"), Not(ContainSubstring("to save it"))))

		// A file too large to hand in makes the host boot as usual.
		large := kt.WriteFile("large", "")
		Expect(os.Truncate(large, 200<<20)).To(Succeed())
		booted := kt.InLab("intel", "kvmbench run cpuid --native --boots 1 -o r.json >&2; cat r.json", lab.Config{Files: []string{large}})
		third, err := result.Read(strings.NewReader(booted))
		Expect(err).NotTo(HaveOccurred())
		for _, r := range []*result.Result{second, third} {
			Expect(r.Workload("cpuid").Boots[0].RoundTrip).To(BeNumerically("~", first.Workload("cpuid").Boots[0].RoundTrip, 1))
		}
	})

	It("fetches Bochs where none is installed", func() {
		bin := GinkgoT().TempDir()
		programs, _ := filepath.Glob("/usr/bin/*")
		for _, program := range programs {
			if name := filepath.Base(program); !strings.HasPrefix(name, "bochs") {
				Expect(os.Symlink(program, filepath.Join(bin, name))).To(Succeed())
			}
		}
		GinkgoT().Setenv("PATH", bin)
		r, _ := kt.Run("cpuid", "--lab=intel", "--boots=1")
		Expect(r.Origin.Lab).To(HavePrefix("Bochs "))
	})
})
