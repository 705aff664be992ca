package cli_test

import (
	"encoding/csv"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const recordings = "../../testdata/recordings"

func report(args ...string) string {
	GinkgoHelper()
	out, _, err := run(append([]string{"report"}, args...)...)
	Expect(err).NotTo(HaveOccurred())
	return out
}

func contents(path string) string {
	GinkgoHelper()
	data, err := os.ReadFile(path)
	Expect(err).NotTo(HaveOccurred())
	return string(data)
}

func figure(text string) float64 {
	GinkgoHelper()
	n, err := strconv.ParseFloat(text, 64)
	Expect(err).NotTo(HaveOccurred())
	return n
}

// records returns the cells of a CSV text by "EVENT REASON" and column.
func records(text string) map[string]map[string]string {
	GinkgoHelper()
	lines, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	Expect(err).NotTo(HaveOccurred())
	rows := map[string]map[string]string{}
	for _, line := range lines[1:] {
		cells := map[string]string{}
		for i, name := range lines[0] {
			cells[name] = line[i]
		}
		rows[cells["event"]+" "+cells["reason"]] = cells
	}
	return rows
}

var _ = DescribeTable("report gives a recording's known figures",
	func(file, answers string, nanoseconds bool) {
		got := records(report(filepath.Join(recordings, file), "--format", "csv"))
		want := records(contents(filepath.Join(recordings, answers+".expected.csv")))
		for key, row := range want {
			Expect(got).To(HaveKeyWithValue(key, HaveKeyWithValue("samples", row["samples"])))
			if !nanoseconds {
				continue
			}
			for _, column := range []string{"total_ns", "min_ns", "max_ns"} {
				Expect(got[key][column]).To(Equal(row[column]), "%s of %s", column, key)
			}
			for _, column := range []string{"p50_ns", "p99_ns"} {
				Expect(figure(got[key][column])).To(BeNumerically("~", figure(row[column]), figure(row[column])/1000), "%s of %s", column, key)
			}
		}
		for key, row := range got {
			Expect(row["event"] != "vmexit" || want[key] != nil).To(BeTrue(), "the extra row %s", key)
		}
	},
	func(file, _ string, _ bool) string { return file },
	Entry(nil, "x86-6.1-micro.perf.data.xz", "x86-6.1-micro.perf", true),
	Entry(nil, "x86-6.1-micro.perf-script-ns.txt.xz", "x86-6.1-micro.perf", true),
	Entry(nil, "x86-6.1-micro.trace-cmd.txt.xz", "x86-6.1-micro.trace", true),
	Entry(nil, "x86-6.1-micro.ftrace.txt.xz", "x86-6.1-micro.trace", false),
	Entry(nil, "power-6.1-micro.perf.data.xz", "power-6.1-micro.perf", true),
	Entry(nil, "power-6.1-micro.perf-script.txt.xz", "power-6.1-micro.perf", true),
	Entry(nil, "arm64-6.1-micro.trace-cmd.txt.xz", "arm64-6.1-micro.trace", true),
	Entry(nil, "arm64-6.1-micro.ftrace.txt.xz", "arm64-6.1-micro.trace", false),
)

var perfRow = regexp.MustCompile(`(?m)^ *(\S.*?) +(\d+) +([\d.]+)% +([\d.]+)% +([\d.]+)us +([\d.]+)us +([\d.]+)us \(`)

// perfRows returns the rows of perf's table, each as its name, count, two shares,
// minimum, maximum and mean.
func perfRows(table string) [][]string {
	var rows [][]string
	for _, match := range perfRow.FindAllStringSubmatch(table, -1) {
		rows = append(rows, match[1:])
	}
	return rows
}

var _ = Describe("report --perf", func() {
	answers, _ := filepath.Glob(filepath.Join(recordings, "*.perf-report.txt"))
	It("has perf's tables to be checked against", func() { Expect(answers).NotTo(BeEmpty()) })

	for _, path := range answers {
		It("agrees with "+filepath.Base(path), func() {
			// Each table follows a line of "##" and the options that made it.
			for _, section := range strings.Split(contents(path), "## ")[1:] {
				options, table, _ := strings.Cut(section, "\n")
				file := strings.Replace(path, "perf-report.txt", "perf.data.xz", 1)
				got, want := perfRows(report(append(strings.Fields(options), "--perf", file)...)), perfRows(table)
				Expect(want).NotTo(BeEmpty())
				Expect(got).To(HaveLen(len(want)), options)
				for _, row := range want {
					Expect(got).To(ContainElement(Satisfy(func(ours []string) bool {
						return agrees(ours, row, strings.Contains(path, "arm64"), strings.Contains(options, "--vcpu"))
					})), "%s: %v", options, row)
				}
			}
		})
	}
})

// agrees compares a row with perf's, allowing only for perf's known faults.
func agrees(ours, perfs []string, arm, oneVCPU bool) bool {
	const name, count, least, cutAt = 0, 1, 4, 19
	if ours[name] != perfs[name] && perfs[name] != "UNKNOWN" && (len(perfs[name]) != cutAt || !strings.HasPrefix(ours[name], perfs[name])) {
		return false
	}
	if arm { // perf times the guest, and so counts the last exit and not the first.
		return max(figure(ours[count])-figure(perfs[count]), figure(perfs[count])-figure(ours[count])) <= 1
	}
	for i := count; i < len(perfs); i++ {
		if ours[i] != perfs[i] && (i != least || !oneVCPU) {
			return false
		}
	}
	return true
}
