package cli

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var (
	shellBlock = regexp.MustCompile("(?s)```(?:sh|console)\n(.*?)```")
	invocation = regexp.MustCompile(`(?m)(?:^\s*|\$ |sudo |\| |bisect run )kvmbench ([^#>|\n]*)`)
	link       = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.*)`)
	unlinked   = regexp.MustCompile(`[^\w -]`)

	// cheap commands need only files, so they are run. The others' flags are parsed.
	cheap = []string{"list", "report", "compare", "baseline", "calibrate", "import"}
)

// anchors returns the names by which links reach a page's headings.
func anchors(page string) (names []string) {
	text, err := os.ReadFile(page)
	Expect(err).NotTo(HaveOccurred())
	for _, match := range heading.FindAllStringSubmatch(string(text), -1) {
		names = append(names, strings.ReplaceAll(strings.ToLower(unlinked.ReplaceAllString(match[1], "")), " ", "-"))
	}
	return names
}

var _ = Describe("the manual", func() {
	pages, _ := filepath.Glob("../../docs/*.md")
	for _, page := range append(pages, "../../README.md", "../../CHANGELOG.md") {
		It("has working commands and links in "+filepath.Base(page), func() {
			text, err := os.ReadFile(page)
			Expect(err).NotTo(HaveOccurred())
			for _, match := range link.FindAllStringSubmatch(string(text), -1) {
				target := filepath.Join(filepath.Dir(page), cmp.Or(match[1], filepath.Base(page)))
				Expect(target).To(BeAnExistingFile())
				if match[2] != "" {
					Expect(anchors(target)).To(ContainElement(match[2]), match[0])
				}
			}
			trace, err := os.ReadFile("../../testdata/recordings/x86-6.1-micro.perf.data.xz")
			Expect(err).NotTo(HaveOccurred())
			formats, err := os.ReadFile("../../testdata/recordings/x86-6.1-killed.formats.txt")
			Expect(err).NotTo(HaveOccurred())
			GinkgoT().Chdir(GinkgoT().TempDir())
			GinkgoT().Setenv("KVMBENCH_BASELINES", "")
			Expect(os.WriteFile("formats.txt", formats, 0o644)).To(Succeed())
			Expect(os.WriteFile("mail.txt", []byte("Before:\nexits 10\nAfter:\nexits 20\n"), 0o644)).To(Succeed())

			nights := 0
			for _, block := range shellBlock.FindAllStringSubmatch(strings.ReplaceAll(string(text), "\\\n", " "), -1) {
				for _, match := range invocation.FindAllStringSubmatch(block[1], -1) {
					args, err := shellquote.Split(match[1])
					Expect(err).NotTo(HaveOccurred(), match[0])
					// A line with a placeholder or a substitution cannot be run as it stands.
					if strings.Contains(match[1], "PID") || strings.Contains(match[1], "$") {
						continue
					}
					command, rest, err := New().Find(args)
					Expect(err).NotTo(HaveOccurred(), match[0])
					Expect(command.ParseFlags(rest)).To(Succeed(), match[0])
					Expect(command.ValidateArgs(command.Flags().Args())).To(Succeed(), match[0])
					if !slices.Contains(cheap, args[0]) {
						continue
					}
					for _, name := range command.Flags().Args() {
						if _, err := os.Stat(name); err == nil || args[1] == "show" {
							continue
						}
						Expect(os.MkdirAll(filepath.Dir(name), 0o755)).To(Succeed())
						if nights++; strings.HasSuffix(name, ".json") {
							writeNight(name, nights)
						} else {
							Expect(os.WriteFile(name, trace, 0o644)).To(Succeed())
						}
					}
					if args[0] == "report" && len(command.Flags().Args()) == 0 {
						args = append(args, "-")
					}
					_, err = execute(bytes.NewReader(trace), args...)
					Expect(err).To(Or(Succeed(), MatchError("exit status 3")), match[0])
				}
			}
		})
	}
})
