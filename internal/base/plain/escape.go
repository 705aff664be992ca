package plain

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Line returns s as one line that cannot steer a terminal: characters that do
// not print are spelled as Go escapes.
func Line(s string) string {
	var out strings.Builder
	for _, r := range s {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// Lines is [Line] for text whose line breaks and tabs are meant.
func Lines(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		lines[i] = Line(strings.ReplaceAll(line, "\t", "    "))
	}
	return strings.Join(lines, "\n")
}

// Cell returns a name as a CSV cell that a spreadsheet will not run as a
// formula. Numbers must not pass through it.
func Cell(s string) string {
	s = Line(s)
	if trimmed := strings.TrimSpace(s); trimmed != "" && strings.ContainsRune("=+-@", rune(trimmed[0])) {
		return "'" + s
	}
	return s
}

// NewEncoder returns a JSON encoder whose output cannot steer a terminal. The
// library escapes only the ASCII controls below the space.
func NewEncoder(w io.Writer) *json.Encoder { return json.NewEncoder(jsonEscaper{w}) }

// WriteJSON writes a value, indented, through [NewEncoder].
func WriteJSON[T any](w io.Writer, value T) error {
	encoder := NewEncoder(w)
	encoder.SetIndent("", " ")
	return encoder.Encode(value)
}

// jsonEscaper takes whole JSON values, as an encoder writes them. Only their
// strings can hold the characters that it replaces.
type jsonEscaper struct{ to io.Writer }

func (e jsonEscaper) Write(data []byte) (int, error) {
	var escaped []byte
	done := 0
	for at := 0; at < len(data); at++ {
		if data[at] < unicode.MaxASCII {
			continue
		}
		r, size := utf8.DecodeRune(data[at:])
		if !unicode.IsGraphic(r) {
			escaped = append(escaped, data[done:at]...)
			for _, unit := range utf16.AppendRune(nil, r) {
				escaped = fmt.Appendf(escaped, `\u%04x`, unit)
			}
			done = at + size
		}
		at += size - 1
	}
	if done == 0 {
		return e.to.Write(data)
	}
	if _, err := e.to.Write(append(escaped, data[done:]...)); err != nil {
		return 0, err
	}
	return len(data), nil
}
