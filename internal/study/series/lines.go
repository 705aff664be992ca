package series

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// statement is some lines of one file, of which a compiler may give the code to any.
type statement struct {
	file        string
	first, last int
}

// change is one changed line of code. It ran if any of its statements did: its own, or
// for a macro's line those that use the macro.
type change struct {
	file string
	// removed is true for a line that only the commit before has.
	removed    bool
	statements []statement
}

// Ran has the lines that the lab saw run, by file, as debug information names them.
type Ran map[string][]int

// within names the files as a tree does. Debug information has a file's whole path, or one from
// a build folder, so the longest end of it that the tree has is the file.
func (r Ran) within(tree map[string]bool) Ran {
	found := Ran{}
	for file, lines := range r {
		for more := true; more && !tree[file]; {
			_, file, more = strings.Cut(file, "/")
		}
		found[file] = slices.Sorted(slices.Values(slices.Concat(found[file], lines)))
	}
	return found
}

// covers reports whether a change ran.
func (r Ran) covers(c change) bool {
	return slices.ContainsFunc(c.statements, func(s statement) bool {
		at, _ := slices.BinarySearch(r[s.file], s.first)
		return at < len(r[s.file]) && r[s.file][at] <= s.last
	})
}

var (
	sourceFile = regexp.MustCompile(`\.(c|h|inc|S|s|cc|cpp|hpp|rs|go|zig)$`)
	hunk       = regexp.MustCompile(`(?m)^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@`)
	// commentOrText matches a comment, or a literal that may look like the start of one.
	commentOrText = regexp.MustCompile(`(?s)/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'`)
	// noCode matches a line for which a compiler makes no instruction of its own.
	noCode = regexp.MustCompile(`^[\s{}();,]*(else[\s{]*|\w+:\s*|#\s*(include|if|else|elif|endif|undef|pragma).*|EXPORT_\w+\(.*)?$`)
	// steers matches one of those that still decides which code runs.
	steers = regexp.MustCompile(`[{}]|\belse\b|^\s*\w+:|^\s*#\s*(if|elif|endif)`)
	// buildFile matches a file that decides what is built.
	buildFile = regexp.MustCompile(`(^|/)(Makefile|Kbuild|Kconfig|meson\.build)[^/]*$`)
	define    = regexp.MustCompile(`^\s*#\s*define\s+(\w+)`)
)

// source is a file's lines, with its comments and the insides of its literals left out.
type source []string

func (r repository) source(c Commit, file string) source {
	text, _ := r.git("show", c.ID+":"+file) // One side may lack the file.
	return strings.Split(commentOrText.ReplaceAllStringFunc(text, func(found string) string {
		if found[0] == '/' {
			return strings.Repeat("\n", strings.Count(found, "\n"))
		}
		return strings.NewReplacer("(", "_", ")", "_").Replace(found)
	}), "\n")
}

// statements numbers each line by the one on which its statement begins. A statement goes
// on while a parenthesis is open, or a line ends in an operator or a backslash.
func (s source) statements() []int {
	starts, open, goesOn := make([]int, len(s)), 0, false
	for i, line := range s {
		starts[i] = i
		if goesOn {
			starts[i] = starts[i-1]
		}
		line = strings.TrimSpace(line)
		open = max(0, open+strings.Count(line, "(")-strings.Count(line, ")"))
		if strings.HasSuffix(line, "{") { // A block within a call has statements of its own.
			open = 0
		}
		goesOn = open > 0 || strings.TrimRight(line, `\=|&+?`) != line
	}
	return starts
}

func statementAt(file string, starts []int, line int) statement {
	last := line
	for last < len(starts) && starts[last] == starts[line-1] {
		last++
	}
	return statement{file, starts[line-1] + 1, last}
}

// files lists what a commit changes.
func (r repository) files(before, after Commit) ([]string, error) {
	out, err := r.git("diff", "--name-only", "--no-renames", "-z", before.ID, after.ID)
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 }), err
}

// changes returns the lines of code that a commit adds to a file, and those that it removes without adding any.
func (r repository) changes(before, after Commit, file string) (found []change, _ error) {
	if buildFile.MatchString(file) { // Nothing can show that it took effect.
		return []change{{file: file}}, nil
	} else if !sourceFile.MatchString(file) {
		return nil, nil
	}
	diff, err := r.git("diff", "--unified=0", "--inter-hunk-context=0", "--no-color", "--no-ext-diff", "--no-textconv", before.ID, after.ID, "--", ":(literal)"+file)
	commits := [2]Commit{before, after}
	sources := [2]source{r.source(before, file), r.source(after, file)}
	starts := [2][]int{sources[0].statements(), sources[1].statements()}
	for _, match := range hunk.FindAllStringSubmatch(diff, -1) {
		code, differ := differing(sources, match, func(line string) bool { return !noCode.MatchString(line) })
		if !differ {
			code, differ = differing(sources, match, func(line string) bool { return noCode.MatchString(line) && steers.MatchString(line) })
		}
		if !differ { // Only comments and spaces do.
			continue
		}
		side := min(1, len(code[1]))
		for _, line := range code[side] {
			steered := line + max(0, slices.IndexFunc(sources[side][line-1:], func(line string) bool { return !noCode.MatchString(line) }))
			own := statementAt(file, starts[side], steered)
			c := change{file, side == 0, []statement{own}}
			if macro := define.FindStringSubmatch(sources[side][own.first-1]); macro != nil {
				c.statements = r.uses(commits[side], file, macro[1])
			}
			found = append(found, c)
		}
	}
	return found, err
}

// differing returns each side's lines of one kind in a hunk, and whether they differ by more than spaces.
func differing(sources [2]source, hunk []string, kind func(string) bool) (lines [2][]int, _ bool) {
	var text [2]string
	for side := range lines {
		first, _ := strconv.Atoi(hunk[1+2*side])
		count, missing := strconv.Atoi(hunk[2+2*side])
		if missing != nil {
			count = 1
		}
		for line := first; line < first+count && line <= len(sources[side]); line++ {
			if kind(sources[side][line-1]) {
				lines[side], text[side] = append(lines[side], line), text[side]+strings.Join(strings.Fields(sources[side][line-1]), "")
			}
		}
	}
	return lines, text[0] != text[1]
}

// uses returns the lines that name a macro: in its own file, or for a header in the code that KVM's could be.
func (r repository) uses(c Commit, file, macro string) (all []statement) {
	where := []string{":(literal)" + file}
	if path.Ext(file) == ".h" {
		where = append(where, ":(literal)"+path.Dir(file), "*kvm*")
	}
	out, _ := r.git(append([]string{"grep", "--no-color", "--no-column", "-I", "-n", "-z", "-w", "-F", macro, c.ID, "--"}, where...)...) // Finding none is an error.
	for found := range strings.Lines(out) {
		if fields := strings.SplitN(strings.TrimPrefix(found, c.ID+":"), "\x00", 3); len(fields) == 3 {
			line, _ := strconv.Atoi(fields[1])
			all = append(all, statement{fields[0], line, line})
		}
	}
	return all
}
