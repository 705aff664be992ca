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
