package table

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

const span = `(\d{1,9}(?:\.\d+)?)([smhd]?)(?:\s|$|[;&'"])`

var (
	// commands are the tools that a paste can show being started. Each has one pattern for
	// the command, and others for the ways in which it is told how long to run.
	commands = []struct {
		tool    string
		command *regexp.Regexp
		lengths []*regexp.Regexp
	}{
		{perfTool, regexp.MustCompile(`\bperf\s+kvm\b.*\bstat\s+rec`), []*regexp.Regexp{timeout, sleep}},
		{perfStat, regexp.MustCompile(`\bperf\s+stat\s`), []*regexp.Regexp{timeout, sleep}},
		{kvmexit, regexp.MustCompile(`^Display kvm exit reasons`), []*regexp.Regexp{regexp.MustCompile(`\bsleeping\s+` + span)}},
		{kvmStatLog, regexp.MustCompile(`\bkvm_stat\s.*-[lcL]`), []*regexp.Regexp{regexp.MustCompile(`\s(?:-s|--set-delay)[\s=]*` + span)}},
		{bpftrace, regexp.MustCompile(`\bbpftrace\s|\bi(?:nterval)?:s:`), []*regexp.Regexp{timeout, regexp.MustCompile(`\bi(?:nterval)?:s:(\d{1,9})()\s*\{[^}]*\b(?:exit|clear)\(`)}},
	}
	timeout  = regexp.MustCompile(`\btimeout\s+(?:-[sk]\s+\S+\s+|-\S+\s+)*` + span + `[^;&|]*\b(?:perf|bpftrace)\b`)
	sleep    = regexp.MustCompile(`\bperf\b[^;&|]*[\s/]sleep\s+` + span)
	dataFile = regexp.MustCompile(`\bperf\b.*\s(?:-[io]\s*|--(?:in|out)put[=\s])(?:\./)?(\S+)`)
	reported = regexp.MustCompile(`\bperf\s+kvm\b.*\bstat\s+(?:rep|live)`)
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
		if match := dataFile.FindStringSubmatch(line); match != nil && !strings.HasPrefix(match[1], "perf.data") {
			return match[1]
		}
		return ""
	}
	switch {
	case strings.HasPrefix(line, "^C") && w.latest != kvmStatLog: // It ended early.
		delete(w.lengths, w.latest)
	case reported.MatchString(line):
		w.reading, w.latest = file(), ""
		if strings.Contains(line, " live") {
			w.reading = "live"
		}
	}
	for _, c := range commands {
		if !c.command.MatchString(line) {
			continue
		}
		w.latest = c.tool
		if c.tool == perfTool {
			w.latest += file()
			if !reported.MatchString(line) {
				w.reading = file()
			}
		}
		length := 0.0
		for _, pattern := range c.lengths {
			if match := pattern.FindStringSubmatch(line); match != nil {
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
