package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/base/progress"
	"github.com/kvmbench/kvmbench/internal/study/bisect"
	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/internal/vm/measure"
	"github.com/kvmbench/kvmbench/internal/vm/parts/kernel"
)

type bisectFlags struct {
	good, bad, build, vary, policy, config string
	cut                                    float64
	fresh                                  bool
	judging                                compare.Options
	run                                    config.Options
}

func bisectCommand() *cobra.Command {
	var b bisectFlags
	cmd := &cobra.Command{
		Use:   "bisect [VERSION]...",
		Short: "Find the first bad commit, kernel or QEMU",
		Long: `Find the first version that is nearer to a bad result than to a good one, measuring
only the workloads that regressed. Flags of "kvmbench run" go on top of those that
the bad result was measured with. No program, script, path or secret is taken from it.

With no VERSION it is the command for "git bisect run": it runs --build, measures
the --kernel, --qemu, --guest-kernel or --setup that the tree makes, and exits with
0 for good, 1 for bad or 125 for skip. A fault that is not the
commit's, such as a missing QEMU, stops git with 128.

Given VERSIONs, oldest first, it searches them by itself. Without --good and --bad
it measures the first and the last. Measurements are cached, so the same command
resumes. It exits with 0 when it names the first bad version, and 3 when it cannot.`,
		Example: `  kvmbench bisect --print-config > ../lab.config
  git bisect run kvmbench bisect --good ../good.json --bad ../bad.json --kernel . \
    --build 'make KCONFIG_ALLCONFIG=../lab.config allnoconfig && make -j8'
  kvmbench bisect --workload hypercall debs/linux-image-6.{1..12}.deb
  kvmbench bisect --workload pio-user --vary qemu /opt/qemu-{7,8,9,10}/bin/qemu-system-x86_64`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			fault.AfterTidying() // Git would take the status of a plain interrupt for a bad commit.
			args := config.Words(cmd.Flags())
			if b.config != "" {
				return printConfig(cmd.OutOrStdout(), b.config)
			}
			if len(args) > 0 {
				return b.list(cmd, args)
			}
			return stopGit(cmd, b.step(cmd))
		},
	}
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return stopGit(cmd, cmd.Root().FlagErrorFunc()(cmd, err)) })
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&b.good, "good", "", "the `RESULT` of a good version")
	f.StringVar(&b.bad, "bad", "", "the `RESULT` of a bad version")
	f.StringVar(&b.build, "build", "", "git: the shell `COMMAND` that builds the tree; if it fails, the commit is skipped")
	f.StringVar(&b.vary, "vary", "kernel", "list: the `FLAG` that the versions are for: kernel, qemu, guest-kernel or setup")
	f.BoolVar(&b.fresh, "fresh", false, "list: measure again what the cache has")
	f.StringSliceVar(&b.judging.Workloads, "workload", nil, "look only at the workloads with these `NAMES`")
	f.Float64Var(&b.cut, "cut", 0.5, "a version is bad from this `FRACTION` of the way from good to bad")
	f.StringVar(&b.policy, "policy", "", "decide what regressed by the YAML `FILE`")
	config.LabVar(f, &b.config, "print-config", "print the options of a small kernel that boots in the lab with this `NAME`")
	config.Register(f, &b.run)
	f.Lookup("boots").Usage = "boot each workload `N` times (default as for run, but 1 where that is enough)"
	return cmd
}

func printConfig(w io.Writer, name string) error {
	lab, err := machine.FindLab(name)
	if err == nil {
		_, err = io.WriteString(w, kernel.Fragment(lab))
	}
	return err
}

// stopGit makes an error end a git bisection, which would take the usual exit
// status for "bad" and go on to blame the wrong commit.
func stopGit(cmd *cobra.Command, err error) error {
	if err == nil || errors.As(err, new(fault.Status)) || !bisect.InGitBisect() {
		return err
	}
	complain(cmd.ErrOrStderr(), err)
	return bisect.GitStop
}

// open checks the flags. With --good and --bad it aims the session.
func (b *bisectFlags) open(cmd *cobra.Command, listed ...string) (s *bisect.Session, err error) {
	if !(b.cut > 0 && b.cut < 1) {
		return nil, errors.New("--cut must be between 0 and 1, such as 0.25")
	}
	b.judging.Policy, err = readPolicy(b.policy)
	if err != nil {
		return nil, err
	}
	s = &bisect.Session{Options: b.run, Progress: progress.New(cmd.ErrOrStderr()), Run: measure.Run, Fresh: b.fresh}
	switch {
	case b.good == "" && b.bad == "":
		s.Options.Workloads = b.judging.Workloads
		return s, nil
	case b.good == "" || b.bad == "":
		return nil, errors.New("give both --good and --bad")
	}
	return s, s.AimAtFiles(b.good, b.bad, b.judging, b.cut, listed...)
}

func (b *bisectFlags) step(cmd *cobra.Command) error {
	if b.good == "" && b.bad == "" {
		return errors.New(`give --good and --bad, two results of "kvmbench run", or a list of versions; see "kvmbench bisect --help"`)
	}
	s, err := b.open(cmd)
	if err != nil {
		return err
	}
	found, err := s.Step(cmd.Context(), b.build, cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintf(cmd.OutOrStdout(), "%s: %s\n", found.Answer, plain.Line(found.Why)); err != nil {
		return err
	}
	if found.Partial {
		s.Progress.Note(bisect.PartialAdvice)
	}
	return found.Answer.Status()
}

func (b *bisectFlags) list(cmd *cobra.Command, versions []string) error {
	subject, err := bisect.FindSubject(b.vary)
	switch {
	case err != nil:
		return err
	case b.build != "" || len(versions) == 1:
		return stopGit(cmd, fmt.Errorf("%q is taken for a version; give two or more, or none under git bisect run, and name workloads with --workload", versions[0]))
	case *subject.Value(&b.run) != "":
		return fmt.Errorf("the versions are values of --%s; leave that flag out, or name another with --vary", subject.Flag)
	case slices.Contains(versions, ""):
		return errors.New("a version is empty; check the list")
	}
	s, err := b.open(cmd, subject.Flag)
	l := bisect.List{Session: s, Subject: subject, Versions: versions, Out: cmd.OutOrStdout()}
	if err == nil {
		err = l.Prepare(cmd.Context())
	}
	if err == nil && b.good == "" {
		b.judging.Workloads = nil // They may be files, and no others are measured.
		err = l.AimAtEnds(cmd.Context(), b.judging, b.cut)
	}
	if errors.Is(err, bisect.ErrNoRegression) {
		complain(cmd.ErrOrStderr(), err)
		return fault.Inconclusive
	} else if err != nil {
		return err
	}
	return l.Find(cmd.Context())
}
