package config

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/base/workdir"
	"github.com/kvmbench/kvmbench/internal/vm/parts/debian"
	"github.com/kvmbench/kvmbench/result"
)

const (
	// ClockWall is how options spell the wall clock.
	ClockWall = "wall"
	maxCount  = 10_000
	// mostLabCPUs is what fits the memory of every lab.
	mostLabCPUs = 64
)

var moduleParam = regexp.MustCompile(`^[\w-]+\.[\w-]+=\S+$`)

// checks refuse a value of their kind, or return its usual spelling. Kernels and
// programs have none, since a plan may name those of another machine.
var checks = map[string]func(text string) (string, error){
	"name": func(text string) (string, error) { return strings.ToLower(text), nil },
	"lab": func(text string) (string, error) {
		lab, err := machine.FindLab(text)
		return lab.Name, err
	},
	"release": debian.Codename,
	"clock": func(text string) (string, error) {
		switch strings.ToLower(text) {
		case ClockWall, result.ClockWall:
			return ClockWall, nil
		case result.ClockInstructions:
			return result.ClockInstructions, nil
		}
		return "", fmt.Errorf("there is no clock %q; choose instructions or wall", text)
	},
	"parameter": func(text string) (string, error) {
		if !moduleParam.MatchString(text) {
			return "", fmt.Errorf("%q is not MODULE.NAME=VALUE, such as kvm_amd.npt=0", text)
		}
		return text, nil
	},
	"file": func(text string) (string, error) {
		if info, err := os.Stat(text); err != nil || info.IsDir() {
			return "", fmt.Errorf("there is no file %s; check the path", text)
		}
		return text, nil
	},
}

// Set checks a value and gives it to the option, or adds it to a list.
func (o *Options) Set(k Key, text string) (err error) {
	if check := checks[k.Holds]; check != nil {
		text, err = check(text)
		if err != nil {
			return err
		}
	}
	return o.assign(k, text)
}

func (o *Options) assign(k Key, text string) (err error) {
	switch field := k.in(o).Addr().Interface().(type) {
	case *string:
		*field = text
	case *[]string:
		*field = append(*field, text)
	case *bool:
		*field, err = strconv.ParseBool(text)
		if err != nil {
			return fmt.Errorf("%q is neither true nor false", text)
		}
	case *int:
		*field, err = strconv.Atoi(text)
		if err != nil || *field < 1 || *field > maxCount {
			return fmt.Errorf("%q is not a whole number from 1 to %d", text, maxCount)
		}
	case *time.Duration:
		*field, err = time.ParseDuration(text)
		if err != nil || *field <= 0 {
			return fmt.Errorf("%q is not a time above zero, such as 90s or 10m", text)
		}
	}
	return nil
}

// Spelled checks each option by itself. It returns them in their usual spelling,
// with absolute paths.
func (o Options) Spelled() (Options, error) {
	values := o.values()
	for _, k := range Keys {
		k.in(&o).SetZero()
		for _, text := range values[k.Name] {
			text, err := k.locate(text)
			if err == nil {
				err = o.Set(k, text)
			}
			if err != nil {
				return Options{}, fmt.Errorf("--%s: %w", k.Flag, err)
			}
		}
	}
	return o, nil
}

// Checked refuses options that cannot work on this machine. It returns them as
// [Options.Spelled] does, with the pack that they use and its lab.
func (o Options) Checked() (Options, error) {
	if k, needed := o.NeedsLab(); needed && o.Native {
		return Options{}, fmt.Errorf("--%s needs the lab, so it cannot go with --native; leave one of them out", k.Flag)
	}
	o, err := o.withPack()
	if err == nil {
		o, err = o.Spelled()
	}
	if err != nil {
		return Options{}, err
	}
	switch lab, _ := machine.FindLab(o.Lab); {
	case lab.CountedOnly && o.Clock == ClockWall:
		return Options{}, fmt.Errorf("--clock wall cannot go with --lab=%s, whose emulator only counts instructions; leave it out, or use --lab=%s", lab.Name, lab.Arch.Name)
	case lab.OneCPU && o.LabCPUs > 1:
		return Options{}, fmt.Errorf("--lab-cpus cannot go with --lab=%s, whose host has one CPU; leave it out, or use --lab=%s", lab.Name, lab.Arch.Name)
	case o.LabCPUs > mostLabCPUs:
		return Options{}, fmt.Errorf("--lab-cpus: a lab has at most %d CPUs", mostLabCPUs)
	}
	return o, nil
}

// NamesFile reports whether the option's value is, or may be, the path of
// something that a boot uses.
func (k Key) NamesFile() bool {
	return slices.Contains([]string{"kernel", "program", "file"}, k.Holds)
}

// locate returns the absolute path of a value that is one.
func (k Key) locate(text string) (_ string, err error) {
	if k.Holds == "program" {
		text, err = exec.LookPath(text)
		if err != nil {
			return "", fmt.Errorf("%w; give the program's path", err)
		}
	}
	if k.Holds == "kernel" && strings.Contains(text, "/") && !workdir.Exists(text) {
		return "", fmt.Errorf("no kernel at %s; name a Debian package, a .deb, an .rpm, a build tree or an installed kernel", text)
	}
	if !k.NamesFile() || !workdir.Exists(text) {
		return text, nil
	}
	return filepath.Abs(text)
}

// NeedsLab returns an option that is set and that only the lab can honour.
func (o Options) NeedsLab() (Key, bool) {
	if clock, _ := checks["clock"](o.Clock); clock == ClockWall { // Hardware has that one.
		o.Clock = ""
	}
	values := o.withEnvironment().values()
	for _, k := range Keys {
		if k.lab && len(values[k.Name]) > 0 {
			return k, true
		}
	}
	return Key{}, false
}
