package measure

import (
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = It("puts both sides that stopped short beside their files if either would replace one", func() {
	GinkgoT().Chdir(GinkgoT().TempDir())
	Expect(ShortPaths("base.json", "new.json")).To(Equal([]string{"base.json", "new.json"}))
	Expect(os.WriteFile("new.json", []byte("{}"), 0o644)).To(Succeed())
	Expect(ShortPaths("base.json", "new.json")).To(Equal([]string{"base.json.partial", "new.json.partial"}))
})
