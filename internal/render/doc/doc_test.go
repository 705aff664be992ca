package doc_test

import (
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/render/doc"
)

func TestDoc(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "doc")
}

var _ = Describe("a document", func() {
	It("cuts tables, drops columns, and leaves out what is empty", func() {
		t := doc.NewTable("llr", "name", "gone", "n")
		t.Add("日本", "x", "1")
		t.Add("b", "x", "200")
		t.Add("c", "x", "3")
		d := doc.Doc{doc.Titled("Empty", doc.NewTable("l", "h"), doc.Notes{""}), doc.Titled("Full", t.Cut(2, "%d more").Drop("gone"))}
		Expect(d.Text()).To(Equal("Full:\n  name    n\n  日本    1\n  b     200\n  1 more\n"))
	})
	It("keeps every string as text in every drawing", func() {
		const odd = "`\"><script>\x1b"
		t := doc.NewTable("lvnp", odd, odd, odd, odd)
		t.Add(odd, odd, odd, odd)[0] = doc.Span{Text: odd, Link: odd, Tip: odd, ID: odd, Below: []doc.Span{{Text: odd}}}
		d := doc.Doc{
			doc.Banner{Title: odd, Tone: odd, Lead: odd, Headline: odd, Facts: doc.Facts{{Name: odd, Value: doc.Span{Text: odd}}}},
			doc.Section{Title: odd, Verdict: odd, Aside: odd, ID: odd, Blocks: doc.Doc{t, doc.Notes{odd}, doc.Lines{odd}, doc.Paragraph{{Text: odd}}}},
		}
		var out strings.Builder
		Expect(d.WriteHTML(&out, odd)).To(Succeed())
		Expect(d.WriteMarkdown(&out)).To(Succeed())
		Expect(out.String()).To(And(ContainSubstring("&lt;script&gt;"), Not(ContainSubstring("<script"))))
		Expect(out.String() + d.Text()).NotTo(ContainSubstring("\x1b"))
	})
})

var _ = It("wraps a table that is too wide as a list", func() {
	t := doc.NewTable("lll", "what", "base", "new")
	t.Add("kernel", strings.Repeat("a", 24), strings.Repeat("b", 24))
	Expect(doc.Doc{t}.Wrapped(43)).To(Equal("* kernel; base: " + strings.Repeat("a", 24) + ";\n  new: " + strings.Repeat("b", 24) + "\n"))
})

var _ = It("breaks a word that no line can hold, and a shell still reads a command as it was", func() {
	words := []string{"kvmbench", strings.Repeat("a", 70), strings.Repeat("it's a b ", 20), strings.Repeat("$", 50), "日本" + strings.Repeat("語", 40)}
	for width := 30; width < 40; width++ {
		text := doc.Doc{doc.Command{Purpose: strings.Repeat("x", 99), Line: shellquote.Join(words...)}}.Wrapped(width)
		for line := range strings.SplitSeq(text, "\n") {
			Expect(doc.Width(line)).To(BeNumerically("<=", width))
		}
		_, command, _ := strings.Cut(text, ":\n")
		Expect(shellquote.Split(command)).To(Equal(words))
	}
})
