package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/kvmbench/kvmbench/baselines"
	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/atomicfile"
	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/base/progress"
	"github.com/kvmbench/kvmbench/internal/judge/likeness"
	"github.com/kvmbench/kvmbench/internal/study/settle"
	"github.com/kvmbench/kvmbench/internal/vm/config"
)

// check is the flags of "baseline check".
type check struct {
	judging
	store           *baselines.Store
	name, keep      string
	advise, confirm bool
	budget          int
	given           config.Options
}

func checkCommand(store *baselines.Store) *cobra.Command {
	c := check{store: store}
	cmd := &cobra.Command{
		Use:   "check RESULT",
		Short: "Judge a result against a baseline",
		Long: `Judge a result against a baseline, as "kvmbench compare" would.

Exit status: 0 pass, 1 regression, 2 error, incomparable or no baseline, 3 inconclusive.

--advise is for a fresh clone. A shipped baseline then gates only when the kernel,
QEMU and emulator are the builds that it was measured with, and having no baseline
for this kind of host is not an error. It changes nothing for your own baselines.

--confirm takes no program, script, path or secret from the result. Where the result
was measured with one, give its flag again.`,
		Example: `  kvmbench baseline check result.json
  kvmbench baseline check result.json --name stable --confirm --format junit -o verdict.xml`,
		Args: wantArgs(1, 1, "one result"),
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd, args[0]) },
	}
	c.register(cmd)
	cmd.Flags().StringVar(&c.name, "name", "", nameUsage)
	cmd.Flags().BoolVar(&c.advise, "advise", false, "treat a shipped baseline of other builds, or the lack of one, as advice and exit 0")
	cmd.Flags().BoolVar(&c.confirm, "confirm", false, "with the result's own flags, measure again what regressed, and add boots of what is unsettled")
	cmd.Flags().IntVar(&c.budget, "max-boots", 0, "with --confirm, "+settle.BudgetUsage)
	cmd.Flags().StringVar(&c.keep, "keep", "", "with --confirm, write the result with the further measurements to `FILE`")
	config.RegisterGiven(cmd.Flags(), &c.given, "with --confirm, ")
	return cmd
}

func (c *check) run(cmd *cobra.Command, path string) error {
	switch given := c.given.Args(); {
	case c.keep != "" && !c.confirm:
		return errors.New("--keep saves what --confirm measures; give both")
	case c.budget != 0 && !c.confirm:
		return errors.New("--max-boots limits what --confirm measures; give both")
	case len(given) > 0 && !c.confirm:
		return errors.New(strings.Split(given[0], "=")[0] + " is for what --confirm measures; give both")
	case atomicfile.Same(c.keep, c.file):
		return errors.New("--keep and -o name the same file; give each its own")
	}
	results, err := readResults(cmd.InOrStdin(), path)
	if err := cmp.Or(settle.CheckBudget(c.budget), err); err != nil {
		return err
	}
	next := results[0]
	base, err := c.store.Load(cmp.Or(c.name, defaultName(c.store, next.Origin)))
	if errors.Is(err, baselines.ErrNotFound) {
		err = fmt.Errorf("%w; if this result is a good one, save it with:\n  %s", err, c.saveCommand(path))
		if c.advise && c.store.Dir == "" && c.name == "" {
			tell(cmd, "No verdict: "+err.Error())
			return likeness.Finished(next)
		}
	}
	if err != nil {
		return err
	}
	inputs := append(c.given.Inputs(), path, base.Path, c.policy)
	if err := cmp.Or(c.prepare(inputs...), atomicfile.Check(c.keep, inputs...)); err != nil {
		return err
	}
	comparison, err := compare.Results(base.Result, next, c.options)
	var others string
	if base.Shipped {
		others = strings.Join(likeness.Builds(base.Result.Origin, next.Origin), ", ")
	}
	advice := c.advise && others != ""
	if err != nil && advice {
		tell(cmd, "No verdict against the shipped baseline: "+err.Error())
		return likeness.Finished(next)
	} else if err != nil {
		return err
	}
	if c.confirm && !advice {
		comparison, err = settle.Confirm(cmd.Context(), comparison, c.options, c.given, c.budget, progress.New(cmd.ErrOrStderr()))
		if err == nil && c.keep != "" && comparison.New != next {
			err = comparison.New.WriteFile(c.keep)
		}
		if err != nil {
			return err
		}
	}
	if note := likeness.Single(base.Result); note != "" {
		comparison.Notes = append(comparison.Notes, note)
	}
	if others != "" {
		comparison.Notes = append(comparison.Notes, "The shipped baseline was measured with another "+others+".")
	}
	if err := c.finish(cmd, comparison, "baseline "+base.Name, path); !advice || err != nil && !errors.As(err, new(fault.Status)) {
		return err
	}
	tell(cmd, "\nThis comparison is advice and does not gate. To gate on your own builds, save a baseline:\n  "+c.saveCommand(path))
	return likeness.Finished(next)
}

func (c *check) saveCommand(path string) string {
	words := []string{"kvmbench", "baseline", "save", path}
	if c.store.Dir != "" {
		words = append(words, "--store", c.store.Dir)
	}
	if c.name != "" {
		words = append(words, "--name", c.name)
	}
	return shellquote.Join(words...)
}
