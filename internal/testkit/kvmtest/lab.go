package kvmtest

import (
	"context"
	"io"
	"slices"

	"github.com/kballard/go-shellquote"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/vm/boot"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/internal/vm/lab"
)

// Kprobe returns a set-up script that slows a kernel function.
func Kprobe(function string) string {
	return "cd /sys/kernel/tracing\necho 'p:slow " + function + "' > kprobe_events\necho 1 > events/kprobes/slow/enable\n"
}

// InLab runs a script under "sh -e" in a lab, where it must succeed, and returns
// its standard output. The config may set Wall, CPUs, Release, Kernel, Tools, Files and Silence.
func InLab(name, script string, config lab.Config) string {
	GinkgoHelper()
	var err error
	config.Lab, err = machine.FindLab(name)
	Expect(err).NotTo(HaveOccurred())
	out := gbytes.NewBuffer()
	config.Scratch, config.Program = GinkgoT().TempDir(), Program(config.Arch.Name)
	config.Command, config.Stdout, config.Stderr = []string{"sh", "-ec", script}, io.MultiWriter(out, GinkgoWriter), GinkgoWriter
	config.Note = func(text string) { GinkgoWriter.Println(text) }
	ctx, cancel := context.WithTimeout(context.Background(), max(Patience, config.Silence))
	defer cancel()
	Expect(lab.Run(ctx, config)).To(Succeed())
	return string(out.Contents())
}

// GuestCommand returns the shell command that boots a bare-metal workload, and
// the files to carry into a lab for it. The guest does 624 operations, prints
// "kvmbench: ready" and polls its console. Given a byte N, it does N hundred
// more, prints "kvmbench: done" and halts for good.
func GuestCommand(arch, workload string) (command string, files []string) {
	GinkgoHelper()
	found, err := machine.Find(arch)
	Expect(err).NotTo(HaveOccurred())
	all := catalog.All()
	planner := boot.Planner{Arch: found, QEMU: found.QEMU, Lab: true, Dir: GinkgoT().TempDir()}
	spec, err := planner.Plan(context.Background(), all[slices.IndexFunc(all, func(w *catalog.Workload) bool { return w.Name == workload })])
	Expect(err).NotTo(HaveOccurred())
	return shellquote.Join(spec.Argv...), spec.Files
}
