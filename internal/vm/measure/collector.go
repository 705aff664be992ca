package measure

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/internal/vm/boot"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
	"github.com/kvmbench/kvmbench/internal/vm/profiler"
	"github.com/kvmbench/kvmbench/internal/vm/stage"
	"github.com/kvmbench/kvmbench/result"
)

// collector builds a result from the events of a run's jobs.
type collector struct {
	mu    sync.Mutex
	stage *stage.Stage
	// wanted and begun count each workload's boots.
	wanted, begun map[string]int
	result        result.Result
	finished      int
	failures      []error
	// lacking says why the host could not run some workloads.
	lacking []string
	// unprofiled is true once the user knows that there will be no profile.
	unprofiled bool
	// unsteady has, for each workload, the profiles of the boots that may not repeat.
	unsteady map[string][]*result.Profile
	log      *result.KernelLog
	// contention says, for each lab on the wall clock, how its emulator has fared since the boot began.
	contention map[*stage.Stage]func() host.Contention
	// repeating is true once boots take the places of disturbed ones.
	repeating bool
}

// crowdEmulator is the part that plays the lab of workloads that ask for several CPUs.
const crowdEmulator = "emulator of several CPUs"

func newCollector(s *stage.Stage, boots []int) *collector {
	c := &collector{stage: s, wanted: map[string]int{}, begun: map[string]int{}, contention: map[*stage.Stage]func() host.Contention{}}
	c.unsteady = map[string][]*result.Profile{}
	for i, spec := range s.Specs {
		c.wanted[spec.Name] = boots[i]
	}
	c.result.Created = time.Now().UTC().Truncate(time.Second)
	for _, w := range s.Workloads {
		entry := result.Workload{Name: w.Name, Since: w.Since, Test: w.User != nil && w.User.Test != nil, Unsupported: s.Unsupported(w)}
		if entry.Unsupported == "" {
			entry.Hash, entry.Loop, entry.Varies, entry.Contended = w.Hash(s.Arch.Name), w.Loop, w.Varies, w.Contended()
		}
		c.result.Workloads = append(c.result.Workloads, entry)
	}
	return c
}

// take adds an event from a host, which has a profiler of its own.
func (c *collector) take(e event, from *stage.Stage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := c.result.Workload(e.Workload)
	c.noteFaults(e.Log)
	if e.Error != nil {
		c.takeProfile(from.Profiler) // It would otherwise go to the next boot that makes none.
	}
	switch {
	case e.Origin != nil && from.Options.LabCPUs != c.stage.Options.LabCPUs:
		o := &c.result.Origin
		o.Capture, o.Parts = cmp.Or(o.Capture, e.Origin.Capture), maps.Clone(o.Parts)
		o.Parts[crowdEmulator] = from.Describe(*e.Origin).Parts["emulator"]
	case e.Origin != nil:
		if c.result.Origin.Capture == "" {
			c.result.Origin = from.Describe(*e.Origin)
			c.result.Origin.Edition = catalog.Edition
		}
	case w == nil, w.Unsupported != "", e.Error != nil && w.Error != "": // Another lab has said so.
	case e.Error != nil && errors.Is(e.Error, boot.ErrUnsupported) && len(w.Boots) == 0:
		*w = result.Workload{Name: w.Name, Since: w.Since, Test: w.Test, Unsupported: e.Error.Text}
		c.lacking, c.wanted[w.Name] = append(c.lacking, w.Name+": "+w.Unsupported), c.begun[w.Name]
	case e.Error != nil:
		w.Error = e.Error.Text
		c.failures = append(c.failures, fmt.Errorf("workload %s, boot %d: %w", w.Name, len(w.Boots)+1, e.Error))
	case e.Boot != nil:
		taken := c.takeProfile(from.Profiler)
		e.Boot.Profile = taken.Profile
		if c.stage.Ran != nil {
			for file, lines := range taken.Lines() {
				c.stage.Ran(w.Name, file, lines)
			}
		}
		if taken.Profile != nil && !taken.Steady {
			c.unsteady[w.Name] = append(c.unsteady[w.Name], taken.Profile)
		}
		if since := c.contention[from]; since != nil {
			contention := since()
			e.Boot.Waited, e.Boot.Disturbed = uint64(contention.Waited), contention.Disturbed()
		}
		if e.Last {
			c.wanted[w.Name] = c.begun[w.Name]
		}
		c.add(w, e)
	case c.repeating:
		c.contention[from] = from.WatchEmulator()
		c.stage.Progress.Status("repeating a boot of " + w.Name + ", which other work disturbed")
	default:
		c.contention[from] = from.WatchEmulator()
		c.begun[w.Name]++
		c.stage.Progress.Status(fmt.Sprintf("[%d/%d] %s, boot %d of %d", sum(c.begun), sum(c.wanted), w.Name, c.begun[w.Name], c.wanted[w.Name]))
	}
	if e.Console != "" {
		fmt.Fprintf(c.stage.Options.Console, "--- %s\n%s", e.Workload, e.Console)
	}
}

func (c *collector) add(w *result.Workload, e event) {
	if c.repeating {
		replaceDisturbed(w, *e.Boot)
	} else {
		w.Boots = append(w.Boots, *e.Boot)
	}
	w.Causes, w.Missing = Union(w.Causes, e.Declared.Causes), Union(w.Missing, e.Declared.Missing)
	c.finished++
	if c.stage.Options.Checkpoint != nil {
		c.stage.Options.Checkpoint(c.snapshot())
	}
}

// noteFaults adds what a host's kernel has printed, and tells the user what is new.
func (c *collector) noteFaults(log *result.KernelLog) {
	if log == nil {
		return
	}
	known := cmp.Or(c.log, &result.KernelLog{}).Faults
	faults := Union(known, log.Faults)
	for _, fault := range faults[len(known):] {
		c.stage.Progress.Note("The host's kernel reported a fault: " + fault)
	}
	c.log = &result.KernelLog{Faults: faults}
}

// Union returns a list, followed by what only another has. It changes neither.
func Union[T comparable](list, more []T) []T {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(slices.Clip(list), item)
		}
	}
	return list
}

func sum(boots map[string]int) (all int) {
	for _, n := range boots {
		all += n
	}
	return all
}

func (c *collector) snapshot() *result.Result {
	r := c.result
	r.Origin.KernelLog = c.log
	r.Workloads = slices.Clone(r.Workloads)
	for i := range r.Workloads {
		w := &r.Workloads[i]
		w.Boots = withOneTree(w.Boots)
		if w.Unsupported == "" && w.Error == "" && len(w.Boots) < c.wanted[w.Name] {
			w.Error = fmt.Sprintf("the run ended after %d of %d boots", len(w.Boots), c.wanted[w.Name])
		}
	}
	return &r
}

// takeProfile returns the profile of the boot that has just ended, if there is one.
// The lab cannot have gone on to the next, since it waits for each event to be taken.
func (c *collector) takeProfile(from *profiler.Profiler) profiler.Taken {
	p, lack := from.Take()
	if lack != nil && !c.unprofiled {
		c.unprofiled = true
		c.stage.Progress.Note("The result will have no profile, so it names no functions and counts no costly instructions: " + lack.Error() + ".")
	}
	return p
}

// withOneTree returns boots in which only the one with the median round trip, or
// else window, keeps its profile's frames. All of them would make a result large.
func withOneTree(boots []result.Boot) []result.Boot {
	profiled := slices.DeleteFunc(slices.Clone(boots), func(b result.Boot) bool { return b.Profile == nil })
	slices.SortStableFunc(profiled, func(a, b result.Boot) int {
		return cmp.Or(cmp.Compare(a.RoundTrip, b.RoundTrip), cmp.Compare(a.HostCPU, b.HostCPU))
	})
	boots = slices.Clone(boots)
	for i, b := range boots {
		if b.Profile != nil && b.Profile != profiled[len(profiled)/2].Profile {
			counts := *b.Profile
			counts.Frames, counts.Lines, counts.Files = nil, nil, nil
			boots[i].Profile = &counts
		}
	}
	return boots
}
