package kernel

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing/fstest"

	"github.com/klauspost/compress/zstd"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/internal/vm/parts/debian"
)

var _ = Describe("other distributions' kernels", func() {
	// anyImage passes for a kernel of each architecture.
	anyImage := "\x7fELF" + strings.Repeat("\x00", 14) + "\x15\x00" + strings.Repeat("\x00", 0x24) + "ARM\x64" + strings.Repeat("\x00", 0x1c6) + "HdrS"
	var notes []string
	put := func(name, content string) string {
		GinkgoHelper()
		Expect(os.MkdirAll(filepath.Dir(host.This.Path(name)), 0o755)).To(Succeed())
		Expect(os.WriteFile(host.This.Path(name), []byte(content), 0o755)).To(Succeed())
		return host.This.Path(name)
	}
	archOf := func(name string) machine.Arch {
		arch, _ := machine.Find(name)
		return arch
	}
	find := func(spec, arch string) (*Kernel, error) {
		return Find(context.Background(), spec, archOf(arch), debian.Archive{Arch: arch, Note: func(text string) { notes = append(notes, text) }})
	}
	BeforeEach(func() {
		usual := host.This
		DeferCleanup(func() { host.This = usual })
		host.This, notes = host.At(GinkgoT().TempDir()), nil
		GinkgoT().Setenv("KVMBENCH_CACHE", host.This.Path("cache"))
		GinkgoT().Setenv("PATH", host.This.Path("bin"))
		put("proc/sys/kernel/osrelease", "6.8.0-1")
	})
	apt := func(release string) {
		put("etc/os-release", release)
		put("bin/apt-get", "#!/bin/sh\necho offline >&2; exit 100")
	}

	It("are found in Debian's split packages, whichever of them is named", func() {
		const release = "7.2.1+deb14-amd64"
		deb := func(part, file, content string) string {
			var data bytes.Buffer
			files := tar.NewWriter(&data)
			Expect(files.AddFS(fstest.MapFS{"usr/lib/modules/" + release + "/" + file: {Data: []byte(content)}})).To(Succeed())
			Expect(files.Close()).To(Succeed())
			return put("linux-"+part+"-"+release+"_7.2.1-1_amd64.deb", fmt.Sprintf("!<arch>\n%-48s%-10d`\n%s", "data.tar", data.Len(), data.Bytes()))
		}
		base := deb("base", "config", "CONFIG_MODULES=y\nCONFIG_KVM=m\n")
		Expect(find(base, "amd64")).Error().To(MatchError(ContainSubstring("put linux-binary-" + release)))
		binary := deb("binary", "vmlinuz", anyImage)
		Expect(find(binary, "amd64")).Error().To(MatchError(ContainSubstring("put linux-modules-" + release)))
		for _, path := range []string{base, binary, deb("modules", "kernel/kvm.ko.xz", ""), deb("image", "README", "")} {
			k, err := find(path, "amd64")
			Expect(err).NotTo(HaveOccurred())
			Expect(k.Has("KVM")).To(BeTrue())
			Expect(k.modulePaths()).To(HaveKey("kvm"))
		}
	})

	It("default to Debian's package where apt has it, or the cache", func() {
		own := archOf(runtime.GOARCH)
		apt("ID=debian")
		Expect(DefaultFor(own)).To(Equal(Choice{Package: own.KernelPackage}))
		apt("ID=pop\nID_LIKE=\"ubuntu debian\"")
		Expect(DefaultFor(own)).To(Equal(Choice{Package: "linux-image-virtual"}))
		put("cache/"+own.Debian+"/"+own.KernelPackage+"/boot/vmlinuz-1", "")
		Expect(DefaultFor(own)).To(Equal(Choice{Package: own.KernelPackage, cached: true}))
	})

	DescribeTable("default to the running kernel, and say so", func(prepare func(), image string) {
		prepare()
		Expect(find("", runtime.GOARCH)).Error().To(MatchError(ContainSubstring("6.8.0-1, has no image in /boot")))
		put(image, anyImage)
		Expect(find("", runtime.GOARCH)).To(And(HaveField("Image", HaveSuffix(image)), HaveField("Release", "6.8.0-1")))
		Expect(notes).To(ContainElement(ContainSubstring("the running one is used")))
		foreign := map[bool]string{true: "amd64", false: "arm64"}[runtime.GOARCH != "amd64"]
		Expect(find("", foreign)).Error().To(MatchError(ContainSubstring("no kernel for " + foreign)))
	},
		Entry("on RHEL", func() {}, "boot/vmlinuz-6.8.0-1"),
		Entry("on Fedora with nothing in /boot", func() {}, "lib/modules/6.8.0-1/vmlinuz"),
		Entry("on Ubuntu, when apt fails", func() { apt("ID=ubuntu") }, "boot/vmlinuz-6.8.0-1"),
	)

	Describe("in an EFI zboot image", func() {
		image := strings.Repeat("\x00", 0x38) + "ARM\x64 and the kernel"
		zboot := func(compression string, payload []byte) string {
			header := binary.LittleEndian.AppendUint32([]byte("MZ\x00\x00zimg\x00\x01\x00\x00"), uint32(len(payload)))
			header = append(append(header, make([]byte, 8)...), compression...)
			return put("boot/vmlinuz-6.14.0", string(header)+string(make([]byte, 0x100-len(header)))+string(payload)+"size, and the EFI program")
		}
		encoder, _ := zstd.NewWriter(nil)
		zstded := encoder.EncodeAll([]byte(image), nil)

		It("are decompressed, and keep their release", func() {
			var gzipped bytes.Buffer
			w := gzip.NewWriter(&gzipped)
			Expect(w.Write([]byte(image))).To(Equal(len(image)))
			Expect(w.Close()).To(Succeed())
			for compression, payload := range map[string][]byte{"zstd": zstded, "zstd22": zstded, "gzip": gzipped.Bytes()} {
				k, err := find(zboot(compression, payload), "arm64")
				Expect(k, err).To(HaveField("Release", "6.14.0"))
				Expect(os.ReadFile(k.Image)).To(BeEquivalentTo(image))
			}
		})

		It("are refused if they cannot be", func() {
			Expect(find(zboot("lz4", zstded), "arm64")).Error().To(MatchError(ContainSubstring(`compressed with "lz4"`)))
			Expect(find(zboot("zstd", zstded[:len(zstded)-5]), "arm64")).Error().To(MatchError(ContainSubstring("cannot decompress")))
		})
	})

	Describe("in RPMs", func() {
		const version, modules = "-5.14.0-1.el9.x86_64.rpm", "./lib/modules/5.14.0-1.el9.x86_64/"
		rpm := func(name string, namesAndContents ...string) string {
			var files []testkit.RPMFile
			for i := 0; i < len(namesAndContents); i += 2 {
				files = append(files, testkit.RPMOf(modules+namesAndContents[i], testkit.RegularFile, namesAndContents[i+1]))
			}
			return put(name+version, string(testkit.RPM(files...)))
		}

		It("come with the modules of their own flavour that lie beside them", func() {
			core := rpm("kernel-core", "vmlinuz", anyImage, "config", "CONFIG_MODULES=y\nCONFIG_KVM=m\n")
			Expect(find(core, "amd64")).Error().To(MatchError(ContainSubstring("put kernel-modules-core" + version + " beside it")))
			rpm("kernel-modules-core", "kernel/arch/x86/kvm/kvm.ko.xz", "")
			rpm("kernel-modules", "kernel/drivers/vhost.ko.xz", "")
			rpm("kernel-debug-modules", "kernel/debug.ko.xz", "")
			for _, path := range []string{core, rpm("kernel")} {
				k, err := find(path, "amd64")
				Expect(k, err).To(HaveField("Release", "5.14.0-1.el9.x86_64"))
				Expect(k.modulePaths()).To(And(HaveLen(2), HaveKey("kvm"), HaveKey("vhost")))
				Expect(k.Lacks([]string{"KVM", "KVM_AMD"})).To(Equal([]string{"CONFIG_KVM_AMD"}))
			}
		})

		It("are refused without an image", func() {
			Expect(find(rpm("kernel"), "amd64")).Error().To(MatchError(ContainSubstring("put kernel-core-5.14")))
			Expect(find("kernel-core-6.1-1.rpm", "amd64")).Error().To(MatchError(ContainSubstring("no kernel at")))
		})
	})
})
