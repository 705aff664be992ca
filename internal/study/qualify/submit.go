package qualify

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/kvmbench/kvmbench/internal/study/qualify/slurm"
)

// prepare gives a cell a new job, which is yet to be sent to Slurm.
func (r *runner) prepare(a *attempt) error {
	cellDir, err := physical(r.cell(a.Name))
	if err != nil {
		return err
	}
	*a = attempt{Cell: a.Cell, dir: filepath.Join(cellDir, attemptPrefix+time.Now().UTC().Format("20060102-150405.000")), unsent: true}
	// The job needs its options whole, secrets included, so the folder is its owner's alone.
	return errors.Join(os.Mkdir(a.dir, 0o700), writeJSON(filepath.Join(a.dir, jobFile), r.jobOf(a.Cell, a.Name)))
}

// offer sends a job to Slurm, unless Slurm has just refused another for a reason
// that may pass. It returns such a refusal, and if the queue is stuck gives the cell up.
func (r *runner) offer(ctx context.Context, a *attempt, earlier error, stuck bool) (refused, err error) {
	refused = earlier
	if refused == nil {
		refused = r.submit(ctx, a)
	}
	switch {
	case refused == nil:
		return nil, ctx.Err()
	case !slurm.Passes(refused):
		return nil, r.abandon(a, fmt.Sprintf("%v\ncheck the cell's features (%s) and --sbatch", refused, strings.Join(a.Features, ", ")))
	case stuck && a.waiting:
		return refused, r.abandon(a, fmt.Sprintf("Slurm did not take the job in %v; check your limits, or raise --slurm-wait\n%v", r.Slurm.Wait, refused))
	case earlier == nil && !a.waiting:
		r.line.Note(fmt.Sprintf("%s: waiting until Slurm takes more jobs: %v", a.Name, refused))
	}
	a.waiting = true
	return refused, nil
}

func (r *runner) submit(ctx context.Context, a *attempt) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	request := slurm.Request{Name: "kvmbench-" + a.Name, Dir: a.dir, Command: []string{program, JobCommand, a.dir}, Features: a.Features, Args: r.Slurm.Args}
	if called, err := readJSON[marker](r.jobOf(a.Cell, a.Name).Hook.Marker); err == nil {
		request.Node = called.Node
	}
	// An sbatch cut short could leave a job that nothing knows of.
	id, err := slurm.Submit(context.WithoutCancel(ctx), request)
	if err != nil {
		return err
	}
	a.unsent = false
	r.line.Note(fmt.Sprintf("%s: submitted as job %s", a.Name, id))
	return nil
}
