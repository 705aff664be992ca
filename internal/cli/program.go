package cli

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/workloads"
)

// takeProgram makes the words after "--" a workload of their own, and returns them.
// Words that name workloads there are left to mean those.
func takeProgram(o *config.Options, flags *pflag.FlagSet) []string {
	dash := flags.ArgsLenAtDash()
	if dash < 0 || dash == flags.NArg() || namesWorkload(o, flags.Arg(dash)) {
		return nil
	}
	words := flags.Args()[dash:]
	program := catalog.ForProgram(words)
	o.Custom, o.Workloads = append(o.Custom, workloads.Custom(program)), o.Workloads[:max(0, len(o.Workloads)-len(words))]
	if len(o.Workloads) > 0 {
		o.Workloads = append(o.Workloads, program.Name)
	}
	return words
}

func namesWorkload(o *config.Options, word string) bool {
	if catalog.IsShipped(word) || slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(word))) {
		return true
	}
	if !strings.Contains(word, "/") {
		known, _ := catalog.Select(nil, "", o.WorkloadFiles, o.Tests) // The run reports a bad file.
		return slices.ContainsFunc(known, func(w *catalog.Workload) bool { return strings.EqualFold(w.Name, word) })
	}
	_, err := catalog.ReadFile(word)
	return err == nil
}
