package testkit

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// ValidateSchema checks JSON against the named schema. Unlike the published schemas,
// which let later versions add keys, it refuses a key that is not described. It
// is for the tests of the packages beside this one.
func ValidateSchema(name string, data []byte) error {
	path := filepath.Join(root(), "docs", "schema", name+".schema.json")
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	strict := bytes.ReplaceAll(text, []byte(`"properties":`), []byte(`"additionalProperties": false, "properties":`))
	source, err := jsonschema.UnmarshalJSON(bytes.NewReader(strict))
	if err != nil {
		return err
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource(path, source); err != nil {
		return err
	}
	schema, err := compiler.Compile(path)
	if err != nil {
		return err
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if err != nil {
		return err
	}
	return schema.Validate(document)
}

// root returns the top of the source tree, above the running test's folder.
func root() string {
	for dir, _ := os.Getwd(); ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil || dir == filepath.Dir(dir) {
			return dir
		}
	}
}

// ReadMetrics maps each series, as it is spelled, to its value. The text must pass the
// checks of "promtool check metrics".
func ReadMetrics(text string) map[string]float64 {
	GinkgoHelper()
	Expect(promlint.New(strings.NewReader(text)).Lint()).To(BeEmpty())
	values := map[string]float64{}
	for line := range strings.Lines(text) {
		if space := strings.LastIndexByte(line, ' '); space > 0 && line[0] != '#' {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[space:]), 64)
			Expect(err).NotTo(HaveOccurred())
			values[line[:space]] = value
		}
	}
	return values
}
