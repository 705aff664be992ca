package pair

import "github.com/kvmbench/kvmbench/internal/arch"

// run is ascending events, with the time of the first.
type run struct {
	time, arrival uint64
	events        []arch.Event
	chunk         *Chunk
}

// merger merges runs where they lie, without copying them.
type merger struct {
	engine *Engine
	// held is the room, in events, of the chunks that have runs in the heap.
	held, limit int
	heap        []run
	arrivals    uint64
	free        chan *Chunk
	// Before horizon there are only trips, each thread's in one run, so their order does not matter.
	// heads has the first time of each such thread.
	horizon uint64
	heads   map[int32]uint64
}

func (m *merger) add(c *Chunk) {
	until := c.until
	m.held, m.horizon, c.runs = m.held+c.room(), 0, 1
	start := 0
	for _, end := range append(c.starts, len(c.events)) {
		if end > start {
			m.push(run{c.events[start].Time, m.arrivals, c.events[start:end], c})
		}
		start = end
	}
	m.leave(c)
	for len(m.heap) > 0 && m.heap[0].time <= until {
		m.pass(until)
	}
	// Past the limit, the oldest events go whether or not that is safe.
	for m.held > m.limit {
		m.pass(^uint64(0))
	}
}

// pass gives the engine the top run, until it meets the head of another.
func (m *merger) pass(until uint64) {
	top := &m.heap[0]
	if top.events[0].Kind == arch.Trips && top.time >= m.horizon && m.engine.takesAnyOrder() {
		m.horizon = until
		clear(m.heads)
		m.findHorizon(0)
	}
	for i := 1; i < min(3, len(m.heap)); i++ {
		if other := &m.heap[i]; other.arrival < top.arrival {
			until = min(until, other.time-1) // It is later than top, or it would be on top.
		} else {
			until = min(until, other.time)
		}
	}
	if top.time < m.horizon {
		until = m.horizon - 1
	}
	events := top.events
	n := m.engine.addUntil(events, top.chunk.trips, until)
	if n < len(events) {
		top.events, top.time = events[n:], events[n].Time
	} else {
		m.leave(top.chunk)
		last := len(m.heap) - 1
		*top, m.heap[last] = m.heap[last], run{}
		m.heap = m.heap[:last]
	}
	m.sink()
}

// findHorizon lowers the horizon to what the run at i and those below it allow.
func (m *merger) findHorizon(i int) {
	if i >= len(m.heap) || m.heap[i].time >= m.horizon {
		return
	}
	r, mark := &m.heap[i], &m.heap[i].events[0]
	head, twice := m.heads[mark.Thread]
	switch {
	case mark.Kind != arch.Trips || mark.Flags&arch.Shared != 0:
		m.horizon = r.time
		return
	case twice:
		m.horizon, m.heads[mark.Thread] = min(m.horizon, max(head, r.time)), min(head, r.time)
	default:
		m.heads[mark.Thread] = r.time
	}
	m.horizon = min(m.horizon, r.chunk.trips[mark.Code-1].End())
	m.findHorizon(2*i + 1)
	m.findHorizon(2*i + 2)
}

// leave frees a chunk when its last run ends.
func (m *merger) leave(c *Chunk) {
	c.runs--
	if c.runs == 0 {
		m.held -= c.room()
		select {
		case m.free <- c:
		default:
		}
	}
}

// before keeps equal times in the order they came.
func (r *run) before(other *run) bool {
	return r.time < other.time || r.time == other.time && r.arrival < other.arrival
}

func (m *merger) push(r run) {
	m.arrivals++
	r.chunk.runs++
	m.heap = append(m.heap, r)
	for h, i := m.heap, len(m.heap)-1; i > 0 && h[i].before(&h[(i-1)/2]); i = (i - 1) / 2 {
		h[i], h[(i-1)/2] = h[(i-1)/2], h[i]
	}
}

func (m *merger) sink() {
	for h, i, child := m.heap, 0, 1; child < len(h); i, child = child, 2*child+1 {
		if child+1 < len(h) && h[child+1].before(&h[child]) {
			child++
		}
		if !h[child].before(&h[i]) {
			return
		}
		h[i], h[child] = h[child], h[i]
	}
}
