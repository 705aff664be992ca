package cli

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/result"
)

func TestSpecs(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "the command line")
}

// execute runs a command in this process, and returns its standard output.
func execute(stdin io.Reader, args ...string) (string, error) {
	var out bytes.Buffer
	root := New()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(&out)
	root.SetErr(GinkgoWriter)
	err := root.Execute()
	return out.String(), err
}

// writeNight writes the result of an unchanged wall-clock run on a given night.
func writeNight(path string, night int) {
	GinkgoHelper()
	w := testkit.Workload("cpuid", 10, func(boot int) result.Boot {
		cost := float64(2000 + boot%5*3 + night)
		return testkit.Boot(2000, 2*cost, testkit.Exits{Reason: "cpuid", Count: 2000, Cost: cost})
	})
	r := result.Result{
		Created: time.Date(2026, 1, 1+night, 0, 0, 0, 0, time.UTC), Workloads: []result.Workload{w},
		Origin: result.Origin{Arch: "amd64", CPU: "test", Clock: result.ClockWall},
	}
	Expect(r.WriteFile(path)).To(Succeed())
}

// surface lists each command, flag and CSV header on a line.
func surface(command *cobra.Command) (lines []string) {
	if command.Hidden {
		return nil
	}
	lines = append(lines, command.CommandPath())
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		line := fmt.Sprintf("%s --%s %s", command.CommandPath(), flag.Name, flag.Value.Type())
		if flag.NoOptDefVal != "" && flag.Value.Type() != "bool" {
			line += " (optional)"
		}
		lines = append(lines, line+" default="+flag.DefValue)
		if flag.Shorthand != "" {
			lines = append(lines, fmt.Sprintf("%s -%s is --%s", command.CommandPath(), flag.Shorthand, flag.Name))
		}
	})
	for _, child := range command.Commands() {
		lines = append(lines, surface(child)...)
	}
	return lines
}

var _ = It("keeps every command, flag and CSV column that api/cli.txt promises", func() {
	const record = "../../api/cli.txt"
	dir := GinkgoT().TempDir()
	var nights []string
	for night := range 8 {
		nights = append(nights, fmt.Sprintf("%s/%d.json", dir, night))
		writeNight(nights[night], night)
	}
	now := surface(New())
	for _, args := range [][]string{{"report", nights[0]}, {"compare", nights[0], nights[1]}, append([]string{"history"}, nights...)} {
		out, err := execute(nil, append(args, "--format=csv")...)
		Expect(err).NotTo(HaveOccurred())
		header, _, _ := strings.Cut(out, "\n")
		for column := range strings.SplitSeq(header, ",") {
			now = append(now, "kvmbench "+args[0]+" csv "+column)
		}
	}
	promised, err := os.ReadFile(record)
	Expect(err).NotTo(HaveOccurred())
	lines := strings.FieldsFunc(string(promised), func(r rune) bool { return r == '\n' })
	without := func(all, these []string) []string {
		return slices.DeleteFunc(slices.Clone(all), func(line string) bool { return slices.Contains(these, line) })
	}
	Expect(without(lines, now)).To(BeEmpty(), "these were released, and must keep working")
	if os.Getenv("KVMBENCH_UPDATE") != "" {
		Expect(os.WriteFile(record, []byte(strings.Join(now, "\n")+"\n"), 0o644)).To(Succeed())
		return
	}
	Expect(without(now, lines)).To(BeEmpty(), "these would be promised for good; if you mean it, run this test with KVMBENCH_UPDATE=1")
})
