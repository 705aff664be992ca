package kernel

import (
	"os"
	"strings"
	"testing"

	"github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
)

// The files hold options with which each lab's kernel was built and booted.
func TestEachLabKeepsTheOptionsThatBooted(t *testing.T) {
	g := gomega.NewWithT(t)
	for _, name := range []string{"amd64", "arm64", "ppc64le"} {
		lab, err := machine.FindLab(name)
		g.Expect(err).NotTo(gomega.HaveOccurred())
		booted, err := os.ReadFile("testdata/" + name + ".config")
		g.Expect(err).NotTo(gomega.HaveOccurred())
		g.Expect(strings.Split(Fragment(lab), "\n")).To(gomega.ContainElements(strings.Split(common+string(booted), "\n")))
	}
}
