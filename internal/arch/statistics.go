package arch

import (
	"regexp"
	"strings"
)

var (
	// statistic matches the names that show a number to be one of KVM's statistics or tracepoint counts.
	statistic = regexp.MustCompile(`^(?:kvm_\w+|exits|\w+_exits|\w+_exit_(?:stat|user|kernel)|(?:exit|instruction|deliver|inject|diagnose|mmu|pf|directed_yield|preemption)_\w+|` +
		`halt_(?:attempted_poll|successful_\w+|wakeup|wait_ns|poll_(?:invalid|\w+_ns)|no_poll_steal)|\w*tlb_flush\w*|\w+_injections|insn_emulation\w*|` +
		`(?:efer|fpu|host_state)_reload|hypercalls|l1d_flush|req_event|nested_run|pages_\d[kmg]|largepages|nx_lpage_splits|max_mmu_\w+|fast_page_fault)$`)
	module = regexp.MustCompile(`^kvm_(?:intel|amd|hv|pr|stat)$`)
	// ungated matches the counters that repeat the exits, follow the host's timing, or are no worse for rising.
	ungated = regexp.MustCompile(`exit|^(?:halt|preemption|directed_yield|deliver|instruction|diag)|_(?:reload|ns)$|^(?:pf_fast|hypercalls|nested_run|l1d_flush)$`)
	level   = regexp.MustCompile(`^(?:(?:num_)?(?:\d[kmgKMG]_)?(?:huge|large)?pages(?:_\d[kmg])?|mmu_unsync|nx_lpage_splits|nx_largepages_splitted|blocking|guest_mode)$`)
)

// IsStatistic reports whether a name is surely that of one of KVM's counters.
func IsStatistic(name string) bool { return statistic.MatchString(name) && !module.MatchString(name) }

// IsCost reports whether a statistic counts work of KVM's, of which more is worse.
func IsCost(name string) bool { return !ungated.MatchString(name) && !IsLevel(name) }

// IsLevel reports whether a counter is a present value or a peak, and so has no rate.
func IsLevel(name string) bool { return level.MatchString(name) || IsPeak(name) }

// IsPeak reports whether a counter is the highest value so far.
func IsPeak(name string) bool { return strings.HasPrefix(name, "max_") }

// CounterLabel says what a counter holds, unless that is a count.
func CounterLabel(name string) string {
	switch {
	case IsPeak(name):
		return "peak"
	case IsLevel(name):
		return "present value"
	case strings.HasSuffix(name, "_ns") && !strings.HasPrefix(name, "kvm_"):
		return "nanoseconds"
	}
	return ""
}
