package stage

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/base/progress"
	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/result"
)

func TestStage(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "stage")
}

var _ = Describe("a stage", func() {
	ctx := context.Background()
	BeforeEach(func() { GinkgoT().Setenv("TMPDIR", GinkgoT().TempDir()) })

	It("plans what can run, and records only the flags that configure it", func() {
		s, err := Open(ctx, config.Options{Lab: "x86", Workloads: []string{"hypercall", "console-hcall"}, Boots: 2, Append: "quiet", Clock: result.ClockWall})
		Expect(err).NotTo(HaveOccurred())
		defer s.Close()
		Expect(s).To(And(HaveField("Counted", false), HaveField("Workloads", HaveLen(2)), HaveField("Specs", ConsistOf(HaveField("Name", "hypercall")))))
		Expect(s.Describe(result.Origin{}).Flags).To(Equal([]string{"--lab=amd64", "--append=quiet", "--clock=wall"}))
	})

	DescribeTable("leaves the guests' images only after a failure", func(failed bool, left int) {
		s, err := Open(ctx, config.Options{Lab: "amd64", Workloads: []string{"cpuid"}})
		Expect(err).NotTo(HaveOccurred())
		s.Failed = failed
		s.Close()
		Expect(os.ReadDir(os.TempDir())).To(HaveLen(left))
	}, Entry(nil, false, 0), Entry(nil, true, 1))

	It("says why the host cannot measure, and then uses the lab unless told not to", func() {
		GinkgoT().Setenv("PATH", "")
		said := gbytes.NewBuffer()
		o := config.Options{Workloads: []string{"hypercall"}, Progress: progress.New(said).Under("base")}
		s, err := Open(ctx, o)
		Expect(err).NotTo(HaveOccurred())
		s.Close()
		Expect(s).To(And(HaveField("Lab", true), HaveField("Counted", true)))
		Expect(said).To(gbytes.Say("base: Cannot run natively: "))
		o.Native = true
		Expect(Open(ctx, o)).Error().To(MatchError(fault.NoKVM))
	})
})

var _ = Describe("the host's lock", func() {
	It("is waited for while another holds it", func(ctx context.Context) {
		path, said := filepath.Join(GinkgoT().TempDir(), "kvm"), gbytes.NewBuffer()
		holder, _ := os.Create(path)
		waiter, _ := os.Open(path)
		Expect(lock(ctx, holder, progress.New(said))).To(Succeed())
		taken := make(chan error, 1)
		go func() { taken <- lock(ctx, waiter, progress.New(said)) }()
		Eventually(said, "10s").Should(gbytes.Say("waiting for it"))
		Expect(taken).NotTo(Receive())
		holder.Close()
		Eventually(taken, "10s").Should(Receive(BeNil()))
		waiter.Close()
	})
})

var _ = It("keeps an error's text and kinds on the way out of a lab", func() {
	sent := fmt.Errorf("boot 1: %w", fault.GuestFailed.Of(fault.GuestHung.Of(errors.New("it hung\nconsole"))))
	data, err := json.Marshal(message[int]{Error: fault.Portable(sent)})
	Expect(err).NotTo(HaveOccurred())
	var m message[int]
	Expect(json.Unmarshal(data, &m)).To(Succeed())
	Expect(m.Error).To(And(MatchError(sent.Error()), MatchError(fault.GuestFailed), MatchError(fault.GuestHung), Not(MatchError(fault.LabFailed))))
})
