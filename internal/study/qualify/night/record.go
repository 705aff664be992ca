package night

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/atomicfile"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/render/output"
	"github.com/kvmbench/kvmbench/internal/vm/config"
)

// Record is what has become of one cell.
type Record struct {
	// Fingerprint identifies what the cell measures.
	config.Fingerprint
	// Starts counts the measurements that began, and died without a word.
	Starts int `json:"starts,omitempty"`
	// Measured is true once measuring has ended, well or with Error.
	Measured bool    `json:"measured"`
	Error    string  `json:"error,omitempty"`
	Node     string  `json:"node,omitempty"`
	Seconds  float64 `json:"seconds,omitempty"`
	Settled  Settled `json:"settled,omitzero"`
	// Retries says why earlier Slurm jobs were given up.
	Retries []string `json:"retries,omitempty"`

	// Verdict is empty until the cell is judged, and Info when its result was
	// saved as the baseline.
	Verdict  compare.Verdict `json:"verdict,omitempty"`
	Headline string          `json:"headline,omitempty"`
	Baseline string          `json:"baseline,omitempty"`
	// Details are the findings that matter most, or the whole of an error.
	Details []string `json:"details,omitempty"`
	Kernel  string   `json:"kernel,omitempty"`
	QEMU    string   `json:"qemu,omitempty"`
	Levels  []level  `json:"levels,omitempty"`
}

// ReadRecord returns a cell's record, which is empty if there is no sound one.
func ReadRecord(dir string) Record {
	r, err := ReadJSON[Record](filepath.Join(dir, RecordFile))
	if err != nil || !slices.ContainsFunc(outcomes, func(o outcome) bool { return o.verdict == r.Verdict }) {
		return Record{}
	}
	// The first release stored secrets as they were.
	r.Error, r.Headline = plain.Mask(r.Error), plain.Mask(r.Headline)
	for i := range r.Details {
		r.Details[i] = plain.Mask(r.Details[i])
	}
	return *r
}

// Write stores the record in a cell's folder.
func (r Record) Write(dir string) error { return WriteJSON(filepath.Join(dir, RecordFile), r) }

const maxDetails = 5

// WriteWith writes the record after the files of its comparison, if it has one.
func (r *Record) WriteWith(dir string, report output.Report) error {
	os.Remove(filepath.Join(dir, comparisonFile))
	os.Remove(filepath.Join(dir, junitFile))
	if report.Comparison != nil {
		if err := atomicfile.Write(filepath.Join(dir, comparisonFile), func(w io.Writer) error { return output.HTML(w, report) }); err != nil {
			return err
		}
	}
	// Where the comparison does not tell the whole story, the record stands in for it.
	if report.Comparison != nil && report.Verdict == r.Verdict {
		if err := atomicfile.Write(filepath.Join(dir, junitFile), func(w io.Writer) error { return output.JUnitSuite(w, report.NewName, report) }); err != nil {
			return err
		}
	}
	return r.Write(dir)
}

// Summarise takes the verdict and the gist of a comparison.
func (r *Record) Summarise(c *compare.Comparison) {
	r.Verdict, r.Headline, r.Levels = c.Verdict, output.Headline(c), levelsOf(c)
	if r.Settled.Alpha > 0 || c.Verdict == compare.Inconclusive { // That no boots could be added matters only then.
		c.Notes, r.Details = append(c.Notes, r.Settled.Notes...), slices.Clone(r.Settled.Notes)
	}
	for _, w := range c.Workloads {
		if problem, _, _ := strings.Cut(w.Problem, "\n"); problem != "" && w.Verdict != compare.Info {
			r.Details = append(r.Details, w.Name+": "+problem)
		}
	}
	for _, f := range output.Notable(c.Workloads...) {
		if f.Verdict == compare.Regression || f.Verdict == compare.Inconclusive {
			r.Details = append(r.Details, f.Workload+" "+output.Sentence(f))
		}
	}
	if more := len(r.Details) - maxDetails; more > 0 {
		r.Details = append(r.Details[:maxDetails], fmt.Sprintf("and %d more", more))
	}
}

// Settled is what became of adding boots, for whoever judges the cell.
type Settled struct {
	// Alpha is the significance level that the looks left, or 0 for all of it.
	Alpha float64  `json:"alpha,omitempty"`
	Notes []string `json:"notes,omitempty"`
}

// level is what a record keeps of a finding.
type level struct {
	Workload  string  `json:"workload"`
	Event     string  `json:"event"`
	Reason    string  `json:"reason"`
	Metric    string  `json:"metric"`
	Unit      string  `json:"unit"`
	Base      float64 `json:"base"`
	New       float64 `json:"new"`
	Regressed bool    `json:"regressed,omitempty"`
}

// levelsOf returns the figures that a pass needs, and any other that regressed.
func levelsOf(c *compare.Comparison) (levels []level) {
	for _, w := range c.Workloads {
		for _, f := range w.Findings {
			if regressed := f.Verdict == compare.Regression; (f.Primary || regressed) && plain.Finite(f.Base+f.New) {
				levels = append(levels, level{w.Name, f.Event, f.Reason, f.Metric, f.Unit, f.Base, f.New, regressed})
			}
		}
	}
	return levels
}
