package series

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/kvmbench/kvmbench/internal/base/workdir"
)

// Commit is one commit of a series, or its base.
type Commit struct{ ID, Subject, tree string }

// Short returns the commit's ID as the kernel's developers abbreviate it.
func (c Commit) Short() string { return c.ID[:min(len(c.ID), 12)] }

// git runs git in a folder. The variables that a hook or a rebase sets for its own
// repository would send it elsewhere.
func git(ctx context.Context, dir string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", append([]string{"-c", "core.quotepath=off"}, args...)...)
	var complaint bytes.Buffer
	cmd.Dir, cmd.Stderr = dir, &complaint
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		name, _, _ := strings.Cut(v, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"}, name)
	})
	out, err := cmd.Output()
	if line, _, _ := strings.Cut(complaint.String(), "\n"); err != nil && line != "" {
		err = fmt.Errorf("git %s: %s", args[0], strings.TrimPrefix(line, "fatal: "))
	}
	return strings.TrimSuffix(string(out), "\n"), err
}

// repository is the user's. It is only read.
type repository struct {
	ctx context.Context
	// top is its work tree, and objects its store.
	top, objects string
}

func openRepository(ctx context.Context, dir string) (repository, error) {
	out, err := git(ctx, dir, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-path", "objects")
	if err != nil {
		return repository{}, fmt.Errorf("%w; run series in the git tree of a kernel or a VMM", err)
	}
	top, objects, _ := strings.Cut(out, "\n")
	return repository{ctx, top, objects}, nil
}

func (r repository) git(args ...string) (string, error) { return git(r.ctx, r.top, args...) }

// commits returns a range's base, and then its commits in order. A merge is one commit.
// One that merges the base stands for the commits before it, so that the base's own changes count for none.
func (r repository) commits(revisions string) ([]Commit, error) {
	if !strings.Contains(revisions, "..") || strings.Contains(revisions, "...") || strings.HasPrefix(revisions, "-") {
		return nil, fmt.Errorf("%q is not a range of commits; write it as BASE..TIP, such as origin/next..HEAD", revisions)
	}
	const format = "--format=%H %T %s"
	from, tip, _ := strings.Cut(revisions, "..")
	from, tip = cmp.Or(from, "HEAD"), cmp.Or(tip, "HEAD")
	if _, err := r.git("log", "-0", revisions, "--"); err != nil {
		return nil, err
	}
	fork, err := r.git("merge-base", "--end-of-options", from, tip)
	if err != nil {
		return nil, fmt.Errorf("the two ends of %s have no commit in common here; fetch more of the history", revisions)
	}
	out, err := r.git("log", "--no-show-signature", "--first-parent", "--ancestry-path", "--reverse", format, fork+".."+tip, "--")
	if err != nil {
		return nil, err
	} else if out == "" {
		return nil, fmt.Errorf("%s holds no commits; the base comes first, as in origin/next..HEAD", revisions)
	}
	base, err := r.git("log", "--no-show-signature", "-1", format, fork, "--")
	if err != nil {
		return nil, err
	}
	var all []Commit
	for line := range strings.Lines(base + "\n" + out) {
		fields := append(strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 3), "")
		all = append(all, Commit{ID: fields[0], tree: fields[1], Subject: fields[2]})
	}
	return all, nil
}

func (r repository) has(c Commit, path string) bool {
	_, err := r.git("cat-file", "-e", c.ID+":"+path)
	return err == nil
}

// checkout is kvmbench's own work tree for a repository. It borrows the user's objects,
// and stays in the cache, so that later builds are incremental.
type checkout struct {
	// home holds the work tree, which is src, and the logs.
	home, src string
	lock      *os.File
}

func (r repository) checkout(waiting func()) (*checkout, error) {
	root, err := workdir.CacheRoot()
	if err != nil {
		return nil, err
	}
	c := &checkout{home: filepath.Join(root, "series", CacheKey(r.objects))}
	c.src = filepath.Join(c.home, "src")
	if err := os.MkdirAll(c.src, 0o755); err != nil {
		return nil, err
	}
	c.lock, err = os.Create(filepath.Join(c.home, "lock"))
	if err != nil {
		return nil, err
	}
	if syscall.Flock(int(c.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		waiting()
		err = c.await(r.ctx)
	}
	format, unknown := r.git("rev-parse", "--show-object-format")
	if err = errors.Join(err, unknown); err == nil {
		_, err = git(r.ctx, c.src, "init", "--quiet", "--template=", "--object-format="+format)
	}
	if err == nil {
		_ = os.Remove(filepath.Join(c.src, ".git/index.lock")) // An interrupted checkout leaves one.
		err = os.WriteFile(filepath.Join(c.src, ".git/objects/info/alternates"), []byte(r.objects+"\n"), 0o644)
	}
	if err != nil {
		c.lock.Close()
	}
	return c, err
}

func (c *checkout) await(ctx context.Context) error {
	locked := make(chan error, 1)
	go func(fd int) { locked <- syscall.Flock(fd, syscall.LOCK_EX) }(int(c.lock.Fd()))
	select {
	case err := <-locked:
		return err
	case <-ctx.Done():
		return errors.New("interrupted")
	}
}

// move checks a commit out. Files that do not differ keep their times, and so are not built again.
func (c *checkout) move(ctx context.Context, to Commit) error {
	_, err := git(ctx, c.src, "-c", "core.hooksPath=/dev/null", "checkout", "--quiet", "--force", "--detach", to.ID)
	return err
}
