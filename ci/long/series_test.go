//go:build kvm && long

package long_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"

	kt "github.com/kvmbench/kvmbench/internal/testkit/kvmtest"
)

var _ = It("a VMM's series blames the slow commit, and says which never ran", func() {
	data, err := os.ReadFile("testdata/vmm.c")
	Expect(err).NotTo(HaveOccurred())
	dir, source := GinkgoT().TempDir(), string(data)
	in := func(cmd *exec.Cmd) *gexec.Session {
		cmd.Dir = dir
		return kt.Finish(cmd)
	}
	commit := func(subject, old, changed string) {
		source = strings.Replace(source, old, changed, 1)
		Expect(os.WriteFile(filepath.Join(dir, "vmm.c"), []byte(source), 0o666)).To(Succeed())
		Expect(in(exec.Command("sh", "-c", `git init -q && git add vmm.c && git -c user.name=a -c user.email=a@example.com commit -qm "$0"`, subject))).To(gexec.Exit(0))
	}
	commit("base", "", "")
	commit("untaken", "written = -1;", "written = -2;")
	commit("slow", "\twritten++;", "\tfor (int i = 0; i < 100; i++)\n\t\twritten += 0;\n\twritten++;")
	commit("harmless", "written != 2000", "written - 2000")
	Expect(os.WriteFile(filepath.Join(dir, "vmm.yaml"), []byte("name: vmm\ncommand: [./vmm]\n"), 0o666)).To(Succeed())

	session := in(kt.Command("series", "HEAD~3..HEAD", "vmm.yaml", "--lab=amd64", "--build", "x86_64-linux-gnu-gcc -O1 -g -static -o vmm vmm.c", "--format", "csv"))
	Expect(session).To(gexec.Exit(1))
	Expect(kt.Records(session.Out.Contents())).To(HaveExactElements(
		HaveKeyWithValue("verdict", "not-exercised"),
		And(HaveKeyWithValue("verdict", "regression"), HaveKeyWithValue("lines_run", "2"), HaveKeyWithValue("function", "handle_port")),
		HaveKeyWithValue("verdict", "pass")))
	Expect(filepath.Join(dir, "vmm")).NotTo(BeAnExistingFile())
})
