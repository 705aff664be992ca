package output

import (
	"fmt"
	"math"
	"slices"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/profile"
	"github.com/kvmbench/kvmbench/internal/render/doc"
	"github.com/kvmbench/kvmbench/internal/render/why"
	"github.com/kvmbench/kvmbench/result"
)

// explained returns the explanation of each workload that regressed and has a profile on both sides.
func (r Report) explained() (all []*profile.Explanation) {
	for _, w := range r.Workloads {
		// A VM's start is not in its workload's profile.
		if w.Verdict != compare.Regression || !r.regressed(w.Name, func(f compare.Finding) bool { return f.Metric != figure.Start }) {
			continue
		}
		if e := profile.Stored(r.Base, r.New, w.Name); e != nil {
			all = append(all, e)
		}
	}
	return all
}

// costlier reports whether a class of costly instructions or calls regressed in a workload.
func (r Report) costlier(workload, class string) bool {
	return r.regressed(workload, func(f compare.Finding) bool { return f.Event == result.Costly && f.Reason == class })
}

func (r Report) regressed(workload string, in func(compare.Finding) bool) bool {
	i := slices.IndexFunc(r.Workloads, func(w compare.Workload) bool { return w.Name == workload })
	return failed(r.Workloads[i], in)
}

// functions lists every function behind the regressions, and on a page shows each one's profile.
func (r Report) functions(page bool) doc.Doc {
	explained := r.explained()
	if len(explained) == 0 {
		return nil
	}
	d := doc.Doc{why.Costly(explained, r.costlier, false), why.Functions(explained, true), why.Waits(explained...)}
	if page {
		return doc.Doc{doc.Section{Title: "Every function that changed", Foldable: true, Blocks: d}, why.Details(explained[:min(len(explained), maxPageWorkloads)], false)}
	}
	return d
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
