package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/atomicfile"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/judge/likeness"
	"github.com/kvmbench/kvmbench/internal/render/doc"
	"github.com/kvmbench/kvmbench/internal/render/output"
	"github.com/kvmbench/kvmbench/result"
)

// outputFlags are --format and -o. W is the type of the function that writes a format.
type outputFlags[W any] struct {
	formats      doc.Formats[W]
	format, file string
	// write is set by prepare.
	write W
}

func (o *outputFlags[W]) register(cmd *cobra.Command, formats doc.Formats[W]) {
	o.formats = formats
	choice(cmd, &o.format, "format", "", "text", "output `FORMAT`", formats.Names())
	cmd.Flags().StringVarP(&o.file, "output", "o", "", "write to `FILE` instead of standard output")
}

// prepare refuses, before any long work, an unknown format and a file that cannot be
// written or is one of the inputs.
func (o *outputFlags[W]) prepare(inputs ...string) (err error) {
	o.write, err = o.formats.Lookup(o.format)
	return cmp.Or(err, atomicfile.Check(o.file, inputs...))
}

// emit gives write a file, which it replaces only if write succeeds, or else standard output.
func emit(cmd *cobra.Command, path string, write func(io.Writer) error) error {
	if path == "" || path == "-" {
		return write(cmd.OutOrStdout())
	}
	var failure error
	err := atomicfile.Write(path, func(out io.Writer) error {
		failure = write(out)
		return failure
	})
	if file, ok := errors.AsType[*fs.PathError](failure); failure == nil || ok && file.Op == "write" {
		return err
	}
	return failure
}

// conclude writes a document, and returns the status of its verdict. It says the verdict
// where the document goes to a file.
func conclude(cmd *cobra.Command, path string, verdict compare.Verdict, headline string, write func(io.Writer) error) error {
	if err := emit(cmd, path, write); err != nil {
		return err
	}
	if path != "" {
		tell(cmd, strings.ToUpper(string(verdict))+": "+headline)
	}
	return output.Status(verdict)
}

func policyFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, "policy", "", "take thresholds, limits and accepted regressions from the YAML `FILE`")
}

func allowFlag(cmd *cobra.Command, kinds *[]string, doing string) {
	cmd.Flags().StringSliceVar(kinds, "allow", nil, doing+" although the results differ in `WHAT`: "+strings.Join(likeness.Kinds, ", "))
	_ = cmd.RegisterFlagCompletionFunc("allow", cobra.FixedCompletions(likeness.Kinds, cobra.ShellCompDirectiveNoFileComp)) // The flag exists.
}

func readPolicy(path string) (*compare.Policy, error) {
	if path == "" {
		return nil, nil
	}
	return compare.ReadPolicy(path)
}

// choice adds a flag whose values the help lists and the shell completes.
func choice(cmd *cobra.Command, value *string, name, short, initial, usage string, values []string) {
	cmd.Flags().StringVarP(value, name, short, initial, usage+": "+strings.Join(values, ", "))
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)) // The flag exists.
}

// tell prints a remark, if there is one, on standard error.
func tell(cmd *cobra.Command, text string) {
	if text != "" {
		fmt.Fprintln(cmd.ErrOrStderr(), plain.Lines(text))
	}
}

// readResults reads each named result, and "-" from standard input.
func readResults(stdin io.Reader, paths ...string) ([]*result.Result, error) {
	results := make([]*result.Result, len(paths))
	for i, path := range paths {
		var err error
		if path != "-" {
			results[i], err = result.ReadFile(path)
		} else if results[i], err = result.Read(stdin); err != nil {
			err = fmt.Errorf("standard input: %w", err)
		}
		if err != nil {
			return nil, err
		}
	}
	return results, nil
}

// wantArgs accepts from least to most arguments, and otherwise says what is wanted.
func wantArgs(least, most int, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("expected %s; see \"%s --help\"", what, cmd.CommandPath())
		}
		return nil
	}
}
