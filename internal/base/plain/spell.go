// This file writes numbers as people read them. One that is not known, which
// is NaN or infinite, is spelled as [Unknown].

package plain

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Unknown stands for a number that is not known.
const Unknown = "-"

// Finite reports whether a number is known.
func Finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

// Known spells a number in a format of package fmt.
func Known(format string, v float64) string {
	if !Finite(v) {
		return Unknown
	}
	return fmt.Sprintf(format, v)
}

// Field spells a number as [strconv.FormatFloat] does, for a CSV file. It is empty
// when the number is not known.
func Field(v float64, format byte, precision int) string {
	if !Finite(v) {
		return ""
	}
	return strconv.FormatFloat(v, format, precision, 64)
}

// Round rounds to a number of significant digits.
func Round(v float64, digits int) float64 {
	v, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'g', digits, 64), 64)
	return v
}

// Count spells a whole number with thousands separators.
func Count(n uint64) string {
	digits := strconv.FormatUint(n, 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Time spells a time in a fitting unit, or as a bare count on the instruction
// clock.
func Time(ns float64, instructions bool) string {
	switch {
	case !Finite(ns):
		return Unknown
	case ns < 0:
		return "-" + Time(-ns, instructions)
	case instructions:
		return Count(uint64(math.Round(ns)))
	case ns < 1e3:
		return fmt.Sprintf("%.0fns", ns)
	case ns < 1e6:
		return fmt.Sprintf("%.2fµs", ns/1e3)
	case ns < 1e9:
		return fmt.Sprintf("%.2fms", ns/1e6)
	}
	return fmt.Sprintf("%.2fs", ns/1e9)
}

// BriefTime is like [Time] with three digits, which lets six times fit on a line.
func BriefTime(ns float64, instructions bool) string {
	if instructions || !Finite(ns) || ns < 999.5 {
		return Time(ns, instructions)
	}
	v, units := ns/1e3, []string{"µs", "ms", "s"}
	for v >= 999.5 && len(units) > 1 {
		v, units = v/1e3, units[1:]
	}
	switch {
	case v >= 99.95:
		return fmt.Sprintf("%.0f%s", v, units[0])
	case v >= 9.995:
		return fmt.Sprintf("%.1f%s", v, units[0])
	}
	return fmt.Sprintf("%.2f%s", v, units[0])
}

// Rate spells a rate in a few characters.
func Rate(v float64) string {
	switch {
	case v >= 999_500:
		return Known("%.2fM", v/1e6)
	case v >= 99_950:
		return Known("%.0fk", v/1e3)
	case v >= 9_999.5:
		return Known("%.1fk", v/1e3)
	case v >= 10:
		return Count(uint64(math.Round(v)))
	}
	return Known("%.2f", v)
}

// Value spells a figure in its unit, such as "ns" or "exits/op".
func Value(v float64, unit string) string {
	what, _, _ := strings.Cut(unit, "/")
	per := unit[len(what):]
	if !slices.Contains([]string{"", "ns", "instructions", "exits"}, what) { // A workload's own unit is spelled out.
		per = " " + unit
	}
	switch {
	case !Finite(v):
		return Unknown
	case what == "ns" && v >= 10:
		return Time(v, false) + per
	case what == "ns":
		return fmt.Sprintf("%.2gns", v) + per
	case v >= 1000:
		return Count(uint64(math.Round(v))) + per
	}
	return Field(Round(v, 3), 'f', -1) + per
}

// Percent spells a fraction. It never rounds to none or to all.
func Percent(fraction float64) string {
	switch {
	case fraction >= 10:
		return "over 1000%"
	case fraction == 1:
		return "100%"
	case fraction > 0.999 && fraction < 1:
		return "99.9%"
	case fraction > 0 && fraction < 0.0005:
		return "<0.1%"
	}
	return Known("%.1f%%", 100*fraction)
}

// Change spells a change given as a fraction.
func Change(change float64) string {
	switch {
	case math.IsInf(change, 1):
		return "new"
	case change >= 9:
		return "×" + Value(1+change, "")
	case math.Abs(change) < 0.0005:
		return "0.0%"
	}
	return Known("%+.1f%%", 100*change)
}

// Signed spells a change with its sign, given how to spell its size.
func Signed(change float64, spell func(float64) string) string {
	switch {
	case change > 0:
		return "+" + spell(change)
	case change < 0:
		return "-" + spell(-change)
	}
	return spell(math.Abs(change))
}

// Whole spells a change as a whole number with its sign.
func Whole(change float64) string {
	return Signed(math.Round(change), func(size float64) string { return Value(size, "") })
}

// Range spells a change that lies between two whole numbers, such as "-3 to +1,200".
func Range(low, high float64) string {
	return strings.Join(slices.Compact([]string{Whole(low), Whole(high)}), " to ")
}

// Some lists the first few names, and counts the others.
func Some(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}

// Capital gives one of kvmbench's own words a capital letter.
func Capital(word string) string {
	first := min(1, len(word))
	return strings.ToUpper(word[:first]) + word[first:]
}

// Plural spells a count of things, such as "1 boot" or "3 boots".
func Plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
