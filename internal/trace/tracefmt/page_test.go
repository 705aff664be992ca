package tracefmt_test

import (
	"encoding/binary"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
)

func TestTracefmt(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "tracefmt")
}

// open returns a page that begins at time 100 and holds the given words, of
// which the last two are a count of lost events.
func open(flags uint32, words ...uint32) tracefmt.Page {
	layout, err := tracefmt.ParsePageLayout(tracefmt.Order{}, testkit.HeaderPage)
	Expect(err).NotTo(HaveOccurred())
	page, err := binary.Append(nil, binary.LittleEndian, append([]uint32{100, 0, flags | uint32(4*len(words)-8), 0}, words...))
	Expect(err).NotTo(HaveOccurred())
	return layout.Open(page)
}

var _ = Describe("a ring-buffer page", func() {
	It("keeps time through extensions, discarded events and absolute stamps", func() {
		page := open(3<<30, 5<<5|1, 0xaa, 1<<5|30, 2, 3<<5|29, 4, 7<<5, 12, 0xbb, 0xcc, 9<<5|31, 4, 1, 0xdd, 42, 0)
		Expect(page).To(And(HaveField("Gap", true), HaveField("Lost", uint64(42))))
		Expect(page.Next()).To(Equal([]byte{0xaa, 0, 0, 0}))
		Expect(page.Time).To(BeEquivalentTo(105))
		Expect(page.Next()).To(HaveLen(8))
		Expect(page.Time).To(BeEquivalentTo(105 + 2<<27 + 1 + 3 + 7))
		Expect(page.Next()).To(HaveLen(4))
		Expect(page.Time).To(BeEquivalentTo(4<<27 + 9))
		Expect(page.Next()).To(BeNil())
		Expect(page.Damaged).To(BeFalse())
	})

	It("stops at an event that is longer than the page", func() {
		page := open(0, 20, 0, 0, 0)
		Expect(page.Next()).To(BeNil())
		Expect(page.Damaged).To(BeTrue())
	})
})
