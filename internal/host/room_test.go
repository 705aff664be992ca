package host

import (
	"math"
	"os"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = DescribeTable("the room on a machine", func(groups string, tree files, want Room) {
	tree["proc/1/cgroup"], tree["proc/meminfo"] = groups, "MemAvailable: 1000 kB"
	h := hostWith(tree)
	Expect(os.Symlink("1", h.Path("proc/self"))).To(Succeed())
	Expect(h.Room()).To(Equal(want))
},
	Entry("with no limits", "0::/a", files{"sys/fs/cgroup/a/memory.max": "max", "sys/fs/cgroup/a/cpu.max": "max 100000"}, Room{math.Inf(1), 1024000}),
	Entry("under a parent's limits, where cached files are free", "0::/job/step", files{
		"sys/fs/cgroup/job/memory.max": "9000", "sys/fs/cgroup/job/memory.current": "5000", "sys/fs/cgroup/job/memory.stat": "anon 1\ninactive_file 3000\nactive_file 500",
		"sys/fs/cgroup/job/step/memory.max": "max", "sys/fs/cgroup/job/cpu.max": "150000 100000"}, Room{1.5, 7500}),
	Entry("in a container of the first version", "4:memory:/docker/x\n2:cpu,cpuacct:/docker/x", files{
		"sys/fs/cgroup/memory/memory.limit_in_bytes": "4000", "sys/fs/cgroup/memory/memory.usage_in_bytes": "1000",
		"sys/fs/cgroup/cpu/cpu.cfs_quota_us": "100000", "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000"}, Room{1, 3000}),
)

var _ = DescribeTable("a second's contention", func(ran, waited, taken int, disturbed bool) {
	const ms = time.Millisecond
	Expect(Contention{time.Second, time.Duration(ran) * ms, time.Duration(waited) * ms, time.Duration(taken) * ms}.Disturbed()).To(Equal(disturbed))
},
	Entry("beside a busy program", 500, 500, 490, true),
	Entry("with a short turn of another program", 980, 20, 10, false),
	Entry("of vCPUs that wait for each other", 1000, 900, 0, false),
	Entry("beside a program that runs while the guest sleeps", 100, 1, 800, false),
)

var _ = It("tells the time that other programs took from the watched threads' own", func() {
	h, used := hostWith(files{"proc/7/schedstat": "100 200 3", "proc/stat": "cpu0 0 0 0 0 0\ncpu1 0 0 0 0 0"}), time.Duration(0)
	since := h.Watch(Contenders{Threads: func() []int { return []int{7} }, CPUs: []int{1}, Used: func() time.Duration { return used }})
	time.Sleep(100 * time.Millisecond)
	Expect(os.WriteFile(h.Path("proc/7/schedstat"), []byte("1100 5200 9\n"), 0)).To(Succeed())
	Expect(since()).To(And(HaveField("Ran", time.Microsecond), HaveField("Waited", 5*time.Microsecond), HaveField("Disturbed()", true)))
	used = time.Hour
	Expect(since().Disturbed()).To(BeFalse())
	used = 0
	Expect(os.WriteFile(h.Path("proc/stat"), []byte("cpu0 0 0 0 0 0\ncpu1 0 0 0 360000 0\n"), 0)).To(Succeed())
	Expect(since().Disturbed()).To(BeFalse(), "the CPU was idle")
})
