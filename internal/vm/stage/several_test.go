package stage

import (
	"fmt"
	"os"
	"runtime"
	"testing/fstest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/host"
	"github.com/kvmbench/kvmbench/internal/vm/boot"
)

var _ = DescribeTable("the labs on sixteen cores", func(freeGiB, guestMiB int, quota string, want int) {
	DeferCleanup(func(h host.Host, n int) { host.This = h; runtime.GOMAXPROCS(n) }, host.This, runtime.GOMAXPROCS(16))
	host.This = host.At(GinkgoT().TempDir())
	Expect(os.CopyFS(host.This.Path(""), fstest.MapFS{
		"proc/meminfo": {Data: fmt.Appendf(nil, "MemAvailable: %d kB\n", freeGiB<<20)}, "proc/1/cgroup": {Data: []byte("0::/\n")},
		"proc/self": {Data: []byte("1"), Mode: os.ModeSymlink}, "sys/fs/cgroup/cpu.max": {Data: []byte(quota + " 100")},
	})).To(Succeed())
	Expect((&Stage{Counted: true, Specs: []boot.Spec{{Memory: guestMiB}}}).Labs()).To(Equal(want))
},
	Entry("with room", 64, 128, "max", 8),
	Entry("with little memory", 8, 128, "max", 3),
	Entry("with too little for one", 1, 128, "max", 1),
	Entry("with a large guest", 32, 8192, "max", 3),
	Entry("with a quota of one CPU", 64, 128, "100", 1),
)
