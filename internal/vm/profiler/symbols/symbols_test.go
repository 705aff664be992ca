package symbols

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestSymbols(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "symbols")
}

var _ = Describe("a kernel's symbols", func() {
	It("name each address by the function that a reader would know", func() {
		k, err := NewKernel("1000 T _stext\n1000 T startup\n1100 T __sched_text_start\n1100 t __schedule\n1200 t walk.isra.0\n1300 t walk.part.1.cold\n1400 T _etext\n", nil)
		Expect(err).NotTo(HaveOccurred())
		for address, name := range map[uint64]string{0xfff: Generated, 0x1000: "startup", 0x11ff: "__schedule", 0x1200: "walk", 0x1301: "walk", 0x9000: Generated} {
			Expect(k.Find(address).Name).To(Equal(name), "%#x", address)
		}
		Expect(k.Find(0x1200).First).To(BeTrue())
		Expect(k.Find(0x1201).First).To(BeFalse())
		Expect(k.Find(0x1200).Function).To(BeIdenticalTo(k.Find(0x1301).Function))
	})

	It("are missing where the kernel hides or lacks them", func() {
		Expect(NewKernel("0000000000000000 T _stext\n", nil)).Error().To(MatchError(ContainSubstring("CONFIG_KALLSYMS")))
	})
})
