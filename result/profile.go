package result

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Costly is the event under which reports and comparisons list the classes of
// [Profile.Costly].
const Costly = "costly"

// Profile is what the lab's emulator counted while a guest timed its round trip.
type Profile struct {
	// Ops is the number of operations that were timed.
	Ops uint64 `json:"ops"`
	// Window is true for a workload that has no round trip. The profile is then of
	// its whole window, and not of a typical operation. It is also true for a
	// contended workload, whose round trip holds other threads' work.
	Window bool `json:"window,omitempty"`
	// Costly has, for each class of costly instructions or calls, the number in a
	// typical operation. A class that is absent was not counted. A class that has
	// parts, as fence has lfence, includes them.
	Costly map[string]float64 `json:"costly"`
	// CostlyTotal has their number in all the timed operations, unless that is 0.
	CostlyTotal map[string]uint64 `json:"costly_total,omitempty"`
	// Hardware is the part of the operation that hardware would run too. For a window
	// it is only KVM's part, and is there only if the window was not traced.
	Hardware *Work `json:"hardware,omitempty"`
	// Frames is the tree of calls, with each caller before the functions that it
	// calls. A run keeps Frames, Lines and Files for one boot of each workload.
	Frames []Frame `json:"frames,omitempty"`
	// Lines divides the frames that have debug information among source lines.
	Lines []Line   `json:"lines,omitempty"`
	Files []string `json:"files,omitempty"`
}

// Work is what an operation makes hardware do. It leaves out the code that only the
// lab runs, kvmbench's own work, and waiting.
type Work struct {
	// Instructions includes the costly ones.
	Instructions float64 `json:"instructions"`
	// Switches counts the times that the CPU leaves the guest and enters it again.
	Switches float64 `json:"switches"`
	// Costly counts each costly instruction or call once, in its narrowest class.
	Costly map[string]float64 `json:"costly,omitempty"`
	// LabOnly is the instructions that were left out because only the lab runs them.
	LabOnly float64 `json:"lab_only,omitempty"`
}

// Frame is a function on one call path. Its figures are for one operation, and
// leave out the functions that it calls. In JSON it is one string:
//
//	DEPTH INSTRUCTIONS CALLS OBJECT FUNCTION [CLASS=NUMBER]...
type Frame struct {
	// Depth is 0 for a function with no known caller. Otherwise the caller is the
	// nearest earlier frame of one depth less.
	Depth               int
	Instructions, Calls float64
	// Object is vmlinux, a module, a program or a library.
	Object string
	// Function is in brackets for code that has no name, such as "[guest]".
	Function string
	// Costly counts the costly instructions and calls that it makes, each in its narrowest class.
	Costly map[string]float64
}

// Line is the instructions that a frame spends on one source line. In JSON it is
// one string:
//
//	FRAME INSTRUCTIONS [FUNCTION FILE LINE]...
type Line struct {
	// Frame is an index of [Profile.Frames].
	Frame        int
	Instructions float64
	// Places begins in the frame's function. Each further place is in a function
	// that was inlined at the place before.
	Places []Place
}

// Place is a line of a function's source.
type Place struct {
	Function string
	// File is an index of [Profile.Files].
	File, Line int
}

// Names are kept to one word in the text forms.
var (
	toWord   = strings.NewReplacer("%", "%25", " ", "%20")
	fromWord = strings.NewReplacer("%25", "%", "%20", " ")
)

func decimal(v float64) string { return strconv.FormatFloat(math.Round(v*1e4)/1e4, 'f', -1, 64) }

// MarshalText implements [encoding.TextMarshaler].
func (f Frame) MarshalText() ([]byte, error) {
	text := fmt.Appendf(nil, "%d %s %s %s %s", f.Depth, decimal(f.Instructions), decimal(f.Calls), toWord.Replace(f.Object), toWord.Replace(f.Function))
	for _, class := range slices.Sorted(maps.Keys(f.Costly)) {
		text = fmt.Appendf(text, " %s=%s", toWord.Replace(class), decimal(f.Costly[class]))
	}
	return text, nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (f *Frame) UnmarshalText(text []byte) error {
	in := words{rest: strings.Split(string(text), " ")}
	*f = Frame{Depth: in.index(), Instructions: in.number(), Calls: in.number(), Object: in.name(), Function: in.name()}
	for len(in.rest) > 0 {
		class, number, _ := strings.Cut(in.name(), "=")
		if f.Costly == nil {
			f.Costly = map[string]float64{}
		}
		f.Costly[class] = in.parse(number)
	}
	return in.check("frame", text)
}

// MarshalText implements [encoding.TextMarshaler].
func (l Line) MarshalText() ([]byte, error) {
	text := fmt.Appendf(nil, "%d %s", l.Frame, decimal(l.Instructions))
	for _, place := range l.Places {
		text = fmt.Appendf(text, " %s %d %d", toWord.Replace(place.Function), place.File, place.Line)
	}
	return text, nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (l *Line) UnmarshalText(text []byte) error {
	in := words{rest: strings.Split(string(text), " ")}
	*l = Line{Frame: in.index(), Instructions: in.number()}
	for len(in.rest) > 0 {
		l.Places = append(l.Places, Place{in.name(), in.index(), in.index()})
	}
	return in.check("line", text)
}

// words reads a text form, and remembers whether any word was missing or wrong.
type words struct {
	rest []string
	bad  bool
}

func (w *words) name() string {
	if len(w.rest) == 0 {
		w.bad = true
		return ""
	}
	word := w.rest[0]
	w.rest = w.rest[1:]
	return fromWord.Replace(word)
}

func (w *words) parse(word string) float64 {
	v, err := strconv.ParseFloat(word, 64)
	w.bad = w.bad || err != nil || !(v >= 0 && v < 1<<53)
	return v
}

func (w *words) number() float64 { return w.parse(w.name()) }

func (w *words) index() int {
	n, err := strconv.ParseUint(w.name(), 10, 31)
	w.bad = w.bad || err != nil
	return int(n)
}

func (w *words) check(what string, text []byte) error {
	if w.bad {
		return fmt.Errorf("the profile's %s %.80q is damaged", what, text)
	}
	return nil
}

func (p *Profile) check() error {
	if p == nil {
		return nil
	}
	for class, n := range p.Costly {
		if !(n >= 0) {
			return fmt.Errorf("the profile's count of %q is negative", class)
		}
	}
	if w := p.Hardware; w != nil && slices.Min(slices.AppendSeq([]float64{w.Instructions, w.Switches, w.LabOnly}, maps.Values(w.Costly))) < 0 {
		return errors.New("the profile's work on hardware is negative")
	}
	deepest := 0
	for _, f := range p.Frames {
		if f.Depth < 0 || f.Depth > deepest {
			return fmt.Errorf("the profile's frame for %q has no caller", f.Function)
		}
		deepest = f.Depth + 1
	}
	unlisted := func(place Place) bool { return place.File < 0 || place.File >= len(p.Files) }
	for _, l := range p.Lines {
		if l.Frame < 0 || l.Frame >= len(p.Frames) || len(l.Places) == 0 || slices.ContainsFunc(l.Places, unlisted) {
			return errors.New("a source line of the profile belongs to no frame or file")
		}
	}
	return nil
}

// maxTree bounds a profile's tree once it is decompressed.
const maxTree = 32 << 20

// plainProfile is a Profile without its methods.
type plainProfile Profile

// storedProfile has a profile's tree compressed, since it is most of a result.
type storedProfile struct {
	plainProfile
	Tree []byte `json:"tree,omitempty"`
}

type tree struct {
	Frames []Frame  `json:"frames"`
	Lines  []Line   `json:"lines,omitempty"`
	Files  []string `json:"files,omitempty"`
}

// MarshalJSON implements [json.Marshaler]. Frames, Lines and Files become the one
// field "tree", which is their JSON in gzip and base64.
func (p Profile) MarshalJSON() ([]byte, error) {
	stored := storedProfile{plainProfile: plainProfile(p)}
	if len(p.Frames) > 0 {
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		if err := json.NewEncoder(packer).Encode(tree{p.Frames, p.Lines, p.Files}); err != nil {
			return nil, err
		}
		packer.Close() // A buffer takes every write.
		stored.Frames, stored.Lines, stored.Files, stored.Tree = nil, nil, nil, packed.Bytes()
	}
	return json.Marshal(stored)
}

// UnmarshalJSON implements [json.Unmarshaler].
func (p *Profile) UnmarshalJSON(data []byte) error {
	var stored storedProfile
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	*p = Profile(stored.plainProfile)
	if stored.Tree == nil {
		return nil
	}
	t, err := unpack(stored.Tree)
	if err != nil {
		return fmt.Errorf("a profile's tree is damaged (%s)", err.Error())
	}
	p.Frames, p.Lines, p.Files = t.Frames, t.Lines, t.Files
	return nil
}

func unpack(packed []byte) (t tree, _ error) {
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return t, err
	}
	data, err := io.ReadAll(io.LimitReader(unpacker, maxTree))
	if err == nil {
		err = json.Unmarshal(data, &t)
	}
	return t, err
}
