package vmm

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = It("keeps huge pages from the one process that must have small ones", func() {
	enabled := func(small bool) (line string) {
		p, err := Start(Command{SmallPages: small, Argv: []string{"grep", "THP_enabled", "/proc/self/status"}, Line: func(text string) bool { line = text; return true }})
		Expect(err).NotTo(HaveOccurred())
		<-p.Ended()
		p.Kill()
		return line
	}
	usual := enabled(false)
	Expect(enabled(true)).To(HaveSuffix("0"))
	Expect(enabled(false)).To(Equal(usual))
})
