package catalog

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The disturbances. Each happens again and again during a workload's window.
const (
	// Moved moves each vCPU to another CPU.
	Moved = "moved"
	// Busy has another thread take the first vCPU's CPU for a while.
	Busy = "busy"
	// Invalidated takes from the VMM some memory that the guest does not use.
	Invalidated = "invalidated"
)

// SpareSize is that of the memory file which an Invalidated VMM maps. No other has this size.
const SpareSize = 3 << 20

// Disturbances lists them.
var Disturbances = []string{Moved, Busy, Invalidated}

// The sizes. Each gives the small VMM's VM so many more of something, which stay unused.
const (
	VCPUs   = "vcpus"
	Slots   = "slots"
	GiB     = "gib"
	Devices = "devices"
	VMs     = "vms"
)

// sizes says what each counts.
var sizes = map[string]string{VCPUs: "vCPUs", Slots: "memslots", GiB: "GiB of memory", Devices: "devices", VMs: "VMs"}

var sizeWord = regexp.MustCompile(`^([1-9]\d{0,4})([a-z]+)$`)

func parseSize(extra string) (n int, unit string) {
	if parts := sizeWord.FindStringSubmatch(extra); parts != nil && sizes[parts[2]] != "" {
		n, _ = strconv.Atoi(parts[1])
		return n, parts[2]
	}
	return 0, ""
}

// Size returns how many more of something the workload's VM has.
func (w *Workload) Size(of string) (sum int) {
	for _, extra := range w.Extras {
		if n, unit := parseSize(extra); unit == of {
			sum += n
		}
	}
	return sum
}

// Disturbances returns those among its extras.
func (w *Workload) Disturbances() []string {
	return slices.DeleteFunc(slices.Clone(w.Extras), func(extra string) bool { return !slices.Contains(Disturbances, extra) })
}

// Contended reports whether its vCPUs meet other work, which a lab's clock counts in their exits.
func (w *Workload) Contended() bool { return w.HostCPUs > 0 || len(w.Disturbances()) > 0 }

// Base returns its name without the extras.
func (w *Workload) Base() string {
	base, _, _ := strings.Cut(w.Name, "+")
	return base
}

// laidOver returns the workload that a name such as memslot+500slots+busy stands for.
func laidOver(known []*Workload, name string) (*Workload, error) {
	words := strings.Split(strings.ToLower(name), "+")
	base := named(known, words[0])
	if base == nil {
		return nil, fmt.Errorf("there is no workload %q; \"kvmbench list\" shows them, and your own is named by its YAML file", name[:strings.Index(name+"+", "+")])
	}
	w := *base
	w.Name, w.Extras, w.Quick, w.Since = base.Name+"+"+strings.Join(words[1:], "+"), words[1:], false, Edition
	for i, extra := range w.Extras {
		switch n, unit := parseSize(extra); {
		case slices.Contains(w.Extras[:i], extra):
			return nil, fmt.Errorf("%s has %s twice; leave one out", name, extra)
		case n > 0 && w.Kind != Small:
			return nil, fmt.Errorf("%s cannot take a size such as %s, since the small VMM does not run it; use one that it does, such as memslot", base.Name, extra)
		case n > 0:
			w.Measures, w.Catches = fmt.Sprintf("as in %s, with %d more %s", base.Name, n, sizes[unit]), "a cost that grows with "+sizes[unit]
		case !slices.Contains(Disturbances, extra):
			return nil, fmt.Errorf("%s: cannot lay %q over a workload; choose moved, busy, invalidated, or a size such as 100vcpus, 500slots, 2gib, 500devices or 32vms", name, extra)
		case extra == Invalidated && w.Kind == Command, w.Kind == Migration:
			return nil, fmt.Errorf("%s cannot be %s, since kvmbench does not control all of its VMM; leave that out", base.Name, extra)
		case extra == Moved:
			w.HostCPUs = max(2, w.HostCPUs, w.VCPUs)
		}
	}
	w.Varies = w.Varies || len(w.Disturbances()) > 0
	return &w, nil
}

// grown lists the shipped workloads that repeat another in a larger VM. A cost that
// grows with the size fails them, and leaves the other as it was.
func grown(among []*Workload) (all []*Workload) {
	for name := range strings.FieldsSeq(`xsave+100vcpus irqfd+100vcpus irqfd+500devices rewire+500devices memslot+100vcpus memslot+500slots
		memslot+2gib reclaim+500slots dirty-bitmap+2gib vm-life+32vms`) {
		w, _ := laidOver(among, name) // A spec checks them.
		all = append(all, w)
	}
	return all
}
