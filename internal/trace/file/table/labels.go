package table

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

const compareThem = `"kvmbench compare FILE" sets a before against an after, or save each in a file of its own`

// A Label is a line that says which side of a comparison follows it.
type Label struct {
	Text string
	// Side is Base or New, or else 0 if only Version can tell.
	Side    int
	Version string
	// Rest is what follows the label on its line.
	Rest string
}

// The sides that a label can name.
const (
	Base = -1
	New  = 1
)

const change = `(?:[\s-]+(?:the|this|these|my|applying|our))*(?:[\s-]+(?:patch\w*|series|changes?|fix))?`

var (
	// The first group of sideWord is the base's.
	sideWord = lazily(`(?i)\b(?:((?:before|without|w/o|pre|no\s+patch\w*)\b` + change + `|(?:baseline|base|unpatched|vanilla|original|orig|old|good|stock|upstream|mainline)\b)|` +
		`(?:(?:after|with|post)\b|w/)` + change + `|(?:patch(?:ed|es|set)?|series|new|bad|fixed)\b)`)
	plainWord  = lazily(`(?i)^(?:before|after)`)
	version    = lazily(`(?i)(?:^|[^\w.])v?(\d{1,2}\.\d{1,2}(?:\.\d+)?(?:-[\w.+-]*\w)?)(?:$|[^\w%.])`)
	namesBuild = lazily(`(?i)kernel|linux|qemu|\bv\d|\d\.\d+[.-]\w|:$|^[=#*-]{2}`)
	figureCell = lazily(`^\d[\d,]*(?:\.\d+)?(?:[num]?s)?$`)
	rule       = lazily(`^[\s=|:+-]*$`)
)

// sidesIn returns the sides that a text names, in order, and among them those that it calls before or after.
func sidesIn(text string) (all, plain []int) {
	for _, match := range sideWord().FindAllStringSubmatch(text, 8) {
		side := New
		if match[1] != "" {
			side = Base
		}
		all = append(all, side)
		if plainWord().MatchString(match[0]) {
			plain = append(plain, side)
		}
	}
	return all, plain
}

// LabelOf reports whether a line is a label: a heading, a command or a few words
// that name one side, or a kernel.
func LabelOf(line string) (l Label, ok bool) {
	const mostWords = 6
	line = strings.TrimSpace(line)
	text := strings.TrimSpace(markup.Replace(line))
	if head, rest, found := strings.Cut(text, ": "); found && sideWord().FindString(head) == head && head != "" {
		text, l.Rest = head+":", rest
	}
	prompted := strings.HasPrefix(text, "$ ") || strings.HasPrefix(text, "# ")
	if len(text) > maxHeading || !strings.HasSuffix(text, ":") && !prompted && (len(strings.Fields(text)) > mostWords || strings.HasSuffix(text, ".")) {
		return l, false
	}
	l.Text = strings.Trim(text, " \t:=#$-[]")
	if match := version().FindStringSubmatch(text); match != nil && !prompted && namesBuild().MatchString(text) && !strings.Contains(text, ": ") {
		l.Version = match[1]
	}
	all, plain := sidesIn(text)
	switch {
	case len(plain) > 0:
		all = plain
	case strings.Contains(text, "+") && slices.Contains(all, New): // The base plus a patch.
		all = []int{New}
	case len(all) > 1 && !strings.Contains(text, " and ") && !strings.Contains(text, " vs"):
		all = all[:1]
	}
	if all = slices.Compact(all); len(all) == 1 {
		l.Side = all[0]
	}
	return l, l.Side != 0 || l.Version != "" && len(all) == 0
}

// ColumnsOf reports whether a line is the heading of a table with a column for each
// side, and returns their labels from left to right.
func ColumnsOf(line string) (labels []Label, ok bool) {
	text := strings.TrimSpace(markup.Replace(line))
	if len(text) > maxHeading || strings.HasSuffix(text, ":") || strings.HasSuffix(text, ".") || strings.Contains(text, "(with") {
		return nil, false
	}
	sides, _ := sidesIn(text)
	for i, word := range sideWord().FindAllString(text, len(sides)) {
		labels = append(labels, Label{Text: word, Side: sides[i]})
	}
	if labels == nil && !strings.ContainsAny(text, "%:") {
		for word := range strings.FieldsSeq(text) {
			if l, named := LabelOf(word); named {
				labels = append(labels, l)
			}
		}
	}
	return labels, len(labels) > 1 && (sides == nil || len(slices.Compact(sides)) > 1)
}

// RowOf divides a row of such a table into its name and its figures. A rule or an empty line has neither.
func RowOf(line string) (name string, cells []string, ok bool) {
	words := strings.Fields(markup.Replace(line))
	first := len(words)
	for i := len(words) - 2; i > 0; i-- {
		if figureCell().MatchString(words[i]) && figureCell().MatchString(words[i+1]) {
			first = i
		}
	}
	if first == len(words) {
		return "", nil, rule().MatchString(line)
	}
	return strings.Join(words[:first], " "), words[first:], true
}

const span = `(\d{1,9}(?:\.\d+)?)([smhd]?)(?:\s|$|[;&'"])`

var (
	// commands are the tools that a paste can show being started. Each has one pattern for
	// the command, and others for the ways in which it is told how long to run.
	commands = []struct {
		tool    string
		command pattern
		lengths []pattern
	}{
		{perfTool, lazily(`\bperf\s+kvm\b.*\bstat\s+rec`), []pattern{timeout, sleep}},
		{perfStat, lazily(`\bperf\s+stat\s`), []pattern{timeout, sleep}},
		{kvmexit, lazily(`^Display kvm exit reasons`), []pattern{lazily(`\bsleeping\s+` + span)}},
		{kvmStatLog, lazily(`\bkvm_stat\s.*-[lcL]`), []pattern{lazily(`\s(?:-s|--set-delay)[\s=]*` + span)}},
		{bpftrace, lazily(`\bbpftrace\s|\bi(?:nterval)?:s:`), []pattern{timeout, lazily(`\bi(?:nterval)?:s:(\d{1,9})()\s*\{[^}]*\b(?:exit|clear)\(`)}},
	}
	timeout  = lazily(`\btimeout\s+(?:-[sk]\s+\S+\s+|-\S+\s+)*` + span + `[^;&|]*\b(?:perf|bpftrace)\b`)
	sleep    = lazily(`\bperf\b[^;&|]*[\s/]sleep\s+` + span)
	dataFile = lazily(`\bperf\b.*\s(?:-[io]\s*|--(?:in|out)put[=\s])(?:\./)?(\S+)`)
	reported = lazily(`\bperf\s+kvm\b.*\bstat\s+(?:rep|live)`)
)

// windows holds how long the commands in a paste say that they ran.
type windows struct {
	// lengths are in nanoseconds, by tool and, for perf kvm stat, by file.
	lengths map[string]float64
	// latest is the key of the last command, and reading the file that perf last reported on.
	latest, reading string
}

// readCommand notes what a line says of how long a tool ran.
func (w *windows) readCommand(line string) {
	file := func() string {
		if match := dataFile().FindStringSubmatch(line); match != nil && !strings.HasPrefix(match[1], "perf.data") {
			return match[1]
		}
		return ""
	}
	switch {
	case strings.HasPrefix(line, "^C") && w.latest != kvmStatLog: // It ended early.
		delete(w.lengths, w.latest)
	case reported().MatchString(line):
		w.reading, w.latest = file(), ""
		if strings.Contains(line, " live") {
			w.reading = "live"
		}
	}
	for _, c := range commands {
		if !c.command().MatchString(line) {
			continue
		}
		w.latest = c.tool
		if c.tool == perfTool {
			w.latest += file()
			if !reported().MatchString(line) {
				w.reading = file()
			}
		}
		length := 0.0
		for _, stated := range c.lengths {
			if match := stated().FindStringSubmatch(line); match != nil {
				n, _ := strconv.ParseFloat(match[1], 64)
				n *= 1e9 * cmp.Or(map[string]float64{"m": 60, "h": 3600, "d": 86400}[match[2]], 1)
				length = min(n, cmp.Or(length, n), 1e18)
			}
		}
		w.lengths[w.latest] = length
	}
}

// stated returns how long the tool ran whose output begins now, or 0.
func (w *windows) stated(tool string) float64 {
	if tool == perfTool {
		tool += w.reading
	}
	return w.lengths[tool]
}
