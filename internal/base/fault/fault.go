// Package fault gives errors a kind that errors.Is finds, also after they have
// travelled as JSON, and says how the program ends.
package fault

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/kvmbench/kvmbench/internal/base/plain"
)

// Kind is a kind of failure. Package harness documents each.
type Kind string

// The kinds.
const (
	BadOptions  Kind = "the options cannot work"
	NoKVM       Kind = "this host has no usable KVM"
	GuestFailed Kind = "a guest failed"
	GuestHung   Kind = "a guest hung"
	LabFailed   Kind = "the lab's host failed"
)

func (k Kind) Error() string { return string(k) }

// Of returns err with this kind and the same text, or nil for nil.
func (k Kind) Of(err error) error {
	if err == nil {
		return nil
	}
	e := Portable(err)
	e.Kinds = append(e.Kinds, k)
	return e
}

// Error is an error's text and kinds.
type Error struct {
	Text  string
	Kinds []Kind `json:",omitempty"`
	cause error
}

// Portable returns err in a form that can be written as JSON, with its secrets masked, or nil for nil.
func Portable(err error) *Error {
	if err == nil {
		return nil
	}
	e := &Error{Text: plain.Mask(err.Error()), cause: err}
	var inner *Error
	if errors.As(err, &inner) {
		e.Kinds = slices.Clone(inner.Kinds)
	}
	return e
}

func (e *Error) Error() string { return e.Text }
func (e *Error) Unwrap() error { return e.cause }

// Is reports whether target is one of the error's kinds.
func (e *Error) Is(target error) bool {
	kind, ok := target.(Kind)
	return ok && slices.Contains(e.Kinds, kind)
}

// Summary returns an error's first line, which says what went wrong. Any later
// lines hold evidence, such as the end of a console.
func Summary(err error) string {
	first, _, _ := strings.Cut(err.Error(), "\n")
	return first
}

// Status ends the program with this status and no further message. Any other
// error is printed and ends the program with Failure.
type Status int

// The exit statuses of every command. Success is a nil error.
const (
	Regression   Status = 1
	Failure      Status = 2
	Inconclusive Status = 3
)

func (s Status) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

var tidies atomic.Bool

// AfterTidying asks that a signal leave this process time to end by itself. Code
// calls it before it starts something that must be undone or saved, such as a
// guest or a capture, and from then on must return when its context ends.
func AfterTidying() { tidies.Store(true) }

// Tidies reports whether [AfterTidying] has been called.
func Tidies() bool { return tidies.Load() }
