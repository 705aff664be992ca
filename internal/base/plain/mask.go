package plain

import (
	"bytes"
	"crypto/pbkdf2"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// maskPrefix begins what stands in a secret's place. A shell, YAML and markup all take it as it is.
const maskPrefix = "masked-"

// secretName matches the name of a setting that holds a secret, and not iommu.passthrough or keyboard.
const secretName = `(?:[\w.-]*(?:passw(?:or)?d|passphrase|secret|token|credential|authorization)[\w.-]*|` +
	`[\w.-]*(?:api|access|private|auth|ssh|enc|luks)keys?|(?:[\w.-]*[_.-])?(?:pass|key|psk|auth|pin|creds?)|[\w.-]*pwd?)`

// secretOption matches an option whose next word is a secret.
const secretOption = `--?[\w-]*(?:passw(?:or)?d|passphrase|secret|token|(?:api|access)[_-]?key)`

// secrets returns patterns whose last group is a secret. A value may have blanks
// where it is known to lie in one argument of a command.
func secrets(argument bool) []*regexp.Regexp {
	// QEMU doubles a comma in a value. The kernel does not, so only the next NAME= ends most values.
	const quoted = `"(?:\\.|[^"\\\n])*"|'[^'\n]*'`
	value, data := quoted+`|\S+?`, `(?:,,|[^,'\n])+?`
	end, dataEnd := `(?:,[\w.-]+=|'?(?:\s|$))`, `(?:,[^,]|'|: | -|$)`
	if argument {
		value, end, data, dataEnd = `(?s:.+?)`, `(?:,[\w.-]+=|$)`, `(?:,,|[^,])+`, ``
	}
	var patterns []*regexp.Regexp
	for _, pattern := range []string{
		`\bsecret(?:,(?:,,|[^,\s])*)*?,data=(` + data + `)` + dataEnd,
		`\bdata=((?:,,|[^,\n])+)(?:,[^,\s]*)*?,qom-type=secret`,
		`"secret"[^{}]*"data"\s*:\s*"((?:\\.|[^"\\])+)"`,
		`"data"\s*:\s*"((?:\\.|[^"\\])+)"[^{}]*"secret"`,
		`"` + secretName + `"\s*:\s*"((?:\\.|[^"\\])+)"`,
		`(?:-fw_cfg\S* |^)(?:name=)?(?:opt|etc)/[^,\s]*,string=(` + data + `)` + dataEnd,
		`(?:://[^\s/:%@]*[:%]|iscsi:[^\s/:@]+:)([^\s/]+)@`,
		`\b(?:bearer|authorization: basic) ([\w.~+/=-]{8,})`,
		`io\.systemd\.credential[\w.]*:[\w.-]+=(` + value + `)` + end,
		`(?:^|\s)` + secretOption + ` (` + quoted + `|[^\s-]\S*)`,
		`(?:^|[^\w.-])` + secretName + `=(` + value + `)` + end,
	} {
		patterns = append(patterns, regexp.MustCompile(`(?im)`+pattern))
	}
	return patterns
}

var (
	inText     = sync.OnceValue(func() []*regexp.Regexp { return secrets(false) })
	inArgument = sync.OnceValue(func() []*regexp.Regexp { return secrets(true) })
	secretFlag = regexp.MustCompile(`(?i)^` + secretOption + `$`)
	mask       = regexp.MustCompile(maskPrefix + `[0-9a-f]{6}`)
)

// Mask replaces the passwords, keys and tokens in a text. Equal values get equal
// masks on every machine, others get other masks, and a mask stays as it is.
func Mask(text string) string { return maskBy(inText, text) }

// MaskWords returns a command's arguments as [Mask] leaves them.
func MaskWords(words []string) []string {
	masked := slices.Clone(words)
	for i, word := range words {
		before := ""
		if i > 0 {
			before = strings.TrimPrefix(words[i-1], "--qemu-arg=")
		}
		argument := strings.TrimPrefix(word, "--qemu-arg=")
		flag := word[:len(word)-len(argument)]
		switch {
		case secretFlag.MatchString(before) && !strings.HasPrefix(argument, "-"):
			masked[i] = flag + maskOf(argument)
		case strings.HasSuffix(before, "-append"), strings.HasPrefix(word, "--append="), before == "-c":
			masked[i] = flag + Mask(argument)
		default:
			masked[i] = flag + maskBy(inArgument, argument)
		}
	}
	return masked
}

// IsMasked reports whether a text has lost a secret to [Mask].
func IsMasked(text string) bool { return mask.MatchString(text) }

func maskBy(patterns func() []*regexp.Regexp, text string) string {
	if !mayHoldSecret(text) {
		return text
	}
	for _, pattern := range patterns() {
		var out strings.Builder
		for at := pattern.FindStringSubmatchIndex(text); at != nil; at = pattern.FindStringSubmatchIndex(text) {
			out.WriteString(text[:at[2]] + maskOf(text[at[2]:at[3]]))
			text = text[at[3]:]
		}
		text = out.String() + text
	}
	return text
}

// mayHoldSecret spares nearly every text the patterns.
func mayHoldSecret(text string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc([]string{"pass", "pw", "secret", "token", "cred", "auth", "key", "psk", "pin", "bearer", "string=", "@"},
		func(hint string) bool { return strings.Contains(text, hint) })
}

// maskOf keeps so few bits of a slow hash that it takes long to try guesses, and many wrong ones fit.
func maskOf(secret string) string {
	if mask.FindString(secret) == strings.TrimRight(secret, `:;.,)"'`) {
		return secret
	}
	sum, _ := pbkdf2.Key(sha256.New, secret, []byte("kvmbench masks a secret"), 4096, 32) // These sizes are valid.
	return fmt.Sprintf("%s%.3x", maskPrefix, sum)
}

// MaskEachLine is [Mask] for a long text, of which few lines need a close look.
func MaskEachLine(text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		out.WriteString(Mask(line))
	}
	return out.String()
}

// MaskLines returns a writer that masks each line on its way to w. Close writes
// an unfinished last line, and closes w.
func MaskLines(w io.WriteCloser) io.WriteCloser { return &lineMasker{to: w} }

type lineMasker struct {
	mu   sync.Mutex
	to   io.WriteCloser
	held []byte
}

func (m *lineMasker) Write(data []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.held = append(m.held, data...)
	whole := bytes.LastIndexByte(data, '\n') + 1
	if whole == 0 {
		return len(data), nil
	}
	return len(data), m.flush(len(m.held) - len(data) + whole)
}

func (m *lineMasker) flush(n int) error {
	_, err := io.WriteString(m.to, MaskEachLine(string(m.held[:n])))
	m.held = slices.Delete(m.held, 0, n)
	return err
}

func (m *lineMasker) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return errors.Join(m.flush(len(m.held)), m.to.Close())
}
