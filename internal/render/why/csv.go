package why

import (
	"encoding/csv"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/kvmbench/kvmbench/internal/arch/instruction"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/profile"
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
