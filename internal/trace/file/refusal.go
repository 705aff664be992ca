package file

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/internal/trace/pair"
	"github.com/kvmbench/kvmbench/result"
)

// refusal explains a boot with no rows in two lines: what the input holds, and what to do.
func refusal(in *pair.Input, options *pair.Options, exits uint64, boot *result.Boot) error {
	holds, advice := whyEmpty(in, options, exits, boot.Losses.Lost)
	err := ErrNoExits.Of(fmt.Errorf("%s\n%s", strings.Join(append([]string{holds}, boot.Warnings...), "; "), advice))
	if in.Origin.Capture == "text" && exits == 0 && len(in.Seen()) == 0 {
		return ErrNotTrace.Of(err)
	}
	return err
}

func whyEmpty(in *pair.Input, options *pair.Options, exits, lost uint64) (holds, advice string) {
	switch {
	case exits > 0 && len(options.PIDs) > 0 && !in.Engine.KnowsProcesses():
		return "it has no process ids, and none of its exits belongs to a thread given with -p", `give -p the thread ids that "report --slowest 20" shows, or use --vcpu`
	case exits > 0 && (len(options.PIDs) > 0 || len(options.VCPUs) > 0 || options.Start != 0 || options.End != 0):
		return fmt.Sprintf("none of its %s exits matches the chosen process, vCPU and time range", plain.Count(exits)), "leave out the filters to see what it holds"
	case exits > 0 && lost > 0:
		return fmt.Sprintf("none of its %s exits can be timed, since %s events around them were lost", plain.Count(exits), plain.Count(lost)), "record with a larger buffer"
	case exits > 0:
		return fmt.Sprintf("none of its %s exits is followed by an entry, so none can be timed", plain.Count(exits)),
			`record the entry tracepoint too; for counts alone, give kvmbench the text of "perf script" or "trace-cmd report"`
	case in.Unusable.Holds != "":
		return in.Unusable.Holds, in.Unusable.Advice
	}
	seen, advice := in.Seen(), `record a running guest with "kvmbench record" or "perf kvm stat record"`
	names := slices.SortedFunc(maps.Keys(seen), func(a, b string) int { return cmp.Or(cmp.Compare(seen[b], seen[a]), cmp.Compare(a, b)) })
	for _, name := range names {
		switch {
		case name == "kvm_exit" || name == "kvm:kvm_exit":
			return "it holds kvm_exit events, but their text or their format is damaged", "copy the file or record again"
		case strings.HasSuffix(name, "KVM_EXIT"):
			return "the names of its events have been changed to capital letters", "give the text as the tracer printed it"
		case strings.HasPrefix(name, "kvm_") && in.Origin.Capture == "text":
			advice = `record the exit and entry events too, or on arm64, where "perf script" leaves them out, give kvmbench the perf.data itself`
		}
	}
	const shown = 8
	var held []string
	for _, name := range names[:min(shown, len(names))] {
		held = append(held, fmt.Sprintf("%s (%s)", name, plain.Count(seen[name])))
	}
	if len(names) > shown {
		held = append(held, fmt.Sprintf("%d more kinds of event", len(names)-shown))
	}
	if len(held) == 0 {
		return "it holds no KVM exits, and no other events", advice
	}
	return "it holds no KVM exits, only " + strings.Join(held, ", "), advice
}
