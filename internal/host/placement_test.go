package host

import (
	"fmt"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = It("places vCPUs on one node, on cores of their own, and past CPU 1,024", func() {
	// Neighbours share a core, and the cores alternate between two nodes. The last CPU is offline.
	tree := files{"proc/1/status": "Cpus_allowed_list:\t1024-1032"}
	for cpu := 1024; cpu < 1032; cpu++ {
		tree["proc/stat"] += fmt.Sprintf("cpu%d 0 0 0 0\n", cpu)
		tree[fmt.Sprintf("sys/devices/system/node/node%d/cpu%d", cpu/2%2, cpu)] = ""
		tree[fmt.Sprintf("sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu)] = fmt.Sprint(cpu&^1, "-", cpu|1)
	}
	h := hostWith(tree)
	Expect(os.Symlink("1", h.Path("proc/self"))).To(Succeed())
	Expect(h.Placement()).To(Equal(Placement{CPUs: []int{1031, 1027, 1030, 1026, 1029, 1025, 1028, 1024}, Node: 1}))
})

var _ = DescribeTable("tracing costs an hcall", func(tree files, costs bool) {
	Expect(strings.Contains(hostWith(tree).TracingCaveat(), "hcall")).To(Equal(costs))
},
	Entry("in a partition of PowerVM", files{"proc/device-tree/ibm,partition-no": "\x00\x07", "proc/device-tree/model": "IBM,9105-22A"}, true),
	Entry("not under QEMU", files{"proc/device-tree/ibm,partition-no": "\x00\x07", "proc/device-tree/model": "IBM pSeries (emulated by qemu)"}, false),
	Entry("not on bare metal", files{"proc/device-tree/model": "9006-22P"}, false),
)
