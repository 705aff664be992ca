package catalog

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// RunTime names the figure that every program has.
const RunTime = "run-time"

// Figure is a number that a user's workload prints. Package workloads documents the fields.
type Figure = struct {
	Name, Match, Unit string
	Higher            bool
}

var figureName = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN_. %/+-]*$`)

// checkFigures returns the key at fault with any error.
func checkFigures(figures []Figure) (key string, err error) {
	taken := []string{RunTime, "round-trip"}
	for i, f := range figures {
		key, err = checkFigure(f, taken)
		if err != nil {
			return fmt.Sprintf("figures[%d]%s", i, key), err
		}
		taken = append(taken, strings.ToLower(f.Name))
	}
	return "", nil
}

func checkFigure(f Figure, taken []string) (key string, err error) {
	pattern, err := regexp.Compile(f.Match)
	switch {
	case f.Name == "" || f.Match == "":
		return "", errors.New("a figure needs a name and a match, such as {name: latency, match: 'p50 ([0-9.]+) us'}")
	case !figureName.MatchString(f.Name) || utf8.RuneCountInString(f.Name) > 64:
		return ".name", fmt.Errorf("the figure's name %q must be up to 64 letters, digits, spaces and any of _.%%/+-", f.Name)
	case slices.Contains(taken, strings.ToLower(f.Name)):
		return ".name", fmt.Errorf("the figure's name %q is taken; choose another", f.Name)
	case err != nil:
		return ".match", fmt.Errorf("figure %s: %w", f.Name, err)
	case pattern.NumSubexp() != 1:
		return ".match", fmt.Errorf("figure %s: match needs exactly one pair of parentheses, around the number; write any others as (?:...), and a literal one as \\(", f.Name)
	}
	return "", nil
}
