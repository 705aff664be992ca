//go:build kvm && long

package long_test

import (
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"

	kt "github.com/kvmbench/kvmbench/internal/testkit/kvmtest"
)

var _ = DescribeTable("three unchanged runs of the full suite pass against each other", Label("unchanged"), func(lab string) {
	var paths []string
	for range 3 {
		path := filepath.Join(GinkgoT().TempDir(), "full.json")
		Expect(kt.Start(kt.Command("run", "--lab="+lab, "--suite=full", "-o", path)).Wait(4 * kt.Patience)).To(gexec.Exit(0))
		for _, earlier := range paths {
			Expect(kt.Kvmbench("compare", earlier, path)).To(gexec.Exit(0))
			Expect(kt.Kvmbench("compare", path, earlier)).To(gexec.Exit(0))
		}
		paths = append(paths, path)
	}
},
	Entry(nil, Label("amd64"), "amd64"), Entry(nil, Label("arm64"), "arm64"), Entry(nil, Label("gicv2"), "gicv2"),
	Entry(nil, Label("ppc64le"), "ppc64le"), Entry(nil, Label("powernv"), "powernv"), Entry(nil, Label("intel"), "intel"))

var _ = It("takes the page faults of Linux 6.12 for a trade, and going back to 6.1 for a regression", func() {
	_, old := kt.Run("page-fault", "--lab=amd64", "--boots=1")
	_, next := kt.Run("page-fault", "--lab=amd64", "--boots=1", "--kernel=linux-image-6.12-cloud-amd64")
	session := kt.Kvmbench("compare", old, next)
	Expect(session).To(gexec.Exit(0))
	Expect(session.Out).To(gbytes.Say("a trade"))
	Expect(kt.Kvmbench("compare", next, old)).To(gexec.Exit(1))
})

var _ = It("gives up a guest that spins, long before its timeout", func() {
	const spin = "\xeb\xfe" // 1: jmp 1b
	disk := kt.WriteFile("spin.img", spin+strings.Repeat("\x00", 510-len(spin))+"\x55\xaa"+strings.Repeat("\x00", 1<<20-512))
	session := kt.Kvmbench("run", "--lab=amd64", "--boots=1", kt.WriteFile("spin.yaml", "disk: "+disk+"\nmemory: 64M\nmarks: {end: never}\n"))
	Expect(session).To(gexec.Exit(2))
	Expect(session.Err).To(gbytes.Say("ran 20 billion instructions and printed nothing"))
})
