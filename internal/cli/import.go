package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kvmbench/kvmbench/internal/base/atomicfile"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/base/progress"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/judge/likeness"
	"github.com/kvmbench/kvmbench/internal/render/report"
	"github.com/kvmbench/kvmbench/internal/trace/file"
	"github.com/kvmbench/kvmbench/result"
)

type importer struct {
	file.Import
	output string
}

func importCommand() *cobra.Command {
	i := &importer{}
	cmd := &cobra.Command{
		Use:   "import FILE... -o FILE",
		Short: "Turn traces into a result that can be compared",
		Long: `Turn traces into a result that "kvmbench compare" takes. Each file is one boot,
and a verdict needs several boots a side.

A file is a perf.data, a trace.dat, trace text, a pasted table or the output of
"kvmbench record". It may be compressed, and "-" is standard input.`,
		Example: `  kvmbench import old-*.data -o old.json
  kvmbench import new-*.data -o new.json
  kvmbench compare old.json new.json`,
		RunE: i.run,
	}
	flags := cmd.Flags()
	flags.StringVarP(&i.output, "output", "o", "-", "write the result to `FILE`; - is standard output")
	flags.StringVar(&i.Workload, "workload", file.Workload, "the workload's `NAME` in the result")
	flags.StringVar(&i.Formats, "formats", "", "event formats from `FILE`, for a recording that was killed")
	flags.Var(&i.Window, "window", "how long each pasted table took, as `TIME`: seconds, or such as 2m")
	flags.IntSliceVarP(&i.PIDs, "pid", "p", nil, "keep only these processes or threads (`PID,...`)")
	flags.IntSliceVar(&i.VCPUs, "vcpu", nil, "keep only these vCPUs (`N,...`)")
	return cmd
}

func (i *importer) run(cmd *cobra.Command, paths []string) error {
	switch {
	case len(paths) == 0:
		return errors.New("name the traces to import, as in: kvmbench import perf.data.guest -o result.json")
	case strings.TrimSpace(i.Workload) == "":
		return errors.New("--workload needs a name")
	}
	if err := atomicfile.Check(i.output, append(paths, i.Formats)...); err != nil {
		return err
	}
	line := progress.New(cmd.ErrOrStderr())
	defer line.Clear()
	i.Stdin, i.Unlike, i.Reading = cmd.InOrStdin(), unlikeSides, line.Reading
	i.Read = func(path string, boot result.Boot) { warn(line, path+": ", boot) }
	imported, err := i.Run(cmd.Context(), paths)
	if err == nil {
		err = cmp.Or(cmd.Context().Err(), likeness.Fits(imported)) // Ctrl-C also ends the writer of a pipe, which looks like the trace's end.
	}
	if err != nil {
		return err
	}
	if err := emit(cmd, i.output, imported.Write); err != nil || i.output == "-" {
		return err
	}
	boots := imported.Workloads[0].Boots
	held := plain.Plural(len(boots), "boot")
	if exits := figure.CountExits(boots...); exits > 0 {
		held = plain.Count(exits) + " exits in " + held
	}
	line.Note(fmt.Sprintf("Wrote %s: %s.", i.output, held))
	return nil
}

// warn prints a boot's caveats.
func warn(line *progress.Line, prefix string, boot result.Boot) {
	for _, warning := range boot.Warnings {
		line.Note("warning: " + prefix + warning)
	}
	if lost := boot.Losses.Lost; lost > 0 {
		line.Note(fmt.Sprintf("warning: %s%s events were lost, so the counts are too low; record again with larger buffers (-m)", prefix, plain.Count(lost)))
	} else if boot.Losses.Gaps == 0 && figure.Holed(&boot) {
		line.Note(fmt.Sprintf("warning: %smany exits could not be paired with an entry (%s), so no comparison will pass on this boot", prefix, report.DescribeLosses(boot.Losses)))
	}
}
