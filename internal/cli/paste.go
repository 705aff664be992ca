package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/collate"
	"golang.org/x/text/language"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/trace/file"
	"github.com/kvmbench/kvmbench/internal/trace/file/table"
	"github.com/kvmbench/kvmbench/result"
)

const (
	maxPaste    = 64 << 20
	maxLabels   = 1 << 10
	pasteAdvice = `put a line "Before:" above one and "After:" above the other, or give BASE and NEW as two files`
)

// A pastePart is one side of a paste.
type pastePart struct {
	table.Label
	*result.Result
}

// splitPaste reads the base and the new side from one paste, by their labels. The
// windows are how long the tables of each took.
func splitPaste(ctx context.Context, path string, options file.Options, windows [2]file.Window) (sides [2]pastePart, err error) {
	source := options.Stdin
	if path != "-" {
		f, err := os.Open(path)
		if err != nil {
			return sides, err
		}
		defer f.Close()
		source = f
	}
	text, err := plain.ReadAll(source, maxPaste)
	var parts []pastePart
	if err == nil {
		parts, err = partsOf(ctx, strings.Split(string(text), "\n"), options)
	}
	if err == nil {
		sides, err = pairParts(parts)
	}
	if err != nil {
		return sides, fmt.Errorf("%s: %w; %s", path, err, pasteAdvice)
	}
	for i, side := range sides {
		windows[i].Fill(side.Result)
	}
	return sides, nil
}

// partsOf reads what stands under each label. A label with nothing under it is prose.
func partsOf(ctx context.Context, lines []string, options file.Options) (parts []pastePart, err error) {
	read := func(from int, lines []string) *result.Result {
		// Empty lines keep the numbers in messages those of the whole paste.
		options.Stdin = bytes.NewReader([]byte(strings.Repeat("\n", from) + strings.Join(lines, "\n")))
		trace, _ := file.ReadFile(ctx, "-", options) // What cannot be read is prose.
		return trace.Result
	}
	var label table.Label
	from, own, labels, headed := 0, 0, 0, false
	for i := 0; i <= len(lines) && ctx.Err() == nil; i++ {
		var next table.Label
		if i < len(lines) {
			if columns, rows := columnsAt(lines[i:]); rows != nil {
				for n, column := range columns {
					parts = append(parts, pastePart{column, read(i+1, rows[n])})
				}
				return slices.DeleteFunc(parts, func(p pastePart) bool { return p.Result == nil }), nil
			}
			var labelled bool
			next, labelled = table.LabelOf(unquoted(lines[i]))
			if !labelled {
				continue
			}
		}
		labels++
		if labels > maxLabels {
			return nil, errors.New("it has too many labels")
		}
		if read(own, lines[own:i]) != nil {
			parts, from, headed = append(parts, pastePart{label, read(from, lines[from:i])}), i, false
		}
		if i == len(lines) {
			break
		}
		if heading := strings.HasSuffix(strings.TrimSpace(lines[i]), ":") || next.Rest != ""; heading || !headed {
			label, headed = next, heading
		}
		own = i
		if next.Rest != "" {
			lines[i] = next.Rest
		}
	}
	return parts, ctx.Err()
}

func unquoted(line string) string { return strings.TrimLeft(line, "> \t") }

// columnsAt returns the labels of the table that begins at the first line, if it has a
// column for each side, and for each of them its rows as if printed alone.
func columnsAt(lines []string) (labels []table.Label, rows [][]string) {
	labels, ok := table.ColumnsOf(unquoted(lines[0]))
	if !ok {
		return nil, nil
	}
	rows, found := make([][]string, len(labels)), false
	for _, line := range lines[1:] {
		name, cells, ok := table.RowOf(unquoted(line))
		if !ok && (!found || !strings.Contains(line, "skipped")) {
			break
		}
		for n := range rows {
			row := ""
			if len(cells) >= 2 && n < len(cells) {
				row, found = name+" "+cells[n], true
			}
			rows[n] = append(rows[n], row)
		}
	}
	if !found {
		return nil, nil
	}
	return labels, rows
}

var runNumber = regexp.MustCompile(`(?i)[\s,(]*\b(?:run|round|try|boot)\W*\d+\W*$`)

// pairParts joins the parts that share a label, and puts the base first.
func pairParts(parts []pastePart) (sides [2]pastePart, err error) {
	var groups []pastePart
	var names []string
	for _, p := range parts {
		name := runNumber.ReplaceAllString(p.Text, "")
		i := slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
		if i < 0 {
			p.Text = name
			groups, names = append(groups, p), append(names, name)
			continue
		}
		into := &groups[i].Workloads[0]
		into.Boots = append(into.Boots, p.Workloads[0].Boots...)
	}
	switch {
	case len(groups) == 0:
		return sides, errors.New("it holds no two tables, traces or benchmarks to compare")
	case slices.Contains(names, ""):
		return sides, errors.New("it has figures with no label above them, so nothing tells the before from the after")
	case len(groups) != 2:
		return sides, fmt.Errorf("a comparison needs two labelled sides, and it has %d: %q", len(groups), names)
	}
	order := groups[0].Side - groups[1].Side
	if order == 0 && groups[0].Version != "" && groups[1].Version != "" {
		// A candidate comes before its release.
		key := func(p pastePart) string { return strings.Replace(p.Version+"-z", "-rc", "-0rc", 1) }
		order = collate.New(language.Und, collate.Numeric).CompareString(key(groups[0]), key(groups[1]))
	}
	if order == 0 {
		return sides, fmt.Errorf("the labels %q and %q do not say which came before", names[0], names[1])
	}
	if order > 0 {
		slices.Reverse(groups)
	}
	return [2]pastePart(groups), nil
}
