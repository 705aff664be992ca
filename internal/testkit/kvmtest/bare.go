package kvmtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"

	"github.com/kvmbench/kvmbench/result"
)

// RunPacked makes a pack with the given flags, and does a run from it that must
// succeed. That run has no privileges and no network, and its root file system
// holds only kvmbench and the pack.
func RunPacked(packFlags []string, args ...string) (*result.Result, string) {
	GinkgoHelper()
	dir := GinkgoT().TempDir()
	Expect(Kvmbench(append([]string{"lab", "pack", "-o", filepath.Join(dir, "lab.pack")}, packFlags...)...)).To(gexec.Exit(0))
	program, err := os.ReadFile(Program(runtime.GOARCH))
	Expect(err).NotTo(HaveOccurred())
	Expect(os.WriteFile(filepath.Join(dir, "kvmbench"), program, 0o755)).To(Succeed())

	cmd := exec.Command("bwrap", append([]string{"--unshare-all", "--die-with-parent", "--clearenv", "--proc", "/proc", "--dev", "/dev", "--dir", "/tmp",
		"--bind", dir, "/home", "--chdir", "/home", "--setenv", "HOME", "/home", "./kvmbench", "run", "--lab-pack=lab.pack"}, args...)...)
	if os.Getuid() == 0 {
		const nobody = 65534
		Expect(os.Chown(dir, nobody, nobody)).To(Succeed())
		Expect(os.Chmod(filepath.Join(dir, "lab.pack"), 0o644)).To(Succeed())
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	Expect(Finish(cmd)).To(gexec.Exit(0))
	path := filepath.Join(dir, "result.json")
	r, err := result.ReadFile(path)
	Expect(err).NotTo(HaveOccurred())
	return r, path
}

// RecordHelpers are shell functions. "guest NAME COMMAND..." boots a guest and
// stops it once it is ready, "work NAME BYTE" lets it do its operations, and
// "record NAME FLAG..." returns once tracing is on.
const RecordHelpers = `
await() { until grep -q "$2" "$1" 2>/dev/null; do sleep 0.1; done; }
guest() {
	name=$1; shift; rm -f $name.in $name.out; mkfifo $name.in
	"$@" <>$name.in >$name.out 2>&1 &
	eval $name=$!; await $name.out 'kvmbench: ready'; kill -STOP $!; sleep 0.2
}
work() { eval pid=\$$1; printf "$2" >$1.in; kill -CONT $pid; await $1.out 'kvmbench: done'; }
record() {
	name=$1; shift; rm -f $name.err
	kvmbench record -o $name.json "$@" 2>$name.err &
	eval $name=$!; await $name.err 'Recording\|kvmbench:'; cat $name.err >&2
}
`
