package profiler

import (
	"unsafe"

	"github.com/kvmbench/kvmbench/internal/profile"
)

// recording is what ran between a Start and a Stop mark.
type recording struct {
	*space
	root  *profile.Call
	sites map[siteKey]*site
	// cache has some of the sites. A block that many call would otherwise be looked up in the map at each call.
	cache [1 << 14]*site
	laps  []lap
	// open is true during a lap, and touched lists the sites that have run in it.
	open    bool
	touched []*site
}

// siteKey is the first so many instructions of a block, on one call path.
type siteKey struct {
	frame        *profile.Call
	block        *block
	instructions int
	// called is true if the block was entered by a call, and held if under a lock.
	called, held bool
	// last is the class of the block's last instruction, which can depend on what ran before.
	last int8
}

type site struct {
	siteKey
	// count is how often it has run in the open lap.
	count   uint64
	touched bool
}

// lap is how often each site ran between a Begin and an End mark.
type lap []tally

type tally struct {
	*site
	count uint64
}

func newRecording(s *space) *recording {
	return &recording{space: s, root: &profile.Call{}, sites: map[siteKey]*site{}}
}

func (r *recording) count(f *profile.Call, b *block, instructions int, called, held bool) *site {
	key, s := siteKey{f, b, instructions, called, held, b.classes[len(b.classes)-1]}, b.recent
	if s == nil || s.siteKey != key {
		s = r.site(key)
		b.recent = s
	}
	if !s.touched {
		s.touched = true
		r.touched = append(r.touched, s)
	}
	s.count++
	return s
}

func (r *recording) site(key siteKey) *site {
	cached := &r.cache[(key.block.memory+uint64(uintptr(unsafe.Pointer(key.frame))))*0x9e3779b97f4a7c15>>50]
	if *cached == nil || (*cached).siteKey != key {
		*cached = r.sites[key]
	}
	if *cached == nil {
		*cached = &site{siteKey: key}
		r.sites[key] = *cached
	}
	return *cached
}

// begin drops a lap that is still open.
func (r *recording) begin() {
	r.take()
	r.open = true
}

func (r *recording) end() {
	if r.open {
		r.laps = append(r.laps, r.take())
	}
	r.open = false
}

func (r *recording) take() lap {
	l := make(lap, 0, len(r.touched))
	for _, s := range r.touched {
		if s.count > 0 {
			l = append(l, tally{s, s.count})
		}
		s.count, s.touched = 0, false
	}
	r.touched = r.touched[:0]
	return l
}
