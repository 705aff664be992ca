//go:build kvm && long

package long_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"

	kt "github.com/kvmbench/kvmbench/internal/testkit/kvmtest"
	"github.com/kvmbench/kvmbench/internal/vm/lab"
)

var _ = DescribeTable("a pack passes against a run without it, and has the same parts", func(name string, args ...string) {
	base, basePath := kt.Run(append(args, "--lab="+name)...)
	packed, packedPath := kt.RunPacked([]string{"--lab=" + name}, args...)
	Expect(kt.Kvmbench("compare", basePath, packedPath)).To(gexec.Exit(0))
	// Without the pack the emulator is the installed one, which may be another build.
	delete(base.Origin.Parts, "emulator")
	Expect(packed.Origin.Parts).To(HaveKey("emulator"))
	delete(packed.Origin.Parts, "emulator")
	Expect(packed.Origin.Parts).To(And(HaveKey("kernel"), Equal(base.Origin.Parts)))
	Expect(packed.Origin.GuestKernel).To(Equal(base.Origin.GuestKernel))
},
	Entry("for the quick suite", "amd64"),
	Entry("for a lab of another architecture, with a Linux guest", "arm64", "hypercall", "linux-idle"),
	Entry("for the Intel lab", "intel", "cpuid", "--boots=1"),
)

var _ = DescribeTable("Debian 13's QEMU runs the quick suite and a Linux guest", func(name string) {
	r, _ := kt.Run("--lab="+name, "--lab-release=trixie", "--boots=1")
	Expect([]string{r.Origin.Lab, r.Origin.QEMU}).To(HaveEach(HavePrefix("10.")))
	kt.Run("linux-wakeup", "--lab="+name, "--lab-release=trixie", "--boots=1")
},
	Entry(nil, "amd64"),
	Entry(nil, "arm64"),
)

var _ = It("runs natively with Debian 13's QEMU", func() {
	Expect(kt.InLab("amd64", "kvmbench run cpuid pio-user --native --boots=1 >&2; kvmbench report result.json", lab.Config{Release: "trixie"})).To(
		MatchRegexp(`(?s)QEMU 10\..*\ncpuid +1 .*\npio-user +1 `))
})
