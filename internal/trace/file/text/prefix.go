package text

import (
	"bytes"
	"regexp"
)

// A clock is the kind of time stamp that a line has.
type clock uint8

const (
	noClock clock = iota
	// counter stamps have no unit, as with trace_clock=x86-tsc.
	counter
	// garbled stamps touch the column before them, or have lost digits.
	garbled
	microseconds
	nanoseconds
)

// prefix is what the columns before an event's name say. A zero pid or thread
// is unknown.
type prefix struct {
	time        uint64
	clock       clock
	pid, thread int32
	// name is the text before the thread id, which ends in the thread's name.
	name []byte
}

// parsePrefix reads the columns that ftrace, perf script and trace-cmd put
// before an event's name. They are all cases of one grammar, in which every part
// is optional:
//
//	anything  TASK  {CPU | FLAGS | (TGID)}  TIME:  {PERIOD | (+DELTA)}
//	TASK = NAME-TID | NAME TID | NAME PID/TID
//
// It reads from the right, because a thread's name can hold anything.
func parsePrefix(text []byte) prefix {
	var p prefix
	rest, word := lastWord(text)
	if string(word) == "/*" {
		return parseGraphPrefix(rest)
	}
	if string(word) == ":" {
		rest, word = lastWord(rest)
	} else if isNumber(word) || hasSuffix(word, ')') {
		before, previous := lastWord(rest)
		if _, clock := parseTime(previous); clock >= microseconds {
			rest, word = before, previous
		}
	}
	p.time, p.clock = parseTime(word)
	if p.clock != noClock {
		rest, word = lastWord(rest)
	} else if i := bytes.LastIndexAny(word[:max(0, len(word)-1)], ":-])"); i >= 0 {
		// A line's number or its CPU can touch the time.
		if time, clock := parseTime(word[i+1:]); clock >= microseconds {
			p.time, p.clock, word = time, clock, word[:i+1]
		}
	}
	if p.clock == noClock {
		p.time, p.clock, word = parseGlued(word)
	}
	for ; len(word) > 0; rest, word = lastWord(rest) {
		switch {
		case p.parseTask(rest, word):
			return p
		case hasSuffix(word, ')'):
			if pid, ok := decimal(bytes.TrimPrefix(word[:len(word)-1], []byte("("))); ok && pid <= maxID {
				p.pid = int32(pid)
			}
		case !hasSuffix(word, ']') && !isFlags(word) && string(word) != "(":
			return p
		}
	}
	return p
}

var gluedStamp = regexp.MustCompile(`^(.*?)(\d+\.\d+:)$`)

// parseGlued reads a time that touches ftrace's flags, and returns those. If they
// end in a digit, nothing shows where the time begins.
func parseGlued(word []byte) (uint64, clock, []byte) {
	match := gluedStamp.FindSubmatch(word)
	if match == nil {
		return 0, noClock, word
	}
	const flags = 5
	if time, clock := parseTime(match[2]); clock >= microseconds && len(match[1]) == flags && hasSuffix(match[1], '.') {
		return time, clock, match[1]
	}
	return 0, garbled, word
}

// parseGraphPrefix reads the function_graph tracer's columns, which are set apart
// by bars: TIME | CPU) TASK | DURATION |. Only the CPU is there by default.
func parseGraphPrefix(text []byte) prefix {
	var p prefix
	for column := range bytes.SplitSeq(text, []byte("|")) {
		rest, word := lastWord(column)
		if time, clock := parseTime(word); clock >= microseconds && p.clock == noClock {
			p.time, p.clock = time, clock
		} else if bytes.IndexByte(word, '-') >= 0 {
			p.parseTask(rest, word)
		}
	}
	return p
}

const maxID = 1<<31 - 1

// parseTask reports whether word is the end of the task column, and notes its ids.
func (p *prefix) parseTask(rest, word []byte) bool {
	head, digits := cutDigits(bytes.TrimSuffix(word, []byte(":")))
	thread, ok := decimal(digits)
	if !ok || thread > maxID {
		return false
	}
	switch {
	case hasSuffix(head, '-'):
		p.name = rest[:len(rest)+len(head)-1] // The word follows rest in the line.
	case len(head) == 0 && !bytes.HasSuffix(trimRight(rest), []byte("fc_vcpu")): // Firecracker's names end in a number.
		p.name = trimRight(rest)
	case hasSuffix(head, '/') && isNumber(head[:len(head)-1]):
		if pid, _ := decimal(head[:len(head)-1]); pid <= maxID {
			p.pid = int32(pid)
		}
		p.name = trimRight(rest)
	default:
		return false
	}
	p.thread = int32(thread)
	return true
}

// threadName returns the thread's name without the file or instance before it.
func (p *prefix) threadName() []byte {
	return trimLeft(p.name[bytes.LastIndexByte(p.name, ':')+1:])
}

var vcpuThread = regexp.MustCompile(`\bCPU (\d{1,5})/KVM`)

// vcpuIn finds the number in the name of a thread that has lost its id, or returns -1.
func vcpuIn(text []byte) int32 {
	if bytes.IndexByte(text, '/') < 0 {
		return -1
	}
	if match := vcpuThread.FindSubmatch(text); match != nil {
		number, _ := decimal(match[1])
		return int32(number)
	}
	return -1
}

// parseTime reads SECONDS.FRACTION, the latency format's MICROSECONDSus with its
// delay mark, or a bare counter, which must end in a colon.
func parseTime(word []byte) (uint64, clock) {
	digits := 0
	for digits < len(word) && isDigit(word[digits]) {
		digits++
	}
	whole, ok := decimal(word[:digits])
	unit := bytes.TrimSuffix(word[digits:], []byte(":"))
	switch {
	case !ok:
	case len(unit) == 0 && len(word) > digits:
		return whole, counter
	case len(unit) <= 3 && bytes.HasPrefix(unit, []byte("us")) && whole < 1<<53:
		return whole * 1e3, microseconds
	case (len(unit) == 7 || len(unit) == 10) && (unit[0] == '.' || unit[0] == ',') && whole < 1<<33:
		if fraction, ok := decimal(unit[1:]); ok && len(unit) == 7 {
			return whole*1e9 + fraction*1e3, microseconds
		} else if ok {
			return whole*1e9 + fraction, nanoseconds
		}
	}
	return 0, noClock
}

// isFlags reports whether word can be ftrace's flags, which the latency format
// joins to the CPU's number, or perf's processor mode.
func isFlags(word []byte) bool {
	const longest = 12
	for _, c := range word {
		if c != '.' && !isWord(c) {
			return false
		}
	}
	return len(word) <= longest
}
