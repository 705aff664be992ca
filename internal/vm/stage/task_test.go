package stage

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/internal/vm/lab"
)

var _ = It("keeps the lab's host off the console while an event is written there", func(ctx SpecContext) {
	taking := make(chan struct{})
	DeferCleanup(func() { runLab = lab.Run })
	runLab = func(_ context.Context, c lab.Config) error {
		fmt.Fprintln(c.Stdout, `{"Event": "guest"}`)
		<-taking
		_, err := io.WriteString(c.Console, "host")
		return err
	}
	var console strings.Builder
	s, err := Open(ctx, config.Options{Workloads: []string{"hypercall"}, Lab: "amd64", Console: &console})
	Expect(err).NotTo(HaveOccurred())
	defer s.Close()
	Expect(Task[int, string]{Role: "test"}.Run(ctx, s, 0, func(event string) {
		close(taking)
		time.Sleep(50 * time.Millisecond)
		console.WriteString(event + ", ")
	})).To(Succeed())
	Expect(console.String()).To(Equal("guest, host"))
})
