package cli

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/baselines"
	"github.com/kvmbench/kvmbench/result"
)

var _ = It("keeps the baselines of two chips apart although their CPUs have one name", func() {
	amongNights()
	graviton := result.Origin{Arch: "arm64", CPU: "N1", Clock: result.ClockWall, Chip: "maker Amazon", Host: "a"}
	altra := graviton
	altra.Chip, altra.Host = "soc 0a16", "b"
	store := &baselines.Store{Dir: GinkgoT().TempDir()}
	Expect((&result.Result{Origin: graviton}).WriteFile(store.Dir + "/" + defaultName(store, graviton) + ".json")).To(Succeed())
	Expect(defaultName(store, graviton)).To(Equal("arm64-n1-ns"))
	Expect(defaultName(store, altra)).To(Equal("arm64-n1-soc-0a16-ns"))
})
