package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/kvmbench/kvmbench/internal/trace/pair"
)

// parseRange reads START,END, either of which may be left out.
func parseRange(text string, engine *pair.Options) error {
	if text == "" {
		return nil
	}
	start, end, ok := strings.Cut(strings.ReplaceAll(text, " ", ""), ",")
	engine.Relative = strings.Contains(text, "+")
	for _, side := range []struct {
		text string
		into *uint64
	}{{start, &engine.Start}, {end, &engine.End}} {
		digits, relative := strings.CutPrefix(side.text, "+")
		if side.text == "" {
			continue
		}
		if !relative && isStamp(digits) {
			digits += "ns"
		}
		d, err := parseTime("--time", digits, "s")
		if err != nil {
			return err
		}
		*side.into, ok = uint64(d), ok && (relative == engine.Relative || d == 0)
	}
	if !ok || end != "" && (engine.End < engine.Start || engine.End == 0) {
		return fmt.Errorf("--time %q is not a range; give START,END on the trace's clock (81.5,83) or both from its start (+1,+2.5), and leave out one for no limit", text)
	}
	return nil
}

// isStamp reports whether a whole number is in nanoseconds, as --duration prints them.
// As seconds it would be years of uptime, and no date from 2017 to 2039.
func isStamp(digits string) bool {
	n, err := strconv.ParseUint(digits, 10, 64)
	return err == nil && n >= 3e8 && (n < 1.5e9 || n > 2.2e9)
}
