package qualify

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/host/settings"
	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/internal/vm/measure"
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
	log, err := os.Create(filepath.Join(dir, consoleFile))
	if err != nil {
		return err
	}
	console := plain.MaskLines(log)
	defer console.Close()
	began := time.Now()
	run = j.onHardware(run, io.MultiWriter(console, progress))
	var r *result.Result
	var added settled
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
	done := record{Fingerprint: j.Fingerprint, Measured: true, Settled: added, Node: node(), Seconds: time.Since(began).Round(100 * time.Millisecond).Seconds()}
	if broken != nil {
		done.Error = plain.Mask(broken.Error())
		fmt.Fprintln(console, "--- kvmbench:", broken)
	}
	if r != nil {
		if err := r.WriteFile(filepath.Join(dir, resultFile)); err != nil {
			return err
		}
	}
	return done.write(dir)
}

// node returns this machine's name, which under Slurm is Slurm's.
func node() string {
	if name := os.Getenv("SLURMD_NODENAME"); name != "" {
		return name
	}
	name, _ := os.Hostname() // It is only shown.
	return name
}
