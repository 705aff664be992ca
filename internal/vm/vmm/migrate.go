package vmm

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Migrate starts sending the VM to a QEMU that listens at the address.
func (m *Monitor) Migrate(ctx context.Context, address string) error {
	_, err := m.call(ctx, "migrate", map[string]string{"uri": address})
	return err
}

// Unthrottle lets a migration go as fast as it can. QEMU would send 12.8 MiB, and
// then sleep for the rest of each 100 ms.
func (m *Monitor) Unthrottle(ctx context.Context) error {
	_, err := m.call(ctx, "human-monitor-command", map[string]string{"command-line": "migrate_set_parameter max-bandwidth 100G"})
	return err
}

// Await waits for an event, and returns when QEMU says that it happened.
func (m *Monitor) Await(ctx context.Context, name string) (time.Time, error) {
	defer context.AfterFunc(ctx, func() { _ = m.conn.SetDeadline(time.Unix(0, 1)) })()
	for {
		var event struct {
			Event     string
			Timestamp struct{ Seconds, Microseconds int64 }
		}
		if m.decoder.Decode(&event) != nil {
			return time.Time{}, cmp.Or(ctx.Err(), ErrGone)
		}
		if event.Event == name {
			return time.Unix(event.Timestamp.Seconds, 1000*event.Timestamp.Microseconds), nil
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
