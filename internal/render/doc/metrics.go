package doc

import (
	"io"
	"math"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/kvmbench/kvmbench/internal/base/plain"
)

// FigureLabels name a figure as the columns of the CSV outputs do.
var FigureLabels = []string{"cell", "workload", "event", "reason", "metric", "unit"}

// Sheet is a set of gauges.
type Sheet struct {
	prefix   string
	registry *prometheus.Registry
}

// NewSheet returns a sheet whose gauges are named after a command.
func NewSheet(command string) *Sheet {
	return &Sheet{"kvmbench_" + command + "_", prometheus.NewRegistry()}
}

// Gauge is one metric of a sheet.
type Gauge struct{ series *prometheus.GaugeVec }

// Gauge adds a metric.
func (s *Sheet) Gauge(name, help string, labels ...string) Gauge {
	series := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: s.prefix + name, Help: help}, labels)
	s.registry.MustRegister(series)
	return Gauge{series}
}

// Set gives a value to the series with the given labels. NaN, which is not known, has no series.
func (g Gauge) Set(value float64, labels ...string) {
	labels = slices.Clone(labels)
	for i, label := range labels {
		labels[i] = plain.Line(label)
	}
	if !math.IsNaN(value) {
		g.series.WithLabelValues(labels...).Set(value)
	}
}

// SetTrue sets the series to 1 or 0.
func (g Gauge) SetTrue(holds bool, labels ...string) {
	var value float64
	if holds {
		value = 1
	}
	g.Set(value, labels...)
}

// Write writes the sheet, sorted by name and labels.
func (s *Sheet) Write(w io.Writer) error {
	families, err := s.registry.Gather()
	if err != nil {
		return err
	}
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(w, family); err != nil {
			return err
		}
	}
	return nil
}
