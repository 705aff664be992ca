package output

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/plain"
)

// maxFindings is the most figures that a test's message lists.
const maxFindings = 15

// test is a workload as JUnit and KTAP see it. It has at least one line.
type test struct {
	name    string
	verdict compare.Verdict
	lines   []string
}

// testsOf returns a test for each workload. Their names do not depend on which
// rows a run happened to have, so a CI system can follow them over time.
func testsOf(c *compare.Comparison) []test {
	var tests []test
	for _, w := range c.Workloads {
		var lines []string
		shown := Notable(w)
		if len(shown) == 0 {
			shown = slices.DeleteFunc(slices.Clone(w.Findings), func(f compare.Finding) bool { return !f.Primary })
		}
		for _, f := range shown[:min(len(shown), maxFindings)] {
			lines = append(lines, plain.Line(string(f.Verdict)+": "+Sentence(f)))
		}
		if problem := strings.Split(plain.Lines(w.Problem), "\n"); w.Problem != "" && w.Verdict == compare.Regression {
			lines = append(lines, problem...)
		} else if w.Problem != "" || len(lines) == 0 {
			lines = append(problem, lines...)
		}
		tests = append(tests, test{plain.Line(w.Name), w.Verdict, lines})
	}
	if !slices.ContainsFunc(tests, func(t test) bool { return t.verdict != compare.Info }) {
		// A file of nothing but skips would show as green.
		tests = append(tests, test{"comparison", compare.Inconclusive, []string{"no workload was judged"}})
	}
	return tests
}

type (
	junitCounts struct {
		Tests    int `xml:"tests,attr"`
		Failures int `xml:"failures,attr"`
		Errors   int `xml:"errors,attr"`
		Skipped  int `xml:"skipped,attr"`
	}
	junitRoot struct {
		XMLName xml.Name `xml:"testsuites"`
		junitCounts
		Suite junitSuite `xml:"testsuite"`
	}
	junitSuite struct {
		Name string `xml:"name,attr"`
		junitCounts
		Properties *junitProperties `xml:"properties"`
		Cases      []junitCase      `xml:"testcase"`
		Out        string           `xml:"system-out,omitempty"`
	}
	junitProperties struct {
		All []junitProperty `xml:"property"`
	}
	junitProperty struct {
		Name  string `xml:"name,attr"`
		Value string `xml:"value,attr"`
	}
	junitCase struct {
		Name    string        `xml:"name,attr"`
		Class   string        `xml:"classname,attr"`
		Failure *junitMessage `xml:"failure"`
		Error   *junitMessage `xml:"error"`
		Skipped *junitMessage `xml:"skipped"`
		Out     string        `xml:"system-out,omitempty"`
	}
	junitMessage struct {
		Message string `xml:"message,attr"`
		Type    string `xml:"type,attr,omitempty"`
		Text    string `xml:",chardata"`
	}
)

// JUnit writes a test for each workload.
func JUnit(w io.Writer, r Report) error { return JUnitSuite(w, "kvmbench", r) }

// JUnitSuite is [JUnit] with a name for the suite.
func JUnitSuite(w io.Writer, name string, r Report) error {
	suite := junitSuite{Name: plain.Line(name), Out: r.summary().Text()}
	for _, check := range r.Unchecked {
		suite.Properties = &junitProperties{append(cmp.Or(suite.Properties, &junitProperties{}).All, junitProperty{"unchecked", plain.Line(check)})}
	}
	return suite.write(w, testsOf(r.Comparison)...)
}

// JUnitStandIn writes a suite of one test, which says why there is no comparison.
func JUnitStandIn(w io.Writer, name string, verdict compare.Verdict, why string) error {
	return junitSuite{Name: plain.Line(name)}.write(w, test{"comparison", verdict, strings.Split(plain.Lines(why), "\n")})
}

func (s junitSuite) write(w io.Writer, tests ...test) error {
	for _, t := range tests {
		c := junitCase{Name: t.name, Class: s.Name}
		message := &junitMessage{t.lines[0], string(t.verdict), strings.Join(t.lines, "\n")}
		switch t.verdict {
		case compare.Pass:
			c.Out = message.Text
		case compare.Regression:
			c.Failure, s.Failures = message, s.Failures+1
		case compare.Info:
			c.Skipped, s.Skipped = &junitMessage{Message: message.Message}, s.Skipped+1
		default:
			c.Error, s.Errors = message, s.Errors+1
		}
		s.Cases, s.Tests = append(s.Cases, c), s.Tests+1
	}
	data, err := xml.MarshalIndent(junitRoot{junitCounts: s.junitCounts, Suite: s}, "", " ")
	if err == nil {
		_, err = io.WriteString(w, xml.Header+string(data)+"\n")
	}
	return err
}

// KTAP writes a test for each workload, in the kernel's test format.
func KTAP(w io.Writer, r Report) error {
	var out strings.Builder
	tests := testsOf(r.Comparison)
	fmt.Fprintf(&out, "KTAP version 1\n1..%d\n", len(tests))
	diagnose := func(line string) {
		// Some parsers look for these anywhere in a line.
		line = strings.NewReplacer("TAP version", `TAP\x20version`, "Subtest:", `Subtest\x3a`).Replace(plain.Line(line))
		fmt.Fprintf(&out, "# %s\n", line)
	}
	for _, check := range r.Unchecked {
		diagnose("unchecked: " + check)
	}
	if r.Guest != nil {
		diagnose("guest: " + r.guestLine())
		for _, c := range r.causes().Losses {
			if c.guest != nil {
				diagnose("guest: loses " + shareSpan(*c.guest) + " of its time to " + c.Name)
			}
		}
	}
	for _, d := range r.Differences {
		diagnose(fmt.Sprintf("host difference in %s: %q against %q", d.What, d.Base, d.New))
	}
	for _, note := range r.Notes {
		diagnose("note: " + note)
	}
	for i, t := range tests {
		for _, line := range t.lines {
			diagnose(t.name + ": " + line)
		}
		status, directive := "not ok", " # ERROR "+string(t.verdict)
		switch t.verdict {
		case compare.Pass:
			status, directive = "ok", ""
		case compare.Info:
			status, directive = "ok", " # SKIP not judged"
		case compare.Regression:
			directive = ""
		case compare.Error:
			directive = " # ERROR could not be compared"
		}
		// A # in a name would start a directive.
		fmt.Fprintf(&out, "%s %d %s%s\n", status, i+1, strings.ReplaceAll(t.name, "#", `\x23`), directive)
	}
	_, err := io.WriteString(w, out.String())
	return err
}
