// Package policy reads the file in which a team sets its own thresholds,
// report-only rows, absolute limits and accepted regressions.
package policy

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kvmbench/kvmbench/internal/base/yamlfile"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
)

const (
	formatVersion = 1
	maxEntries    = 10000
	maxWarnings   = 20
)

// Policy is a policy file. A nil Policy changes nothing.
type Policy struct {
	Version yamlfile.Count `yaml:"version"`
	Rules   []Rule         `yaml:"rules"`
	Accept  []Acceptance   `yaml:"accept"`

	// at says where an entry is, before an error about it.
	at            func(path string, err error) error
	rules, accept index
}

// Rule overrides the defaults for the figures that it matches.
type Rule struct {
	Match      `yaml:",inline"`
	Threshold  Percent `yaml:"threshold"`
	ReportOnly *Switch `yaml:"report-only"`
	Limit      *Limit  `yaml:"limit"`
}

// Acceptance lets a known regression through until a date.
type Acceptance struct {
	Match   `yaml:",inline"`
	UpTo    Percent       `yaml:"up-to"`
	Why     yamlfile.Text `yaml:"why"`
	Expires Date          `yaml:"expires"`
}

// Read reads and checks the policy at path.
func Read(path string) (*Policy, error) { return checked(yamlfile.Read[Policy](path)) }

// Parse is Read for text, which errors call name.
func Parse(name string, data []byte) (*Policy, error) {
	return checked(yamlfile.Parse[Policy](name, data))
}

// Fits returns the error that reading text from a policy file would give.
func Fits(text []byte) error {
	if len(text) > yamlfile.MaxSize {
		return errors.New("the policy would be larger than kvmbench reads; calibrate fewer workloads at a time")
	}
	_, err := Parse("the policy", text)
	return err
}

func checked(p *Policy, file *yamlfile.File, err error) (*Policy, error) {
	if err == nil {
		err = file.RefuseBlanks("rules", "accept")
	}
	if err != nil {
		return nil, err
	}
	p.at = file.At
	return p, p.check()
}

func (p *Policy) check() error {
	if p.Version > formatVersion {
		return p.at("version", fmt.Errorf("version %d is newer than this kvmbench reads (%d); upgrade kvmbench", p.Version, formatVersion))
	}
	if len(p.Rules)+len(p.Accept) > maxEntries {
		return p.at("rules", fmt.Errorf("more than the limit of %d entries; join some with * patterns", maxEntries))
	}
	for i, rule := range p.Rules {
		if err := rule.check(); err != nil {
			return p.at(fmt.Sprintf("rules[%d]", i), err)
		}
		p.rules.add(rule.Match)
	}
	for i, acceptance := range p.Accept {
		if err := acceptance.check(); err != nil {
			return p.at(fmt.Sprintf("accept[%d]", i), err)
		}
		p.accept.add(acceptance.Match)
	}
	return nil
}

// New checks a policy that a program built.
func New(rules []Rule, accept []Acceptance) (*Policy, error) {
	p := &Policy{Rules: rules, Accept: accept, at: func(path string, err error) error { return fmt.Errorf("the policy's %s: %w", path, err) }}
	return p, p.check()
}

func (r Rule) check() error {
	if err := r.Match.check(); err != nil {
		return err
	}
	metric := figure.Lookup(strings.ToLower(string(r.Metric)))
	switch {
	case !amount(float64(r.Threshold)) || r.Limit != nil && !amount(r.Limit.Value):
		return errors.New("a threshold or a limit must be a finite number that is not negative")
	case r.Threshold == 0 && r.ReportOnly == nil && r.Limit == nil:
		return errors.New("the rule sets nothing; give it a threshold, report-only or a limit")
	case r.Threshold != 0 && metric.Name != "" && metric.Wall == 0 && metric.Name != figure.Stalls: // Stored policies have thresholds for stalls.
		return fmt.Errorf("%s is never gated by a threshold; give it a limit, or name %s", metric.Name, figure.TrimmedMean)
	case r.Limit != nil && metric.Name == "":
		return errors.New(`a limit needs one metric, such as "metric: p99"`)
	case r.Limit != nil && r.Limit.time && metric.Counts:
		return fmt.Errorf("%s counts exits, so its limit is a number with no unit", metric.Name)
	}
	return nil
}

func (a Acceptance) check() error {
	switch {
	case a.Match == Match{}:
		return errors.New(`an acceptance needs a workload, event, reason or metric; to accept everything, write workload: "*"`)
	case strings.TrimSpace(string(a.Why)) == "":
		return errors.New(`an acceptance needs "why:", with the reason for accepting it`)
	case !amount(float64(a.UpTo)):
		return errors.New("up-to must be a finite number that is not negative")
	case a.Expires == "":
		return errors.New(`an acceptance needs "expires:", with a date such as 2027-03-31`)
	}
	return a.Match.check()
}

// Setting is what a policy says about one figure.
type Setting struct {
	// Threshold is a fraction, or 0 to keep the default.
	Threshold  float64
	ReportOnly bool
	// Limit is in the figure's unit, and counts only when HasLimit is set.
	Limit    float64
	HasLimit bool
}

// likes returns the figures whose entries apply to this one too, so that a policy
// that widens or accepts a cost need not name each figure that rises with it.
func likes(id figure.ID) (all []figure.ID) {
	for _, name := range figure.Lookup(id.Metric).Like {
		like := id.With(name)
		if !id.IsRow() {
			like = id.Whole(name)
		}
		all = append(all, like)
	}
	return all
}

// For returns the setting of a figure. Later rules override earlier ones.
func (p *Policy) For(id figure.ID) Setting {
	var s Setting
	if p == nil {
		return s
	}
	for _, like := range likes(id) {
		inherited := p.For(like)
		s.ReportOnly = s.ReportOnly || inherited.ReportOnly
		if inherited.Threshold > max(s.Threshold, figure.Lookup(id.Metric).Wall) {
			s.Threshold = inherited.Threshold
		}
	}
	return p.over(s, id)
}

// Own returns what the entries that match a figure itself say about it.
func (p *Policy) Own(id figure.ID) Setting {
	if p == nil {
		return Setting{}
	}
	return p.over(Setting{}, id)
}

func (p *Policy) over(s Setting, id figure.ID) Setting {
	for _, i := range p.rules.find(id) {
		rule := &p.Rules[i]
		if rule.Threshold != 0 {
			s.Threshold = float64(rule.Threshold)
		}
		if rule.ReportOnly != nil {
			s.ReportOnly = bool(*rule.ReportOnly)
		}
		if rule.Limit != nil {
			s.Limit, s.HasLimit = rule.Limit.Value, true
		}
	}
	return s
}

// Accepts reports whether a change, as a fraction, is accepted at the given
// time. The note says why, or why an acceptance that matches does not apply.
func (p *Policy) Accepts(id figure.ID, change float64, now time.Time) (accepted bool, note string) {
	if p == nil {
		return false, ""
	}
	found := p.accept.find(id)
	for _, like := range likes(id) {
		found = append(found, p.accept.find(like)...)
	}
	for _, i := range found {
		switch a := &p.Accept[i]; {
		case now.UTC().Format(time.DateOnly) > string(a.Expires):
			note = fmt.Sprintf("its acceptance expired on %s", a.Expires)
		case a.UpTo != 0 && !(change <= float64(a.UpTo)):
			note = fmt.Sprintf("the policy accepts only %.4g%%", 100*a.UpTo)
		default:
			return true, fmt.Sprintf("accepted until %s: %s", a.Expires, strings.TrimSpace(string(a.Why)))
		}
	}
	return false, note
}

// Unused returns a warning for each entry that is about a workload among ids
// and yet matches none of them, as a misspelt one would. With whole set, ids
// are all that there is, and entries about other workloads are reported too.
func (p *Policy) Unused(ids []figure.ID, whole bool) []string {
	if p == nil {
		return nil
	}
	workloads := map[string]bool{}
	for _, id := range ids {
		workloads[id.Workload] = true
	}
	names := slices.Collect(maps.Keys(workloads))
	var warnings []string
	unused := 0
	look := func(list string, x *index) {
		used := make([]bool, len(x.entries))
		for _, id := range ids {
			for _, i := range x.find(id) {
				used[i] = true
			}
		}
		for i, m := range x.entries {
			if used[i] || !whole && !slices.ContainsFunc(names, m.Workload.matches) {
				continue
			}
			unused++
			if unused <= maxWarnings {
				warnings = append(warnings, p.at(fmt.Sprintf("%s[%d]", list, i), errors.New("this entry matches no figure")).Error())
			}
		}
	}
	look("rules", &p.rules)
	look("accept", &p.accept)
	if unused > maxWarnings {
		warnings = append(warnings, fmt.Sprintf("%d more entries of the policy match no figure.", unused-maxWarnings))
	}
	return warnings
}
