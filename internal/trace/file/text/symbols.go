package text

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/arch/alias"
)

// symbol is what a printed name stands for.
type symbol struct {
	set  arch.Set
	code uint64
}

const maxSymbols = 1 << 12

// symbol resolves the name of an exit reason or hypercall.
func (r *reader) symbol(name []byte, rule *arch.Tracepoint) symbol {
	if code, ok := number(name, 10); ok {
		return symbol{set: rule.Set, code: code}
	}
	found, ok := r.symbols[string(name)]
	if !ok {
		found = r.resolve(strings.Join(strings.Fields(string(name)), " "))
		if len(r.symbols) < maxSymbols {
			r.symbols[string(name)] = found
		}
	}
	if found.set == arch.NamedExit && rule.Kind == arch.Detail {
		found.set = arch.NamedCall
	}
	return found
}

var pluginUnknown = regexp.MustCompile(`^UNKNOWN \((\d+)\)$`)

func (r *reader) resolve(name string) symbol {
	if match := pluginUnknown.FindStringSubmatch(name); match != nil {
		code, _ := strconv.ParseUint(match[1], 10, 64)
		return symbol{set: arch.Unnamed, code: code}
	}
	set, code := r.engine.Named(alias.Current(name))
	return symbol{set, code}
}
