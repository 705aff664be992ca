package vmm

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Migrate starts sending the VM to a QEMU that listens at the address.
func (m *Monitor) Migrate(ctx context.Context, address string) error {
	_, err := m.call(ctx, "migrate", map[string]string{"uri": address})
	return err
}

// PrepareMigration lets a migration go as fast as it can, and has QEMU tell of its progress.
// QEMU would send 12.8 MiB, and then sleep for the rest of each 100 ms.
func (m *Monitor) PrepareMigration(ctx context.Context) error {
	for _, line := range []string{"migrate_set_parameter max-bandwidth 100G", "migrate_set_capability events on"} {
		if _, err := m.call(ctx, "human-monitor-command", map[string]string{"command-line": line}); err != nil {
			return err
		}
	}
	return nil
}

// Event is something that QEMU tells of.
type Event struct {
	Name string `json:"event"`
	// Data is that of a migration's events.
	Data struct {
		Pass   int
		Status string
	}
	Timestamp struct{ Seconds, Microseconds int64 }
}

// Time returns when QEMU says that the event happened.
func (e Event) Time() time.Time { return time.Unix(e.Timestamp.Seconds, 1000*e.Timestamp.Microseconds) }

// Await waits for the first event that is wanted. Those that came during the last command count too.
func (m *Monitor) Await(ctx context.Context, wanted func(Event) bool) (Event, error) {
	defer context.AfterFunc(ctx, func() { _ = m.conn.SetDeadline(time.Unix(0, 1)) })()
	if i := slices.IndexFunc(m.events, wanted); i >= 0 {
		return m.events[i], nil
	}
	for {
		var event Event
		if m.decoder.Decode(&event) != nil {
			return Event{}, cmp.Or(ctx.Err(), ErrGone)
		}
		if wanted(event) {
			return event, nil
		}
	}
}

// Peek returns 32 bits of the guest's memory.
func (m *Monitor) Peek(ctx context.Context, address uint64) (uint64, error) {
	reply, err := m.call(ctx, "human-monitor-command", map[string]string{"command-line": fmt.Sprintf("xp /1wx %#x", address)})
	if err != nil {
		return 0, err
	}
	var text string
	_ = json.Unmarshal(reply, &text) // Anything else fails below.
	_, word, _ := strings.Cut(text, ":")
	value, err := strconv.ParseUint(strings.TrimSpace(word), 0, 32)
	if err != nil {
		return 0, fmt.Errorf("QEMU did not read the guest's memory: %.80s", reply)
	}
	return value, nil
}
