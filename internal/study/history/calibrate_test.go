package history

import (
	"bytes"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/judge"
	"github.com/kvmbench/kvmbench/internal/judge/figure"
	"github.com/kvmbench/kvmbench/internal/judge/policy"
	"github.com/kvmbench/kvmbench/result"
)

var _ = It("writes a policy that can be read again, however many figures are noisy", func() {
	c := &Calibration{joined: &result.Result{}}
	for i := range 11000 {
		f := &judge.Figure{ID: figure.ID{Workload: fmt.Sprint("workload-", i%20), Event: result.VMExit, Reason: fmt.Sprint("reason-", i), Metric: figure.TrimmedMean}, Threshold: 0.05}
		c.Figures = append(c.Figures, noisyFigure{Figure: f, Advised: 0.06 + float64(i%20)/100})
	}
	var text bytes.Buffer
	Expect(c.WritePolicy(&text)).To(Succeed())
	p, err := policy.Parse("calibrated", text.Bytes())
	Expect(err).NotTo(HaveOccurred())
	for _, f := range c.Figures {
		if got := p.For(figure.ID{Workload: f.Workload, Event: f.Event, Reason: f.Reason, Metric: f.Metric}).Threshold; got < f.Advised-1e-9 || got > f.Advised+1e-9 {
			Fail(fmt.Sprintf("%s %s has the threshold %v, and needs %v", f.Workload, f.Reason, got, f.Advised))
		}
	}
})
