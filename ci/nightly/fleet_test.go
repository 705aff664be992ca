//go:build kvm && long

package nightly

import (
	"fmt"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"

	kt "github.com/kvmbench/kvmbench/internal/testkit/kvmtest"
)

// slurmNight interrupts a run, kills the next, and takes a node away from the third.
const slurmNight = `
await() { for _ in $(seq 3000); do eval "$1" && return; sleep 0.1; done; echo "never: $1" >&2; exit 9; }
busy() { [ -n "$(squeue -h -t running -w n1)" ] && [ -n "$(squeue -h -t running -w n2)" ]; }

kvmbench qualify broken.yaml --on slurm -o broken || echo "broken: $?"

kvmbench qualify planted.yaml --on slurm -o slurm &
await busy
kill -TERM $!
wait $! || echo "interrupted: $?, live jobs: $(squeue -h -t pending,running | wc -l)"
await '[ -z "$(squeue -h)" ]'

kvmbench qualify planted.yaml --on slurm -o slurm &
await busy
kill -KILL $!
wait $! || true
job=$(squeue -h -w n1 -o %i)
step=$(pgrep -f "^slurmstepd: .$job.batch")
kvmbench qualify planted.yaml --on slurm -o slurm 2>resumed.log &
await "grep -q 'job $job is running' resumed.log"
kill -KILL "$(cat "$SLURM_DIR/n1.pid")" "$step" $(pgrep -P "$step")
wait $! || echo "finished: $?"
cat resumed.log
echo "jobs of the planted cell that completed: $(squeue -h -t completed -n kvmbench-amd64_next | wc -l)"
`

func fleetSpecs() {
	It("gives the same verdicts in three shards", func() {
		for i, status := range []int{0, 1, 0} {
			Expect(run("qualify", "planted.yaml", fmt.Sprintf("--shard=%d/3", i+1), "-o", fmt.Sprint("shards/", i+1))).To(gexec.Exit(status))
		}
		Expect(run("merge", "shards/1", "shards/3")).To(And(gexec.Exit(2), HaveField("Err", gbytes.Say("shard 2/3 is missing"))))
		Expect(run("merge", "shards")).To(gexec.Exit(1))
		expectPlantedAlone("merged")
	})

	It("gives the same verdicts on Slurm, through an interrupt, a kill and a lost node", func() {
		night := begin(filepath.Join(kt.Root, "scripts/slurm.sh"), "sh", "-ec", slurmNight).Wait(kt.Patience)
		Expect(night).To(gexec.Exit(0))
		Expect(night).To(gbytes.Say(`(?s)nowhere .*Invalid feature.*kernel .*no kernel at.*broken: 2`))
		Expect(night).To(gbytes.Say(`(?s)interrupted: 2, live jobs: 0.*finished: 1`))
		Expect(night).To(gbytes.Say(`(?s)lost its node n1 \(NODE_FAIL\); trying again.*jobs of the planted cell that completed: 1`))
		Expect(night.Out.Contents()).NotTo(MatchRegexp(`arm64_\w+: job \d+ is running on n1`))
		expectPlantedAlone("slurm")
	})
}
