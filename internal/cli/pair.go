package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kvmbench/kvmbench/internal/base/atomicfile"
	"github.com/kvmbench/kvmbench/internal/base/progress"
	"github.com/kvmbench/kvmbench/internal/study/ab"
	"github.com/kvmbench/kvmbench/internal/vm/config"
)

// pairFlags are the flags of a command that measures two configurations.
type pairFlags struct {
	both         config.Options
	own          [2]string
	format, file string
	all          bool
}

func (p *pairFlags) register(cmd *cobra.Command, formats []string) {
	f := cmd.Flags()
	f.SortFlags = false
	for i, name := range ab.Names {
		f.StringVar(&p.own[i], name, "", "the `FLAGS` of \"kvmbench run\" for the "+name+" side alone")
	}
	f.StringVar(&p.format, "format", "text", fmt.Sprintf("output `FORMAT`, one of %v", formats))
	f.StringVarP(&p.file, "output", "o", "", "write to `FILE` instead of standard output")
	f.BoolVar(&p.all, "all", false, "list everything, not only what changed most")
	config.Register(f, &p.both)
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
}

// place returns the two configurations, ready to measure. Close them.
func (p *pairFlags) place(cmd *cobra.Command, inputs ...string) (*ab.Pair, error) {
	if !cmd.Flags().Changed("base") && !cmd.Flags().Changed("new") {
		return nil, errors.New("say how the sides differ, as in --new='--kernel ~/linux'; --new='' measures one configuration twice")
	}
	var sides [2]config.Options
	for i, text := range p.own {
		own, err := ab.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("--%s: %w", ab.Names[i], err)
		}
		sides[i] = p.both.With(own)
	}
	if err := atomicfile.Check(p.file, slices.Concat(inputs, sides[0].Inputs(), sides[1].Inputs())...); err != nil {
		return nil, err
	}
	return ab.Place(cmd.Context(), sides[0], sides[1], progress.New(cmd.ErrOrStderr()))
}

func (p *pairFlags) print(cmd *cobra.Command, write func(io.Writer) error) error {
	if p.file != "" {
		return atomicfile.Write(p.file, write)
	}
	return write(cmd.OutOrStdout())
}
