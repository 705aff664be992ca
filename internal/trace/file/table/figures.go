package table

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/kvmbench/kvmbench/result"
)

// Figures reads the output of kvm-unit-tests' vmexit or micro-bench, or of KVM's
// performance selftests. It returns the figures of each run that the text holds.
func Figures(text string) [][]result.Figure {
	var b benchmarks
	for i, line := range strings.Split(text, "\n") {
		b.read(i+1, strings.TrimSpace(line))
	}
	return b.runs(func(string) {})
}

const (
	seconds = `(?P<seconds>\d{1,9}[.,]\d{1,9})\s?s`
	amount  = `(?:\d{1,3}(?:,\d{3})+|\d{1,15})`
	// A test of kvm-unit-tests prints cycles on x86, and nanoseconds on arm64.
	unitTest = "of the suite"
)

// suiteArch has the architecture of each suite, by its unit.
var suiteArch = map[string]string{"cycles": "amd64", "ns": "arm64"}

// A figureLine is one kind of line that holds a figure. In name, $1 stands for its first group.
type figureLine struct {
	pattern    pattern
	name, unit string
}

var figureLines = []figureLine{
	{lazily(`(?i)^Iteration\s+(?P<iteration>\d+)\s+(.+?)\s+time:?\s*` + seconds + `$`), "$2 per iteration", "ns"},
	{lazily(`(?i)^(.+?)\s+over\s+(?P<over>[1-9]\d*)\s+iterations\s+took\s+` + seconds), "$1 per iteration", "ns"},
	{lazily(`(?i)^Test\s+took\s+` + seconds + `\s+for\s+slot\s+setup`), "slot setup", "ns"},
	{lazily(`(?i)^Done\s+\d+\s+iterations,\s+avg\s+` + seconds), "per iteration", "ns"},
	{lazily(`(?i)^((?:KVM_\w+_MAPPINGS|Total guest execution|[a-z ]*(?:memory|dirty logging)[a-z ]*?))(?::\s*total execution)?(?:\s+time)?\s*:?\s+` + seconds + `$`), "$1", "ns"},
	{lazily(`(?i)^([a-z][\w -]{0,60}?)(?:\s+time)?\s*:\s*(?P<seconds>\d{1,9}\.\d{9})s$`), "$1", "ns"},
	{lazily(`(?i)^([a-z -]*demand paging rate):?\s*(?P<value>\d{1,15}(?:\.\d+)?)\s*pgs/sec`), "$1", "pages/s"},
	{lazily(`(?i)^(ipi|eoi)\s+([a-z][\w+-]*)\s+(?P<value>` + amount + `)$`), "$2/$1", unitTest},
	// Of micro-bench's total and mean, the second. Its decimal means nothing.
	{lazily(`(?i)^([a-z]\w*)\s+\d+\.\d+\s+(?P<value>\d{1,15})\.\d+$`), "$1", unitTest},
	{lazily(`(?i)^([a-z][\w+-]*(?::pci-\w+)?)[\s:,;]+(?P<value>` + amount + `(?:\.\d+)?)(?:\s*(?:cycles|ns))?$`), "$1", unitTest},
}

var (
	// x86Test and armTest match what only the one suite prints, and eitherTest the names that other text has too.
	x86Test = lazily(`^(?:vmcall\b|(?i:mov_(?:from_cr8|to_cr8|dr)|inl_from_|outl_to_|ple.round.robin|(?:wr|rd)_\w+_(?:msr|base)|(?:x2apic_)?self_ipi_|ipi[_+]halt|` +
		`tscdeadline|toggle_cr\d|[\w-]+:pci-(?:mem|io)|enabling apic|paging enabled))|\bvmexit\.flat\b`)
	armTest    = lazily(`(?i)^(?:(?:hvc|hyp_call|mmio_read_(?:user|vgic)|ipi_hw|timer_10ms)\s|Timer Frequency \d|name\s+total\s+ns)|\bmicro-bench\.flat\b`)
	eitherTest = lazily(`(?i)^(?:cpuid|vmcall|wbinvd|invd|ipi|eoi|lpi)\b`)
	armHeading = lazily(`(?i)^name\s+total\s+ns`)
	armTotal   = lazily(`(?i)^[a-z]\w*\s+\d+\.\d+$`)

	modeLine    = lazily(`(?i)^Testing guest mode:\s*(.{0,80})`)
	subtestLine = lazily(`(?i)^Testing (.{1,40}) performance with`)
	testCommand = lazily(`\b\w+_test\s+-.*`)
	runLabel    = lazily(`(?i)\b(?:run|round|try|pass|boot)\W*\d+|\b(?:first|second|third|\d+(?:st|nd|rd|th))\b`)
)

// A series is the values of one figure, one for each run.
type series struct {
	name, mode, unit string
	// setting is the label and the command that its first value came under.
	setting string
	values  []float64
	// iterations counts those in the last value, and iteration is the number of the last.
	iterations, iteration float64
}

// benchmarks gathers figures from lines of text.
type benchmarks struct {
	series []*series
	byName map[string]*series
	// suite is the unit of kvm-unit-tests' figures, once the text shows which test printed them.
	suite                         string
	mode, subtest, label, command string
	// totals says that rows have a total before the mean, and wrapped is a row that has come only that far.
	totals  bool
	wrapped string
	// last is the name on the line before, and apart the first line that was left out as of another setting.
	last  string
	apart int
}

func (b *benchmarks) read(at int, line string) {
	line = strings.TrimSpace(strings.TrimLeft(line, "# ")) // The kselftest runner's prefix.
	if line == "" {
		return
	}
	if b.wrapped != "" && onlyFigures().MatchString(line) {
		line = b.wrapped + " " + line
	}
	last := b.last
	b.last, b.wrapped = "", ""
	x86, arm := x86Test().MatchString(line), armTest().MatchString(line)
	if x86 {
		b.suite = "cycles"
	} else if arm {
		b.suite, b.totals = "ns", b.totals || armHeading().MatchString(line)
	}
	if b.totals && armTotal().MatchString(line) {
		b.wrapped, b.last = line, last
		return
	}
	for _, f := range figureLines {
		match := f.pattern().FindStringSubmatchIndex(line)
		if match == nil || f.unit == unitTest && !x86 && !arm && !eitherTest().MatchString(line) && (last == "" || b.suite == "") {
			continue
		}
		part := func(template string) string { return string(f.pattern().ExpandString(nil, template, line, match)) }
		name := strings.Join(strings.Fields(strings.ToLower(part(f.name))), " ")
		switch {
		case !strings.Contains(f.name, "$"):
			name = strings.TrimSpace(b.subtest + " " + name)
		case name == "hvc":
			name = "hyp_call"
		case name == "mark memory idle" && last == "writing to idle memory":
			name += " again"
		}
		b.add(at, name, f.unit, part)
		b.last = name
		return
	}
	if match := modeLine().FindStringSubmatch(line); match != nil {
		b.mode = strings.Join(strings.Fields(match[1]), " ")
	} else if match := subtestLine().FindStringSubmatch(line); match != nil {
		b.subtest = strings.ToLower(match[1])
	} else if command := testCommand().FindString(line); command != "" {
		b.command = command
	} else if _, labelled := LabelOf(line); (labelled || strings.HasSuffix(line, ":")) && !runLabel().MatchString(line) {
		b.label = line
	} else if strings.Contains(line, "skipped") {
		b.last = last
	}
}

func (b *benchmarks) add(at int, name, unit string, part func(template string) string) {
	number := func(text string) float64 {
		n, _ := strconv.ParseFloat(text, 64) // A group that the line lacks is 0.
		return n
	}
	value := number(strings.ReplaceAll(part("$value"), ",", "")) + 1e9*number(strings.ReplaceAll(part("$seconds"), ",", "."))
	iteration, over := number(part("$iteration")), number(part("$over"))
	mode, setting := b.mode, b.label+"\n"+b.command
	if unit == unitTest {
		mode = ""
	}
	s := b.byName[name+"\n"+mode]
	if s == nil {
		s = &series{name: name, mode: mode, unit: unit, setting: setting}
		if b.byName == nil {
			b.byName = map[string]*series{}
		}
		b.byName[name+"\n"+mode], b.series = s, append(b.series, s)
	}
	switch last := len(s.values) - 1; {
	case s.setting != setting:
		b.apart = cmp.Or(b.apart, at)
	case s.iterations > 0 && over > 0:
		s.values[last], s.iterations = value/over, 0
	case s.iterations > 0 && iteration > s.iteration:
		s.iterations++
		s.values[last] += (value - s.values[last]) / s.iterations
	default:
		s.values, s.iterations = append(s.values, value/max(1, over)), min(1, iteration)
	}
	s.iteration = iteration
}

// runs returns the first value of each figure, then the second, and so on.
func (b *benchmarks) runs(warn func(string)) (runs [][]result.Figure) {
	all := slices.DeleteFunc(slices.Clone(b.series), func(s *series) bool { return s.unit == unitTest && b.suite == "" })
	modes := map[string]bool{"": true}
	for _, s := range all {
		modes[s.mode] = true
	}
	taken := map[string]bool{"round-trip": true}
	for _, s := range all {
		f := result.Figure{Name: s.name, Unit: s.unit, Higher: strings.HasSuffix(s.unit, "/s")}
		if s.unit == unitTest {
			f.Unit = b.suite
		}
		if len(modes) > 2 && s.mode != "" {
			f.Name += " (" + s.mode + ")"
		}
		if taken[f.Name] {
			continue
		}
		taken[f.Name] = true
		runs = append(runs, make([][]result.Figure, max(0, len(s.values)-len(runs)))...)
		for i, value := range s.values {
			f.Value = math.Round(value*1e3) / 1e3
			runs[i] = append(runs[i], f)
		}
	}
	if b.apart > 0 && len(runs) > 0 {
		warn(fmt.Sprintf("the figures from line %d on have another label or command, so only the first were read; %s", b.apart, compareThem))
	}
	return runs
}
