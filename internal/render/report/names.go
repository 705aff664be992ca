package report

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/kvmbench/kvmbench/internal/base/plain"
	"github.com/kvmbench/kvmbench/result"
)

// named is a VM that has a name.
type named struct {
	process int
	name    string
}

func (n named) String() string { return fmt.Sprintf("%s (%d)", plain.Line(n.name), n.process) }

// namedVMs lists the VMs that have names in any boot, by process id.
func namedVMs(workloads ...result.Workload) (vms []named) {
	seen := map[named]bool{}
	for _, w := range workloads {
		for _, boot := range w.Boots {
			for _, process := range slices.Sorted(maps.Keys(boot.Names)) {
				if vm := (named{process, boot.Names[process]}); !seen[vm] {
					vms, seen[vm] = append(vms, vm), true
				}
			}
		}
	}
	return vms
}

// ProcessesNamed returns the process ids of the VMs of r that have the given names.
func ProcessesNamed(r *result.Result, names []string) (processes []int, err error) {
	vms := namedVMs(r.Workloads...)
	for _, name := range names {
		if len(vms) == 0 {
			return nil, errors.New(`--vm needs names, and this input has none; "kvmbench record" keeps those of QEMU's -name in its result, and -p selects by process id`)
		}
		if !slices.ContainsFunc(vms, func(vm named) bool { return vm.name == name }) {
			return nil, fmt.Errorf("no VM is named %q; the input holds %s", name, list(vms, named.String))
		}
	}
	for _, vm := range vms {
		if slices.Contains(names, vm.name) {
			processes = append(processes, vm.process)
		}
	}
	for _, vm := range vms {
		if slices.Contains(processes, vm.process) && !slices.Contains(names, vm.name) {
			return nil, fmt.Errorf("--vm cannot leave out %s, since a chosen VM has that process id in another boot; report each recording by itself", vm)
		}
	}
	return processes, nil
}

// vmName returns the name of the VM with the given process id. It is empty where
// the VM has none, or where the boots disagree.
func (s *Section) vmName(process int) (name string) {
	for _, boot := range s.Workload.Boots {
		if found := boot.Names[process]; name == "" {
			name = found
		} else if found != "" && found != name {
			return ""
		}
	}
	return name
}

// VM spells a VM for a person: its name and process id, as far as they are known.
func (s *Section) VM(process int) string {
	if name := s.vmName(process); name != "" {
		return named{process, name}.String()
	} else if process > 0 {
		return strconv.Itoa(process)
	}
	return plain.Unknown
}

// spellPlace is Place.String with the VM's name.
func (s *Section) spellPlace() string {
	switch p := s.Place; {
	case p.VM == 0:
		return p.String()
	case p.VCPU >= 0:
		return fmt.Sprintf("VM %s vCPU %d", s.VM(p.VM), p.VCPU)
	}
	return "VM " + s.VM(s.Place.VM)
}

// shownNames returns the names of the VMs that the section has rows of.
func (s *Section) shownNames() map[int]string {
	names := map[int]string{}
	for _, boot := range s.Workload.Boots {
		for _, row := range boot.Rows {
			if name := s.vmName(row.VM); name != "" {
				names[row.VM] = name
			}
		}
	}
	return names
}

// nameNotes says which VMs each section adds up, where its title does not.
func (r *Report) nameNotes() (notes []string) {
	for _, s := range r.Sections {
		if processes := slices.Sorted(maps.Keys(s.shownNames())); s.Place.VM == 0 && len(processes) > 0 {
			notes = append(notes, "Named VMs"+r.of(s.Name)+": "+list(processes, s.VM))
		}
	}
	return notes
}
