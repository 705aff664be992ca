package series

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/render/doc"
	"github.com/kvmbench/kvmbench/internal/render/output"
)

// Summary is a series, and the command that repeats it.
type Summary struct {
	*Series
	Command string
}

// Formats are the ways to write a report.
var Formats = doc.Formats[func(Summary, io.Writer) error]{
	{Name: "text", Write: func(r Summary, w io.Writer) error { return r.document(r.table()).WriteWrapped(w, output.ScreenWidth) }},
	{Name: "mail", Write: func(r Summary, w io.Writer) error { return r.document(r.list()...).WriteWrapped(w, output.MailWidth) }},
	{Name: "markdown", Write: func(r Summary, w io.Writer) error { return r.document(r.table()).WriteMarkdown(w) }},
	{Name: "csv", Write: Summary.csv},
}

// Headline says in one sentence, without the verdict's own word, what was found.
func (s *Series) Headline() string {
	counts := map[compare.Verdict]int{}
	for _, p := range s.Patches {
		counts[p.Verdict]++
	}
	parts := []string{fmt.Sprintf("of %d %s, %d regressed", len(s.Patches), map[bool]string{true: "patch", false: "patches"}[len(s.Patches) == 1], counts[compare.Regression]),
		fmt.Sprintf("%d not exercised", counts[NotExercised])}
	for _, kind := range [][2]string{{string(compare.Error), "broken"}, {string(compare.Inconclusive), "unsettled"}} {
		if n := counts[compare.Verdict(kind[0])]; n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", kind[1]))
		}
	}
	if s.Verdict == compare.Regression && counts[compare.Regression] == 0 {
		return strings.Join(parts, ", ") + "; small costs add up"
	}
	return strings.Join(parts, ", ")
}

func (r Summary) document(patches ...doc.Block) doc.Doc {
	verdict := string(r.Verdict)
	banner := doc.Banner{Title: plain.Capital(verdict), Tone: verdict, Lead: strings.ToUpper(verdict), Headline: r.Headline()}
	fact := func(name, value string) {
		if value != "" && !slices.ContainsFunc(banner.Facts, func(f doc.Fact) bool { return f.Value.Text == value }) {
			banner.Facts = append(banner.Facts, doc.Fact{Name: name, Value: doc.Span{Text: value}})
		}
	}
	fact("base", r.Base.cited())
	var wholes doc.Doc
	for _, whole := range r.Whole {
		o := whole.New.Origin
		fact("compiler", o.Compiler)
		if o.Config != "" {
			fact("config", fmt.Sprintf("digest %s, in the %s lab", o.Config, whole.Lab))
		}
		fact("unchecked", strings.Join(whole.Unchecked, "; "))
		title := "The whole series against its base"
		if whole.Until != nil {
			title = "The series only as far as " + whole.Until.Short() + " against its base"
		}
		if o.Lab != "" {
			title += ", in the " + whole.Lab + " lab"
		}
		wholes = append(wholes, doc.Titled(title, output.Findings(whole.Comparison)...))
	}
	if len(r.Added) > 0 {
		fact("added", strings.Join(r.Added, ", ")+", to reach the changed code")
	}
	return slices.Concat(doc.Doc{banner}, patches, wholes, doc.Doc{doc.Command{Purpose: "To repeat this", Line: r.Command}})
}

func (c Commit) cited() string { return fmt.Sprintf("%s (%q)", c.Short(), c.Subject) }

func (r Summary) table() *doc.Table {
	const most = 36
	t := doc.NewTable("nlvrl", "commit", "subject", "verdict", "lines run", "cost")
	for _, p := range r.Patches {
		subject := []rune(p.Subject)
		if len(subject) > most {
			subject = append(subject[:most-3], '.', '.', '.')
		}
		t.Add(p.Short(), string(subject), string(p.Verdict), p.lines(), p.account())
	}
	return t
}

// list is for a mail, where a table does not fit.
func (r Summary) list() (d doc.Doc) {
	for i, p := range r.Patches {
		line := string(p.Verdict)
		if p.Changed > 0 && p.Broken == "" {
			line += ", " + p.lines() + " lines ran"
		}
		if account := p.account(); account != "" {
			line += ": " + account
		}
		d = append(d, doc.Titled(fmt.Sprintf("[%d/%d] %s", i+1, len(r.Patches), p.cited()), doc.Notes{line}))
	}
	return d
}

func (p Patch) lines() string {
	switch {
	case p.Changed == 0:
		return plain.Unknown
	case p.Unseen != "" && p.Ran == 0 || p.Broken != "":
		return "? of " + strconv.Itoa(p.Changed)
	}
	return fmt.Sprintf("%d of %d", p.Ran, p.Changed)
}

// account says what a patch costs, or why that is not known.
func (p Patch) account() string {
	var parts []string
	switch {
	case p.Broken != "":
		parts = append(parts, p.Broken)
	case p.Verdict == NotExercised && p.Unseen != "":
		parts = append(parts, "the "+p.Unseen+" lab cannot tell which lines ran; that needs a profile and debug information")
	case p.Verdict == NotExercised:
		parts = append(parts, "no workload runs its code")
	case p.Comparison == nil:
		parts = append(parts, "nothing that is built changed")
	default:
		parts = append(parts, output.Brief(p.Comparison).Text)
	}
	if p.UndoneBy != nil {
		parts = append(parts, "undone by "+p.UndoneBy.Short())
	}
	if p.Since != nil && p.Broken == "" {
		parts = append(parts, "since "+p.Since.Short())
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}

func (r Summary) csv(w io.Writer) error {
	rows := [][]string{{"commit", "subject", "verdict", "lines_changed", "lines_run", "lab", "workload", "function", "cycles_low", "cycles_high", "undone_by", "why"}}
	for _, p := range r.Patches {
		var brief output.Gist
		var low, high string
		if p.Comparison != nil {
			brief = output.Brief(p.Comparison)
		}
		if brief.Cycles != nil {
			low, high = plain.Field(brief.Cycles.Low, 'f', 0), plain.Field(brief.Cycles.High, 'f', 0)
		}
		ran := strconv.Itoa(p.Ran)
		if p.Unseen != "" && p.Ran == 0 {
			ran = ""
		}
		rows = append(rows, []string{
			p.ID, plain.Cell(p.Subject), string(p.Verdict), strconv.Itoa(p.Changed), ran, p.Lab, plain.Cell(brief.Workload), plain.Cell(brief.Function),
			low, high, cmp.Or(p.UndoneBy, &Commit{}).ID, plain.Cell(p.account()),
		})
	}
	return csv.NewWriter(w).WriteAll(rows)
}
