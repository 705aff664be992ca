package symbols

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// likeKVM matches most names among KVM's code, and few names elsewhere.
	likeKVM = regexp.MustCompile(`kvm|vcpu|vgic|svm_|vmx_|nested_|tdp_mmu|_interception$|^em_|emulat`)
	// likeXen matches the code for guests of Xen, which follows KVM's on arm64 and has vCPUs too.
	likeXen = regexp.MustCompile(`^(xen_|HYPERVISOR_)`)
	// boilerplate matches what the kernel generates for tracepoints and static calls,
	// and arm64's second copy of KVM for CPUs without VHE.
	boilerplate = regexp.MustCompile(`^(__traceiter_|__probestub_|trace_event_|perf_trace_|__bpf_trace_|trace_raw_output_|__SCT__|__kvm_nvhe_|__end_of_section$|\[)`)
)

// maxUnlike is more than the functions in a row that KVM has with names unlike its own.
const maxUnlike = 100

// KVM returns the functions of KVM: those of its modules, and those that are built in.
func (k *Kernel) KVM() (functions []*Function) {
	add := func(o *Object, spans []span) {
		for _, s := range spans {
			if !boilerplate.MatchString(s.name) {
				functions = append(functions, o.at(s.start).Function)
			}
		}
	}
	var added []*Object
	for _, s := range k.sections {
		if strings.HasPrefix(s.module.Name, "kvm") && !slices.Contains(added, s.module) {
			added = append(added, s.module)
			add(s.module, s.module.spans)
		}
	}
	add(k.core, builtIn(k.core.spans))
	return functions
}

// builtIn finds KVM's code in the kernel itself. The linker keeps one folder's code
// together, so it is the stretch of KVM's names around a function that is surely KVM's.
// On POWER a part is built in even where the rest is in modules.
func builtIn(spans []span) []span {
	anchor := slices.IndexFunc(spans, func(s span) bool { return s.name == "kvm_dev_ioctl" || s.name == "kvmhv_vcpu_entry_p9" })
	if anchor < 0 {
		return nil
	}
	edge := func(step int) int {
		last := anchor
		for i := anchor; i >= 0 && i < len(spans) && (i-last)*step <= maxUnlike; i += step {
			if likeKVM.MatchString(spans[i].name) && !likeXen.MatchString(spans[i].name) {
				last = i
			}
		}
		return last
	}
	return spans[edge(-1) : edge(1)+1]
}
