package compare

import (
	"encoding/json"
	"math"

	"github.com/kvmbench/kvmbench/internal/base/plain"
)

// storedFinding is a finding of docs/schema/comparison.schema.json.
type storedFinding struct {
	Workload    string   `json:"workload"`
	Event       string   `json:"event"`
	Reason      string   `json:"reason"`
	Metric      string   `json:"metric"`
	Label       string   `json:"label,omitempty"`
	Unit        string   `json:"unit"`
	Base        number   `json:"base"`
	New         number   `json:"new"`
	Change      number   `json:"change_pct"`
	Low         number   `json:"low_pct"`
	High        number   `json:"high_pct"`
	Threshold   number   `json:"threshold_pct,omitempty"`
	P           number   `json:"p"`
	Primary     bool     `json:"primary"`
	Verdict     Verdict  `json:"verdict"`
	Why         string   `json:"why"`
	BootsNeeded int      `json:"boots_needed,omitempty"`
	BaseBoots   []number `json:"base_boots"`
	NewBoots    []number `json:"new_boots"`
}

// MarshalJSON writes the finding as "kvmbench compare --format json" does: with
// nine digits, changes in percent, and null for what is unknown or infinite.
func (f Finding) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedFinding{
		f.Workload, f.Event, f.Reason, f.Metric, f.Label, f.Unit, number(f.Base), number(f.New),
		number(100 * f.Change), number(100 * f.Low), number(100 * f.High), number(100 * f.Threshold), number(f.P),
		f.Primary, f.Verdict, f.Why, f.BootsNeeded, convert[number](f.BaseBoots), convert[number](f.NewBoots),
	})
}

// UnmarshalJSON reads what [Finding.MarshalJSON] writes.
func (f *Finding) UnmarshalJSON(data []byte) error {
	var s storedFinding
	err := json.Unmarshal(data, &s)
	if s.Base == 0 && s.New > 0 && s.Metric != MetricCycles {
		s.Change = number(math.Inf(1))
	}
	*f = Finding{
		s.Workload, s.Event, s.Reason, s.Metric, s.Label, s.Unit, float64(s.Base), float64(s.New), convert[float64](s.BaseBoots), convert[float64](s.NewBoots),
		float64(s.Change / 100), float64(s.Low / 100), float64(s.High / 100), float64(s.P), float64(s.Threshold / 100), s.Primary, s.Verdict, s.Why, s.BootsNeeded,
	}
	return err
}

func convert[To, From ~float64](values []From) []To {
	converted := make([]To, len(values))
	for i, v := range values {
		converted[i] = To(v)
	}
	return converted
}

// number is null where JSON has no number.
type number float64

func (n number) MarshalJSON() ([]byte, error) {
	if !plain.Finite(float64(n)) {
		return []byte("null"), nil
	}
	return json.Marshal(plain.Round(float64(n), 9))
}

func (n *number) UnmarshalJSON(data []byte) error {
	*n = number(math.NaN()) // Decoding null leaves it so.
	return json.Unmarshal(data, (*float64)(n))
}
