package series

import (
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/base/progress"
	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/result"
)

func TestSeries(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "series")
}

// tree is a git repository.
type tree string

func newTree(files ...string) tree {
	t := tree(GinkgoT().TempDir())
	t.git("init", "--quiet")
	t.commit("base", files...)
	t.git("tag", "base")
	return t
}

func (t tree) git(args ...string) string {
	GinkgoHelper()
	out, err := git(context.Background(), string(t), append([]string{"-c", "user.name=a", "-c", "user.email=a@example.com"}, args...)...)
	Expect(err).NotTo(HaveOccurred())
	return out
}

// commit takes pairs of a path and its text.
func (t tree) commit(subject string, files ...string) {
	GinkgoHelper()
	for pair := range slices.Chunk(files, 2) {
		path := filepath.Join(string(t), pair[0])
		Expect(os.MkdirAll(filepath.Dir(path), 0o777)).To(Succeed())
		Expect(os.WriteFile(path, []byte(pair[1]), 0o666)).To(Succeed())
	}
	t.git("add", "--all")
	t.git("commit", "--quiet", "--message", subject)
}

// toy stands in for the lab. Its kernel is the text of the source files, in which a line
// "WORKLOAD(N);" runs in that workload and costs N instructions. With "// intel" it runs only in that lab.
type toy struct{ runs []string }

func (t *toy) measure(_ context.Context, o config.Options) (*result.Result, map[string]Ran, error) {
	names := o.Workloads
	if len(names) == 0 {
		names = []string{"cpuid"}
	}
	t.runs = append(t.runs, o.Lab+" "+names[0])
	r, ran := testkit.Result(result.ClockInstructions), map[string]Ran{}
	for _, name := range names {
		frames := []string{"0 3000 1 kvm.ko run"}
		ran[name] = Ran{}
		for _, file := range []string{"virt/kvm/main.c", "arch/x86/kvm/vmx/vmx.c"} {
			text, _ := os.ReadFile(filepath.Join(o.Kernel, file))
			cost := 1
			for i, line := range strings.Split(string(text), "\n") {
				line, intel := strings.CutSuffix(line, " // intel")
				if number, runs := strings.CutPrefix(line, name+"("); runs && (o.Lab == "intel" || !intel && !strings.Contains(file, "vmx")) {
					n, _ := strconv.Atoi(strings.TrimSuffix(number, ");"))
					cost, ran[name]["/src/"+file] = cost+n, append(ran[name]["/src/"+file], i+1)
				}
			}
			frames = append(frames, fmt.Sprint("1 ", cost, " 1 kvm.ko ", strings.TrimSuffix(filepath.Base(file), ".c")))
		}
		r.Workloads = append(r.Workloads, testkit.Profiled(name, frames...))
	}
	return r, ran, nil
}

var _ = Describe("a series", func() {
	const main = "virt/kvm/main.c"
	var repo tree
	var lab *toy
	job := func() Job {
		return Job{
			Dir: string(repo), Range: "base..HEAD", Measure: lab.measure, Progress: progress.New(io.Discard),
			Build: `mkdir -p ../out && cp -R virt arch ../out && ! grep -Hn error ` + main, Options: config.Options{Kernel: "../out"},
		}
	}
	judged := func(j Job) *Series {
		GinkgoHelper()
		s, err := j.Do(context.Background())
		Expect(err).NotTo(HaveOccurred())
		return s
	}
	written := func(s *Series, format string) string {
		write, _ := Formats.Lookup(format)
		var out strings.Builder
		Expect(write(Summary{s, "kvmbench series"}, &out)).To(Succeed())
		return out.String()
	}
	rows := func(s *Series) (lines []string) {
		records, err := csv.NewReader(strings.NewReader(written(s, "csv"))).ReadAll()
		Expect(err).NotTo(HaveOccurred())
		Expect(records[0][:5]).To(Equal([]string{"commit", "subject", "verdict", "lines_changed", "lines_run"}))
		for _, record := range records[1:] {
			lines = append(lines, strings.Join(strings.Fields(strings.Join(record[1:8], " ")), " "))
		}
		return lines
	}
	BeforeEach(func() {
		GinkgoT().Setenv("KVMBENCH_CACHE", GinkgoT().TempDir())
		repo, lab = newTree("Kbuild", "", main, "cpuid(1);\nnever(1);\n", "arch/x86/kvm/vmx/vmx.c", ""), &toy{}
		if runtime.GOARCH != "amd64" {
			Skip("these series begin in the AMD lab")
		}
	})

	It("blames the slow commits, in the labs and with the workloads that reach them, and says what never ran", func() {
		repo.commit("comment", main, "/* why\n */\ncpuid(1);\nnever(1);\n")
		repo.commit("=slow", main, "/* why\n */\ncpuid(1);\ncpuid(200);\nnever(1);\n")
		repo.commit("branch", main, "/* why\n */\ncpuid(1);\ncpuid(200);\nnever(9000);\n")
		repo.commit("intel", "arch/x86/kvm/vmx/vmx.c", "cpuid(300);\n")
		repo.commit("undo", main, "cpuid(1);\nnever(9000);\n")
		repo.commit("other", "arch/s390/kvm/a.c", "never(1);\n", "Documentation/a.rst", "text")
		repo.commit("broken", main, "cpuid(1);\nnever(9000);\n error;\n")
		repo.commit("rare", main, "cpuid(1);\nnever(9000);\nnmi(500);\n")
		Expect(os.WriteFile(filepath.Join(string(repo), main), []byte("unsaved"), 0o666)).To(Succeed())
		before := repo.git("status", "--porcelain", "--branch") + repo.git("reflog") + repo.git("worktree", "list")

		s := judged(job())
		Expect(rows(s)).To(Equal([]string{
			"comment pass 0 0 amd64", "'=slow regression 1 1 amd64 cpuid main", "branch not-exercised 1 0 amd64", "intel regression 1 1 intel cpuid vmx",
			"undo pass 1 1 amd64 cpuid main", "other pass 0 0 amd64", "broken error 1 0", "rare regression 1 1 amd64 nmi main",
		}))
		Expect(s).To(And(HaveField("Verdict", compare.Regression), HaveField("Added", ContainElement("nmi"))))
		Expect(written(s, "text")).To(And(HavePrefix("REGRESSION: of 8 patches, 3 regressed, 1 not exercised, 1 broken\n"),
			ContainSubstring("undone by"), ContainSubstring("it does not build: virt/kvm/main.c:3: error;")))
		Expect(s.Patches[1].UndoneBy).To(HaveField("Subject", "undo"))
		Expect(s.Patches[7].Since).To(HaveField("Subject", "other"))
		Expect(strings.Split(written(s, "mail"), "\n")).To(And(HaveEach(MatchRegexp(`^.{0,72}$`)), ContainElement(MatchRegexp(`^\[2/8\] \w{12} \("=slow"\)`))))
		Expect(written(s, "markdown")).To(ContainSubstring("| not-exercised | 0 of 1 |"))
		Expect(repo.git("status", "--porcelain", "--branch") + repo.git("reflog") + repo.git("worktree", "list")).To(Equal(before))

		lab.runs = nil
		Expect(rows(judged(job()))).To(Equal(rows(s)))
		Expect(lab.runs).To(BeEmpty())
	})

	It("finds the patch of shared code that is slow in an added lab alone", func() {
		repo.commit("harmless", main, "cpuid(2);\n")
		repo.commit("shared", main, "cpuid(2);\ncpuid(300); // intel\n")
		repo.commit("harmless", main, "cpuid(3);\ncpuid(300); // intel\n")
		repo.commit("vmx", "arch/x86/kvm/vmx/vmx.c", "cpuid(1);\n")
		Expect(judged(job()).Patches).To(HaveExactElements(HaveField("Verdict", compare.Pass),
			And(HaveField("Verdict", compare.Regression), HaveField("Lab", "intel")), HaveField("Verdict", compare.Pass), HaveField("Verdict", compare.Pass)))
	})

	It("adds the workload that ran what a patch only deletes", func() {
		repo.commit("rare", main, "cpuid(1);\nnmi(500);\n")
		repo.commit("delete", main, "cpuid(1);\n")
		j := job()
		j.Range = "HEAD~1..HEAD"
		s := judged(j)
		Expect(s.Added).To(ConsistOf("nmi"))
		Expect(s.Patches).To(ConsistOf(And(HaveField("Verdict", compare.Pass), HaveField("Ran", 1))))
	})

	It("adds up costs that are each too small, and measures only what a second version changes", func() {
		for i := range 3 {
			repo.commit("small", main, strings.Repeat("cpuid(20);\n", i+1))
		}
		j := job()
		j.Options.Workloads = []string{"cpuid"}
		s := judged(j)
		Expect(s.Patches).To(HaveEach(HaveField("Verdict", compare.Pass)))
		Expect(written(s, "text")).To(And(HavePrefix("REGRESSION: of 3 patches, 0 regressed, 0 not exercised; small costs add up"), ContainSubstring("1. main in kvm.ko")))

		repo.git("reset", "--quiet", "--hard", "HEAD^")
		repo.git("commit", "--quiet", "--amend", "--message", "reworded")
		repo.commit("cheaper", main, "cpuid(1);\n")
		lab.runs = nil
		Expect(judged(j).Verdict).To(Equal(compare.Pass))
		Expect(lab.runs).To(HaveLen(1))
	})

	It("does not pass when its last commit does not build", func() {
		repo.commit("broken", main, "error;\n")
		Expect(written(judged(job()), "text")).To(HavePrefix("ERROR"))
	})

	It("builds again what failed for no fault of the source", func() {
		repo.commit("one", main, "cpuid(2);\n")
		j, full := job(), filepath.Join(GinkgoT().TempDir(), "full")
		j.Build += " && { grep -q never " + main + " || ! test -e " + full + "; }"
		Expect(os.WriteFile(full, nil, 0o666)).To(Succeed())
		Expect(judged(j).Verdict).To(Equal(compare.Error))
		Expect(os.Remove(full)).To(Succeed())
		Expect(judged(j).Verdict).To(Equal(compare.Pass))
	})

	It("measures again before it blames a commit for a failed boot", func() {
		repo.commit("harmless", main, "cpuid(2);\n")
		j := job()
		j.Measure = func(ctx context.Context, o config.Options) (*result.Result, map[string]Ran, error) {
			r, ran, err := lab.measure(ctx, o)
			if len(lab.runs) == 2 {
				r.Workloads[0].Error, err = "the guest hung", fault.GuestFailed
			}
			return r, ran, err
		}
		j.Options.Workloads = []string{"cpuid"}
		Expect(rows(judged(j))).To(Equal([]string{"harmless pass 1 1 amd64"}))
	})

	It("does not blame a branch for what it merged from its base", func() {
		repo.git("checkout", "--quiet", "-b", "upstream")
		repo.commit("theirs", main, "cpuid(900);\n")
		repo.git("checkout", "--quiet", "-b", "mine", "base")
		repo.commit("mine", "smp.c", "f();\n")
		repo.git("merge", "--quiet", "--message", "merge", "upstream")
		j := job()
		j.Range = "upstream..HEAD"
		Expect(rows(judged(j))).To(Equal([]string{"merge not-exercised 1 0 amd64"}))
	})

	It("does not take one file for another whose path it ends", func() {
		repo.commit("namesake", "kvm/main.c", "f();\n")
		Expect(rows(judged(job()))).To(Equal([]string{"namesake not-exercised 1 0 amd64"}))
	})

	DescribeTable("refuses what it cannot judge", func(change func(*Job), complaint string) {
		repo.commit("one", main, "cpuid(2);\n")
		j := job()
		change(&j)
		Expect(j.Do(context.Background())).Error().To(MatchError(ContainSubstring(complaint)))
	},
		Entry(nil, func(j *Job) { j.Range = "HEAD" }, "BASE..TIP"),
		Entry(nil, func(j *Job) { j.Range = "HEAD..base" }, "holds no commits"),
		Entry(nil, func(j *Job) { j.Range = "nowhere..HEAD" }, "nowhere"),
		Entry(nil, func(j *Job) { j.Dir = GinkgoT().TempDir() }, "run series in the git tree"),
		Entry(nil, func(j *Job) { j.Build = "echo error: no flex; exit 1" }, "does not build: error: no flex"),
		Entry(nil, func(j *Job) { j.Build = "no-such-command" }, "check --build"),
		Entry(nil, func(j *Job) { j.Options.Kernel = "/boot/vmlinuz" }, "nothing that the tree makes"),
	)
})

var _ = DescribeTable("the lines that a change is held to", func(before, after string, want ...string) {
	t := newTree("a.c", before)
	t.commit("change", "a.c", after)
	r := repository{ctx: context.Background(), top: string(t)}
	commits, err := r.commits("base..HEAD")
	Expect(err).NotTo(HaveOccurred())
	changes, err := r.changes(commits[0], commits[1], "a.c")
	Expect(err).NotTo(HaveOccurred())
	var got []string
	for _, c := range changes {
		got = append(got, fmt.Sprint(c.removed, c.statements))
	}
	Expect(got).To(HaveExactElements(want))
},
	Entry("comments, spaces and includes", "f(a, b);\n", "#include <x.h>\n/*\n * g();\n */\nf(a,  b); // h();\n"),
	Entry("a call's second line", "f(a,\n  b);\n", "f(a,\n  c);\n", "false [{a.c 1 2}]"),
	Entry("a branch, apart from its test", "if (a)\n\tf();\n", "if (a)\n\tg(\"/* (\");\nh();\n", "false [{a.c 2 2}]", "false [{a.c 3 3}]"),
	Entry("a removal, as the commit before has it", "f();\nif (a) {\n\tg();\n}\n", "f();\n", "true [{a.c 2 2}]", "true [{a.c 3 3}]"),
	Entry("a condition of the preprocessor, by the code that follows", "#ifdef A\n\nf();\n#endif\n", "#ifndef A\n\nf();\n#endif\n", "false [{a.c 3 3}]"),
	Entry("an else", "if (a)\n\tf();\ng();\n", "if (a)\n\tf();\nelse\ng();\n", "false [{a.c 4 4}]"),
	Entry("a macro, where it is used", "#define N 1\n\nf(N);\n", "#define N 2\n\nf(N);\n", "false [{a.c 1 1} {a.c 3 3}]"),
)

var _ = DescribeTable("the lab for a file of Linux", func(file string, want ...string) {
	Expect(linux.labsOf(file, machine.Labs[:1])).To(HaveExactElements(want))
},
	Entry(nil, "virt/kvm/kvm_main.c", "amd64"), Entry(nil, "arch/x86/kvm/x86.c", "amd64"), Entry(nil, "arch/x86/kvm/vmx/nested.c", "intel"),
	Entry(nil, "arch/arm64/kvm/mmu.c", "arm64"), Entry(nil, "arch/powerpc/kvm/book3s_hv.c", "ppc64le"),
	Entry(nil, "arch/s390/kvm/intercept.c"), Entry(nil, "tools/testing/selftests/kvm/a.c"), Entry(nil, "Documentation/virt/kvm/api.rst"),
)
