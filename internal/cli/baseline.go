package cli

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kvmbench/kvmbench/baselines"
	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/judge/likeness"
	"github.com/kvmbench/kvmbench/internal/render/doc"
	"github.com/kvmbench/kvmbench/internal/render/output"
	"github.com/kvmbench/kvmbench/result"
)

const nameUsage = "the baseline's `NAME` (default: from the result's architecture, CPU model and clock)"

func baselineCommand() *cobra.Command {
	store := &baselines.Store{}
	cmd := &cobra.Command{
		Use:   "baseline",
		Short: "Keep baselines, and check results against them",
		Long: `Keep named baselines as plain files, and check results against them.

The store is the folder named by --store or $KVMBENCH_BASELINES. With neither it
is ./baselines, and the lab's shipped baselines stand in for those it lacks.`,
		PersistentPreRun: func(*cobra.Command, []string) { store.Dir = cmp.Or(store.Dir, os.Getenv("KVMBENCH_BASELINES")) },
		// Without these, a misspelt "check" would print the help and exit 0.
		Args: wantArgs(0, 0, "save, check, list or show"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return wantArgs(1, 1, "save, check, list or show")(cmd, nil)
		},
	}
	cmd.PersistentFlags().StringVar(&store.Dir, "store", "", "the `FOLDER` of baselines (default: $KVMBENCH_BASELINES, or else ./baselines)")
	cmd.AddCommand(saveCommand(store), checkCommand(store), listBaselinesCommand(store), showCommand(store))
	return cmd
}

func saveCommand(store *baselines.Store) *cobra.Command {
	var name string
	var add bool
	cmd := &cobra.Command{
		Use:   "save RESULT...",
		Short: "Store one or more runs as a baseline",
		Long: `Store one or more runs of one configuration as a baseline. On hardware, give runs
from five different nights: the spread between them then widens the test. A
baseline that is replaced is kept in the store's folder "replaced".`,
		Example: `  kvmbench baseline save result.json
  kvmbench baseline save --name stable mon.json tue.json wed.json thu.json
  kvmbench baseline save --name stable --add fri.json`,
		Args: wantArgs(1, math.MaxInt, "one or more results"),
		RunE: func(cmd *cobra.Command, args []string) error {
			results, err := readResults(cmd.InOrStdin(), args...)
			if err != nil {
				return err
			}
			name = cmp.Or(name, defaultName(store, results[0].Origin))
			save, earlier := store.Save, []*result.Result(nil)
			if add {
				save = store.Add
				if old, err := store.Load(name); err == nil {
					earlier = append(earlier, old.Result)
				}
			}
			kept, err := save(name, results...)
			if err != nil {
				return err
			}
			saved, err := store.Load(name)
			if err != nil {
				return err
			}
			tell(cmd, likeness.Mixed(append(earlier, results...)))
			if kept != "" {
				tell(cmd, "The baseline that it replaces is kept as "+kept+".")
			}
			tell(cmd, likeness.Single(saved.Result))
			_, err = fmt.Fprintln(cmd.OutOrStdout(), plain.Line(fmt.Sprintf("Saved baseline %s as %s", name, saved.Path)))
			return err
		},
	}
	cmd.Flags().StringVar(&name, "name", "", nameUsage)
	cmd.Flags().BoolVar(&add, "add", false, "add the runs to those that the baseline already has")
	return cmd
}

func listBaselinesCommand(store *baselines.Store) *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the baselines",
		Args:  wantArgs(0, 0, "no arguments"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			names, err := store.Names()
			if err != nil {
				return err
			}
			if len(names) == 0 {
				tell(cmd, `There are no baselines. Save one with "kvmbench baseline save RESULT".`)
				return nil
			}
			rows := [][]string{{"name", "measured", "runs", "workloads", "kernel", "from"}}
			var damaged error
			for _, name := range names {
				b, err := store.Load(name)
				if err != nil {
					damaged = err
					rows = append(rows, []string{name, "unreadable"})
					continue
				}
				r := b.Result
				rows = append(rows, []string{name, day(r), strconv.Itoa(figure.Runs(r)), strconv.Itoa(len(r.Workloads)), r.Origin.Kernel, source(b)})
			}
			_, err = fmt.Fprint(cmd.OutOrStdout(), doc.Columns("llrrll", rows))
			return cmp.Or(err, damaged)
		},
	}
}

func day(r *result.Result) string {
	if r.Created.IsZero() {
		return "-"
	}
	return r.Created.UTC().Format(time.DateOnly)
}

func source(b *baselines.Baseline) string {
	if b.Shipped {
		return "shipped"
	}
	return b.Path
}

func showCommand(store *baselines.Store) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "show [NAME]",
		Short:   "Show a baseline's origin and its primary figures",
		Example: "  kvmbench baseline show stable\n  kvmbench baseline show stable --json | kvmbench report -",
		Args:    wantArgs(0, 1, "a baseline's name"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				var err error
				args, err = store.Names()
				if err != nil {
					return err
				} else if len(args) != 1 {
					return fmt.Errorf("name a baseline; the store has %s", cmp.Or(strings.Join(args, ", "), "none"))
				}
			}
			b, err := store.Load(args[0])
			if err != nil {
				return fmt.Errorf("%w; see \"kvmbench baseline list\"", err)
			}
			if asJSON {
				return b.Result.Write(cmd.OutOrStdout())
			}
			return show(cmd, b)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the baseline as a result file")
	return cmd
}

func show(cmd *cobra.Command, b *baselines.Baseline) error {
	about := [][]string{{"name", b.Name}, {"from", source(b)}, {"measured", day(b.Result)}, {"runs", strconv.Itoa(figure.Runs(b.Result))}}
	for _, field := range likeness.Fields(b.Result.Origin) {
		about = append(about, []string{field.What, field.New})
	}
	c, err := compare.Results(b.Result, b.Result, compare.Options{})
	if err != nil {
		return err
	}
	figures := [][]string{{"workload", "boots", "figure", "value"}}
	for _, w := range c.Workloads {
		if len(w.Findings) == 0 {
			figures = append(figures, []string{w.Name, "0", w.Problem})
		}
		for _, f := range w.Findings {
			if f.Primary {
				figures = append(figures, []string{w.Name, strconv.Itoa(len(f.BaseBoots)), output.Name(f), plain.Value(f.Base, f.Unit)})
			}
		}
	}
	_, err = fmt.Fprint(cmd.OutOrStdout(), doc.Columns("ll", about), "\n", doc.Columns("lrlr", figures))
	tell(cmd, likeness.Single(b.Result))
	return err
}

// defaultName names the baseline for a kind of host. The chip is part of the name
// only where the store has given the usual one to another chip.
func defaultName(store *baselines.Store, origin result.Origin) string {
	usual := baselines.DefaultName(origin)
	if taken, err := store.Load(usual); err != nil || !likeness.OtherChip(taken.Result.Origin, origin) {
		return usual
	}
	origin.CPU += " " + origin.Chip
	return baselines.DefaultName(origin)
}
