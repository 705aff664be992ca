package fault

import "sync/atomic"

var tidies atomic.Bool

// AfterTidying asks that a signal leave this process time to end by itself. Code
// calls it before it starts something that must be undone or saved, such as a
// guest or a capture, and from then on must return when its context ends.
func AfterTidying() { tidies.Store(true) }

// Tidies reports whether [AfterTidying] has been called.
func Tidies() bool { return tidies.Load() }
