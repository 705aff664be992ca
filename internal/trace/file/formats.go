package file

import (
	"github.com/kvmbench/kvmbench/internal/trace/file/text"
	"github.com/kvmbench/kvmbench/internal/trace/pair"
)

// format is one kind of trace file.
type format struct {
	// match recognises the format by its first bytes, which may be few.
	match func(head []byte) bool
	read  func(*pair.Input) error
}

// formats is tried in order.
var formats = []format{
	{isPerf, readPerf},
	{isDat, readDat},
	{text.Match, text.Read},
}
