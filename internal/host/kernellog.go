package host

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/kvmbench/kvmbench/result"
)

// mostFaults keeps a kernel that fails everywhere from filling a result.
const mostFaults = 50

// faultTaints are the bits of kernel.tainted that a fault sets.
var faultTaints = map[int]string{4: "a machine check", 5: "a bad page", 7: "an oops", 9: "a WARNING", 14: "a soft lockup"}

// faultLine matches the first line of each kind of report. The patterns are compiled
// when first used, since every guest's init would otherwise pay for them.
var faultLine = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:(?:NMI )?[Ww]atchdog: |rcu: )?(WARNING: (CPU: |at |\S+:\d+ |.*\b(lock|locks|locking|RCU|stack)\b)|` +
		`BUG: |kernel BUG at |Oops: |Internal error: |Unable to handle kernel |` +
		`general protection fault|UBSAN: |Watchdog detected hard LOCKUP|CPU ?\d+.* [Hh]ard LOCKUP|INFO: task .* blocked for more than|INFO: rcu_\w+ .*stall)`)
})

// unstable are the parts of such a line that differ between boots or builds, each
// with what takes its place.
var unstable = sync.OnceValue(func() []edit {
	return []edit{
		// Linux 6.19 changed the order of a WARNING's words.
		{regexp.MustCompile(`^WARNING: (?:CPU: \d+ PID: \d+ at )?(\S+):\d+ (?:at )?(\w+)\S*\+0x.*`), "WARNING: $1 in $2"},
		{regexp.MustCompile(`(soft lockup|[Hh]ard LOCKUP|stalls?|while atomic|workqueue lockup)\b.*`), "$1"},
		{regexp.MustCompile(`task .* blocked for more than.*`), "task blocked"},
		{regexp.MustCompile(`(\.[chS]):\d+(:\d+)?`), "$1"},
		{regexp.MustCompile(`\+0x\w+/0x\w+| ?\[#\d+\].*|:? \[\d+\] code: .*|CPU[:#]? ?\d+:? ?|PID: \d+ ?|:? (0x)?[0-9a-f]*\d[0-9a-f]*\b|:? (0x)?[0-9a-f]{8,}\b`), ""},
	}
})

type edit struct {
	pattern *regexp.Regexp
	with    string
}

// KernelLog follows what the kernel prints, and its taint.
type KernelLog struct {
	host Host
	// fd is /dev/kmsg, or -1. Go's poller would make a read of it wait.
	fd      int
	tainted int
	faults  []string
}

// KernelLog begins to follow the log, from the kernel's boot or else from now. The
// caller must close it.
func (h Host) KernelLog(fromBoot bool) *KernelLog {
	l := &KernelLog{host: h, fd: -1}
	if fd, err := unix.Open(h.Path("dev/kmsg"), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err == nil {
		l.fd = fd
	}
	if !fromBoot {
		l.tainted = l.taint()
		_, _ = unix.Seek(l.fd, 0, io.SeekEnd) // It fails only where there is no log to read.
	}
	return l
}

func (l *KernelLog) taint() int { return int(l.host.number("proc/sys/kernel/tainted")) }

// Read returns the faults so far. It returns nil if the log may not be read and
// the taint shows none either.
func (l *KernelLog) Read() *result.KernelLog {
	for record := make([]byte, 8192); l.fd >= 0; {
		n, err := unix.Read(l.fd, record)
		if errors.Is(err, unix.EPIPE) { // Some were overwritten, and the taint must tell of those.
			continue
		} else if n <= 0 {
			break
		}
		for line := range strings.Lines(string(record[:n])) {
			_, text, _ := strings.Cut(line, ";")
			l.note(FaultIn(text))
		}
	}
	fresh := l.taint() &^ l.tainted
	for bit, cause := range faultTaints {
		if fresh&(1<<bit) != 0 {
			l.note("tainted by " + cause)
		}
	}
	if l.fd < 0 && l.faults == nil {
		return nil
	}
	return &result.KernelLog{Faults: slices.Sorted(slices.Values(l.faults))}
}

func (l *KernelLog) note(fault string) {
	if fault != "" && len(l.faults) < mostFaults && !slices.Contains(l.faults, fault) {
		l.faults = append(l.faults, fault)
	}
}

// Close ends the following.
func (l *KernelLog) Close() { unix.Close(l.fd) }

// FaultIn returns the part of a kernel's message that names a fault and is the same
// whenever that recurs, or "" if it is no fault.
func FaultIn(message string) string {
	if !faultLine().MatchString(message) {
		return ""
	}
	message = strings.TrimSpace(message)
	for _, e := range unstable() {
		message = e.pattern.ReplaceAllString(message, e.with)
	}
	return message
}
