// Package likeness says how the origins of two results differ.
package likeness

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/result"
)

// Difference is one thing that differs. An empty side is unknown or unset.
type Difference struct{ What, Base, New string }

// Kinds are the differences that make results unlike, as --allow spells them.
var Kinds = []string{"arch", "cpu", "clock", "capture", "workload", "vcpus"}

// Fields returns what an origin records, in the order that people look for it.
// Only What and New are set.
func Fields(o result.Origin) []Difference { return Between(result.Origin{}, o) }

// Between lists the differences between two origins.
func Between(a, b result.Origin) []Difference {
	var all []Difference
	add := func(what, base, next string) {
		if base != next {
			all = append(all, Difference{what, base, next})
		}
	}
	addMap := func(prefix string, base, next map[string]string) {
		both := map[string]string{}
		maps.Copy(both, base)
		maps.Copy(both, next)
		for _, key := range slices.Sorted(maps.Keys(both)) {
			add(prefix+key, base[key], next[key])
		}
	}
	add("kernel", a.Kernel, b.Kernel)
	add("kernel build", a.KernelBuild, b.KernelBuild)
	for _, d := range []Difference{{"commit", a.Commit, b.Commit}, {"compiler", a.Compiler, b.Compiler}, {"kernel configuration", a.Config, b.Config}} {
		if d.Base != "" && d.New != "" || a.Clock == "" { // Not every result records them.
			add(d.What, d.Base, d.New)
		}
	}
	add("qemu", a.QEMU, b.QEMU)
	add("qemu arguments", strings.Join(a.QEMUArgs, " "), strings.Join(b.QEMUArgs, " "))
	add("setup", a.Setup, b.Setup)
	add("command line", a.Cmdline, b.Cmdline)
	add("guest kernel", a.GuestKernel, b.GuestKernel)
	add("arch", a.Arch, b.Arch)
	add("cpu", a.CPU, b.CPU)
	if a.Chip != "" && b.Chip != "" || a.CPU == "" { // Older results name no chip, which is no difference.
		add("cpu chip", a.Chip, b.Chip)
	}
	add("cpus", ifSet(a.CPUs > 0, strconv.Itoa(a.CPUs)), ifSet(b.CPUs > 0, strconv.Itoa(b.CPUs)))
	add("microcode", a.Microcode, b.Microcode)
	add("nested", ifSet(a.Nested, "yes"), ifSet(b.Nested, "yes"))
	add("lab emulator", a.Lab, b.Lab)
	add("clock", a.Clock, b.Clock)
	add("capture", a.Capture, b.Capture)
	add("host name", a.Host, b.Host)
	add("kvmbench", a.Tool, b.Tool)
	addMap("", a.Conditions, b.Conditions)
	addMap("", a.KVMParams, b.KVMParams)
	addMap("mitigation ", a.Mitigations, b.Mitigations)
	return append(all, otherParts(a, b)...)
}

// otherParts lists the lab's parts that differ although their versions do not say so.
// Against an empty origin it lists them all.
func otherParts(a, b result.Origin) (all []Difference) {
	listing := a.Clock == ""
	if !listing && (a.Parts == nil || b.Parts == nil) {
		return nil
	}
	kernel, qemu := a.Kernel != b.Kernel || a.KernelBuild != b.KernelBuild, a.QEMU != b.QEMU
	said := map[string]bool{"kernel": kernel, "modules": kernel, "qemu": qemu, "firmware": qemu, "emulator": a.Lab != b.Lab}
	for _, part := range slices.Sorted(maps.Keys(b.Parts)) {
		// A part that only some workloads need may be on one side alone.
		if a.Parts[part] != b.Parts[part] && (listing || !said[part] && a.Parts[part] != "" && (!kernel || !strings.HasPrefix(part, "module "))) {
			all = append(all, Difference{part + " digest", a.Parts[part], b.Parts[part]})
		}
	}
	return all
}

// OtherChip reports whether two origins are known to have different processors
// although their CPUs may have one name.
func OtherChip(a, b result.Origin) bool {
	sourceA, _, _ := strings.Cut(a.Chip, " ")
	sourceB, _, _ := strings.Cut(b.Chip, " ")
	// Which source a machine has depends on its kernel.
	return a.Chip != b.Chip && a.Chip != "" && b.Chip != "" && (sourceA == sourceB || a.Host != b.Host)
}

// ifSet spells a value that is recorded.
func ifSet(set bool, text string) string {
	if set {
		return text
	}
	return ""
}

// Unlike lists the differences that make two results incomparable, each with a
// What that starts with one of Kinds. It looks at the named workloads, or with
// none at all of them. What one side does not record is not held against it.
func Unlike(a, b *result.Result, workloads ...string) []Difference {
	unlike := slices.DeleteFunc(Between(a.Origin, b.Origin), func(d Difference) bool {
		if d.What == "cpu chip" {
			return !OtherChip(a.Origin, b.Origin)
		}
		return !slices.Contains(Kinds, d.What) || d.Base == "" || d.New == ""
	})
	if a.Origin.Lab != "" && b.Origin.Lab != "" && max(1, a.Origin.CPUs) != max(1, b.Origin.CPUs) { // The lab's CPUs share one clock.
		unlike = append(unlike, Difference{"cpu count of the lab", strconv.Itoa(a.Origin.CPUs), strconv.Itoa(b.Origin.CPUs)})
	}
	for i := range a.Workloads {
		base := &a.Workloads[i]
		next := b.Workload(base.Name)
		if next == nil || len(base.Boots) == 0 || len(next.Boots) == 0 || len(workloads) > 0 && !slices.Contains(workloads, base.Name) {
			continue
		}
		if base.Hash != next.Hash {
			unlike = append(unlike, Difference{"workload definition of " + base.Name, base.Hash, next.Hash})
		}
		if was, is := figure.ShapeOf(base), figure.ShapeOf(next); was != is && min(was.VCPUs, is.VCPUs) > 0 {
			unlike = append(unlike, Difference{"vcpus of " + base.Name, was.String(), is.String()})
		}
	}
	return unlike
}

// Allowed is the kinds of difference that a user lets through.
type Allowed []string

// Allow checks the kinds as a user typed them.
func Allow(typed ...string) (Allowed, error) {
	var allowed Allowed
	for _, word := range typed {
		kind := strings.ToLower(strings.TrimSpace(word))
		if !slices.Contains(Kinds, kind) {
			return nil, fmt.Errorf("cannot allow %q; choose among %s", word, strings.Join(Kinds, ", "))
		}
		allowed = append(allowed, kind)
	}
	return allowed, nil
}

// ErrUnlike is the kind of error that refuses unlike results.
const ErrUnlike fault.Kind = "the results are not comparable"

// Check refuses results that are [Unlike] in a way that is not allowed. It
// returns a note for each difference that is.
func (allowed Allowed) Check(a, b *result.Result, workloads ...string) (notes []string, err error) {
	var refused, kinds []string
	for _, d := range Unlike(a, b, workloads...) {
		kind, _, _ := strings.Cut(d.What, " ")
		if slices.Contains(allowed, kind) {
			notes = append(notes, "Compared although unlike in "+d.String()+".")
		} else {
			refused, kinds = append(refused, d.String()), append(kinds, kind)
		}
	}
	if len(refused) > 0 {
		return nil, fmt.Errorf("%w:\n  %s\nmeasure both sides alike, or compare them anyway with --allow %s",
			ErrUnlike, strings.Join(refused, "\n  "), strings.Join(slices.Compact(kinds), ","))
	}
	return notes, nil
}

// Builds names the kernels and emulators in which two origins differ.
func Builds(a, b result.Origin) (names []string) {
	for _, d := range Between(a, b) {
		if slices.Contains([]string{"kernel", "kernel build", "qemu", "lab emulator"}, d.What) || d.What == "guest kernel" && d.Base != "" && d.New != "" {
			names = append(names, d.What)
		}
	}
	return names
}

// Retraced reports whether two origins could have their tracepoints in different places.
func Retraced(a, b result.Origin) bool {
	return a.Kernel != b.Kernel || a.KernelBuild != b.KernelBuild || a.Parts["kernel"] != b.Parts["kernel"] || a.Parts["modules"] != b.Parts["modules"] || a.Capture != b.Capture
}

func (d Difference) String() string { return fmt.Sprintf("%s: %q against %q", d.What, d.Base, d.New) }
