package output

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/render/why"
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
		Guest       *jsonGuest           `json:"guest,omitempty"`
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
	return plain.WriteJSON(w, jsonComparison{
		Format: "kvmbench-comparison", Version: 1, Verdict: r.Verdict, Summary: Headline(r.Comparison), Unchecked: r.Unchecked,
		Guest: r.jsonGuest(), Findings: r.jsonFindings(),
		Base: jsonSide{r.BaseName, figure.Runs(r.Base), r.Base.Origin}, New: jsonSide{r.NewName, figure.Runs(r.New), r.New.Origin},
		Workloads: r.Workloads, Differences: append([]compare.Difference{}, r.Differences...), Notes: append([]string{}, r.Notes...), Causes: r.jsonCauses(), Explain: r.explainAny(),
	})
}

// These types are the causes of docs/schema/comparison.schema.json.
type (
	jsonCause struct {
		Workload  string         `json:"workload"`
		Change    float64        `json:"change"`
		Functions []jsonFunction `json:"functions"`
		Costly    []jsonCostly   `json:"costly"`
	}
	jsonFinding struct {
		Function string       `json:"function"`
		Object   string       `json:"object"`
		Through  []string     `json:"through,omitempty"`
		Effects  []jsonEffect `json:"effects"`
		Guest    *jsonShare   `json:"guest_loss_pct,omitempty"`
	}
	jsonEffect struct {
		Workload string         `json:"workload"`
		Cycles   compare.Cycles `json:"cycles"`
		Class    string         `json:"class,omitempty"`
		Count    float64        `json:"count,omitempty"`
		Wait     float64        `json:"wait_ns,omitempty"`
	}
	jsonFunction struct {
		Function string  `json:"function"`
		Object   string  `json:"object"`
		Base     float64 `json:"base"`
		New      float64 `json:"new"`
		Change   float64 `json:"change"`
		LabOnly  float64 `json:"lab_only_change,omitempty"`
		Status   string  `json:"status,omitempty"`
		Caller   string  `json:"caller,omitempty"`
		Source   string  `json:"source,omitempty"`
	}
	jsonCostly struct {
		Class    string  `json:"class"`
		Function string  `json:"function"`
		Object   string  `json:"object"`
		Caller   string  `json:"caller,omitempty"`
		Base     float64 `json:"base"`
		New      float64 `json:"new"`
	}
)

func (r Report) jsonFindings() (findings []jsonFinding) {
	for _, c := range r.causes().Losses {
		f := jsonFinding{Function: c.Name, Object: c.Object, Through: c.Through}
		for _, e := range c.Effects {
			f.Effects = append(f.Effects, jsonEffect{e.Workload, compare.Cycles{Low: math.Round(e.Cycles.Low) + 0, High: math.Round(e.Cycles.High) + 0}, e.Class, e.Count, math.Round(e.Wait)})
		}
		if c.guest != nil {
			f.Guest = inPercent(*c.guest)
		}
		findings = append(findings, f)
	}
	return findings
}

func (r Report) jsonCauses() (causes []jsonCause) {
	round := func(v float64) float64 { return math.Round(v*1e4)/1e4 + 0 }
	for _, e := range r.explained() {
		c, sources := jsonCause{e.Workload, round(e.Change()), []jsonFunction{}, []jsonCostly{}}, why.Sources(e)
		for _, f := range e.Main() {
			c.Functions = append(c.Functions, jsonFunction{
				f.Name, f.Object, round(f.Own[0]), round(f.Own[1]), round(f.Change()), round(f.LabOnly[1] - f.LabOnly[0]), f.Status(), f.Caller, sources[f],
			})
		}
		for _, f := range e.Costly() {
			if f.Changed() && r.costlier(e.Workload, f.Class) {
				c.Costly = append(c.Costly, jsonCostly{f.Class, f.Name, f.Object, f.From, round(f.Count[0]), round(f.Count[1])})
			}
		}
		causes = append(causes, c)
	}
	return causes
}

// causeRecords gives the functions behind the regressions the form of CSV's figures,
// with the event "function". They are never judged.
func (r Report) causeRecords() (records [][]string) {
	add := func(workload, function, metric, unit string, base, next float64, where string) {
		records = append(records, []string{
			plain.Cell(workload), "function", plain.Cell(function), plain.Cell(metric), plain.Field(base, 'f', -1), plain.Field(next, 'f', -1),
			plain.Field(100*(next/base-1), 'f', 3), string(compare.Info), unit, "", "", "", "", "false", "", plain.Cell(where),
		})
	}
	place := func(object, caller string) string {
		if caller == "" {
			return "in " + object
		}
		return fmt.Sprintf("in %s, called from %s", object, caller)
	}
	for _, c := range r.jsonCauses() {
		for _, f := range c.Functions {
			add(c.Workload, f.Function, "instructions", "instructions/op", f.Base, f.New, place(f.Object, f.Caller))
		}
		for _, f := range c.Costly {
			add(c.Workload, f.Function, f.Class, "count/op", f.Base, f.New, place(f.Object, f.Caller))
		}
	}
	return records
}

// CSV writes a line for each figure, for each workload with a problem, for each check that
// was not made, and for the share of its time that a guest would lose.
func CSV(w io.Writer, r Report) error {
	number := func(v float64, digits int) string { return plain.Field(plain.Round(v, digits), 'f', -1) }
	percent := func(fraction float64) string { return plain.Field(100*fraction, 'f', 3) }
	rows := [][]string{{
		"workload", "event", "reason", "metric", "base", "new", "change_pct", "verdict",
		"unit", "low_pct", "high_pct", "threshold_pct", "p", "primary", "boots_needed", "why",
	}}
	for _, check := range r.Unchecked {
		rows = append(rows, []string{"", figure.WorkloadEvent, "unchecked", "evidence", "", "", "", string(compare.Info), "", "", "", "", "", "false", "", plain.Cell(check)})
	}
	if g := r.jsonGuest(); g != nil {
		share := func(event, reason string, loss *jsonShare, why string) {
			loss = cmp.Or(loss, &jsonShare{math.NaN(), math.NaN()})
			rows = append(rows, []string{
				"", event, plain.Cell(reason), "guest_loss", "", "", "", string(compare.Info), "", number(loss.Low, 4), number(loss.High, 4), "", "", "false", "", plain.Cell(why),
			})
		}
		share(figure.GuestEvent, g.Name, g.Loss, g.Summary)
		for _, f := range r.jsonFindings() {
			share("function", f.Function, f.Guest, "in "+f.Object)
		}
	}
	for _, workload := range r.Workloads {
		name := plain.Cell(workload.Name)
		if workload.Problem != "" {
			verdict := workload.Verdict
			if verdict == compare.Regression { // The figures regressed, and this line is about what is missing.
				verdict = compare.Inconclusive
			}
			rows = append(rows, []string{
				name, figure.WorkloadEvent, "evidence", "evidence", "", "", "", string(verdict),
				"", "", "", "", "", "true", "", plain.Cell(workload.Problem),
			})
		}
		for _, f := range workload.Findings {
			threshold, boots := "", ""
			if f.Threshold > 0 {
				threshold = number(100*f.Threshold, 6)
			}
			if f.BootsNeeded > 0 {
				boots = strconv.Itoa(f.BootsNeeded)
			}
			rows = append(rows, []string{
				name, plain.Cell(f.Event), plain.Cell(f.Reason), f.Metric, number(f.Base, 9), number(f.New, 9), percent(f.Change), string(f.Verdict),
				plain.Cell(f.Unit), percent(f.Low), percent(f.High), threshold, plain.Field(f.P, 'g', 3), strconv.FormatBool(f.Primary), boots, plain.Cell(f.Why),
			})
		}
	}
	return csv.NewWriter(w).WriteAll(append(rows, r.causeRecords()...))
}
