package why

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	pprof "github.com/google/pprof/profile"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/profile"
	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/result"
)

func TestWhy(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "why")
}

// side has frames in the form that a result stores them.
func side(roundTrip float64, frames ...string) profile.Side {
	origin := result.Origin{Arch: "amd64", Lab: "QEMU", Clock: result.ClockInstructions}
	return profile.Side{Profile: testkit.Profile(frames...), Origin: origin, RoundTrip: roundTrip}
}

func render(format string, all bool, explained ...*profile.Explanation) string {
	GinkgoHelper()
	write, err := Formats.Lookup(format)
	Expect(err).NotTo(HaveOccurred())
	var out strings.Builder
	Expect(write(&out, explained, all)).To(Succeed())
	return out.String()
}

var _ = Describe("an explanation", func() {
	// One function is renamed, one gets slower on two paths and takes a lock, and the VMM gets slower too.
	e := profile.Between("cpuid",
		side(1000, "0 100 0 qemu main", "1 300 1 kvm.ko run", "2 400 1 kvm.ko old_name", "3 50 1 vmlinux lock", "2 50 1 vmlinux lock", "2 100 1 kvm.ko same fence=2"),
		side(1200, "0 140 0 qemu main", "1 300 1 vmlinux run", "2 410 1 vmlinux new_name", "3 115 1 vmlinux lock locked=1", "2 115 1 vmlinux lock", "2 100 1 vmlinux same fence=2"))

	It("lists functions with the largest rise first, and marks those of one side", func() {
		Expect(render("csv", false, e)).To(Equal(csvColumns + `
new_name,410,0,410,0,1,new,run,0,vmlinux,cpuid,0,,,0,0
lock,130,100,230,2,2,,new_name,130,vmlinux,cpuid,0,locked=1,,51.33,155
main,40,100,140,0,0,,,40,qemu,cpuid,0,,,13.33,40
run,0,300,300,1,1,,main,10,vmlinux,cpuid,0,,,3.33,10
same,0,100,100,1,1,,run,0,vmlinux,cpuid,0,,,0,0
old_name,-400,400,0,1,0,vanished,run,0,kvm.ko,cpuid,0,,,0,0
`))
	})

	It("says how much of the round trip's change it accounts for", func() {
		text := render("text", false, e)
		Expect(text).To(ContainSubstring("+200 instructions (+20.0%). Host functions account for 70% of that, and the VMM for 20%."))
		Expect(text).To(MatchRegexp(`not accounted for +0 +20 +\+20\n`))
		Expect(text).To(MatchRegexp(`cost \+68 to \+205 cycles.*\n.*\n *\+51 to \+155 +\+130 +lock +vmlinux +locked \+1 *\n *\+13 to \+40 +\+40 +main +qemu *\n *\+3 to \+10 +\+10 +run +vmlinux +new_name`))
		Expect(text).To(MatchRegexp(`locked +0 → 1 +lock +vmlinux +new_name\n`))
		Expect(text).NotTo(ContainSubstring(" same "))
		Expect(render("text", true, e)).To(And(ContainSubstring("\nsame "), MatchRegexp(`fence +2 +same`)))
	})

	It("shares out no change that is too small, and none without a round trip", func() {
		a, b := "0 1 0 qemu main", "0 9 0 qemu main"
		Expect(render("text", false, profile.Between("w", side(1000, a), side(1001, b)))).To(ContainSubstring("too small a change to divide"))
		Expect(render("text", false, profile.Between("w", side(0, a), side(0, b)))).To(ContainSubstring("w has no round trip"))
	})

	It("says what a long list leaves out", func() {
		var many []string
		for i := range maxRises + 3 {
			many = append(many, fmt.Sprintf("0 %d 1 vmlinux f%d", 1+i, i))
		}
		Expect(render("text", false, profile.Between("w", side(1), side(2, many...)))).To(ContainSubstring("and 3 more that changed, by +6 together"))
	})

	It("marks code that only the lab runs, and says what has no name", func() {
		run := func(walk int) profile.Side {
			return side(100, "0 9 0 qemu [unnamed]", "1 1 1 kvm_amd.ko __svm_skip_emulated_instruction", "2 1 1 kvm.ko kvm_emulate_instruction", fmt.Sprintf("3 %d 1 kvm.ko walk", walk))
		}
		Expect(render("text", false, profile.Between("w", run(10), run(30)))).To(And(
			MatchRegexp(`walk +kvm.ko +\+20 .* lab only`), MatchRegexp(`lab only +11 +31`), ContainSubstring("next-RIP save"), ContainSubstring("Some code in qemu has no symbol")))
	})

	It("says once what several workloads share", func() {
		grown := func(name string, own int) *profile.Explanation {
			return profile.Between(name, side(200, "0 100 1 kvm.ko run", "1 100 1 kvm.ko "+name+"_exit"),
				side(float64(150+own), "0 150 1 kvm.ko run", fmt.Sprintf("1 %d 1 kvm.ko %s_exit", own, name)))
		}
		text := render("text", false, grown("a", 100), grown("b", 100), grown("c", 107))
		Expect(regexp.MustCompile(`(?m)^ +\+\d+  .*$`).FindAllString(text, -1)).To(HaveExactElements(MatchRegexp(`\+50 +run .* all 3$`), MatchRegexp(`\+7 +c_exit .* c$`)))
		Expect(text).To(ContainSubstring("+57 of c's +57"))
	})

	It("keeps to a screen by leaving out one workload's smaller changes, and says so", func() {
		var many []string
		for i := range maxShared + maxSmaller + 1 {
			many = append(many, fmt.Sprintf("0 1000 1 vmlinux f%d", i))
		}
		long := profile.Between("long", side(1, "0 1 1 kvm.ko run"), side(2, many...))
		short := profile.Between("short", side(200, "0 200 1 kvm.ko run"), side(257, "0 250 1 kvm.ko run", "1 7 1 kvm.ko little"))
		Expect(render("text", false, long, short)).To(And(ContainSubstring("little +7"), ContainSubstring("These add up to +57 of short's +57."),
			ContainSubstring("also lists the smaller changes in long."), Not(ContainSubstring("f99"))))
		Expect(render("html", false, long, short)).To(ContainSubstring("Smaller changes in long"))
	})

	It("says where threads sleep when the change is idle time", func() {
		life := func(idle int, wait string) profile.Side {
			s := side(float64(idle), "0 9 1 qemu main_loop", "1 9 1 libc.so.6 ppoll", "2 9 3 vmlinux schedule", "0 9 1 vmlinux worker_thread", "1 9 5 vmlinux schedule",
				"0 9 1 vmlinux kvm_create_vm", "1 9 1 vmlinux "+wait, "2 9 1 vmlinux schedule_timeout", "3 9 1 vmlinux schedule", fmt.Sprintf("0 %d 0 vmlinux [idle]", idle))
			s.Start = true
			return s
		}
		text := render("text", false, profile.Between("w", life(1000, "brief"), life(9000, "wait_for_completion")))
		Expect(text).To(And(ContainSubstring("the VM start changed by +8,000"), ContainSubstring("waiting for 100%"),
			MatchRegexp(`by calling *\n +0 → 1 +kvm_create_vm +vmlinux +wait_for_completion *\n +3 +main_loop +qemu +ppoll *\n +1 → 0 +kvm_create_vm +vmlinux +brief *\n\n`)))
		Expect(render("text", false, profile.Between("w", life(9000, "brief"), life(1000, "other")))).NotTo(ContainSubstring("by calling"))
	})

	It("draws both sides to one scale, red for a rise and blue for a fall", func() {
		base, next := view{e}.flame(0), view{e}.flame(1)
		Expect(next.Width).To(Equal(100.0))
		Expect(base.Width).To(BeNumerically("~", 100*1000/1180.0, 0.01))
		Expect(next.Children[0].Children[0].Children[0]).To(And(HaveField("Name", "new_name"), HaveField("Tone", "regression"), HaveField("Only", true)))
		Expect(base.Children[0].Children[0].Children[0]).To(And(HaveField("Name", "old_name"), HaveField("Tone", "improvement")))
		Expect(next.Children[0].Children[0].Strength).To(BeZero())
	})

	It("writes a profile that pprof reads, with both sides and their difference", func() {
		p, err := pprof.ParseData([]byte(render("pprof", false, e)))
		Expect(err).NotTo(HaveOccurred())
		sums, deepest := map[string][3]int64{}, ""
		for _, s := range p.Sample {
			var path []string
			for _, l := range s.Location {
				path = append(path, l.Line[0].Function.Name)
			}
			sum := sums[path[0]]
			sums[path[0]] = [3]int64{sum[0] + s.Value[0], sum[1] + s.Value[1], sum[2] + s.Value[2]}
			if len(path) == 4 {
				deepest = strings.Join(path, " ")
			}
		}
		Expect(sums).To(And(HaveKeyWithValue("lock", [3]int64{100, 230, 130}), HaveKeyWithValue("old_name", [3]int64{400, 0, -400})))
		Expect(deepest).To(Equal("lock new_name run main"))
	})

	It("makes odd names harmless in every format", func() {
		odd := profile.Between("<w>", side(1), side(2, "0 5 1 <o> =<script>\x1b"))
		Expect(render("html", false, odd, odd)).NotTo(Or(ContainSubstring("<script"), ContainSubstring("<w>"), ContainSubstring("<o>"), ContainSubstring("ZgotmplZ")))
		Expect(render("csv", false, odd)).To(ContainSubstring("'=<script>"))
		Expect(render("text", false, odd)).NotTo(ContainSubstring("\x1b"))
	})
})
