// Package exporter serves a live capture's totals as Prometheus metrics.
package exporter

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/kvmbench/kvmbench/internal/trace/capture"
	"github.com/kvmbench/kvmbench/result"
)

const (
	// takeEvery bounds what the capture gathers while nobody scrapes.
	takeEvery = 5 * time.Second
	// maxWarnings is how many are remembered, so as not to repeat them.
	maxWarnings = 100
)

// Serve captures, and answers at /metrics, until ctx or the chosen processes end.
// It tells note when it is ready, and each warning once.
func Serve(ctx context.Context, listener net.Listener, options capture.Options, note func(string)) error {
	options.PreferBPF, options.Watch = true, true
	session, err := capture.Start(options)
	if err != nil {
		return err
	}
	for _, refusal := range session.Refusals() {
		note("warning: " + refusal.Error())
	}
	statistics, unread := capture.OpenStatistics(&options)
	if unread != nil {
		note("warning: " + unread.Error())
	}
	take := func() (result.Boot, error) {
		boot, err := session.Take()
		boot.Rows = append(boot.Rows, statistics.Take()...)
		return boot, err
	}
	if session.Method() == capture.BPF {
		if err := keepOnlyBPF(); err != nil {
			note("warning: " + err.Error())
		}
	}
	e := &exporter{take: take, running: capture.Exists, note: note, totals: newTotals()}
	server := &http.Server{Handler: e.handler(session.Origin()), ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute}
	broken := make(chan error, 1)
	go func() { broken <- server.Serve(listener) }()
	note("Serving http://" + listener.Addr().String() + "/metrics, captured through " + session.Method() + ".")

	ticker := time.NewTicker(takeEvery)
	defer ticker.Stop()
	for over := false; !over && err == nil; {
		select {
		case <-ticker.C:
			err = e.refresh()
			over = len(options.Processes) > 0 && !slices.ContainsFunc(options.Processes, capture.Exists)
		case err = <-broken:
		case <-session.Failed():
			over = true
		case <-ctx.Done():
			over = true
		}
	}
	closed := server.Close()
	_, stopped := session.Stop()
	return cmp.Or(err, stopped, closed)
}

// exporter is a Prometheus collector of a capture.
type exporter struct {
	take    func() (result.Boot, error)
	running func(process int) bool
	note    func(string)

	mu     sync.Mutex
	totals *totals
	warned []string
}

func (e *exporter) handler(origin result.Origin) http.Handler {
	info := prometheus.NewGauge(prometheus.GaugeOpts{Name: "kvmbench_info", Help: "Always 1. Its labels say how exits are captured.",
		ConstLabels: prometheus.Labels{"method": origin.Capture, "version": origin.Tool, "kernel": strings.ToValidUTF8(origin.Kernel, "\uFFFD")}})
	info.Set(1)
	registry := prometheus.NewRegistry()
	registry.MustRegister(e, info, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	mux.Handle("GET /{$}", http.RedirectHandler("/metrics", http.StatusFound))
	return mux
}

// refresh brings the totals up to now.
func (e *exporter) refresh() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	var ended []int
	for process := range e.totals.names {
		if process != 0 && !e.running(process) {
			ended = append(ended, process)
		}
	}
	boot, err := e.take()
	if err != nil {
		return err
	}
	e.totals.add(boot, ended, time.Now())
	for _, warning := range boot.Warnings {
		if !slices.Contains(e.warned, warning) {
			e.warned = append(e.warned[max(0, len(e.warned)-maxWarnings):], warning)
			e.note("warning: " + warning)
		}
	}
	return nil
}

// Describe describes nothing, since the series come and go.
func (*exporter) Describe(chan<- *prometheus.Desc) {}

// Collect sends the totals as of now, and those of ended VMs for the last time.
// If the capture has failed, so does the scrape.
func (e *exporter) Collect(to chan<- prometheus.Metric) {
	if err := e.refresh(); err != nil {
		to <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, metric := range e.totals.series() {
		to <- metric
	}
	e.totals.forget(time.Now())
}
