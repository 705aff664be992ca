package profile_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/profile"
	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/result"
)

func TestProfile(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "profile")
}

func side(frames ...string) profile.Side { return profile.Side{Profile: testkit.Profile(frames...)} }

func withLines(s profile.Side, lines ...string) profile.Side {
	s.Files, s.Lines = []string{"/src/kvm/x86.c", "/src/asm/msr.h"}, make([]result.Line, len(lines))
	for i, text := range lines {
		Expect(s.Lines[i].UnmarshalText([]byte(text))).To(Succeed())
	}
	return s
}

func names(functions []*profile.Function) (all []string) {
	for _, f := range functions {
		all = append(all, f.Name)
	}
	return all
}

var _ = Describe("the main functions", func() {
	It("always add up to the change within 1%", func() {
		random := rand.New(rand.NewPCG(1, 2))
		for range 100 {
			var sides [2][]string
			whole := 0
			for i := range 80 {
				base := random.IntN(200)
				next := max(0, base+int(random.NormFloat64()*math.Exp(random.Float64()*4))+1)
				sides[0], sides[1] = append(sides[0], fmt.Sprintf("0 %d 1 vmlinux f%d", base, i)), append(sides[1], fmt.Sprintf("0 %d 1 vmlinux f%d", next, i))
				whole += next - base
			}
			sum := 0.0
			for _, f := range profile.Between("w", side(sides[0]...), side(sides[1]...)).Main() {
				sum += f.Change()
			}
			if math.Abs(float64(whole)) > 20 {
				Expect(sum).To(BeNumerically("~", whole, 0.01*math.Abs(float64(whole))))
			}
		}
	})

	It("go on past a rise and a fall that cancel", func() {
		e := profile.Between("w", side("0 0 1 k a", "0 0 1 k b", "0 50 1 k c", "0 9 1 k same"), side("0 100 1 k a", "0 50 1 k b", "0 0 1 k c", "0 9 1 k same"))
		Expect(names(e.Main())).To(Equal([]string{"a", "b", "c"}))
	})

	It("hold work that took the place of waiting, and waiting that grew", func() {
		base := side("0 100 1 vmlinux poll", "0 900 0 vmlinux [idle]")
		Expect(names(profile.Between("w", base, side("0 400 1 vmlinux poll", "0 600 0 vmlinux [idle]")).Main())).To(Equal([]string{"poll"}))
		Expect(names(profile.Between("w", base, side("0 100 1 vmlinux poll", "0 990 0 vmlinux [idle]")).Main())).To(Equal([]string{"[idle]"}))
	})

	It("keep apart two objects' functions of one name, and say under which old function a new one runs", func() {
		e := profile.Between("w", side("0 5 1 vmlinux memcpy", "0 5 1 libc memcpy"), side("0 5 1 vmlinux memcpy", "1 1 1 vmlinux probe", "2 9 1 vmlinux handler", "0 8 1 libc memcpy"))
		Expect(e.Main()).To(HaveExactElements(
			And(HaveField("Name", "handler"), HaveField("Caller", "probe"), HaveField("Under", "memcpy")), HaveField("Object", "libc"), HaveField("Name", "probe")))
	})
})

var _ = Describe("source lines", func() {
	It("show an added line and what it inlines, and not the lines that it moved", func() {
		e := profile.Between("w",
			withLines(side("0 12 1 vmlinux run"), "0 3 run 0 10", "0 4 run 0 11", "0 5 run 0 12"),
			withLines(side("0 21 1 vmlinux run"), "0 3 run 0 10", "0 7 run 0 11", "0 2 run 0 11 wrmsrl 1 99", "0 4 run 0 12", "0 5 run 0 13"))
		Expect(e.Lines()).To(HaveExactElements(
			And(HaveField("At", "kvm/x86.c:11"), HaveField("Change", 7.0), HaveField("InAt", "")),
			And(HaveField("At", "asm/msr.h:99"), HaveField("Function", "wrmsrl"), HaveField("Change", 2.0), HaveField("InAt", "kvm/x86.c:11"))))
	})

	It("are the same when a function is only inlined", func() {
		e := profile.Between("w",
			withLines(side("0 3 1 vmlinux run", "1 6 1 vmlinux helper"), "0 3 run 0 10", "1 6 helper 0 50"),
			withLines(side("0 9 1 vmlinux run"), "0 3 run 0 10", "0 6 run 0 10 helper 0 50"))
		Expect(e.Functions[0].Change()).To(Equal(6.0))
		Expect(e.Lines()).To(BeEmpty())
	})

	It("are left out where one side has no debug information", func() {
		Expect(profile.Between("w", side("0 3 1 vmlinux run"), withLines(side("0 9 1 vmlinux run"), "0 9 run 0 10")).Lines()).To(BeEmpty())
	})
})
