package qualify

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/render/output"
)

// junitSuites is a JUnit document whose suites are carried over as they are.
type junitSuites struct {
	XMLName  xml.Name `xml:"testsuites"`
	Tests    int      `xml:"tests,attr"`
	Failures int      `xml:"failures,attr"`
	Errors   int      `xml:"errors,attr"`
	Skipped  int      `xml:"skipped,attr"`
	Suites   string   `xml:",innerxml"`
}

// junit writes a suite for each cell.
func (r *Summary) junit(w io.Writer) error {
	var whole junitSuites
	var suites strings.Builder
	for _, c := range r.rows {
		part, err := c.junit()
		if err != nil {
			return err
		}
		whole.Tests, whole.Failures = whole.Tests+part.Tests, whole.Failures+part.Failures
		whole.Errors, whole.Skipped = whole.Errors+part.Errors, whole.Skipped+part.Skipped
		suites.WriteString(strings.TrimRight(part.Suites, "\n"))
	}
	whole.Suites = suites.String() + "\n"
	data, err := xml.Marshal(whole)
	if err == nil {
		_, err = io.WriteString(w, xml.Header+string(data)+"\n")
	}
	return err
}

// junit returns the cell's own file, or else one test that says why it has none.
func (c row) junit() (part junitSuites, err error) {
	if data, err := os.ReadFile(filepath.Join(c.dir, junitFile)); err == nil && c.Verdict != "" && xml.Unmarshal(data, &part) == nil {
		return part, nil
	}
	verdict, why := c.counts, strings.Join(append([]string{cmp.Or(c.Headline, "the cell has not run")}, c.Details...), "\n")
	if c.Verdict == compare.Info {
		verdict, why = compare.Info, "saved as the baseline"
	}
	var made bytes.Buffer
	if err := output.JUnitStandIn(&made, c.Name, verdict, why); err != nil {
		return part, err
	}
	err = xml.Unmarshal(made.Bytes(), &part)
	return part, err
}
