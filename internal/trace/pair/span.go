package pair

import "github.com/kvmbench/kvmbench/result"

// Span is one exit on a timeline.
type Span struct {
	result.Exit
	// Track numbers the vCPUs. The exits of one never overlap.
	Track int
	Idle  bool
	// Details are the rows that it has besides that of its reason.
	Details  []result.Key
	Absences []Absence
}

// span returns v's open exit, whose row is r.
func (e *Engine) span(v *vcpu, r *row, now uint64) Span {
	span := Span{Exit: e.describe(v, r, now), Track: v.track, Idle: r.Idle, Absences: v.absences}
	for detail := range v.carries(r) {
		span.Details = append(span.Details, result.Key{Event: detail.set.Event(), Reason: e.name(detail)})
	}
	return span
}
