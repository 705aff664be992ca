//go:build kvm

package nightly

import (
	"testing"

	"github.com/kvmbench/kvmbench/internal/kvmtest"
)

func TestKVM(t *testing.T) { kvmtest.RunSuite(t, "nightly qualification") }
