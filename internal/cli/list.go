package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/render/doc"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/workloads"
)

func listCommand() *cobra.Command {
	var format string
	var long bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Show the workloads, and with --long what each measures and where it runs",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch format {
			case "json":
				return plain.WriteJSON(cmd.OutOrStdout(), workloads.All())
			case "text":
				text := listGroups()
				if long {
					text = listText()
				}
				_, err := fmt.Fprint(cmd.OutOrStdout(), text)
				return err
			}
			return fmt.Errorf("there is no format %q; choose text or json", format)
		},
	}
	cmd.Flags().StringVar(&format, "format", "text", "text or json")
	cmd.Flags().BoolVarP(&long, "long", "l", false, "give each workload a line, with its operation and where it runs")
	return cmd
}

func listGroups() string {
	rows := [][]string{{"FOR", "WORKLOADS"}}
	for _, w := range workloads.All() {
		i := slices.IndexFunc(rows, func(row []string) bool { return row[0] == w.Group })
		if i < 0 {
			i, rows = len(rows), append(rows, []string{w.Group, ""})
		}
		rows[i][1] = strings.TrimSpace(rows[i][1] + " " + w.Name)
		if slices.Contains(w.Suites, "quick") {
			rows[i][1] += "*"
		}
	}
	return doc.Columns("ll", rows) + "\nA star marks the quick suite. The full suite has them all.\n\"kvmbench list --long\" says what each measures and where it runs.\n"
}

func listText() string {
	heading, align := []string{"WORKLOAD", "SUITE"}, "lll"
	for _, lab := range machine.Labs {
		heading, align = append(heading, lab.Name), align+"l"
	}
	rows := [][]string{append(heading, "ONE OPERATION IS")}
	for _, w := range workloads.All() {
		row := []string{w.Name, w.Suites[0]}
		for _, lab := range machine.Labs {
			if catalog.Shipped(w.Name).Unsupported(lab.Arch.Name, catalog.LacksOf(lab)...) == "" {
				row = append(row, "yes")
			} else {
				row = append(row, "-")
			}
		}
		rows = append(rows, append(row, w.Measures))
	}
	return doc.Columns(align, rows) + "\nA dash means unsupported in that lab, and on hosts like it. The full suite includes the quick one.\n"
}
