package result

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/kvmbench/kvmbench/internal/arch/alias"
	"github.com/kvmbench/kvmbench/internal/base/atomicfile"
	"github.com/kvmbench/kvmbench/internal/base/decompress"
	"github.com/kvmbench/kvmbench/internal/base/plain"
)

const (
	formatName    = "kvmbench-result"
	formatVersion = 1
	maxFileSize   = 512 << 20
)

// The errors of [Read] are one of these by [errors.Is], unless the reader failed
// or gave more than 512 MiB.
var (
	// ErrNotResult means a file of some other kind.
	ErrNotResult = errors.New(`not a kvmbench result; make one with "kvmbench run", or from a trace with "kvmbench import"`)
	// ErrNewer means a format that only a later kvmbench reads.
	ErrNewer = errors.New("newer than this kvmbench reads")
	// ErrDamaged means a result that is cut short or holds impossible values.
	ErrDamaged = errors.New("restore the file or measure again")
)

// file is a Result with the two fields that identify the format.
type file struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	*Result
}

// Read reads a result of any format version, compressed or not, and checks it. A reason
// that was stored under a former name, such as PENDING_INTERRUPT, gets today's.
// Secrets are masked, as by [Result.Write].
func Read(r io.Reader) (*Result, error) {
	unpacked, err := decompress.Reader(r)
	if err != nil {
		return nil, err
	}
	defer unpacked.Close()
	data, err := plain.ReadAll(unpacked, maxFileSize)
	if err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) {
		return nil, ErrNotResult
	}
	stored := file{Result: &Result{}}
	err = json.Unmarshal(data, &stored)
	var syntax *json.SyntaxError
	switch {
	case errors.As(err, &syntax):
		line := 1 + bytes.Count(data[:syntax.Offset], []byte("\n"))
		return nil, fmt.Errorf("line %d: the JSON is cut short or damaged (%w); %w", line, err, ErrDamaged)
	case stored.Format == formatName && stored.Version > formatVersion:
		return nil, fmt.Errorf("format version %d is %w (%d); upgrade kvmbench", stored.Version, ErrNewer, formatVersion)
	case stored.Format != formatName && (err == nil || stored.Format != ""), err == nil && stored.Version < 1:
		return nil, ErrNotResult
	case err == nil:
		err = stored.check()
	}
	if err != nil {
		return nil, fmt.Errorf("not a valid result: %w; %w", err, ErrDamaged)
	}
	stored.rename()
	for i := range stored.Workloads {
		stored.Workloads[i].dropStrayCause()
	}
	return stored.masked(), nil
}

// masked returns a copy of r in which no text that came from a user or a host holds a secret.
func (r *Result) masked() *Result {
	safe := *r
	o := &safe.Origin
	o.Cmdline, o.QEMUArgs, o.Flags = plain.Mask(o.Cmdline), plain.MaskWords(o.QEMUArgs), plain.MaskWords(o.Flags)
	if o.KernelLog != nil {
		log := *o.KernelLog
		log.Faults = maskEach(log.Faults)
		o.KernelLog = &log
	}
	safe.Workloads = slices.Clone(r.Workloads)
	for i := range safe.Workloads {
		w := &safe.Workloads[i]
		w.Error, w.Unsupported, w.Boots = plain.Mask(w.Error), plain.Mask(w.Unsupported), slices.Clone(w.Boots)
		for j := range w.Boots {
			w.Boots[j].Warnings, w.Boots[j].Failure = maskEach(w.Boots[j].Warnings), plain.Mask(w.Boots[j].Failure)
		}
	}
	return &safe
}

func maskEach(texts []string) []string {
	masked := slices.Clone(texts)
	for i := range masked {
		masked[i] = plain.Mask(masked[i])
	}
	return masked
}

// dropStrayCause corrects files that took a host's NMI for a guest's page fault.
// Intel gives the two one reason, but with EPT a page fault has its own.
func (w *Workload) dropStrayCause() {
	if slices.Contains(w.Causes, Key{VMExit, "EPT_VIOLATION"}) {
		w.Causes = slices.DeleteFunc(w.Causes, func(cause Key) bool { return cause == Key{VMExit, "EXCEPTION_NMI"} })
	}
}

// ReadFile reads the result in the named file.
func ReadFile(path string) (*Result, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	r, err := Read(f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}

// Write writes r as JSON, with a mask in place of each password, key or token in its
// command lines and messages. It refuses a result that [Read] would refuse.
func (r *Result) Write(w io.Writer) error {
	if err := r.check(); err != nil {
		return err
	}
	encoder := plain.NewEncoder(w)
	encoder.SetIndent("", " ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(file{formatName, formatVersion, r.masked()})
}

// WriteFile writes r to the named file, which is replaced whole or not at all.
func (r *Result) WriteFile(path string) error {
	return atomicfile.Write(path, r.Write)
}

func (r *Result) check() error {
	if r.Origin.Clock != ClockWall && r.Origin.Clock != ClockInstructions {
		return fmt.Errorf("clock %q is neither %q nor %q", r.Origin.Clock, ClockWall, ClockInstructions)
	}
	seen := map[string]bool{}
	for _, w := range r.Workloads {
		if w.Name == "" || seen[w.Name] {
			return fmt.Errorf("workload name %q is empty or repeated", w.Name)
		}
		seen[w.Name] = true
		for i := range w.Boots {
			if err := w.Boots[i].check(); err != nil {
				return fmt.Errorf("workload %q, boot %d: %w", w.Name, i+1, err)
			}
		}
	}
	return nil
}

func (b *Boot) check() error {
	if !(b.RoundTrip >= 0) || b.Run < 0 {
		return errors.New("the round trip or the run's number is negative")
	}
	if err := CheckFigures(b.Figures); err != nil {
		return err
	}
	if err := b.Profile.check(); err != nil {
		return err
	}
	for _, row := range b.Rows {
		switch {
		case !slices.Contains(kinds, row.Event) || row.Reason == "":
			return fmt.Errorf("row %q %q needs a reason and an event among %q", row.Event, row.Reason, kinds)
		case !slices.Contains(lacking, row.Lacks):
			return fmt.Errorf("row %q lacks %q, which is not among %q", row.Reason, row.Lacks, lacking[1:])
		case row.Rate != nil && !(*row.Rate >= 0):
			return fmt.Errorf("row %q has a negative rate", row.Reason)
		case row.Lacks == "" && row.Time.Count > 0 && row.Time.used == 0:
			return fmt.Errorf("row %q has a count but no buckets", row.Reason)
		}
	}
	return nil
}

// rename gives the reasons in a stored result the names that they have today.
func (r *Result) rename() {
	for _, w := range r.Workloads {
		for i := range w.Causes {
			if w.Causes[i].Event == VMExit {
				w.Causes[i].Reason = alias.Current(w.Causes[i].Reason)
			}
		}
		for _, b := range w.Boots {
			for i := range b.Rows {
				if row := &b.Rows[i]; row.Event == VMExit {
					row.Reason = alias.Current(row.Reason)
					row.Idle = row.Idle || row.Reason == alias.PowerSleep && r.Origin.Capture == "table"
					// The first release took the guest's times in these tables for the exits'.
					if r.Origin.Capture == "table" && alias.PerfTimesGuest(r.Origin.Arch) && row.Lacks == "quantiles" && !row.Bucketed {
						row.GuestTime, row.Time, row.Lacks = row.Time.Sum, Distribution{Count: row.Time.Count}, "time"
					}
				}
			}
			for i := range b.Sites {
				b.Sites[i].Reason = alias.Current(b.Sites[i].Reason)
			}
			for i := range b.Slowest {
				b.Slowest[i].Reason = alias.Current(b.Slowest[i].Reason)
			}
		}
	}
}
