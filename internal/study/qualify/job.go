package qualify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/kvmbench/kvmbench/baselines"
	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/base/progress"
	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/internal/host/settings"
	"github.com/kvmbench/kvmbench/internal/study/qualify/night"
	"github.com/kvmbench/kvmbench/internal/study/qualify/plan"
	"github.com/kvmbench/kvmbench/internal/study/settle"
	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/internal/vm/measure"
	"github.com/kvmbench/kvmbench/internal/vm/parts/debian"
	"github.com/kvmbench/kvmbench/internal/vm/parts/kernel"
	"github.com/kvmbench/kvmbench/result"
)

// job is all that a machine needs to measure one cell.
type job struct {
	Cell string
	config.Fingerprint
	Run      config.Options
	Hook     hook
	Settling settling
	// Change, if set, is what to change on hardware meanwhile.
	Change *settings.Change `json:",omitempty"`
}

// measure leaves the cell's result, console log and record in dir. A cell that
// breaks is not an error; being interrupted, or unable to write, is.
func (j job) measure(ctx context.Context, dir string, run measure.Func, progress io.Writer) error {
	log, err := os.Create(filepath.Join(dir, night.ConsoleFile))
	if err != nil {
		return err
	}
	console := plain.MaskLines(log)
	defer console.Close()
	began := time.Now()
	run = j.onHardware(run, io.MultiWriter(console, progress))
	var r *result.Result
	var added night.Settled
	broken := j.Hook.ensure(ctx, j, io.MultiWriter(console, progress))
	if broken == nil {
		o := j.Run
		o.Console, o.Progress = console, progress
		r, broken = run(ctx, o)
		if broken == nil {
			r, added = j.Settling.settle(ctx, r, o, run)
		}
	}
	if ctx.Err() != nil || errors.Is(broken, errRebooting) {
		return errors.Join(ctx.Err(), broken)
	}
	done := night.Record{Fingerprint: j.Fingerprint, Measured: true, Settled: added, Node: node(), Seconds: time.Since(began).Round(100 * time.Millisecond).Seconds()}
	if broken != nil {
		done.Error = plain.Mask(broken.Error())
		fmt.Fprintln(console, "--- kvmbench:", broken)
	}
	if r != nil {
		if err := r.WriteFile(filepath.Join(dir, night.ResultFile)); err != nil {
			return err
		}
	}
	return done.Write(dir)
}

// node returns this machine's name, which under Slurm is Slurm's.
func node() string {
	if name := os.Getenv("SLURMD_NODENAME"); name != "" {
		return name
	}
	name, _ := os.Hostname() // It is only shown.
	return name
}

// settling is what a machine needs to tell whether its cell wants more boots.
// Only that machine, with the kernel that it runs now, can add them.
type settling struct {
	Store, Baseline, Policy string
	Allow                   []string
	Budget                  int
}

// settle returns r with the boots that it took to settle it.
func (s settling) settle(ctx context.Context, r *result.Result, o config.Options, run measure.Func) (*result.Result, night.Settled) {
	job := settle.Job{Options: judging(compare.Options{Allow: s.Allow}, r), More: settle.Again(r, o, run), Budget: s.Budget, Progress: progress.New(o.Progress)}
	base, err := baselines.Store{Dir: s.Store}.Load(s.Baseline)
	if errors.Is(err, fs.ErrNotExist) {
		return r, night.Settled{Notes: []string{"No boots could be added, because the baseline was not in " + s.Store + " on " + node() + " when the cell ran."}}
	}
	if err == nil && s.Policy != "" {
		job.Options.Policy, err = compare.ReadPolicy(s.Policy)
	}
	var outcome settle.Outcome
	if err == nil {
		job.Sides = settle.Sides{base.Result, r}
		outcome, err = job.Do(ctx)
	}
	if err != nil {
		return r, night.Settled{Notes: []string{"No boots could be added: " + fault.Summary(err) + "."}}
	}
	return outcome.New, night.Settled{Alpha: outcome.Alpha, Notes: outcome.Said}
}

// judging keeps a comparison to r's workloads. A baseline can serve several suites,
// so it may hold more.
func judging(options compare.Options, r *result.Result) compare.Options {
	for _, w := range r.Workloads {
		options.Workloads = append(options.Workloads, w.Name)
	}
	return options
}

// restoreHost puts back what a killed run left changed on this machine, even if
// there is nothing to resume. Where that fails, so do the cells on hardware.
func (o Options) restoreHost(ctx context.Context, cells []plan.Cell) {
	if o.Slurm != nil || !slices.ContainsFunc(cells, func(cell plan.Cell) bool { return cell.Run.Native }) {
		return
	}
	if _, err := settings.Restore(ctx, false, o.Progress); err != nil {
		fmt.Fprintln(o.Progress, "Warning:", err)
	}
}

// onHardware returns run with the host changed as the job asks, and no other way.
func (j job) onHardware(run measure.Func, log io.Writer) measure.Func {
	if !j.Run.Native {
		return run
	}
	return func(ctx context.Context, o config.Options) (r *result.Result, err error) {
		if j.Change == nil {
			if _, err := settings.Restore(ctx, false, log); err != nil {
				return nil, err
			}
			return run(ctx, o)
		}
		o.ModuleParams, o.Setup = nil, ""
		err = settings.During(ctx, *j.Change, log, func() (err error) {
			r, err = run(ctx, o)
			if r != nil {
				describeChange(&r.Origin, *j.Change)
			}
			return err
		})
		return r, err
	}
}

// describeChange adds what an origin does not record by itself.
func describeChange(o *result.Origin, c settings.Change) {
	all := c.Values()
	maps.Copy(all, o.KVMParams)
	o.KVMParams = all
	if c.Setup != "" {
		digest, _ := kernel.Digest(c.Setup) // It was read a moment ago.
		o.Setup = filepath.Base(c.Setup) + " " + digest
	}
}

// errRebooting means that the boot hook has taken over.
var errRebooting = errors.New("waiting for the host to boot another kernel")

// hook boots another kernel on hardware, by the plan's own command.
type hook struct {
	// Command runs in Dir, the plan's folder.
	Command, Dir string
	// Marker is the file that remembers the call across the reboot.
	Marker string
	// Output is the run's folder, and Resume the command that continues it.
	Output, Resume string
}

// marker says on which boot of which machine a hook was called.
type marker struct{ Node, Boot string }

// otherKernel returns the release that a cell on hardware needs, or "" when it
// needs none or that one is running.
func otherKernel(ctx context.Context, o config.Options) (string, error) {
	running := host.This.Release()
	if !o.Native || o.Kernel == "" || o.Kernel == running {
		return "", nil
	}
	if o.Kernel[0] >= '0' && o.Kernel[0] <= '9' { // A release, which the hook may have yet to install.
		return o.Kernel, nil
	}
	arch, err := machine.Find(runtime.GOARCH)
	if err != nil {
		return "", err
	}
	wanted, err := kernel.Find(ctx, o.Kernel, arch, debian.Archive{Arch: arch.Debian, Refresh: o.Refresh, Note: func(string) {}})
	switch {
	case err != nil || wanted.Release == running:
		return "", err
	case wanted.Release == "":
		return "", fmt.Errorf("cannot tell the release of %s, and so whether it is running; name the kernel by its release", o.Kernel)
	}
	return wanted.Release, nil
}

// ensure returns nil when the cell's kernel is running, errRebooting once the
// hook has been called for it, or else why the cell cannot run.
func (h hook) ensure(ctx context.Context, j job, log io.Writer) error {
	release, err := otherKernel(ctx, j.Run)
	if release == "" {
		os.Remove(h.Marker)
		return err
	}
	running := host.This.Release()
	if h.Command == "" {
		return fmt.Errorf(`the cell needs the kernel %s, and the host runs %s; boot it, or give the plan a "boot-hook:"`, release, running)
	}
	if called, err := night.ReadJSON[marker](h.Marker); err == nil && called.Node == node() && called.Boot != host.This.BootID() {
		return fmt.Errorf("the boot hook was asked for %s, but the host came back with %s; check the hook, and that the kernel boots", release, running)
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(h.Marker), 0o777), night.WriteJSON(h.Marker, marker{node(), host.This.BootID()})); err != nil {
		return err
	}
	fmt.Fprintf(log, "The host runs %s. Calling the boot hook for %s.\n", running, release)
	if dir, err := os.Open(filepath.Dir(h.Marker)); err == nil {
		_ = dir.Sync() // The hook may never return. A lost marker costs only one more reboot.
		dir.Close()
	}
	cmd := exec.CommandContext(ctx, "sh", "-c", h.Command)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = h.Dir, log, log, time.Second
	cmd.Env = append(os.Environ(), "KVMBENCH_KERNEL="+j.Run.Kernel, "KVMBENCH_RELEASE="+release,
		"KVMBENCH_CELL="+j.Cell, "KVMBENCH_OUTPUT="+h.Output, "KVMBENCH_RESUME="+h.Resume)
	// A hook that dies of a signal has no exit code, and is most likely going down with the host.
	if err := cmd.Run(); cmd.ProcessState == nil || cmd.ProcessState.ExitCode() > 0 {
		os.Remove(h.Marker)
		return cmp.Or(ctx.Err(), fmt.Errorf("the boot hook failed for %s (%w); its output is in %s", release, err, night.ConsoleFile))
	}
	return errRebooting
}
