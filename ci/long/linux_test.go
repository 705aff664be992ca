//go:build kvm && long

package long_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	kt "github.com/kvmbench/kvmbench/internal/testkit/kvmtest"
)

var _ = Describe("Linux guests", func() {
	It("name every hcall of a POWER boot", func() {
		_, path := kt.Run("linux-boot", "--lab=ppc64le", "--boots=1")
		rows := rowsOf(0, "report", "--event=hcall", path)
		Expect(len(rows)).To(BeNumerically(">=", 8))
		Expect(rows).To(HaveEach(HaveKeyWithValue("reason", MatchRegexp(`^(KVMPPC_)?H_[A-Z]`))))
	})

	It("fail memory churn through its extra exits when nested paging is lost", func() {
		_, base := kt.Run("linux-memory", "--lab=amd64", "--boots=2")
		_, shadow := kt.Run("linux-memory", "--lab=amd64", "--boots=2", "--module-param=kvm_amd.npt=0")
		Expect(rowsOf(1, "compare", base, shadow)).To(ContainElement(And(HaveKeyWithValue("reason", "PF excp"), HaveKeyWithValue("verdict", "regression"))))
	})
})
