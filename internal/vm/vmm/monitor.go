package vmm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"
)

// ErrGone means that QEMU closed its monitor, which it does only when it ends.
var ErrGone = errors.New("QEMU closed its monitor")

// Monitor speaks QMP, QEMU's control protocol.
type Monitor struct {
	conn    *os.File
	decoder *json.Decoder
	// events are those that came during the last command.
	events []Event
}

func newMonitor(conn *os.File) *Monitor { return &Monitor{conn: conn, decoder: json.NewDecoder(conn)} }

// call runs one command and returns its reply, passing over the greeting.
func (m *Monitor) call(ctx context.Context, name string, arguments map[string]string) (json.RawMessage, error) {
	defer context.AfterFunc(ctx, func() { _ = m.conn.SetDeadline(time.Unix(0, 1)) })()
	err := json.NewEncoder(m.conn).Encode(struct {
		Execute   string            `json:"execute"`
		Arguments map[string]string `json:"arguments,omitempty"`
	}{name, arguments})
	m.events = nil
	for err == nil {
		var reply struct {
			Event
			Return json.RawMessage
			Error  *struct{ Desc string }
		}
		err = m.decoder.Decode(&reply)
		if reply.Name != "" {
			m.events = append(m.events, reply.Event)
		}
		if reply.Error != nil {
			return nil, fmt.Errorf("QEMU refused %s: %s", name, reply.Error.Desc)
		}
		if reply.Return != nil {
			return reply.Return, nil
		}
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return nil, ErrGone
}

// Do runs a command that has no arguments, such as "stop" or "cont".
func (m *Monitor) Do(ctx context.Context, name string) error {
	_, err := m.call(ctx, name, nil)
	return err
}

// VCPU is one virtual CPU.
type VCPU struct {
	Index  int    `json:"cpu-index"`
	Thread int    `json:"thread-id"`
	Path   string `json:"qom-path"`
}

// Connect waits until QEMU has made the VM, and returns its vCPUs.
func (m *Monitor) Connect(ctx context.Context) ([]VCPU, error) {
	if err := m.Do(ctx, "qmp_capabilities"); err != nil {
		return nil, err
	}
	reply, err := m.call(ctx, "query-cpus-fast", nil)
	if err != nil {
		return nil, err
	}
	var vcpus []VCPU
	if err := json.Unmarshal(reply, &vcpus); err != nil || len(vcpus) == 0 {
		return nil, fmt.Errorf("QEMU lists no vCPUs: %s", reply)
	}
	return vcpus, nil
}

// TSCFrequency returns the ticks a second of an x86 vCPU's time stamp counter.
func (m *Monitor) TSCFrequency(ctx context.Context, vcpu VCPU) (uint64, error) {
	reply, err := m.call(ctx, "qom-get", map[string]string{"path": vcpu.Path, "property": "tsc-frequency"})
	if err != nil {
		return 0, err
	}
	var hertz uint64
	if err := json.Unmarshal(reply, &hertz); err != nil || hertz == 0 {
		return 0, fmt.Errorf("QEMU does not know the guest's TSC frequency: %s", reply)
	}
	return hertz, nil
}
