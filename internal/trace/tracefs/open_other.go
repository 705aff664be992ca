//go:build !linux

package tracefs

import (
	"errors"
	"fmt"
	"os"
)

// Open refuses, since only Linux has tracefs.
func Open() (*FS, error) {
	return nil, fmt.Errorf("%w: it does not run Linux; record on one that does, and read the file here", ErrNoTracepoints)
}

// OpenKVM refuses, since only Linux has debugfs.
func OpenKVM() (*os.Root, error) { return nil, errors.ErrUnsupported }
