package output

import (
	"cmp"
	"encoding/xml"
	"io"
	"strings"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/plain"
)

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
		Suites []junitSuite `xml:"testsuite"`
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

func (counts *junitCounts) add(c junitCase) {
	counts.Tests++
	switch {
	case c.Failure != nil:
		counts.Failures++
	case c.Error != nil:
		counts.Errors++
	case c.Skipped != nil:
		counts.Skipped++
	}
}

// JUnitSuite is one comparison among several, or the reason for having none.
type JUnitSuite struct {
	Name   string
	Report Report
	// Broken, when set, makes the suite one test with this message and Verdict.
	Broken  string
	Verdict compare.Verdict
}

// JUnit writes a test for each workload.
func JUnit(w io.Writer, r Report) error {
	return JUnitSuites(w, []JUnitSuite{{Name: "kvmbench", Report: r}})
}

// JUnitSuites writes several comparisons as one document.
func JUnitSuites(w io.Writer, suites []JUnitSuite) error {
	var root junitRoot
	for _, s := range suites {
		suite := junitSuite{Name: plain.Line(s.Name)}
		tests := []test{{"comparison", s.Verdict, strings.Split(plain.Lines(s.Broken), "\n")}}
		if s.Broken == "" {
			tests, suite.Out = testsOf(s.Report.Comparison), s.Report.summary().Text()
			for _, check := range s.Report.Unchecked {
				suite.Properties = &junitProperties{append(cmp.Or(suite.Properties, &junitProperties{}).All, junitProperty{"unchecked", plain.Line(check)})}
			}
		}
		for _, t := range tests {
			c := junitCase{Name: t.name, Class: suite.Name}
			message := &junitMessage{t.lines[0], string(t.verdict), strings.Join(t.lines, "\n")}
			switch t.verdict {
			case compare.Pass:
				c.Out = message.Text
			case compare.Regression:
				c.Failure = message
			case compare.Info:
				c.Skipped = &junitMessage{Message: message.Message}
			default:
				c.Error = message
			}
			suite.Cases = append(suite.Cases, c)
			suite.add(c)
			root.add(c)
		}
		root.Suites = append(root.Suites, suite)
	}
	data, err := xml.MarshalIndent(root, "", " ")
	if err == nil {
		_, err = io.WriteString(w, xml.Header+string(data)+"\n")
	}
	return err
}
