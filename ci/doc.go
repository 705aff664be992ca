// Package ci holds the specs that need real KVM or installed programs, and the
// templates for nightly runs. The specs are behind the "kvm" build tag:
//
//	go test ./... -tags kvm
//
// They run natively where the host's KVM emits exits and in the lab otherwise,
// and never skip. "make test" installs what they need first.
package ci
