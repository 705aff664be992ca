package config_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/vm/config"
	"github.com/kvmbench/kvmbench/result"
)

var _ = Describe("measuring a stored result again", func() {
	stored := func(flags ...string) *result.Result { return &result.Result{Origin: result.Origin{Flags: flags}} }

	It("takes the settings from it, and what runs from the user", func() {
		r := stored("evil.yaml", "--refresh", "--lab=amd64", "--kernel=linux-image-amd64", "--append=quiet", "--qemu=./stub", "--qemu-arg=-cpu", "--qemu-arg=host")
		o, err := config.Repeat(r, config.Options{QEMU: "mine", Append: "nosmt"})
		Expect(err).NotTo(HaveOccurred())
		Expect(o.Args()).To(Equal([]string{"--lab=amd64", "--kernel=linux-image-amd64", "--append=quiet nosmt", "--qemu=mine", "--qemu-arg=-cpu", "--qemu-arg=host"}))
	})

	It("refuses a workload that would be taken for a file", func() {
		r := stored()
		r.Workloads = []result.Workload{{Name: "evil.yaml"}}
		Expect(config.Repeat(r, config.Options{})).Error().To(MatchError(config.ErrNotGiven))
	})
})
