package output

import (
	"fmt"
	"io"
	"strings"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/base/plain"
)

// KTAP writes a test for each workload, in the kernel's test format.
func KTAP(w io.Writer, r Report) error {
	var out strings.Builder
	tests := testsOf(r.Comparison)
	fmt.Fprintf(&out, "KTAP version 1\n1..%d\n", len(tests))
	diagnose := func(line string) {
		// Some parsers look for these anywhere in a line.
		line = strings.NewReplacer("TAP version", `TAP\x20version`, "Subtest:", `Subtest\x3a`).Replace(plain.Line(line))
		fmt.Fprintf(&out, "# %s\n", line)
	}
	for _, check := range r.Unchecked {
		diagnose("unchecked: " + check)
	}
	for _, d := range r.Differences {
		diagnose(fmt.Sprintf("host difference in %s: %q against %q", d.What, d.Base, d.New))
	}
	for _, note := range r.Notes {
		diagnose("note: " + note)
	}
	for i, t := range tests {
		for _, line := range t.lines {
			diagnose(t.name + ": " + line)
		}
		status, directive := "not ok", " # ERROR "+string(t.verdict)
		switch t.verdict {
		case compare.Pass:
			status, directive = "ok", ""
		case compare.Info:
			status, directive = "ok", " # SKIP not judged"
		case compare.Regression:
			directive = ""
		case compare.Error:
			directive = " # ERROR could not be compared"
		}
		// A # in a name would start a directive.
		fmt.Fprintf(&out, "%s %d %s%s\n", status, i+1, strings.ReplaceAll(t.name, "#", `\x23`), directive)
	}
	_, err := io.WriteString(w, out.String())
	return err
}
