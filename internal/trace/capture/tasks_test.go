package capture

import (
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/trace/pair"
	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
)

// silent is a method whose buffers are empty.
type silent struct{ method }

func (silent) drain(*Session) error { return nil }

var _ = It("forgets threads that have ended, after their last events, and no others", func() {
	const ended, foreign = 1 << 30, 1<<30 + 1 // No kernel gives out such ids.
	running := int32(os.Getpid())
	s := &Session{plan: &plan{Options: &Options{}}, method: silent{}, decoder: &tracefmt.Decoder{}, engine: pair.New(pair.Options{}),
		tasks: map[int32]task{ended: {}, foreign: {foreign: true}, running: {}}}
	s.sorter = pair.NewSorter(s.engine, maxHeld)
	var now uint64
	emit := func(kinds ...arch.Kind) {
		for _, thread := range []int32{ended, foreign, running} {
			for _, kind := range kinds {
				now++
				s.sorter.Next()[0] = arch.Event{Time: now, Kind: kind, Process: thread, Thread: thread}
				s.sorter.Keep(1)
			}
		}
	}
	emit(arch.Exit, arch.Entry, arch.Exit)
	s.sweep()
	Expect(s.tasks).To(And(HaveLen(2), Not(HaveKey(int32(ended)))))
	emit(arch.Entry)
	boot, err := s.Take()
	Expect(err).NotTo(HaveOccurred())
	counts := map[int]uint64{}
	for _, row := range boot.Rows {
		counts[row.VM] = row.Time.Count
	}
	Expect(counts).To(Equal(map[int]uint64{ended: 1, foreign: 2, int(running): 2}))
	Expect(boot.Losses.Unfinished).To(BeEquivalentTo(1))
})
