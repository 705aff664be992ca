package catalog

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Hash identifies the definition on an architecture. It covers none of
// kvmbench's binaries, so that an upgrade leaves baselines valid.
//
// Baselines store it, so the names and their order here must never change. Add a
// new field with ifSet or ifAny, which keep the hashes of workloads without it.
func (w *Workload) Hash(arch string) string {
	variant, kind, user := w.On[arch], w.Kind, ""
	if u := w.User; u != nil {
		if kind == Command { // Its words tell it from a guest.
			kind = Own
		}
		var figures []string
		for _, f := range u.Figures {
			figures = append(figures, object(field("Name", f.Name), field("Match", f.Match), field("Unit", f.Unit), field("Higher", f.Higher)))
		}
		slices.Sort(figures)
		user = `"User":` + object(field("Arch", u.Arch), field("Append", u.Append), list("QEMUArgs", u.QEMUArgs),
			list("Command", u.Command), field("Start", u.Start), field("End", u.End), list("ImageDigests", u.ImageDigests),
			ifAny("Program", u.Program), ifAny("Figures", figures))
	}
	var exits []json.RawMessage
	for _, e := range variant.Exits {
		exits = append(exits, []byte(object(field("Event", e.Event), list("Reasons", e.Reasons), field("PerOp", e.PerOp),
			ifSet("AtLeast", e.AtLeast), ifSet("Optional", e.Optional))))
	}
	sum := sha256.Sum256([]byte(object(
		`"Definition":`+object(field("Kind", kind), ifSet("Revision", w.Revision), ifSet("Loop", w.Loop), ifSet("Ops", w.Ops),
			ifSet("FixedOps", w.FixedOps), ifSet("VCPUs", w.VCPUs), ifSet("Memory", w.Memory), ifSet("SmallPages", w.SmallPages),
			ifSet("Guest", w.Guest), ifSet("Paced", w.Paced), ifSet("Vhost", w.Vhost),
			ifSet("HostCPUs", w.HostCPUs), ifSet("Batch", w.Batch), ifAny("Extras", w.Extras)),
		`"Variant":`+object(ifAny("Exits", exits), ifAny("QEMUArgs", variant.QEMUArgs), ifSet("Memory", variant.Memory), ifAny("Answers", variant.Answers)),
		user)))
	return fmt.Sprintf("%x", sum[:8])
}

// object joins the fields that are not empty, as JSON does.
func object(fields ...string) string {
	return "{" + strings.Join(slices.DeleteFunc(fields, func(f string) bool { return f == "" }), ",") + "}"
}

func field[T any](name string, value T) string {
	data, _ := json.Marshal(value) // Texts, numbers and lists of them always encode.
	return fmt.Sprintf("%q:%s", name, data)
}

// list writes an empty list and a missing one alike.
func list(name string, words []string) string { return field(name, append([]string(nil), words...)) }

func ifSet[T comparable](name string, value T) string {
	if value == *new(T) {
		return ""
	}
	return field(name, value)
}

func ifAny[T any](name string, values []T) string {
	if len(values) == 0 {
		return ""
	}
	return field(name, values)
}
