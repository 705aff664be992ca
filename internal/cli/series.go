package cli

import (
	"cmp"
	"errors"
	"io"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/base/progress"
	"github.com/kvmbench/kvmbench/internal/study/series"
	"github.com/kvmbench/kvmbench/internal/vm/config"
)

func seriesCommand() *cobra.Command {
	var out outputFlags[func(series.Summary, io.Writer) error]
	var policy string
	job := series.Job{Dir: ".", Measure: series.InLab}
	cmd := &cobra.Command{
		Use:   "series RANGE [WORKLOAD|FILE.yaml]...",
		Short: "Build, measure and judge each commit of a patch series",
		Long: `Build and measure each commit of a git range and its base, in a checkout of kvmbench's
own. Judge each commit against the one before, and the whole series against its base.
A commit none of whose changed lines ran is not-exercised, and never a pass.

In a tree of Linux or QEMU it needs no other flag. It picks the labs from the changed
paths, and adds to the quick suite the workloads that reach the changed code. --build
runs in the checkout, and relative paths in --kernel, --qemu and --setup start there.
Measurements are cached, so the same command resumes.

Exit status, of the whole series: 0 pass, 1 regression, 2 error, 3 inconclusive.`,
		Example: `  kvmbench series origin/next..HEAD
  kvmbench series v6.12..HEAD page-fault dirty-ring --format mail
  kvmbench series main..topic vmm.yaml --build 'go build -o vmm .'`,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			words := config.Words(cmd.Flags())
			if len(words) == 0 {
				return errors.New(`name the commits, as in "kvmbench series origin/next..HEAD"`)
			}
			job.Range, job.Options.Workloads, job.Progress = words[0], words[1:], progress.New(cmd.ErrOrStderr())
			job.Judging.Policy, err = readPolicy(policy)
			if err := cmp.Or(err, out.prepare(append(job.Options.Inputs(), policy)...)); err != nil {
				return err
			}
			found, err := job.Do(cmd.Context())
			if err != nil {
				return err
			}
			report := series.Summary{Series: found, Command: repeating(job, found, policy)}
			return conclude(cmd, out.file, found.Verdict, found.Headline(), func(w io.Writer) error { return out.write(report, w) })
		},
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&job.Build, "build", "", "the shell `COMMAND` that builds the tree (default a small kernel, or QEMU)")
	out.register(cmd, series.Formats)
	policyFlag(cmd, &policy)
	f.BoolVar(&job.Fresh, "fresh", false, "build and measure again what the cache has")
	config.Register(f, &job.Options)
	return cmd
}

// repeating returns the command with the commits by their IDs.
func repeating(job series.Job, found *series.Series, policy string) string {
	words := append([]string{"kvmbench", "series", found.Base.Short() + ".." + found.Patches[len(found.Patches)-1].Short()}, job.Options.Args()...)
	for _, value := range [][2]string{{"--build=", job.Build}, {"--policy=", policy}} {
		if value[1] != "" {
			words = append(words, value[0]+value[1])
		}
	}
	return shellquote.Join(plain.MaskWords(words)...)
}
