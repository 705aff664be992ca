package compare_test

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/compare"
	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/result"
)

func TestCompare(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "compare")
}

const wall, lab = result.ClockWall, result.ClockInstructions

var exact = testkit.Noise(0, 0)

func judged(base, next *result.Result, options ...compare.Options) *compare.Comparison {
	GinkgoHelper()
	c, err := compare.Results(base, next, append(options, compare.Options{})[0])
	Expect(err).NotTo(HaveOccurred())
	return c
}

func finding(c *compare.Comparison, reason, metric string) compare.Finding {
	GinkgoHelper()
	for _, w := range c.Workloads {
		for _, f := range w.Findings {
			if f.Reason == reason && f.Metric == metric {
				return f
			}
		}
	}
	Fail("no finding for " + reason + " " + metric)
	return compare.Finding{}
}

func regressions(c *compare.Comparison) (names []string) {
	for _, w := range c.Workloads {
		for _, f := range w.Findings {
			if f.Verdict == compare.Regression {
				names = append(names, f.Workload+" "+f.Reason+" "+f.Metric)
			}
		}
	}
	return names
}

func policy(text string) compare.Options {
	GinkgoHelper()
	path := filepath.Join(GinkgoT().TempDir(), "policy.yaml")
	Expect(os.WriteFile(path, []byte(text), 0o666)).To(Succeed())
	p, err := compare.ReadPolicy(path)
	Expect(err).NotTo(HaveOccurred())
	return compare.Options{Policy: p}
}
