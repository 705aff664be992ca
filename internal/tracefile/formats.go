package tracefile

import (
	"github.com/kvmbench/kvmbench/internal/tracefile/perfdata"
	"github.com/kvmbench/kvmbench/internal/tracefile/source"
	"github.com/kvmbench/kvmbench/internal/tracefile/text"
	"github.com/kvmbench/kvmbench/internal/tracefile/tracedat"
)

// format is one kind of trace file.
type format struct {
	// match recognises the format by its first bytes, which may be few.
	match func(head []byte) bool
	read  func(*source.Input) error
}

// formats is tried in order.
var formats = []format{
	{perfdata.Match, perfdata.Read},
	{tracedat.Match, tracedat.Read},
	{text.Match, text.Read},
}
