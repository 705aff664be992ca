package qualify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kvmbench/kvmbench/internal/base/workdir"
	"github.com/kvmbench/kvmbench/internal/study/qualify/night"
	"github.com/kvmbench/kvmbench/internal/study/qualify/plan"
	"github.com/kvmbench/kvmbench/internal/study/qualify/slurm"
	"github.com/kvmbench/kvmbench/internal/vm/measure"
)

const (
	// JobCommand is the hidden command that a Slurm job runs in its folder.
	JobCommand = "qualify-job"
	jobFile    = "job.json"
	// Each job has a folder of its own, since one on a lost node may still be writing.
	attemptPrefix = "job-"

	// fileDelay is how long a network file system may hide a finished job's files.
	fileDelay = 90 * time.Second
	// outage is how long the controller may be out of reach.
	outage = 15 * time.Minute
	// rebootDelay is how long a job waits for its node to go down.
	rebootDelay = 15 * time.Minute
)

// shortestPause is the least time between two looks at the queue. Tests shorten it.
var shortestPause = time.Second / 2

// Slurm says how to submit the cells.
type Slurm struct {
	// Args are more arguments for sbatch.
	Args []string
	// Wait is how long the queue may stand still before its cells are given up.
	Wait time.Duration
}

// RunJob measures the cell whose job is in dir.
func RunJob(ctx context.Context, dir string, progress io.Writer) error {
	j, err := night.ReadJSON[job](filepath.Join(dir, jobFile))
	if err != nil {
		return err
	}
	err = j.measure(ctx, dir, measure.Run, progress)
	if errors.Is(err, errRebooting) {
		select { // Holding the node keeps the next job from starting before the reboot.
		case <-ctx.Done():
		case <-time.After(rebootDelay):
			os.Remove(j.Hook.Marker)
			return fmt.Errorf("the boot hook returned, but the node was still up after %v", rebootDelay)
		}
	}
	return err
}

// attempt is a cell and its current job.
type attempt struct {
	plan.Cell
	dir string
	// inherited is true for the job of an earlier run, until it is seen alive.
	inherited bool
	// unsent is true until Slurm has the job, and waiting once Slurm has put it off.
	unsent, waiting bool
	last            slurm.Job
	ended           time.Time
	done            bool
}

// onSlurm has each cell measured by a job, and takes over the jobs of a run that
// was killed. Whatever ends it, it leaves no job behind.
func (r *runner) onSlurm(ctx context.Context, pending []plan.Cell) error {
	var attempts []*attempt
	defer func() { r.cancel(attempts...) }()
	for _, cell := range pending {
		a := &attempt{Cell: cell, dir: r.lastAttempt(cell)}
		attempts, a.inherited = append(attempts, a), a.dir != ""
		if a.inherited {
			continue
		}
		if err := r.prepare(a); err != nil {
			return err
		}
	}
	answered, moved := time.Now(), time.Now()
	for pause := time.Duration(0); ; pause = min(10*time.Second, max(shortestPause, time.Since(moved)/10)) {
		attempts = slices.DeleteFunc(attempts, func(a *attempt) bool { return a.done })
		if len(attempts) == 0 {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
		jobs, err := slurm.Jobs(ctx)
		if err != nil {
			if time.Since(answered) > outage {
				return fmt.Errorf("%w; once Slurm is back, the same command resumes", err)
			}
			r.line.Status("Slurm does not answer; trying again")
			continue
		}
		answered = time.Now()
		stuck := time.Since(moved) > r.Slurm.Wait && !slices.ContainsFunc(attempts, func(a *attempt) bool { return !a.unsent && !jobs[a.dir].Pending() })
		var refused error
		for _, a := range attempts {
			job := jobs[a.dir]
			// An sbatch that timed out may have left a job all the same.
			a.unsent = a.unsent && job.ID == ""
			if a.unsent {
				refused, err = r.offer(ctx, a, refused, stuck)
				if err != nil {
					return err
				}
				continue
			}
			if job.State != a.last.State {
				moved = time.Now()
				if job.State == "RUNNING" {
					r.line.Note(fmt.Sprintf("%s: job %s is running on %s", a.Name, job.ID, job.Node))
				}
			}
			if err := r.follow(a, job, stuck && a.last.Pending()); err != nil {
				return err
			}
		}
	}
}

// lastAttempt returns the folder of a cell's latest job, or "".
func (r *runner) lastAttempt(cell plan.Cell) string {
	entries, _ := os.ReadDir(r.Cell(cell.Name)) // With none, the cell is submitted afresh.
	for _, entry := range slices.Backward(entries) {
		if dir, err := physical(filepath.Join(r.Cell(cell.Name), entry.Name())); err == nil && strings.HasPrefix(entry.Name(), attemptPrefix) {
			return dir
		}
	}
	return ""
}

// physical spells a folder the same way from wherever the run is resumed.
func physical(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

// follow acts on the state of a cell's job, which is empty once Slurm has forgotten it.
func (r *runner) follow(a *attempt, job slurm.Job, stuck bool) error {
	name := "job " + cmp.Or(job.ID, a.last.ID, "of the earlier run")
	alive := job.ID != "" && !job.Ended()
	if job.ID != "" {
		a.last, a.inherited = job, a.inherited && !alive
	}
	if !alive && a.ended.IsZero() {
		a.ended = time.Now()
	}
	rebooting := workdir.Exists(r.jobOf(a.Cell, a.Name).Hook.Marker)
	switch done := night.ReadRecord(a.dir); {
	case stuck:
		r.cancel(a)
		return r.abandon(a, fmt.Sprintf("%s got no node in %v (%s); check the nodes with sinfo, or raise --slurm-wait", name, r.Slurm.Wait, job.Reason))
	case alive:
		return nil
	// What breaks in a job that is being killed says nothing about the cell.
	case done.Measured && (done.Error == "" || job.State == "COMPLETED"):
		return r.collect(a, done)
	case job.LostNode() || job.ID == "" && !a.inherited || rebooting && !a.inherited:
		return r.retry(a, fmt.Sprintf("%s lost its node %s (%s)", name, a.last.Node, cmp.Or(job.State, "forgotten by Slurm")))
	case job.State == "COMPLETED" && time.Since(a.ended) < fileDelay:
		return nil
	case a.inherited:
		return r.prepare(a)
	}
	log, err := os.ReadFile(filepath.Join(a.dir, slurm.LogFile))
	if err != nil {
		log = []byte("It wrote no log. The nodes must see the output folder and kvmbench at the same paths as this machine.")
	}
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return r.abandon(a, fmt.Sprintf("%s ended on %s as %s, with no result\n%s", name, job.Node, job.State, strings.Join(lines[max(0, len(lines)-10):], "\n")))
}

func (r *runner) retry(a *attempt, why string) error {
	state := night.ReadRecord(r.Cell(a.Name))
	state.Retries = append(state.Retries, why)
	if err := state.Write(r.Cell(a.Name)); err != nil {
		return err
	}
	if len(state.Retries) >= maxTries {
		return r.abandon(a, fmt.Sprintf("the cell lost its node %d times; look in the nodes' logs for a crash", maxTries))
	}
	r.line.Note(fmt.Sprintf("%s: %s; trying again", a.Name, why))
	return r.prepare(a)
}

// collect moves a job's files into its cell, the record last.
func (r *runner) collect(a *attempt, done night.Record) error {
	dir := r.Cell(a.Name)
	for _, name := range []string{night.ResultFile, night.ConsoleFile, slurm.LogFile} {
		if err := os.Rename(filepath.Join(a.dir, name), filepath.Join(dir, name)); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	done.Retries = night.ReadRecord(dir).Retries
	if err := done.Write(dir); err != nil {
		return err
	}
	os.RemoveAll(a.dir)
	a.done = true
	return r.conclude(a.Cell)
}

func (r *runner) abandon(a *attempt, why string) error {
	return r.collect(a, night.Record{Fingerprint: r.stamps[a.Name], Measured: true, Error: why, Node: a.last.Node})
}

// cancel ends the attempts' jobs, even after an interrupt.
func (r *runner) cancel(attempts ...*attempt) {
	if len(attempts) == 0 {
		return
	}
	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	defer stop()
	jobs, err := slurm.Jobs(ctx)
	var ids []string
	for _, a := range attempts {
		if job := jobs[a.dir]; job.ID != "" && !job.Ended() {
			ids = append(ids, job.ID)
		}
	}
	err = cmp.Or(err, slurm.Cancel(ctx, ids...))
	if err != nil {
		r.line.Note(fmt.Sprintf("Could not cancel the jobs, whose names start with kvmbench-: %v", err))
	} else if len(ids) > 0 {
		r.line.Note("Cancelled Slurm job " + strings.Join(ids, ", "))
	}
}

// prepare gives a cell a new job, which is yet to be sent to Slurm.
func (r *runner) prepare(a *attempt) error {
	cellDir, err := physical(r.Cell(a.Name))
	if err != nil {
		return err
	}
	*a = attempt{Cell: a.Cell, dir: filepath.Join(cellDir, attemptPrefix+time.Now().UTC().Format("20060102-150405.000")), unsent: true}
	// The job needs its options whole, secrets included, so the folder is its owner's alone.
	return errors.Join(os.Mkdir(a.dir, 0o700), night.WriteJSON(filepath.Join(a.dir, jobFile), r.jobOf(a.Cell, a.Name)))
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
	if called, err := night.ReadJSON[marker](r.jobOf(a.Cell, a.Name).Hook.Marker); err == nil {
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
