package pair

import (
	"slices"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
)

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
