package pair

import (
	"math"
	"slices"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
)

// chunkSize is how many events a sorter gathers for a chunk.
const chunkSize = 8192

// Sorter puts events into time order for an engine. They come in rounds, each
// of which reads every CPU's buffer once, so they are long ascending runs.
type Sorter struct {
	merger *merger
	// free is the merger's, and brings back chunks to reuse.
	free <-chan *Chunk
	// filling takes events, of which it has count. newest covers the first scanned.
	filling        [chunkSize + 1]arch.Event
	count, scanned uint
	// newest is the latest time so far, and safe the latest as of the last round.
	// No later event can precede until.
	newest, safe, until uint64
	// queue, when set, leads to a goroutine that runs the merger and closes done.
	queue chan *Chunk
	done  chan struct{}
}

// NewSorter returns a sorter that holds back about limit events at most.
func NewSorter(engine *Engine, limit int) *Sorter {
	free := make(chan *Chunk, 64)
	return &Sorter{free: free, merger: &merger{engine: engine, limit: max(4*chunkSize, limit), free: free, heads: map[int32]uint64{}}}
}

// NewFileSorter returns a sorter that runs the engine beside its caller, who
// must call Flush and until then may call only the engine's Warn and NameThread.
func NewFileSorter(engine *Engine, limit int) *Sorter {
	s := NewSorter(engine, limit)
	s.queue, s.done = make(chan *Chunk, 8), make(chan struct{})
	queue, done, merger := s.queue, s.done, s.merger
	go func() {
		defer close(done)
		for c := range queue {
			merger.add(c)
		}
	}()
	return s
}

// Next returns the place for the next one or two events, which Keep then adds.
func (s *Sorter) Next() *[2]arch.Event { return (*[2]arch.Event)(s.filling[s.count%chunkSize:]) }

// Keep adds the first n events that were written to the place that Next gave.
func (s *Sorter) Keep(n int) {
	s.count += uint(n)
	if s.count >= chunkSize {
		s.send()
	}
}

// Gap marks both ends of a span in which one buffer lost events. A thread may
// move to another CPU at any time between them.
func (s *Sorter) Gap(start, end, lost uint64) {
	if start != 0 && start < end {
		s.Gap(0, start, 0)
	}
	s.Next()[0] = arch.Event{Kind: arch.Lost, Time: end, Code: lost}
	s.Keep(1)
}

// Round ends a round. No later event can be older than the newest of the round
// before.
func (s *Sorter) Round() {
	for _, event := range s.filling[s.scanned:s.count] {
		s.newest = max(s.newest, event.Time)
	}
	s.scanned = s.count
	s.Until(s.safe)
	s.safe = s.newest
}

// Until says that no later event precedes the given time.
func (s *Sorter) Until(time uint64) {
	s.until = time
	if s.queue == nil {
		s.send()
	}
}

// Flush gives the engine every event held.
func (s *Sorter) Flush() {
	if s.queue != nil {
		close(s.queue)
		<-s.done
		s.queue = nil
	}
	s.Until(math.MaxUint64)
}

// Add takes a chunk of the events that come next.
func (s *Sorter) Add(c *Chunk) {
	if s.count > 0 {
		s.send()
	}
	for _, newest := range c.rounds {
		s.until, s.safe = s.safe, max(s.newest, newest)
	}
	s.hand(c)
}

// send hands over the events that have been kept.
func (s *Sorter) send() {
	c := s.NewChunk()
	c.Append(s.filling[:s.count])
	s.count, s.scanned = 0, 0
	s.hand(c)
}

func (s *Sorter) hand(c *Chunk) {
	s.newest, c.until = max(s.newest, c.newest), s.until
	if s.queue != nil {
		s.queue <- c
	} else {
		s.merger.add(c)
	}
}

// Chunk is events in the order they came. Any one goroutine may fill it.
type Chunk struct {
	// An event of the kind Trips stands for trips[Address:Code], less the first Set events of those.
	events []arch.Event
	trips  []tracefmt.Trip
	// starts has the index of each event that is earlier than the one before it.
	starts []int
	// last is the time of the last event and newest the latest, and rounds has what that was at the end of each round.
	last, newest uint64
	rounds       []uint64
	// No event of a later chunk precedes until.
	until uint64
	// runs counts its runs that are still in the merger's heap.
	runs int
}

// NewChunk returns an empty chunk. It is safe for concurrent use.
func (s *Sorter) NewChunk() *Chunk {
	select {
	case c := <-s.free:
		*c = Chunk{events: c.events[:0], trips: c.trips[:0], starts: c.starts[:0], rounds: c.rounds[:0]}
		return c
	default:
		return &Chunk{}
	}
}

// Append copies events. Writing them one by one to memory that another core has
// just read would cost more than all the rest of the work.
func (c *Chunk) Append(events []arch.Event) {
	last, newest := c.last, c.newest
	for i := range events {
		if events[i].Time < last {
			c.starts = append(c.starts, len(c.events)+i)
		}
		last, newest = events[i].Time, max(newest, events[i].Time)
	}
	c.events, c.last, c.newest = append(c.events, events...), last, newest
}

// AppendTrips copies the trips that follow the last event, which is their vCPU's entry.
func (c *Chunk) AppendTrips(trips []tracefmt.Trip) (end uint64) {
	c.trips = slices.Grow(c.trips, max(0, chunkSize/2-len(c.trips)))
	mark := c.events[len(c.events)-1]
	mark.Kind, mark.Set, mark.Time, mark.Address, mark.Code = arch.Trips, 0, trips[0].Start, uint64(len(c.trips)), uint64(len(c.trips)+len(trips))
	c.events, c.trips, c.last = append(c.events, mark), append(c.trips, trips...), trips[len(trips)-1].End()
	c.newest = max(c.newest, c.last)
	return c.last
}

// Round is [Sorter.Round] for this place in the chunk.
func (c *Chunk) Round() { c.rounds = append(c.rounds, c.newest) }

// room is about how many events the chunk has memory for.
func (c *Chunk) room() int { return cap(c.events) + cap(c.trips) }
