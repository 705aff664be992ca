package table

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/result"
)

// A bpfMap says what a bpftrace program puts in a map.
type bpfMap struct {
	counts, histogram bool
	// reason is the place of the exit's reason among the keys, or -1.
	reason, keys int
	codes        []arch.Set
	// unit is the nanoseconds in one of a histogram's, or 0 if it is not known to time exits.
	unit float64
	// ofGuest says that the histogram is filled at the exit, and so cannot hold its time.
	ofGuest bool
}

// tracing is the state of reading bpftrace's output.
type tracing struct {
	// maps holds how each map is filled, where the paste has the program.
	maps map[string]bpfMap
	// probed says that the text names the exit tracepoint, and block is the program since its last probe.
	probed bool
	block  string
	// histogram is the table whose last entry takes buckets, in the given unit.
	histogram *table
	unit      float64
}

// A bucket is part of a histogram: how many exits, and about how long each took.
type bucket struct{ count, middle uint64 }

const bound = `(-?\d{1,14}[KMGT]?|\.\.\.)`

var (
	programPart = lazily(`\bkvm(?:_hv)?:\w+|@(\w*)(?:\[((?:[^\[\]]|\[[^\]]*\])*)\])?\s*(\+\+|\+=\s*1\b|=\s*count\(|=\s*l?hist\([^;]*|\+?=)`)
	mapRow      = lazily(`^(?:\^C)?@(\w*)(?:\[(.*)\])?:\s*(\d{1,14})?$`)
	bucketRow   = lazily(`^[\[(]` + bound + `(?:,\s*` + bound + `)?[\])]\s+(\d{1,14})(?:\s*\||\s+@|$)`)
	exitProbe   = lazily(`\bkvm(?:_hv)?:` + exitEvent + `\b`)
	timeName    = lazily(`(?i)(?:^|_)(?:[nmu]s|[nmu]secs?|ts|start|sum|avg|max|min)(?:_|$)|time|lat|dur`)
	exitName    = lazily(`(?i)^(?:vm_?|kvm_?)?(?:exit|reason)`)
	unitName    = lazily(`(?i)(?:^|_)([nmu])s(?:ecs?)?(?:_|$)`)
	guestName   = lazily(`(?i)guest|(?:^|_)run`)
	divisor     = lazily(`/\s*(\d[\d_e]*)`)
	x86Codes    = []arch.Set{arch.VMX, arch.SVM}
	// reasonFields are the tracepoints' fields that hold a reason.
	reasonFields = map[string][]arch.Set{
		"reason": x86Codes, "esr_ec": {arch.ArmClass}, "trap": {arch.PowerTrap}, "scause": {arch.RISCVCause}, "icptcode": {arch.S390Intercept},
	}
)

const countWith = `paste the output of bpftrace -e 'tracepoint:kvm:kvm_exit { @[args->exit_reason] = count(); }' below that command`

// readMap reads a line of a bpftrace program, and reports whether it is instead a line of a map.
func (p *Parser) readMap(at int, line string) bool {
	if p.readBucket(line) {
		return true
	}
	p.histogram = nil
	match := mapRow().FindStringSubmatch(line)
	if match == nil {
		p.readProgram(line)
		return false
	}
	name, keys, histogram := match[1], splitKeys(match[2]), match[3] == ""
	m, described := p.maps[name]
	named := slices.IndexFunc(keys, func(key string) bool { event, _ := kindOf(key); return event == result.VMExit })
	ofExits := exitName().MatchString(name) || p.probed && name == ""
	if !described {
		m = bpfMap{counts: !timeName().MatchString(name) && (ofExits || len(keys) > 0), histogram: ofExits || len(keys) > 0, keys: len(keys), reason: -1, codes: x86Codes}
		if len(keys) == 1 && (ofExits || p.byTool["@"+name] != nil) {
			m.reason = 0
		}
	}
	if named >= 0 {
		m.reason = named
	}
	e := entry{line: at, name: allExits, who: match[2], cells: []float64{digitsOf(match[3])}, shape: bare}
	usable := len(keys) == m.keys && (histogram && m.histogram || !histogram && m.counts)
	switch {
	case usable && (exitProbe().MatchString(match[2]) || len(keys) == 0 && (p.probed || !described)):
	case usable && m.reason >= 0 && !strings.Contains(match[2], ":"):
		e.name += "(" + keys[m.reason] + ")"
	default:
		if p.byTool["@"+name] == nil {
			p.sight(sighting{at, fmt.Sprintf("bpftrace's map @%s, and nothing shows that it counts or times exits by their reason", name), countWith})
		}
		return true
	}
	p.count(bpftrace, "@"+name, e)
	p.counted.codes = m.codes
	if histogram {
		p.beginHistogram(name, m)
	}
	return true
}

func (p *Parser) beginHistogram(name string, m bpfMap) {
	p.histogram, p.unit = p.counted, m.unit
	if match := unitName().FindStringSubmatch(name); match != nil {
		p.unit = map[string]float64{"n": 1, "u": 1e3, "m": 1e6}[strings.ToLower(match[1])]
	}
	switch {
	case m.ofGuest || guestName().MatchString(name):
		p.unit, p.histogram.caveat = 0, "@"+name+" times the guest's run and not the exit, so only its counts were read"
	case p.unit == 0:
		p.histogram.caveat = "nothing gives the unit of @" + name + ", so only its counts were read; paste the program above it, or end the map's name in _ns or _us"
	}
}

// readBucket reports whether line is a bucket of a histogram.
func (p *Parser) readBucket(line string) bool {
	match := bucketRow().FindStringSubmatch(line)
	if match == nil || p.histogram == nil {
		return match != nil
	}
	value := func(text string) float64 {
		return digitsOf(text) * math.Pow(1024, float64(1+strings.IndexByte("KMGT", text[len(text)-1])))
	}
	low := value(match[1])
	high := max(low+1, value(cmp.Or(match[2], match[1])))
	e, count := &p.histogram.entries[len(p.histogram.entries)-1], digitsOf(match[3])
	e.cells[0] += count
	if p.unit > 0 && count > 0 {
		e.buckets = append(e.buckets, bucket{uint64(count), uint64(min((low+high)/2*p.unit, 1<<50))})
	}
	p.counted = p.histogram
	p.rows++
	return true
}

// readProgram notes how a line of the program fills its maps.
func (p *Parser) readProgram(line string) {
	const longest = 1 << 12
	from := 0
	for _, at := range programPart().FindAllStringSubmatchIndex(line, -1) {
		if at[2] < 0 {
			p.block, from = "", at[0]
			p.probed = p.probed || exitProbe().MatchString(line[at[0]:at[1]])
			continue
		}
		keys := ""
		if at[4] >= 0 {
			keys = line[at[4]:at[5]]
		}
		p.maps[line[at[2]:at[3]]] = describeMap(keys, line[at[6]:at[7]], p.block+line[from:at[1]])
		p.rows++
	}
	if len(p.block) < longest {
		p.block += line[from:] + "\n"
	}
}

// describeMap takes the text of the keys, of the assignment, and of its probe up to there.
func describeMap(keyText, filling, block string) bpfMap {
	keys := splitKeys(keyText)
	m := bpfMap{histogram: strings.Contains(filling, "hist("), reason: -1, keys: len(keys)}
	m.counts = !m.histogram && !strings.HasSuffix(filling, "=")
	for i, key := range keys {
		for field, codes := range reasonFields {
			if strings.Contains(key, field) {
				m.reason, m.codes = i, codes
			}
		}
	}
	m.ofGuest = exitProbe().MatchString(block)
	if _, sum, timed := strings.Cut(block, "nsecs"); timed {
		m.unit = 1
		if match := divisor().FindStringSubmatch(sum); match != nil {
			m.unit, _ = strconv.ParseFloat(strings.ReplaceAll(match[1], "_", ""), 64) // What is no number gives no unit.
		}
	}
	return m
}

func splitKeys(text string) (keys []string) {
	for key := range strings.SplitSeq(text, ",") {
		if text != "" {
			keys = append(keys, cmp.Or(strings.TrimSpace(key), `""`))
		}
	}
	return keys
}
