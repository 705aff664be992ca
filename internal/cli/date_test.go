package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/result"
)

var _ = It("import dates a trace by its file, and keeps the date of a recording", func() {
	trace, stored := filepath.Join(GinkgoT().TempDir(), "trace.txt"), filepath.Join(GinkgoT().TempDir(), "stored.json")
	Expect(os.WriteFile(trace, []byte("qemu 7 [000] 1.000001000: kvm:kvm_exit: vcpu 0 reason CPUID rip 0x1000 info 0 0\nqemu 7 [000] 1.000003000: kvm:kvm_entry: vcpu 0\n"), 0o666)).To(Succeed())
	then := time.Date(2025, 3, 4, 5, 6, 7, 0, time.UTC)
	Expect(os.Chtimes(trace, then, then)).To(Succeed())
	Expect(run("import", trace, "-o", stored)).Error().NotTo(HaveOccurred())
	out, _, err := run("import", stored)
	Expect(err).NotTo(HaveOccurred())
	Expect(result.Read(strings.NewReader(out))).To(HaveField("Created", then))
})
