// Package tracefmt reads the kernel's descriptions of trace events, and decodes
// binary events and ring-buffer pages by them.
package tracefmt

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/kvmbench/kvmbench/internal/arch"
)

// Format describes one tracepoint's binary events.
type Format struct {
	// System is empty when the description came without it.
	System, Name string
	ID           uint16
	Fields       map[string]Field
	// Text is the description as the kernel gave it.
	Text string
}

// Tracepoint returns the rule for the format's events, as [arch.Find] does.
func (f *Format) Tracepoint() (*arch.Tracepoint, *arch.Arch) {
	return arch.Find(f.Name, func(field string) bool { return f.Fields[field].Size > 0 })
}

// Field is the place of a value within an event.
type Field struct{ Offset, Size int }

var fieldLine = regexp.MustCompile(`(?m)^\s*field:[^;\n]*?(\w+)(?:\[[^;\n]*\])?;\s*offset:(\d{1,5});\s*size:(\d{1,7});`)

func parseFields(text string) map[string]Field {
	fields := map[string]Field{}
	for _, match := range fieldLine.FindAllStringSubmatch(text, -1) {
		offset, _ := strconv.Atoi(match[2]) // The pattern admits only short numbers.
		size, _ := strconv.Atoi(match[3])
		fields[match[1]] = Field{offset, size}
	}
	return fields
}

// Parse reads the content of a tracepoint's format file. Only the events of KVM,
// the scheduler and ftrace itself get their Fields, since a recording may describe thousands.
func Parse(system, text string) (Format, error) {
	name, rest, _ := strings.Cut(text, "\n")
	number, rest, _ := strings.Cut(rest, "\n")
	name, named := strings.CutPrefix(strings.TrimSpace(name), "name:")
	number, numbered := strings.CutPrefix(strings.TrimSpace(number), "ID:")
	id, err := strconv.ParseUint(strings.TrimSpace(number), 10, 16)
	if !named || !numbered || err != nil {
		return Format{}, fmt.Errorf("the event format that begins %.40q lacks a name or an ID", text)
	}
	format := Format{System: system, Name: strings.TrimSpace(name), ID: uint16(id), Text: text}
	if strings.HasPrefix(format.Name, "kvm_") || strings.HasPrefix(format.Name, "sched_") || system == "ftrace" {
		fields, _, _ := strings.Cut(rest, "print fmt:")
		format.Fields = parseFields(fields)
	}
	return format, nil
}

var nameLine = regexp.MustCompile(`(?m)^[ \t]*name:`)

// ParseAll reads format files that were joined into one text.
func ParseAll(text string) ([]Format, error) {
	var formats []Format
	starts := append(nameLine.FindAllStringIndex(text, -1), []int{len(text)})
	for i, start := range starts[:len(starts)-1] {
		format, err := Parse("", text[start[0]:starts[i+1][0]])
		if err != nil {
			return nil, err
		}
		formats = append(formats, format)
	}
	if len(formats) == 0 {
		return nil, errors.New("it holds no event formats; make it with: cat /sys/kernel/tracing/events/kvm*/*/format")
	}
	return formats, nil
}

// PageLayout is the header of a page of ftrace's ring buffer.
type PageLayout struct {
	Order Order
	// Size is the size of a page, with its header.
	Size         int
	commit, data Field
}

// ParsePageLayout reads the content of tracefs's events/header_page.
func ParsePageLayout(order Order, text string) (PageLayout, error) {
	fields := parseFields(text)
	l := PageLayout{Order: order, commit: fields["commit"], data: fields["data"]}
	l.Size = l.data.Offset + l.data.Size
	if l.commit.Size != 4 && l.commit.Size != 8 || l.commit.Offset < 8 || l.commit.Offset+l.commit.Size > l.data.Offset {
		return l, errors.New("the description of the ring buffer's pages is damaged")
	}
	return l, nil
}

// Page walks the events of one page.
type Page struct {
	// Time is the stamp of the event that Next last returned, and before that
	// the page's own.
	Time uint64
	// Gap says that events were lost before the page, and Lost how many, where
	// the page had room to say.
	Gap  bool
	Lost uint64
	// Damaged says that the page, or the rest of it, could not be read.
	Damaged bool

	order Order
	rest  []byte
}

// Open begins a walk of a page, whose unused end may be missing.
func (l *PageLayout) Open(page []byte) Page {
	const missedEvents, missedStored = 1 << 31, 1 << 30
	if len(page) < l.data.Offset {
		return Page{Damaged: true}
	}
	long := func(b []byte) uint64 {
		if l.commit.Size == 4 {
			return uint64(l.Order.U32(b))
		}
		return l.Order.U64(b)
	}
	commit, data := long(page[l.commit.Offset:]), page[l.data.Offset:]
	p := Page{Time: l.Order.U64(page), Gap: commit&missedEvents != 0, order: l.Order}
	size := int(commit & (missedStored - 1))
	if size > len(data) {
		p.Damaged = true
		return p
	}
	p.rest = data[:size]
	if p.Gap && commit&missedStored != 0 && size+l.commit.Size <= len(data) {
		p.Lost = long(data[size:])
	}
	return p
}

// Unread returns how many bytes of events are left.
func (p *Page) Unread() int { return len(p.rest) }

// Next returns the next event, or nil at the end of the page.
func (p *Page) Next() []byte {
	const padding, timeExtend, timeStamp, deltaBits, stampBits = 29, 30, 31, 27, 59
	for len(p.rest) >= 8 {
		header, second := p.order.U32(p.rest), uint64(p.order.U32(p.rest[4:]))
		kind, delta := header&31, uint64(header>>5)
		if p.order.Big {
			kind, delta = header>>deltaBits, uint64(header&(1<<deltaBits-1))
		}
		start, end := uint64(4), 4+4*uint64(kind)
		switch kind {
		case timeExtend:
			p.Time, p.rest = p.Time+second<<deltaBits+delta, p.rest[8:]
			continue
		case timeStamp:
			p.Time, p.rest = p.Time>>stampBits<<stampBits|second<<deltaBits|delta, p.rest[8:]
			continue
		case padding, 0:
			if kind == padding && delta == 0 {
				p.rest = nil
				return nil
			}
			start, end = 8, 4+second
		}
		if end < start || end > uint64(len(p.rest)) {
			p.Damaged = true
			break
		}
		event := p.rest[start:end]
		p.Time, p.rest = p.Time+delta, p.rest[end:]
		if kind != padding {
			return event
		}
	}
	p.rest = nil
	return nil
}
