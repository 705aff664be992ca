package cli

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/host/settings"
	"github.com/kvmbench/kvmbench/internal/render/output"
	"github.com/kvmbench/kvmbench/internal/study/qualify"
	"github.com/kvmbench/kvmbench/internal/study/qualify/night"
	"github.com/kvmbench/kvmbench/internal/study/qualify/plan"
)

// qualifyFlags are the flags of "qualify".
type qualifyFlags struct {
	qualify.Options
	slurm  qualify.Slurm
	on     string
	dryRun bool
}

func qualifyCommand() *cobra.Command {
	var q qualifyFlags
	cmd := &cobra.Command{
		Use:   "qualify PLAN",
		Short: "Run and judge a matrix of hosts, kernels, QEMUs, settings and suites",
		Long: `Expand the matrix in a YAML plan, run each cell, judge it against its baseline,
and write one folder with the results, console logs, junit.xml, summary.md,
metrics.prom and index.html. A broken cell does not stop the others. After a kill
or a reboot, the same command resumes without repeating finished cells.

A small plan:

  hosts: [amd64, arm64]              # labs; hardware is written {name: NAME}
  kernels:
    - {name: stable, kernel: "linux-image-cloud-{arch}"}
    - {name: next, kernel: "linux-image-6.12-cloud-{arch}"}
  suites: [quick]

Exit status: 0 pass, 1 a cell regressed, 2 error or a broken cell, 3 inconclusive
or waiting for a reboot.`,
		Example: `  kvmbench qualify plan.yaml --dry-run
  kvmbench qualify plan.yaml --save-baselines
  kvmbench qualify plan.yaml --shard 2/3 -o shard2
  kvmbench qualify plan.yaml --on slurm --sbatch=--partition=perf`,
		Args: wantArgs(1, 1, "one plan"),
		RunE: q.run,
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVarP(&q.Output, "output", "o", "", "write to, or resume, the folder `DIR` (default a new night)")
	f.StringVar(&q.Nights, "nights", "nights", "without -o, resume DIR/latest if it is unfinished and under ten hours old, or else write to `DIR`/DATE")
	f.BoolVarP(&q.dryRun, "dry-run", "n", false, "check the plan and show its cells")
	f.BoolVar(&q.OnlyResume, "resume", false, "never begin a run: finish the latest night if it is unfinished, or take up the folder of -o")
	f.BoolVar(&q.SaveBaselines, "save-baselines", false, "make the baselines that are missing from this run")
	f.StringSliceVar(&q.Part.Hosts, "host", nil, "take only the cells of the hosts with these `NAMES`")
	f.Func("shard", "take only the share `I/N` of the cells, counting from 1", q.setShard)
	f.StringVar(&q.Label, "label", "", "a `TEXT` such as the build's number; merge refuses shards whose labels differ")
	choice(cmd, &q.on, "on", "", "local", "run the cells on `ENGINE`", []string{"local", "slurm"})
	f.StringArrayVar(&q.slurm.Args, "sbatch", nil, "one more `ARG` for sbatch; repeat the flag for each")
	f.DurationVar(&q.slurm.Wait, "slurm-wait", 6*time.Hour, "give up the queued cells when no job has started or ended for this long")
	cmd.MarkFlagsMutuallyExclusive("output", "nights")
	return cmd
}

func (q *qualifyFlags) setShard(text string) error {
	index, count, _ := strings.Cut(text, "/")
	q.Part.Shard, _ = strconv.Atoi(index) // What is no number is 0, and refused.
	q.Part.Shards, _ = strconv.Atoi(count)
	if q.Part.Shard < 1 || q.Part.Shard > q.Part.Shards {
		return errors.New("give I/N with I from 1 to N, such as 2/3")
	}
	return nil
}

func (q *qualifyFlags) run(cmd *cobra.Command, args []string) (err error) {
	q.on = strings.ToLower(q.on)
	switch {
	case q.on == "slurm":
		q.Slurm = &q.slurm
	case q.on != "local":
		return fmt.Errorf("cannot run on %q; choose local or slurm, or split the plan with --shard for any other engine", q.on)
	case cmd.Flags().Changed("sbatch") || cmd.Flags().Changed("slurm-wait"):
		return errors.New("--sbatch and --slurm-wait need --on slurm")
	}
	q.Plan, err = plan.Read(args[0])
	if err != nil {
		return err
	}
	slices.Sort(q.Part.Hosts)
	q.Progress, q.Resume = cmd.ErrOrStderr(), thisCommand()
	if q.dryRun {
		text, warnings, err := qualify.DryRun(q.Options)
		fmt.Fprint(cmd.OutOrStdout(), text)
		for _, warning := range warnings {
			fmt.Fprintln(q.Progress, "Warning:", plain.Lines(warning))
		}
		return err
	}
	report, err := qualify.Run(cmd.Context(), q.Options)
	if errors.Is(err, qualify.ErrNothingToResume) && q.Output == "" { // As at most boots.
		fmt.Fprintln(q.Progress, "There is no unfinished run to resume.")
		return nil
	}
	return finishNight(cmd.OutOrStdout(), report, err)
}

// thisCommand returns a shell command that resumes this one from anywhere, however late.
func thisCommand() string {
	dir, _ := os.Getwd() // Without them, the command is as good as it can be.
	program, _ := os.Executable()
	words := append([]string{program}, os.Args[1:]...)
	if !slices.Contains(words, "--resume") {
		words = append(words, "--resume")
	}
	return shellquote.Join("cd", dir) + " && " + shellquote.Join(words...)
}

// finishNight prints a report, if there is one, and returns the command's status.
func finishNight(w io.Writer, report *night.Summary, err error) error {
	if report != nil {
		fmt.Fprint(w, report.Text())
	}
	if err != nil {
		return err
	}
	return output.Status(report.Verdict())
}

func jobCommand() *cobra.Command {
	return &cobra.Command{
		Use:    qualify.JobCommand + " FOLDER",
		Short:  `Measure one cell for "qualify --on slurm"`,
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return qualify.RunJob(cmd.Context(), args[0], cmd.ErrOrStderr())
		},
	}
}

func mergeCommand() *cobra.Command {
	var output string
	var partial bool
	cmd := &cobra.Command{
		Use:   "merge SHARD...",
		Short: "Join the shards of a plan into one report",
		Long: `Join the folders that "kvmbench qualify" wrote with --shard or --host into one
folder, as if the whole plan had run there. A folder that holds the shards' folders
stands for them all. A missing, repeated or foreign shard is an error.

Exit status: as for "kvmbench qualify".`,
		Example: `  kvmbench merge shard1 shard2 shard3 -o nights/2027-03-01`,
		Args:    wantArgs(1, math.MaxInt, "the folders of the shards"),
		RunE: func(cmd *cobra.Command, args []string) error {
			report, err := night.Merge(args, output, partial)
			return finishNight(cmd.OutOrStdout(), report, err)
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "merged", "write to the folder `DIR`")
	cmd.Flags().BoolVar(&partial, "partial", false, "write the report although shards are missing; the exit status is still 2")
	return cmd
}

func restoreCommand() *cobra.Command {
	var forget bool
	cmd := &cobra.Command{
		Use:   "restore",
		Short: "Put back the host's settings that a killed qualify left changed",
		Long: `A plan with "change-host: true" changes a real host for the length of a cell, and
keeps a journal of how to undo that. If kvmbench could not undo it, as after a
power cut, this command does. "kvmbench qualify" also does so when it starts.

Exit status: 0 the host has its usual settings, 2 it has not.`,
		Example: "  sudo kvmbench restore",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			left, err := settings.Restore(cmd.Context(), forget, cmd.ErrOrStderr())
			if err == nil && !left {
				fmt.Fprintln(cmd.ErrOrStderr(), "There is nothing to put back.")
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&forget, "forget", false, "throw the journal away and change nothing, once you have put the host back by hand")
	return cmd
}
