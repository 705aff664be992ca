package why

import (
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	pprof "github.com/google/pprof/profile"

	"github.com/kvmbench/kvmbench/internal/arch/instruction"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/profile"
	"github.com/kvmbench/kvmbench/result"
)

const csvColumns = "function,change_ns,base_ns,new_ns,base_calls,new_calls,status,caller,net_change_ns,object,workload,lab_only_change_ns,costly,source,causes_low_cycles,causes_high_cycles"

func writeCSV(w io.Writer, explained []*profile.Explanation, _ bool) error {
	number := func(v float64) string { return strconv.FormatFloat(math.Round(v*100)/100+0, 'f', -1, 64) }
	rows := [][]string{strings.Split(csvColumns, ",")}
	for _, e := range explained {
		costly, source := map[*profile.Function][]string{}, Sources(e)
		for _, c := range e.Costly() {
			if c.Changed() {
				costly[c.Function] = append(costly[c.Function], c.Class+"="+number(c.Rise()))
			}
		}
		caused := map[*profile.Function]instruction.Cycles{}
		if (view{e}).weighed() {
			for _, c := range e.Causes() {
				caused[c.Function] = c.Cycles
			}
		}
		for _, f := range e.Functions {
			rows = append(rows, []string{
				plain.Cell(f.Name), number(f.Change()), number(f.Own[0]), number(f.Own[1]), number(f.Calls[0]), number(f.Calls[1]),
				f.Status(), plain.Cell(f.Caller), number(f.Net), plain.Cell(f.Object), plain.Cell(e.Workload), number(change(f.LabOnly)),
				plain.Cell(strings.Join(costly[f], " ")), plain.Cell(source[f]), number(caused[f].Low), number(caused[f].High),
			})
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// Sources returns, for each function that has one, its own source line that changed most.
func Sources(e *profile.Explanation) map[*profile.Function]string {
	found, most := map[*profile.Function]string{}, map[*profile.Function]float64{}
	for _, l := range e.Lines() {
		if along := l.Change * l.In.Change(); along > most[l.In] {
			found[l.In], most[l.In] = l.At, along
			if l.InAt != "" {
				found[l.In] = l.InAt
			}
		}
	}
	return found
}

// writePprof writes one operation of each workload, with three values: the base
// side's, the new side's and the change.
func writePprof(w io.Writer, explained []*profile.Explanation, _ bool) error {
	unit := "nanoseconds"
	if (view{explained[0]}).instructions() {
		unit = "count"
	}
	b := pprofBuilder{
		Profile: pprof.Profile{
			SampleType:        []*pprof.ValueType{{Type: "base", Unit: unit}, {Type: "new", Unit: unit}, {Type: "change", Unit: unit}},
			DefaultSampleType: "change",
		},
		mappings: map[string]*pprof.Mapping{}, functions: map[[2]string]*pprof.Function{}, locations: map[string]*pprof.Location{},
	}
	for _, e := range explained {
		b.Comments = append(b.Comments, view{e}.headline())
		for side := range e.Sides {
			b.addSide(e, side)
		}
	}
	return b.Write(w)
}

type pprofBuilder struct {
	pprof.Profile
	mappings  map[string]*pprof.Mapping
	functions map[[2]string]*pprof.Function
	locations map[string]*pprof.Location
}

func (b *pprofBuilder) addSide(e *profile.Explanation, side int) {
	// Values are whole numbers. Carrying what rounding leaves keeps each function's sum right.
	carried := map[*profile.Function]float64{}
	files := e.Sides[side].Files
	e.Roots[side].Walk(func(c *profile.Call) {
		add := func(amount float64, places []result.Place) {
			value := math.Round(carried[c.Of] + amount)
			carried[c.Of] += amount - value
			if value == 0 {
				return
			}
			s := &pprof.Sample{Value: make([]int64, 3), Label: map[string][]string{"workload": {e.Workload}}}
			s.Value[side], s.Value[2] = int64(value), int64(value)*[2]int64{-1, 1}[side]
			if side == 0 { // With this label, pprof gives changes as shares of the base.
				s.Label["pprof::base"] = []string{"true"}
			}
			s.Location = []*pprof.Location{b.location(c, places, files)}
			for caller := c.Caller; caller.Of != nil; caller = caller.Caller {
				s.Location = append(s.Location, b.location(caller, nil, files))
			}
			b.Sample = append(b.Sample, s)
		}
		rest := c.Instructions
		for _, l := range c.Lines {
			add(l.Instructions, l.Places)
			rest -= l.Instructions
		}
		add(rest, nil)
	})
}

func (b *pprofBuilder) location(c *profile.Call, places []result.Place, files []string) *pprof.Location {
	lines := []pprof.Line{{Function: b.function(c.Function, "")}}
	if len(places) > 0 {
		lines = nil
	}
	key := c.Of.Object + " " + c.Function
	for _, p := range slices.Backward(places) {
		lines = append(lines, pprof.Line{Function: b.function(p.Function, files[p.File]), Line: int64(p.Line)})
		key += fmt.Sprint(" ", p.Function, " ", files[p.File], " ", p.Line)
	}
	if b.mappings[c.Of.Object] == nil {
		m := &pprof.Mapping{ID: uint64(len(b.Mapping) + 1), File: c.Of.Object, HasFunctions: true, HasFilenames: true, HasLineNumbers: true, HasInlineFrames: true}
		b.mappings[m.File], b.Mapping = m, append(b.Mapping, m)
	}
	if b.locations[key] == nil {
		b.locations[key] = &pprof.Location{ID: uint64(len(b.Location) + 1), Mapping: b.mappings[c.Of.Object], Line: lines}
		b.Location = append(b.Location, b.locations[key])
	}
	return b.locations[key]
}

func (b *pprofBuilder) function(name, file string) *pprof.Function {
	key := [2]string{name, file}
	if b.functions[key] == nil {
		b.functions[key] = &pprof.Function{ID: uint64(len(b.Function) + 1), Name: name, Filename: file}
		b.Function = append(b.Function, b.functions[key])
	}
	return b.functions[key]
}
