package settings

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kvmbench/kvmbench/internal/base/decompress"
	"github.com/kvmbench/kvmbench/internal/host"
)

// params maps MODULE.NAME, spelled as in /sys/module, to a value.
type params map[string]string

func (p params) keys() []string { return slices.Sorted(maps.Keys(p)) }

func moduleOf(key string) string {
	module, _, _ := strings.Cut(key, ".")
	return module
}

func fileOf(key string) string { return "sys/module/" + strings.Replace(key, ".", "/parameters/", 1) }

// list returns the names in one of a module's folders.
func (m machine) list(module, folder string) (names []string) {
	entries, _ := os.ReadDir(m.Path("sys/module/" + module + "/" + folder)) // A module that is not loaded has none.
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// permits reports whether a parameter's file has the permission, which binds root too.
func (m machine) permits(key string, permission os.FileMode) bool {
	info, err := os.Stat(m.Path(fileOf(key)))
	return err == nil && info.Mode()&permission != 0
}

const readable, writable = 0o400, 0o200

// Values returns what the parameters that c names are now.
func (c Change) Values() map[string]string {
	m := machine{Host: host.This}
	named, _ := m.parse(c.Params) // A change that was made has none that are unknown.
	values := map[string]string{}
	for key := range named {
		values[key] = m.Read(fileOf(key))
	}
	return values
}

// parse reads MODULE.NAME=VALUE texts, and refuses those that the host does not have.
func (m machine) parse(texts []string) (params, error) {
	usual := strings.NewReplacer("-", "_").Replace
	wanted := params{}
	for _, text := range texts {
		key, value, _ := strings.Cut(text, "=")
		module, name, _ := strings.Cut(usual(key), ".")
		names := m.list(module, "parameters")
		i := slices.IndexFunc(names, func(known string) bool { return usual(known) == name })
		switch {
		case len(names) == 0:
			return nil, fmt.Errorf("cannot set %s: this host has no module %s loaded; exclude the cell on hosts of this kind", text, module)
		case i < 0 || !m.permits(module+"."+names[i], readable):
			return nil, fmt.Errorf("cannot set %s: this kernel has no such parameter; %s has %s", text, module, strings.Join(names, ", "))
		}
		wanted[module+"."+names[i]] = value
	}
	return wanted, nil
}

// plainly spells a number, or a truth value, in decimal.
func plainly(value string) string {
	switch strings.ToLower(value) {
	case "y", "yes", "on", "true":
		return "1"
	case "n", "no", "off", "false":
		return "0"
	}
	if number, err := strconv.ParseInt(value, 0, 64); err == nil {
		return strconv.FormatInt(number, 10)
	}
	return value
}

// prepare returns the modules that must be reloaded, and the values to put back.
func (m machine) prepare(ctx context.Context, wanted params) (reloaded []string, before params, err error) {
	before = params{}
	for _, key := range wanted.keys() {
		before[key] = m.Read(fileOf(key))
		if !m.permits(key, writable) {
			reloaded = m.withHolders(reloaded, moduleOf(key))
			if err := m.checkFixed(key); err != nil {
				return nil, nil, err
			}
		}
	}
	for _, module := range reloaded {
		if err := m.checkOnDisk(ctx, module); err != nil {
			return nil, nil, err
		}
		for _, name := range m.list(module, "parameters") {
			if key := module + "." + name; m.permits(key, readable) {
				before[key] = m.Read(fileOf(key))
			}
		}
	}
	return reloaded, before, nil
}

// set gives the parameters their wanted values, and checks that the kernel kept them.
func (m machine) set(ctx context.Context, j *journal, wanted params) error {
	if err := m.reload(ctx, j, wanted); err != nil {
		return err
	}
	for _, key := range wanted.keys() {
		if !slices.Contains(j.Reloaded, moduleOf(key)) {
			if err := m.store(key, wanted[key]); err != nil {
				return err
			}
		}
		// A word such as "auto", and -1, read back as what the kernel chose.
		want, now := plainly(wanted[key]), m.Read(fileOf(key))
		if _, err := strconv.ParseUint(want, 10, 64); err == nil && want != plainly(now) {
			return fmt.Errorf("%s is %s although it was set to %s; the CPU or another setting rules that out, and dmesg may say which", key, now, wanted[key])
		}
	}
	return nil
}

// reset gives the parameters the values that they had.
func (m machine) reset(ctx context.Context, j *journal) (err error) {
	unloaded := slices.ContainsFunc(j.Reloaded, func(module string) bool { return !m.loaded(module) })
	if unloaded || slices.ContainsFunc(m.changed(j).keys(), func(key string) bool { return !m.permits(key, writable) }) {
		err = m.reload(ctx, j, nil)
	}
	for key, value := range m.changed(j) {
		if m.permits(key, writable) {
			err = errors.Join(err, m.store(key, value))
		}
	}
	for _, key := range m.changed(j).keys() {
		if err == nil {
			err = fmt.Errorf("%s was %s, and is still %s", key, j.Before[key], m.Read(fileOf(key)))
		}
	}
	return err
}

// changed returns the old values of the parameters that have others now.
func (m machine) changed(j *journal) params {
	changed := params{}
	for key, value := range j.Before {
		if m.Read(fileOf(key)) != value {
			changed[key] = value
		}
	}
	return changed
}

func (m machine) store(key, value string) error {
	if err := os.WriteFile(m.Path(fileOf(key)), []byte(value+"\n"), 0); err != nil {
		return fmt.Errorf("the kernel refused %s=%s: %w", key, value, errors.Unwrap(err))
	}
	return nil
}

// unloadPatience allows for a killed QEMU, whose VM takes a moment to go.
var unloadPatience = 15 * time.Second

func (m machine) loaded(module string) bool { return m.Read("sys/module/"+module+"/initstate") != "" }

// withHolders moves a module to the end of a list, and after it those that use it.
func (m machine) withHolders(modules []string, module string) []string {
	modules = append(slices.DeleteFunc(modules, func(other string) bool { return other == module }), module)
	for _, holder := range m.list(module, "holders") {
		modules = m.withHolders(modules, holder)
	}
	return modules
}

// checkFixed refuses a read-only parameter whose module is not to be reloaded.
func (m machine) checkFixed(key string) error {
	const instead = "put it on the kernel's command line with a boot hook"
	switch module := moduleOf(key); {
	case !m.loaded(module):
		return fmt.Errorf("%s is read-only, and %s is built into this kernel; %s", key, module, instead)
	case !strings.HasPrefix(module, "kvm"):
		return fmt.Errorf("%s is read-only, and kvmbench reloads only KVM's modules; %s", key, instead)
	}
	return nil
}

// checkOnDisk makes sure that modprobe would load the very build that is loaded now.
func (m machine) checkOnDisk(ctx context.Context, module string) error {
	const maxModule = 256 << 20
	path, err := kmod(ctx, "modinfo", "-n", module)
	if err != nil {
		return fmt.Errorf("%s must be reloaded, but could not be loaded again: %w; install this kernel's modules", module, err)
	}
	code, err := decompress.ReadFile(path, maxModule)
	if err == nil && !bytes.Contains(code, []byte(m.Read("sys/module/"+module+"/notes/.note.gnu.build-id"))) {
		err = fmt.Errorf("%s must be reloaded, but the loaded one is another build than %s; install it there and run depmod", module, path)
	}
	return err
}

// reload loads the journal's modules afresh, as they were but for the wanted values.
// A first load with no arguments shows which values did not come from the host's
// configuration. Only those are given, as a module derives some from others.
func (m machine) reload(ctx context.Context, j *journal, wanted params) error {
	if len(j.Reloaded) == 0 {
		return nil
	}
	fmt.Fprintln(m.log, "Reloading", strings.Join(j.Reloaded, " and "))
	if err := m.cycle(ctx, j.Reloaded, nil); err != nil {
		return err
	}
	args := m.changed(j)
	maps.Copy(args, wanted)
	// A value of several words, such as "not required", is a report and not a setting.
	maps.DeleteFunc(args, func(key, value string) bool {
		return !slices.Contains(j.Reloaded, moduleOf(key)) || strings.Contains(value, " ")
	})
	if len(args) == 0 {
		return nil
	}
	return m.cycle(ctx, j.Reloaded, args)
}

func (m machine) cycle(ctx context.Context, modules []string, args params) error {
	for _, module := range slices.Backward(modules) {
		if err := m.unload(ctx, module); err != nil {
			return err
		}
	}
	for _, module := range modules {
		words := []string{module}
		for _, key := range args.keys() {
			if name, own := strings.CutPrefix(key, module+"."); own {
				words = append(words, name+"="+args[key])
			}
		}
		if _, err := kmod(ctx, "modprobe", words...); err != nil {
			return err
		}
	}
	return nil
}

// unload uses rmmod, since "modprobe -r" would take the modules below with it.
func (m machine) unload(ctx context.Context, module string) error {
	for began := time.Now(); m.loaded(module); time.Sleep(unloadPatience / 50) {
		_, err := kmod(ctx, "rmmod", module)
		switch {
		case err == nil:
			return nil
		case time.Since(began) < unloadPatience:
		case m.vms() != "":
			return fmt.Errorf("cannot unload %s while VMs are running (%s); stop them", module, m.vms())
		default:
			return fmt.Errorf("%w; stop what has /dev/kvm open (fuser -v /dev/kvm shows it)", err)
		}
	}
	return nil
}

// kmod runs one of the module tools, which cron's PATH does not reach.
func kmod(ctx context.Context, tool string, args ...string) (string, error) {
	program := tool
	if _, err := exec.LookPath(tool); err != nil {
		program = "/sbin/" + tool
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.SysProcAttr = apart()
	out, err := cmd.CombinedOutput()
	text := strings.TrimSpace(string(out))
	if err != nil {
		return "", fmt.Errorf("%s %s failed (%w): %s", tool, strings.Join(args, " "), err, text)
	}
	return text, nil
}
