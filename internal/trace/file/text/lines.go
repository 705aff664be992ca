package text

import (
	"bytes"
	"io"
	"regexp"
	"slices"
)

// maxLine is the longest line that is read whole. A longer one is read as several.
const maxLine = 256 << 10

// lineReader splits text into lines without copying it. A line ends in a line
// feed, a carriage return or both.
type lineReader struct {
	source io.Reader
	buffer []byte
	unread []byte
	err    error
	// odd says that one of oddBytes has been read. Until then no line is searched for them.
	odd bool
}

// oddBytes are zero, and the first bytes of the debris that is not quoted-printable.
var oddBytes = []byte{0, 0x1b, 0xc2, 0xe2, 0xef}

func hasOddByte(text []byte) bool {
	return slices.ContainsFunc(oddBytes, func(c byte) bool { return bytes.IndexByte(text, c) >= 0 })
}

func newLineReader(source io.Reader) *lineReader {
	return &lineReader{source: source, buffer: make([]byte, maxLine)}
}

// next returns a line that is valid until the next call, or false at the end.
func (r *lineReader) next() ([]byte, bool) {
	for searched := 0; ; {
		if i := bytes.IndexByte(r.unread[searched:], '\n'); i >= 0 {
			line := r.unread[:searched+i]
			r.unread = r.unread[searched+i+1:]
			return line, true
		}
		if r.err != nil || len(r.unread) == len(r.buffer) {
			line := r.unread
			r.unread = nil
			return line, len(line) > 0
		}
		// A carriage return at the very end is judged by what comes next.
		searched = max(0, len(r.unread)-1)
		r.fill()
	}
}

// fill reads on. It turns a carriage return that no line feed follows into one.
func (r *lineReader) fill() {
	kept := copy(r.buffer, r.unread)
	var n int
	n, r.err = r.source.Read(r.buffer[kept:])
	r.unread, r.odd = r.buffer[:kept+n], r.odd || hasOddByte(r.buffer[kept:kept+n])
	for rest := r.unread[max(0, kept-1):]; ; {
		i := bytes.IndexByte(rest, '\r')
		if i < 0 || i+1 == len(rest) {
			return
		}
		if rest[i+1] != '\n' && rest[i+1] != '\r' {
			rest[i] = '\n'
		}
		rest = rest[i+1:]
	}
}

// unquote removes a mail's quoting and the blanks around a line, and returns the
// depth of the quoting.
func unquote(line []byte) (text []byte, depth int) {
	for line = trimLeft(line); len(line) > 0 && line[0] == '>'; depth++ {
		line = trimLeft(line[1:])
	}
	return trimRight(line), depth
}

// debris matches what terminals, browsers and mailers put into text: control
// sequences, spaces of other widths, and quoted-printable escapes.
var debris = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]|[\x{a0}\x{2002}-\x{200b}\x{202f}\x{feff}]|=C2=A0|=3D|=09`)

// tidy undoes the debris in a line. Nearly every line has none, and is returned
// as it is. Odd says that it has an odd byte.
func tidy(line []byte, odd bool) []byte {
	if !odd && !hasEscape(line) {
		return line
	}
	return debris.ReplaceAllFunc(line, func(found []byte) []byte {
		switch {
		case found[0] == '\x1b':
			return nil
		case string(found) == "=3D":
			return []byte("=")
		}
		return []byte(" ")
	})
}

func hasEscape(line []byte) bool {
	return bytes.IndexByte(line, '=') >= 0 && (bytes.Contains(line, []byte("=3D")) || bytes.Contains(line, []byte("=C2")) || bytes.Contains(line, []byte(":=09")))
}

// These helpers read a line in place. They do the work of bytes.Fields and
// strconv without allocating, on which the reader's speed depends.

func isDigit(c byte) bool { return c-'0' < 10 }

func isWord(c byte) bool { return c|0x20-'a' < 26 || isDigit(c) || c == '_' }

func isBlank(c byte) bool { return c <= ' ' }

func hasSuffix(text []byte, c byte) bool { return len(text) > 0 && text[len(text)-1] == c }

func trimLeft(text []byte) []byte {
	for len(text) > 0 && isBlank(text[0]) {
		text = text[1:]
	}
	return text
}

func trimRight(text []byte) []byte {
	for len(text) > 0 && isBlank(text[len(text)-1]) {
		text = text[:len(text)-1]
	}
	return text
}

// lastWord splits text just before its last word.
func lastWord(text []byte) (rest, word []byte) {
	text = trimRight(text)
	i := len(text)
	for i > 0 && !isBlank(text[i-1]) {
		i--
	}
	return text[:i], text[i:]
}

// firstWord splits text just after its first word.
func firstWord(text []byte) (word, rest []byte) {
	text = trimLeft(text)
	i := 0
	for i < len(text) && !isBlank(text[i]) {
		i++
	}
	return text[:i], text[i:]
}

// cutDigits splits text just before the digits that it ends in.
func cutDigits(text []byte) (head, digits []byte) {
	i := len(text)
	for i > 0 && isDigit(text[i-1]) {
		i--
	}
	return text[:i], text[i:]
}

// decimal reads text that is all digits.
func decimal(text []byte) (n uint64, ok bool) {
	const mostDigits = 19
	for _, c := range text {
		if !isDigit(c) {
			return 0, false
		}
		n = n*10 + uint64(c-'0')
	}
	return n, len(text) > 0 && len(text) <= mostDigits
}

func isNumber(text []byte) bool {
	_, ok := decimal(text)
	return ok
}

// number reads the number that text starts with, in the given base or after
// "0x" in hexadecimal. It keeps the low 64 bits of a longer one, since RISC-V
// prints a stray "016" before an address.
func number(text []byte, base uint64) (n uint64, ok bool) {
	if len(text) > 2 && text[0] == '0' && text[1]|0x20 == 'x' {
		text, base = text[2:], 16
	}
	for _, c := range text {
		switch {
		case isDigit(c):
			n = n*base + uint64(c-'0')
		case base == 16 && c|0x20-'a' < 6:
			n = n<<4 + uint64(c|0x20-'a'+10)
		default:
			return n, ok && !isWord(c)
		}
		ok = true
	}
	return n, ok
}

// after returns what follows the first label in text that starts a word.
func after(text []byte, label string) ([]byte, bool) {
	for from := 0; ; {
		i := bytes.Index(text[from:], []byte(label))
		if i < 0 {
			return nil, false
		}
		from += i
		if from == 0 || !isWord(text[from-1]) {
			return trimLeft(text[from+len(label):]), true
		}
		from++
	}
}
