package profiler

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("the plug-in", func() {
	It("was built from today's source", func() {
		hash := sha256.New()
		for _, name := range []string{"c/build.sh", "c/plugin.c"} {
			source, err := os.ReadFile(name)
			Expect(err).NotTo(HaveOccurred())
			hash.Write(source)
		}
		Expect(os.ReadFile("c/sources.sum")).To(BeEquivalentTo(fmt.Sprintf("%x\n", hash.Sum(nil))), `run "make plugin"`)
	})

	It("has one place for its version in each build", func() {
		for _, name := range []string{"c/amd64.so", "c/arm64.so"} {
			build, err := builds.ReadFile(name)
			Expect(err).NotTo(HaveOccurred())
			Expect(strings.Count(string(build), noVersion)).To(Equal(1))
		}
	})

	It("has a stream in which no block runs before it is translated", func() {
		Expect(readBlocks(strings.NewReader("\x00\x00\x00\x00"), nil)).To(MatchError(errGarbled))
	})
})
