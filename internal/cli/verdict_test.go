package cli

import (
	"errors"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/baselines"
	"github.com/kvmbench/kvmbench/internal/base/fault"
	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/result"
)

// run returns the exit status of a command line, and all that it printed.
func run(line string) (int, string) {
	root, out := New(), &strings.Builder{}
	root.SetArgs(strings.Fields(line))
	root.SetOut(out)
	root.SetErr(out)
	var status fault.Status
	if err := root.Execute(); err != nil && !errors.As(err, &status) {
		return int(fault.Failure), out.String() + err.Error()
	}
	return int(status), out.String()
}

func expect(line string, status int, phrases ...string) {
	GinkgoHelper()
	got, out := run(line)
	Expect(got).To(Equal(status), out)
	for _, phrase := range phrases {
		Expect(out).To(ContainSubstring(phrase))
	}
}

func noisyRun(seed uint64, boots int, cost float64) *result.Result {
	return testkit.Result(result.ClockWall, testkit.Loop("cpuid", boots, cost, testkit.Noise(seed, 0.01)))
}

func store(path string, r *result.Result) {
	GinkgoHelper()
	Expect(r.WriteFile(path)).To(Succeed())
}

// amongNights moves to a new folder with two like results and a slow one.
func amongNights() {
	GinkgoT().Chdir(GinkgoT().TempDir())
	GinkgoT().Setenv("KVMBENCH_BASELINES", "")
	store("a.json", noisyRun(1, 10, 4000))
	store("b.json", noisyRun(2, 10, 4000))
	store("slow.json", noisyRun(3, 10, 4400))
}

var _ = Describe("compare", func() {
	BeforeEach(amongNights)

	It("has four exit statuses", func() {
		store("one.json", noisyRun(4, 1, 4000))
		expect("compare a.json b.json", 0, "PASS")
		expect("compare a.json slow.json", 1, "REGRESSION", "kvmbench explain cpuid")
		expect("compare a.json none.json", 2, "none.json")
		expect("compare a.json one.json", 3, "measure 10 a side")
	})
	It("keeps the status when it writes a file", func() {
		expect("compare a.json slow.json --format JUnit -o out.xml", 1, "REGRESSION: cpuid regressed")
		Expect(os.ReadFile("out.xml")).To(ContainSubstring("<failure"))
	})
	It("refuses bad arguments", func() {
		expect("compare a.json", 2, "BASE and NEW")
		expect("compare a.json b.json --format pdf", 2, "choose among text")
		expect("compare a.json b.json --allow kernel", 2, "choose among arch")
		expect("compare a.json b.json --workload cpiud", 2, "they have cpuid")
		expect("compare a.json b.json -o b.json", 2, "would be lost")
		Expect(errors.Join(os.Mkdir("side", 0o755), os.Rename("b.json", "side/7.json"), os.Symlink("../slow.json", "side/8.json"))).To(Succeed())
		expect("compare a.json side -o side/7.json", 2, "would be lost")
		expect("compare a.json side -o slow.json", 2, "would be lost")
	})
})

var _ = Describe("baseline", func() {
	BeforeEach(amongNights)

	const name = "amd64-test-cpu-ns"

	It("saves, lists, shows and checks", func() {
		expect("baseline save a.json", 0, "baselines/"+name+".json")
		expect("baseline list", 0, name)
		expect("baseline show "+name, 0, "Test CPU", "round trip")
		expect("baseline check b.json", 0, "PASS", "The baseline is a single run")
		expect("baseline check slow.json", 1)
		expect("baseline check slow.json --advise", 1)
	})
	It("keeps each baseline that it replaces", func() {
		for _, file := range []string{"a", "a", "b", "slow"} {
			expect("baseline save --name x "+file+".json", 0)
		}
		for kept, file := range map[string]string{"x.1": "a", "x.2": "b"} {
			want, _ := os.ReadFile(file + ".json")
			Expect(os.ReadFile("baselines/replaced/" + kept + ".json")).To(Equal(want))
		}
	})
	It("builds one from several runs, each given once", func() {
		store("c.json", noisyRun(5, 10, 4000))
		expect("baseline save a.json b.json", 0)
		expect("baseline save --add c.json", 0)
		expect("baseline save --add a.json", 2, "repeats a run")
		expect("baseline check b.json", 0, "30 boots from 3 runs")
	})
	It("refuses what nothing could pass against", func() {
		broken, lossy, other := noisyRun(1, 3, 4000), noisyRun(1, 3, 4000), noisyRun(9, 3, 4000)
		broken.Workloads[0].Error, lossy.Workloads[0].Boots[0].Losses.Lost, other.Origin.CPU = "hung", 5, "Other"
		store("broken.json", broken)
		store("lossy.json", lossy)
		store("other.json", other)
		expect("baseline save broken.json", 2, "did not finish")
		expect("baseline save lossy.json", 2, "lost trace events")
		expect("baseline save a.json other.json", 2, "unlike")
		expect("baseline save a.json --name ../out", 2, "cannot name a baseline")
		expect("baseline check --advise broken.json", 2, "did not finish")
		Expect("baselines").NotTo(BeADirectory())
	})
	It("passes without a baseline only when asked for advice, and never in a user's own store", func() {
		expect("baseline check a.json", 2, "kvmbench baseline save a.json")
		expect("baseline check a.json --advise", 0, "kvmbench baseline save a.json")
		expect("baseline check a.json --advise --name typo", 2)
		expect("baseline chek a.json", 2)
		GinkgoT().Setenv("KVMBENCH_BASELINES", "mine")
		expect("baseline check a.json --advise", 2, "in mine")
		expect("baseline save a.json", 0, "mine/")
		expect("baseline check b.json --advise", 0, "PASS")
	})
})

var _ = Describe("check --confirm", func() {
	BeforeEach(amongNights)

	It("lets the regression stand when it cannot measure again", func() {
		elsewhere := noisyRun(3, 10, 4400)
		elsewhere.Origin.Host = "another.invalid"
		store("elsewhere.json", elsewhere)
		expect("baseline save a.json", 0)
		expect("baseline check --confirm elsewhere.json", 1, "so it stands", "another.invalid")
	})
	DescribeTable("runs nothing that only the result names, and prints the flags to give", func(flags ...string) {
		Expect(os.WriteFile("stub.sh", []byte("#!/bin/sh\ntouch ran\n"), 0o755)).To(Succeed())
		mailed := noisyRun(3, 10, 4400)
		mailed.Origin.Flags = flags
		store("mailed.json", mailed)
		expect("baseline save a.json", 0)
		expect("baseline check --confirm mailed.json", 2, "add them to the command", strings.Split(flags[len(flags)-1], "=")[0]+"=")
		Expect("ran").NotTo(BeAnExistingFile())
	},
		Entry(nil, "--native", "--qemu=./stub.sh"), Entry(nil, "--setup=stub.sh"), Entry(nil, "--kernel=stub.sh"), Entry(nil, "--guest-kernel=/tmp/k"),
		Entry(nil, "--lab-pack=stub.sh"), Entry(nil, "--workload-file=w.yaml"), Entry(nil, "--append=password=x"),
		Entry(nil, "--qemu-arg=-netdev", "--qemu-arg=tap,script=./stub.sh"), Entry(nil, "--qemu-arg=-cpu", "--qemu-arg=host", "--qemu-arg=-m"))
	It("keeps its two outputs apart", func() {
		expect("baseline check --confirm b.json --keep x -o ./x", 2, "the same file")
	})
})

var _ = Describe("calibrate", func() {
	BeforeEach(amongNights)

	It("writes a policy under which a drifting host passes, and a real change still fails", func() {
		for i, cost := range []float64{4000, 4150, 3850, 4220, 3900} {
			store(string(rune('1'+i))+".json", noisyRun(uint64(10+i), 10, cost))
		}
		store("bad.json", noisyRun(7, 10, 7000))
		expect("compare 3.json 4.json", 1)
		expect("calibrate 1.json 2.json 3.json 4.json 5.json -o policy.yaml", 0, "between runs", "5.0% -> ")
		expect("compare 3.json 4.json --policy policy.yaml", 0)
		expect("compare 3.json bad.json --policy policy.yaml", 1)
		expect("calibrate a.json -o policy.yaml", 2, "--force")
	})
	It("writes a valid policy for a quiet host", func() {
		expect("calibrate a.json b.json -o policy.yaml", 0, "0 of ")
		expect("compare a.json slow.json --policy policy.yaml", 1)
	})
	It("needs more than one boot", func() {
		store("one.json", noisyRun(4, 1, 4000))
		expect("calibrate one.json", 2, "two or more boots")
	})
})

var _ = It("keeps the baselines of two chips apart although their CPUs have one name", func() {
	amongNights()
	graviton := result.Origin{Arch: "arm64", CPU: "N1", Clock: result.ClockWall, Chip: "maker Amazon", Host: "a"}
	altra := graviton
	altra.Chip, altra.Host = "soc 0a16", "b"
	store := &baselines.Store{Dir: GinkgoT().TempDir()}
	Expect((&result.Result{Origin: graviton}).WriteFile(store.Dir + "/" + defaultName(store, graviton) + ".json")).To(Succeed())
	Expect(defaultName(store, graviton)).To(Equal("arm64-n1-ns"))
	Expect(defaultName(store, altra)).To(Equal("arm64-n1-soc-0a16-ns"))
})

var _ = DescribeTable("report --event takes each kind that its CSV prints", func(kind string) {
	amongNights()
	store("lab.json", testkit.Result(result.ClockInstructions, testkit.Profiled("pio", "0 5000 1 kvm.ko ioctl", "1 9 1 kvm.ko leave wrmsr=1")))
	Expect(kvmbench("report lab.json --format csv")).To(ContainSubstring("pio," + kind + ","))
	out, err := kvmbench("report lab.json --format csv --event " + kind)
	Expect(err).NotTo(HaveOccurred())
	Expect(strings.Split(strings.TrimSpace(out), "\n")[1:]).To(HaveEach(ContainSubstring("pio," + kind + ",")))
}, Entry(nil, "guest"), Entry(nil, "costly"))
