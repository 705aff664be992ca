package plan

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/kvmbench/kvmbench/internal/base/yamlfile"
	"github.com/kvmbench/kvmbench/internal/vm/config"
)

// file is a plan as it is written. docs/schema/plan.schema.json describes it.
type file struct {
	Version   yamlfile.Count `yaml:"version"`
	Name      word           `yaml:"name"`
	Baselines word           `yaml:"baselines"`
	Hosts     []entry        `yaml:"hosts"`
	Kernels   []entry        `yaml:"kernels"`
	QEMUs     []entry        `yaml:"qemus"`
	Settings  []entry        `yaml:"settings"`
	Suites    []entry        `yaml:"suites"`
	Exclude   []selector     `yaml:"exclude"`
	Overrides []override     `yaml:"overrides"`

	keys config.Values
}

// UnmarshalYAML implements yaml.InterfaceUnmarshaler.
func (f *file) UnmarshalYAML(decode func(any) error) error {
	type mapping file
	return decodeWithKeys(decode, (*mapping)(f), &f.keys)
}

// entry is one value of an axis: a mapping, or a single word.
type entry struct {
	Name word `yaml:"name"`

	keys  config.Values
	short word
}

// UnmarshalYAML implements yaml.InterfaceUnmarshaler.
func (e *entry) UnmarshalYAML(decode func(any) error) error {
	if decode(&e.short) == nil {
		return nil
	}
	type mapping entry
	return decodeWithKeys(decode, (*mapping)(e), &e.keys)
}

// selector chooses cells by the names of their entries.
type selector struct {
	Host    words `yaml:"host"`
	Kernel  words `yaml:"kernel"`
	QEMU    words `yaml:"qemu"`
	Setting words `yaml:"setting"`
	Suite   words `yaml:"suite"`
}

type override struct {
	Where selector `yaml:"where"`

	keys config.Values
}

// UnmarshalYAML implements yaml.InterfaceUnmarshaler.
func (o *override) UnmarshalYAML(decode func(any) error) error {
	type mapping override
	return decodeWithKeys(decode, (*mapping)(o), &o.keys)
}

// axis is one side of the matrix.
type axis struct {
	// name is how selectors and placeholders spell it. Its list is the plural.
	name    string
	entries func(*file) []entry
	chosen  func(selector) words
	// short is the key that an entry of a single word sets, if there is one.
	short string
}

var axes = []axis{
	{"host", func(f *file) []entry { return f.Hosts }, func(s selector) words { return s.Host }, "lab"},
	{"kernel", func(f *file) []entry { return f.Kernels }, func(s selector) words { return s.Kernel }, "kernel"},
	{"qemu", func(f *file) []entry { return f.QEMUs }, func(s selector) words { return s.QEMU }, "qemu"},
	{"setting", func(f *file) []entry { return f.Settings }, func(s selector) words { return s.Setting }, ""},
	{"suite", func(f *file) []entry { return f.Suites }, func(s selector) words { return s.Suite }, "suite"},
}

type (
	word  = yamlfile.Text
	words = yamlfile.List
)

// runKeys are the run options that a plan can set.
var runKeys = slices.DeleteFunc(slices.Clone(config.Keys), func(k config.Key) bool { return k.Unplanned })

// allKeys can be set for the whole plan, in an entry, or in an override.
var allKeys = slices.Concat(runKeys, []config.Key{
	{Name: "baseline"}, {Name: "policy"}, {Name: "allow", List: true}, {Name: "max-boots"}, {Name: "boot-hook"}, {Name: "features", List: true},
	{Name: "change-host"}, {Name: "teardown"},
})

// decodeWithKeys decodes a mapping that has allKeys beside the fields of own. It
// builds a struct of them, so that the library refuses any other key.
func decodeWithKeys[T any](decode func(any) error, own *T, values *config.Values) error {
	var fields []reflect.StructField
	for i, k := range allKeys {
		field := reflect.StructField{Name: fmt.Sprint("Key", i), Type: reflect.TypeFor[word](), Tag: reflect.StructTag(`yaml:"` + k.Name + `"`)}
		if k.List {
			field.Type = reflect.TypeFor[words]()
		}
		fields = append(fields, field)
	}
	mapping := reflect.New(reflect.StructOf(append(fields, reflect.StructField{Name: "Own", Type: reflect.TypeFor[T](), Tag: `yaml:",inline"`})))
	if err := decode(mapping.Interface()); err != nil {
		return err
	}
	*own, *values = mapping.Elem().FieldByName("Own").Interface().(T), config.Values{}
	for i, k := range allKeys {
		switch field := mapping.Elem().Field(i); {
		case field.IsZero():
		case k.List:
			(*values)[k.Name] = append([]string{}, field.Interface().(words).Strings()...)
		default:
			(*values)[k.Name] = []string{field.String()}
		}
	}
	return nil
}

// size returns about how many bytes the keys that add up hold.
func size(v config.Values) (bytes int) {
	for _, k := range allKeys {
		if k.List || k.Name == "append" {
			bytes += len(v.Text(k.Name)) + 15*len(v[k.Name])
		}
	}
	return bytes
}

// identity returns the text from which a plan's ID is hashed: a cell's keys as
// they were written. Stored nights hold the ID, so the keys that plans began with
// keep their spelling and order, and any other counts only where it is set.
func identity(v config.Values, run config.Options) string {
	var parts, named []string
	for pair := range strings.FieldsSeq(`Lab:lab Kernel:kernel GuestKernel:guest-kernel QEMU:qemu QEMUArgs:qemu-args Append:append
		ModuleParams:module-params Clock:clock Setup:setup Suite:suite Workloads:workloads WorkloadFiles:workload-files Boots:boots
		Timeout:timeout Refresh:refresh Baseline:baseline Policy:policy Allow:allow BootHook:boot-hook Features:features`) {
		label, name, _ := strings.Cut(pair, ":")
		value := config.Quote(v.Text(name))
		if parsed, ok := map[string]string{"boots": fmt.Sprint(run.Boots), "refresh": fmt.Sprint(run.Refresh)}[name]; ok && v[name] != nil {
			value = parsed
		} else if ok || slices.ContainsFunc(allKeys, func(k config.Key) bool { return k.Name == name && k.List }) {
			value = config.Quote(v[name])
		}
		parts, named = append(parts, config.Quote(label)+":"+value), append(named, name)
	}
	for _, name := range slices.Sorted(maps.Keys(v)) {
		if len(v[name]) > 0 && !slices.Contains(named, name) {
			parts = append(parts, config.Quote(name)+":"+config.Quote(v[name]))
		}
	}
	return "{" + strings.Join(parts, ",") + "}"
}
