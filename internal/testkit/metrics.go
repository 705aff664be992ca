package testkit

import (
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
)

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
