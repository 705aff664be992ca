package config_test

import (
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/vm/config"
)

var _ = DescribeTable("a file that an argument for QEMU names", func(option, value string, fingerprinted, stored bool) {
	path := filepath.Join(GinkgoT().TempDir(), "a,b")
	o := config.Options{QEMUArgs: []string{option, strings.NewReplacer("WHOLE", path, "PART", strings.ReplaceAll(path, ",", ",,")).Replace(value)}}
	Expect(os.WriteFile(path, []byte("one"), 0o644)).To(Succeed())
	first, digest := fingerprint(o), o.QEMUFilesDigest()
	Expect(os.WriteFile(path, []byte("two"), 0o644)).To(Succeed())
	Expect([]bool{fingerprint(o) != first, o.QEMUFilesDigest() != digest}).To(Equal([]bool{fingerprinted, stored}))
},
	Entry("counts as a whole argument", "-bios", "WHOLE", true, true),
	Entry("counts as a property", "-drive", "if=none,file=PART,id=d", true, true),
	Entry("does not count if QEMU writes it", "-chardev", "file,id=c,path=PART", false, false),
	Entry("stays out of the result if it is a secret", "-object", "secret,id=s,file=PART", true, false),
)
