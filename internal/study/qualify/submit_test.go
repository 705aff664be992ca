package qualify

import (
	"context"
	"os"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/study/qualify/night"
)

// sbatch fails as the file "refusal" says, for as long as the file "times" has lines.
// A job that it takes has ended by the next look, with a record of its own.
const sbatch = `#!/bin/sh
cd "${0%/*}"
echo >> calls
for arg; do case $arg in --chdir=*) dir=${arg#*=} ;; esac; done
take() {
	echo '{"measured":true,"error":"the job ran"}' > "$dir/` + night.RecordFile + `"
	printf '1\tCOMPLETED\tnode\t\t%s\n' "$dir" >> jobs
}
if [ -s times ]; then
	sed -i 1d times
	if grep -q 'timed out' refusal; then take; fi
	cat refusal >&2
	exit 1
fi
take
`

var _ = DescribeTable("when sbatch fails", func(refusal string, times int, wait time.Duration, calls int, outcome string) {
	b := &bench{dir: GinkgoT().TempDir(), ctx: context.Background()}
	for name, text := range map[string]string{"sbatch": sbatch, "squeue": "#!/bin/sh\ncat \"${0%/*}/jobs\"", "scancel": "#!/bin/sh", "jobs": "", "refusal": refusal, "times": strings.Repeat("\n", times)} {
		Expect(os.WriteFile(b.path(name), []byte(text), 0o755)).To(Succeed())
	}
	GinkgoT().Setenv("PATH", b.dir+":/usr/bin:/bin")
	Expect(b.run("hosts: [amd64]", "out", Options{Slurm: &Slurm{Wait: wait}})).Error().NotTo(HaveOccurred())
	Expect(night.ReadRecord(b.path("out/" + night.CellsDir + "/amd64")).Error).To(ContainSubstring(outcome))
	Expect(b.read("calls")).To(HaveLen(calls))
},
	Entry("at a submit limit, the cell waits", "sbatch: error: QOSMaxSubmitJobPerUserLimit\n"+policyRefusal, 1, time.Hour, 2, "the job ran"),
	Entry("at a limit that never passes, it is given up", policyRefusal, 99, time.Nanosecond, 2, "raise --slurm-wait"),
	Entry("after it made the job, there is no second one", "Socket timed out on send/recv operation", 1, time.Hour, 1, "the job ran"),
	Entry("for a job that is too long, the cell is broken", "sbatch: error: QOSMaxWallDurationPerJobLimit\n"+policyRefusal, 1, time.Hour, 1, "--sbatch"),
	Entry("for a feature that no node has, the cell is broken", "Invalid feature specification", 1, time.Hour, 1, "check the cell's features"),
)

const policyRefusal = "sbatch: error: Batch job submission failed: Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"
