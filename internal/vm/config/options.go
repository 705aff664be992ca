// Package config is the one description of a run. Flags, plans, harness.Options
// and the sides of an A/B all fill it, and only it merges, checks, prints and
// fingerprints them.
package config

import (
	"cmp"
	"fmt"
	"io"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/result"
	"github.com/kvmbench/kvmbench/workloads"
)

// Options is the table of run options. harness.Options documents the same fields,
// and the compiler keeps the two alike. Each row's tags fill a [Key].
type Options struct {
	Workloads     []string      `key:"workloads" holds:"workload" is:"work,choice"`
	WorkloadFiles []string      `key:"workload-files" flag:"workload-file" holds:"path" is:"work" help:"a YAML <FILE> that defines a workload of your own"`
	Tests         []string      `key:"tests" holds:"path" help:"run the tests that are built in <DIR>, a tree of kvm-unit-tests or of KVM's selftests"`
	Suite         string        `key:"suite" holds:"name" is:"work,choice" help:"the suite's <NAME>: quick (the default without workloads) or full"`
	Boots         int           `key:"boots" is:"work" help:"boot each workload <N> times (default 10, or 1 to 3 on the instruction clock)"`
	Timeout       time.Duration `key:"timeout" is:"work" help:"give up on a boot after this long on the host's clock (default by workload)"`

	Native      bool     `key:"native" is:"unplanned" help:"use this host's KVM, and never the lab"`
	Lab         string   `key:"lab" holds:"lab" is:"lab" help:"use the lab with this <NAME>"`
	Kernel      string   `key:"kernel" holds:"kernel" help:"the host's <KERNEL>: a Debian package, a .deb, an .rpm, a build tree or an installed one"`
	GuestKernel string   `key:"guest-kernel" holds:"kernel" help:"the <KERNEL> of Linux guests (default Debian's, or where there is none the running one)"`
	QEMU        string   `key:"qemu" holds:"program" help:"the <PATH> of the QEMU that runs the guests"`
	QEMUArgs    []string `key:"qemu-args" flag:"qemu-arg" help:"one more <ARG> for that QEMU; repeat the flag for each word"`
	Refresh     bool     `key:"refresh" is:"work" help:"fetch Debian's packages again although the cache has them"`

	LabPack      string   `key:"lab-pack" holds:"file" is:"lab" help:"lab: take every part of the lab from this <FILE> (default $KVMBENCH_LAB_PACK)"`
	LabRelease   string   `key:"lab-release" holds:"release" is:"lab" help:"lab: take its parts from this Debian <RELEASE>, such as trixie or 13"`
	LabCPUs      int      `key:"lab-cpus" is:"lab" help:"lab: give its host <N> CPUs (default 1)"`
	Append       string   `key:"append" is:"lab,words" help:"lab: add <CMDLINE> to the host kernel's command line"`
	ModuleParams []string `key:"module-params" flag:"module-param" holds:"parameter" is:"lab" help:"lab: set a host module's parameter, as <MOD.NAME=VALUE>"`
	Clock        string   `key:"clock" holds:"clock" is:"lab" help:"lab: the <CLOCK>, instructions (the default) or wall"`
	Setup        string   `key:"setup" holds:"file" is:"lab" help:"lab: run the shell <SCRIPT> in the host before measuring"`

	Custom     []workloads.Custom   `json:"-"`
	Progress   io.Writer            `json:"-"`
	Console    io.Writer            `json:"-"`
	Checkpoint func(*result.Result) `json:"-"`
}

// Key describes one option.
type Key struct {
	// Name is its key in a plan, and Flag its flag, which by default is the same.
	Name, Flag string
	// Holds names the kind of its values, which chooses their check in [checks].
	Holds string
	// List is true if it takes several values. They add up when merged.
	List bool
	// Unplanned keeps it out of plans.
	Unplanned bool

	help  string
	field int
	// lab: only the lab can honour it. work: it says what to run, and is not part
	// of the configuration that a result records. words: its texts add up when
	// merged. choice: setting one such key clears the others.
	lab, work, words, choice bool
}

// Keys are the rows of [Options].
var Keys = func() (keys []Key) {
	for f := range reflect.TypeFor[Options]().Fields() {
		name := f.Tag.Get("key")
		is := func(trait string) bool { return slices.Contains(strings.Split(f.Tag.Get("is"), ","), trait) }
		if name != "" {
			keys = append(keys, Key{
				Name: name, Flag: cmp.Or(f.Tag.Get("flag"), name), Holds: f.Tag.Get("holds"), List: f.Type.Kind() == reflect.Slice,
				help: strings.NewReplacer("<", "`", ">", "`").Replace(f.Tag.Get("help")), field: f.Index[0],
				Unplanned: is("unplanned"), lab: is("lab"), work: is("work"), words: is("words"), choice: is("choice"),
			})
		}
	}
	return keys
}()

func (k Key) in(o *Options) reflect.Value { return reflect.ValueOf(o).Elem().Field(k.field) }

// Machine returns the lab that is asked for, or else this machine's. Its
// architecture is that of the run's guests.
func (o Options) Machine() (machine.Lab, error) {
	o, err := o.withPack()
	if err != nil {
		return machine.Lab{}, err
	}
	return machine.FindLab(cmp.Or(o.Lab, runtime.GOARCH))
}

// Select returns the workloads that are asked for.
func (o Options) Select() ([]*catalog.Workload, error) {
	var custom []catalog.Custom
	for _, c := range o.Custom {
		custom = append(custom, catalog.Custom(c))
	}
	return catalog.Select(o.Workloads, o.Suite, o.WorkloadFiles, o.Tests, custom...)
}

// Configuration returns o without the options that say what to run.
func (o Options) Configuration() Options {
	for _, k := range Keys {
		if k.work {
			k.in(&o).SetZero()
		}
	}
	return o
}

// Values are options as text, by their keys' names. Unlike [Options] they can
// tell a value that was set to false from one that was not set.
type Values map[string][]string

// Text returns the value of a key that is not a list.
func (v Values) Text(name string) string { return strings.Join(v[name], " ") }

// With returns v under a later layer, whose single values replace and whose
// lists add.
func (v Values) With(later Values, keys []Key) Values {
	chosen := slices.ContainsFunc(keys, func(k Key) bool { return k.choice && len(later[k.Name]) > 0 })
	all := Values{}
	for _, k := range keys {
		switch old, next := v[k.Name], later[k.Name]; {
		case k.choice && chosen:
			all[k.Name] = next
		case len(next) == 0:
			all[k.Name] = old
		case k.List:
			all[k.Name] = slices.Concat(old, next)
		case k.words:
			all[k.Name] = []string{strings.TrimSpace(v.Text(k.Name) + " " + later.Text(k.Name))}
		default:
			all[k.Name] = next
		}
	}
	return all
}

// With returns o with top's options merged in, as [Values.With] does.
func (o Options) With(top Options) Options {
	all := o.values().With(top.values(), Keys)
	for _, k := range Keys {
		k.in(&o).SetZero()
		for _, text := range all[k.Name] {
			_ = o.assign(k, text) // A value out of range is kept, for Checked to refuse.
		}
	}
	return o
}

// values returns the options that are set.
func (o Options) values() Values {
	v := Values{}
	for _, k := range Keys {
		if field := k.in(&o); k.List {
			v[k.Name] = field.Interface().([]string)
		} else if !field.IsZero() {
			v[k.Name] = []string{fmt.Sprint(field.Interface())}
		}
	}
	return v
}
