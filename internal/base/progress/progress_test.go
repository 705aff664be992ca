package progress_test

import (
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/base/progress"
)

func TestProgress(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "progress")
}

var _ = It("says once, off a terminal, what several labs reach together", func() {
	var out strings.Builder
	line := progress.New(&out)
	line.Status("starting")
	progress.New(line).Status("starting")
	line.Under("new").Status("starting")
	line.Note("again")
	line.Note("again")
	line.Status("starting")
	Expect(out.String()).To(Equal("starting\nnew: starting\nagain\nagain\nstarting\n"))
})
