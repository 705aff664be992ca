package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/pflag"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/base/workdir"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/result"
)

// ErrNotGiven means that a result names something to run that the user did not.
var ErrNotGiven = errors.New("kvmbench takes no program, script, path or secret from a result")

// Repeat returns the options that measure r again, under those that the user gave.
// A result may come from anyone, so what could run or touch a file must be among
// the given ones, and they replace it. So do the values of the varied flags.
func Repeat(r *result.Result, given Options, varied ...string) (Options, error) {
	for _, w := range r.Workloads {
		if catalog.IsFile(w.Name) {
			return Options{}, fmt.Errorf("the workload %q is named like a file, and %w; measure it again with \"kvmbench run\"", w.Name, ErrNotGiven)
		}
	}
	recorded, err := Parse(r.Origin.Flags)
	if err != nil {
		return Options{}, fmt.Errorf("the result's flags: %w", err)
	}
	files := recorded.WorkloadFiles
	recorded = recorded.Configuration()
	recorded.WorkloadFiles = files

	var wanted Options
	values, own := recorded.values(), given.withEnvironment().values()
	for _, k := range Keys {
		have := len(own[k.Name]) > 0 || slices.Contains(varied, k.Flag)
		// Words for QEMU cannot be given twice, so the user's replace even harmless ones.
		if k.harmless(values[k.Name]) && (k.Name != qemuArgs || !have) {
			continue
		}
		if !have {
			k.in(&wanted).Set(k.in(&recorded))
		}
		k.in(&recorded).SetZero()
	}
	if flags := wanted.Args(); len(flags) > 0 {
		advice := "if you trust these flags, add them to the command"
		if slices.ContainsFunc(flags, plain.IsMasked) {
			advice += ", with each secret in place of its mask"
		}
		return Options{}, fmt.Errorf("%w; %s:\n  %s", ErrNotGiven, advice, shellquote.Join(flags...))
	}
	return recorded.With(given), nil
}

// RegisterGiven adds the flags that [Repeat] can ask for.
func RegisterGiven(flags *pflag.FlagSet, o *Options, when string) {
	var all pflag.FlagSet
	Register(&all, o)
	for _, k := range Keys {
		if flag := all.Lookup(k.Flag); flag != nil && (k.NamesFile() || k.List || k.words) {
			flag.Usage = when + flag.Usage
			flags.AddFlag(flag)
		}
	}
}

const qemuArgs = "qemu-args"

// plainQEMUOptions take one value, which cannot name a file or a program.
var plainQEMUOptions = []string{"-cpu", "-smp", "-m", "-overcommit", "-rtc"}

// plainKinds are the kinds of value that need not name a file.
var plainKinds = []string{"", "name", "lab", "release", "clock", "parameter", "kernel"}

// harmless reports whether the option's values can be taken from a stranger.
func (k Key) harmless(values []string) bool {
	for i, text := range values {
		switch {
		case plain.IsMasked(text), !slices.Contains(plainKinds, k.Holds),
			k.Holds == "kernel" && (strings.Contains(text, "/") || workdir.Exists(text)),
			k.Name == qemuArgs && (len(values)%2 == 1 || i%2 == 0 && !slices.Contains(plainQEMUOptions, text)):
			return false
		}
	}
	return true
}
