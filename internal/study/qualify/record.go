package qualify

import (
	"path/filepath"
	"slices"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/vm/config"
)

// record is what has become of one cell.
type record struct {
	// Fingerprint identifies what the cell measures.
	config.Fingerprint
	// Starts counts the measurements that began, and died without a word.
	Starts int `json:"starts,omitempty"`
	// Measured is true once measuring has ended, well or with Error.
	Measured bool    `json:"measured"`
	Error    string  `json:"error,omitempty"`
	Node     string  `json:"node,omitempty"`
	Seconds  float64 `json:"seconds,omitempty"`
	Settled  settled `json:"settled,omitzero"`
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

// readRecord returns a cell's record, which is empty if there is no sound one.
func readRecord(dir string) record {
	r, err := readJSON[record](filepath.Join(dir, recordFile))
	if err != nil || !slices.ContainsFunc(outcomes, func(o outcome) bool { return o.verdict == r.Verdict }) {
		return record{}
	}
	// The first release stored secrets as they were.
	r.Error, r.Headline = plain.Mask(r.Error), plain.Mask(r.Headline)
	for i := range r.Details {
		r.Details[i] = plain.Mask(r.Details[i])
	}
	return *r
}

func (r record) write(dir string) error { return writeJSON(filepath.Join(dir, recordFile), r) }
