package output

import (
	"io"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/result"
)

// These types are docs/schema/comparison.schema.json.
type (
	jsonComparison struct {
		Format      string               `json:"format"`
		Version     int                  `json:"version"`
		Verdict     compare.Verdict      `json:"verdict"`
		Summary     string               `json:"summary"`
		Unchecked   []string             `json:"unchecked,omitempty"`
		Findings    []jsonFinding        `json:"findings,omitempty"`
		Base        jsonSide             `json:"base"`
		New         jsonSide             `json:"new"`
		Workloads   []compare.Workload   `json:"workloads"`
		Differences []compare.Difference `json:"differences"`
		Notes       []string             `json:"notes"`
		Causes      []jsonCause          `json:"causes,omitempty"`
		Explain     string               `json:"explain,omitempty"`
	}
	jsonSide struct {
		Name   string        `json:"name"`
		Runs   int           `json:"runs"`
		Origin result.Origin `json:"origin"`
	}
)

// JSON writes the whole comparison.
func JSON(w io.Writer, r Report) error {
	doc := jsonComparison{
		Format: "kvmbench-comparison", Version: 1, Verdict: r.Verdict, Summary: Headline(r.Comparison), Unchecked: r.Unchecked, Findings: r.jsonFindings(),
		Base: jsonSide{r.BaseName, figure.Runs(r.Base), r.Base.Origin}, New: jsonSide{r.NewName, figure.Runs(r.New), r.New.Origin},
		Workloads: r.Workloads, Differences: append([]compare.Difference{}, r.Differences...), Notes: append([]string{}, r.Notes...), Causes: r.jsonCauses(), Explain: r.explainAny(),
	}
	encoder := plain.NewEncoder(w)
	encoder.SetIndent("", " ")
	return encoder.Encode(doc)
}
