package output

import (
	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/render/doc"
)

// Gist is the one thing to say of a comparison. All of it is empty if nothing moved.
type Gist struct {
	Workload, Function string
	Cycles             *compare.Cycles
	Text               string
}

// Brief returns a comparison's dearest loss, or else what decided its verdict, or else its largest gain.
func Brief(c *compare.Comparison) Gist {
	causes := CausesOf(c)
	of := func(cause Cause) Gist {
		e := cause.Effects[0]
		return Gist{e.Workload, cause.Name, (*compare.Cycles)(&e.Cycles), cause.Name + ": " + e.Text() + " in " + e.Workload + cause.andMore()}
	}
	switch worst := (Report{Comparison: c}).byVerdict()[0]; {
	case len(causes.Losses) > 0:
		return of(causes.Losses[0])
	case c.Verdict != compare.Pass:
		return Gist{Workload: worst.Name, Cycles: worst.Cycles, Text: worst.Name + ": " + gist(worst)}
	case len(causes.Gains) > 0:
		return of(causes.Gains[0])
	}
	return Gist{}
}

// Findings returns a comparison's verdict and its causes, for a document that has several.
func Findings(c *compare.Comparison) doc.Doc {
	const room = 6
	r := Report{Comparison: c, nested: true}
	causes := r.causes()
	d := r.lead(causes, room)
	d[0] = doc.Notes{string(c.Verdict) + ": " + Headline(c)}
	if c.Verdict == compare.Pass {
		return d
	}
	t := r.overview(causes, room)
	t.After = nil
	return append(d, t)
}
