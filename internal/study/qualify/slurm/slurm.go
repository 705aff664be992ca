// Package slurm submits, follows and cancels batch jobs through Slurm's own
// commands.
package slurm

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
)

// LogFile is where a job's output goes, in its folder.
const LogFile = "slurm.log"

// Request is a job that needs a node to itself.
type Request struct {
	Name string
	// Dir is the job's folder, by which it is known afterwards.
	Dir     string
	Command []string
	// Features are those that the node must have. Node, if set, names it.
	Features []string
	Node     string
	// Args are more arguments for sbatch.
	Args []string
}

// Check reports whether there is a Slurm to submit to.
func Check(ctx context.Context) error {
	for _, program := range []string{"sbatch", "squeue", "scancel"} {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("%s is not on the PATH; install Slurm's client (slurm-client in Debian), or run on the cluster's login node", program)
		}
	}
	_, err := Jobs(ctx)
	return err
}

// Submit queues a job. Slurm never requeues it, since the caller decides that.
func Submit(ctx context.Context, r Request) (id string, err error) {
	args := []string{"--parsable", "--exclusive", "--nodes=1", "--no-requeue", "--job-name=" + r.Name}
	if len(r.Features) > 0 {
		args = append(args, "--constraint="+strings.Join(r.Features, "&"))
	}
	if r.Node != "" {
		args = append(args, "--nodelist="+r.Node)
	}
	args = slices.Concat(args, r.Args, []string{"--chdir=" + r.Dir, "--output=" + LogFile, "--wrap=exec " + shellquote.Join(r.Command...)})
	out, err := run(ctx, "sbatch", args...)
	id, _, _ = strings.Cut(strings.TrimSpace(out), ";")
	return id, err
}

// Job is a job that Slurm still remembers.
type Job struct{ ID, State, Node, Reason string }

// Jobs returns the user's jobs by their folders.
func Jobs(ctx context.Context) (map[string]Job, error) {
	out, err := run(ctx, "squeue", "--noheader", "--all", "--states=all", fmt.Sprint("--user=", os.Getuid()), "--format=%i\t%T\t%N\t%r\t%Z")
	if err != nil {
		return nil, err
	}
	jobs := map[string]Job{}
	for line := range strings.Lines(out) {
		if f := strings.SplitN(strings.TrimSuffix(line, "\n"), "\t", 5); len(f) == 5 {
			jobs[f[4]] = Job{f[0], f[1], f[2], f[3]}
		}
	}
	return jobs, nil
}

// Pending reports whether the job waits for a node.
func (j Job) Pending() bool { return j.State == "PENDING" }

// LostNode reports whether the job ended because its node went away or was taken.
func (j Job) LostNode() bool {
	return slices.Contains([]string{"NODE_FAIL", "BOOT_FAIL", "PREEMPTED"}, j.State)
}

// Ended reports whether the job will run no more.
func (j Job) Ended() bool {
	return j.LostNode() || slices.Contains([]string{"COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "DEADLINE", "OUT_OF_MEMORY"}, j.State)
}

// Cancel ends jobs.
func Cancel(ctx context.Context, ids ...string) error {
	if len(ids) == 0 {
		return nil
	}
	_, err := run(ctx, "scancel", append([]string{"--quiet"}, ids...)...)
	return err
}

func run(ctx context.Context, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	// A user's defaults for squeue and scancel could hide jobs.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SQUEUE_") || strings.HasPrefix(v, "SCANCEL_") })
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s failed (%w): %s", program, err, strings.TrimSpace(stderr.String()))
	}
	return string(out), nil
}

var (
	// A full queue, a submit limit, or a controller that is busy, down or restarting.
	passing = regexp.MustCompile(`(?i)submit\w*limit|submit limit|temporar|try again|timed out|unable to contact|connect(ion)? (failure|refused|reset)|` +
		`communication|zero bytes|standby mode|unexpected message|queue (is )?full|I/O error writing|not available \(inactive|system submissions disabled`)
	// Slurm words a job that is too large as it does a submit limit, but names the limit before that.
	tooLarge = regexp.MustCompile(`(QOS|Assoc)\w*(PerJob|PerNode|Wall|Min[A-Z])`)
)

// Passes reports whether an error of [Submit] may go away with time.
func Passes(err error) bool {
	return passing.MatchString(err.Error()) && !tooLarge.MatchString(err.Error())
}
