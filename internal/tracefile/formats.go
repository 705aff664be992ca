package tracefile

import (
	"github.com/kvmbench/kvmbench/internal/tracefile/source"
	"github.com/kvmbench/kvmbench/internal/tracefile/text"
)

// format is one kind of trace file.
type format struct {
	// match recognises the format by its first bytes, which may be few.
	match func(head []byte) bool
	read  func(*source.Input) error
}

// formats is tried in order.
var formats = []format{
	{text.Match, text.Read},
}
