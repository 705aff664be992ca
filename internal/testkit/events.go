package testkit

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
)

// HeaderPage describes a 64-bit kernel's 4 KiB pages.
const HeaderPage = "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n" +
	"\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n" +
	"\tfield: char data;\toffset:16;\tsize:4080;\tsigned:1;\n"

// EventFormat describes a tracepoint whose fields, given as NAME:SIZE, follow the
// common ones at their natural alignment. It panics on a mistake in them.
func EventFormat(id int, name string, fields ...string) tracefmt.Format {
	text := fmt.Sprintf("name: %s\nID: %d\nformat:\n", name, id)
	offset := 0
	for _, field := range append([]string{"common_type:2", "common_flags:1", "common_preempt_count:1", "common_pid:4"}, fields...) {
		name, digits, _ := strings.Cut(field, ":")
		size, _ := strconv.Atoi(digits)
		offset = (offset + size - 1) / size * size
		text += fmt.Sprintf("\tfield:u%d %s;\toffset:%d;\tsize:%d;\tsigned:0;\n", 8*size, name, offset, size)
		offset += size
	}
	format, err := tracefmt.Parse("kvm", text+"\nprint fmt: \"\"\n")
	if err != nil {
		panic(err)
	}
	return format
}

// EventValues are an event's fields by name.
type EventValues map[string]uint64

// RawEvent returns one event of a format, padded to 4 bytes.
func RawEvent(order tracefmt.Order, format tracefmt.Format, thread int, values EventValues) []byte {
	var raw []byte
	for name, field := range format.Fields {
		raw = append(raw, make([]byte, max(0, (field.Offset+field.Size+3)&^3-len(raw)))...)
		value := values[name]
		switch name {
		case "common_type":
			value = uint64(format.ID)
		case "common_pid":
			value = uint64(thread)
		}
		bytes := order.Appender().AppendUint64(nil, value)
		if order.Big {
			bytes = bytes[8-field.Size:]
		}
		copy(raw[field.Offset:], bytes[:field.Size])
	}
	return raw
}
