//go:build kvm && long

package long_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"

	"github.com/kvmbench/kvmbench/internal/testkit"
	kt "github.com/kvmbench/kvmbench/internal/testkit/kvmtest"
	"github.com/kvmbench/kvmbench/internal/vm/lab"
)

const exporterHelpers = kt.RecordHelpers + `
ip link set lo up
metrics() { wget -qO- http://127.0.0.1:${1:-9477}/metrics; }
`

const prometheusConfig = `
global: {scrape_interval: 1s, evaluation_interval: 5s}
rule_files: [%s]
scrape_configs: [{job_name: kvmbench, static_configs: [{targets: ["127.0.0.1:9477"]}]}]
`

// dashboardQueries returns the panels' queries, as Grafana sends them for every host and VM.
func dashboardQueries() (queries []string) {
	GinkgoHelper()
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	text, err := os.ReadFile(filepath.Join(kt.Root, "monitoring/dashboard.json"))
	Expect(err).NotTo(HaveOccurred())
	Expect(json.Unmarshal(text, &dashboard)).To(Succeed())
	for _, panel := range dashboard.Panels {
		Expect(panel.Targets).NotTo(BeEmpty())
		for _, target := range panel.Targets {
			queries = append(queries, strings.NewReplacer("$instance", ".*", "$vm", ".*", "$__rate_interval", "5m").Replace(target.Expr))
		}
	}
	return queries
}

// answered returns the values in Prometheus's answer to a query.
func answered(text string) (values []string) {
	GinkgoHelper()
	var answer struct {
		Data struct {
			Result []struct{ Value [2]json.Number }
		}
	}
	Expect(json.Unmarshal([]byte(strings.ReplaceAll(text, `"NaN"`, "null")), &answer)).To(Succeed(), text)
	for _, series := range answer.Data.Result {
		if series.Value[1] != "" {
			values = append(values, string(series.Value[1]))
		}
	}
	return values
}

var _ = Describe("live --listen", func() {
	It("is scraped by Prometheus while guests start and stop, and answers every query of the dashboard", func() {
		first, files := kt.GuestCommand("amd64", "hypercall")
		second, more := kt.GuestCommand("amd64", "mmio-user")
		prometheus, err := exec.LookPath("prometheus")
		Expect(err).NotTo(HaveOccurred())
		rules := filepath.Join(kt.Root, "monitoring/alerts.yml")
		config := kt.WriteFile("prometheus.yml", fmt.Sprintf(prometheusConfig, rules))
		const calls = `kvmbench_hypercalls_total{vm="web"}`
		exact := map[string]string{
			"sum(max_over_time(" + calls + "[1h]) - min_over_time(" + calls + "[1h]) > 0)": "300",
			`count(count by (vm) (last_over_time(kvmbench_exits_total[1h])))`:              "5",
			`absent({vm!=""})`:                               "1",
			`min_over_time(up[1h])`:                          "1",
			`kvmbench_info{method="bpf"}`:                    "1",
			`sum(kvmbench_losses_total{kind!="unfinished"})`: "0",
		}
		queries := dashboardQueries()
		for query := range exact {
			queries = append(queries, query)
		}
		var asking strings.Builder
		for i, query := range queries {
			fmt.Fprintf(&asking, "echo == %d; api 'query?query=%s'\n", i, url.QueryEscape(query))
		}
		parts := kt.Sections(kt.InLab("amd64", exporterHelpers+fmt.Sprintf(`
api() { wget -qO- "http://127.0.0.1:9090/api/v1/$1"; echo; }
scraped() { until api "query?query=$1" 2>/dev/null | grep -q value; do sleep 1; done; sleep 2; }
kvmbench live --listen 127.0.0.1:9477 2>live.err & live=$!
await live.err 'Serving\|kvmbench:'; cat live.err >&2
echo == taken; kvmbench live --listen 127.0.0.1:9477 2>&1 || echo status $?
%[1]s --config.file=%[2]s --web.listen-address=127.0.0.1:9090 --storage.tsdb.path=data --log.level=warn &
scraped up
guest web %[3]s -name guest=web,debug-threads=on
guest db %[4]s -name 'guest=db "1"'
scraped kvmbench_vms==2
work web '\003'; work db '\002'; sleep 2
echo == metrics; metrics
kill $web $db; wait $web $db || true
for n in 1 2 3; do guest brief %[4]s -name brief$n; kill -KILL $brief; wait $brief || true; done
scraped kvmbench_vms==0; sleep 5
%[5]s
echo == rules; api rules
echo == after; metrics
echo == stopped; kill $live; wait $live; cat live.err
`, prometheus, config, first, second, &asking), lab.Config{Files: append(append(files, more...), prometheus, config, rules)}))

		for i, query := range queries {
			values := answered(parts[fmt.Sprint(i)])
			Expect(values).NotTo(BeEmpty(), query)
			if exact[query] != "" {
				Expect(values).To(ConsistOf(exact[query]), query)
			}
		}
		check := exec.Command("promtool", "check", "metrics")
		check.Stdin = strings.NewReader(parts["metrics"] + "\n")
		Expect(kt.Finish(check)).To(gexec.Exit(0))
		Expect(testkit.ReadMetrics(parts["metrics"] + "\n")).To(HaveKeyWithValue(`kvmbench_vmm_exits_total{reason="npf",vm="db \"1\""}`, BeNumerically(">=", 824)))
		Expect(parts["after"]).To(And(ContainSubstring("kvmbench_vms 0"), Not(ContainSubstring(`vm="`))))
		Expect(strings.Count(parts["rules"], `"health":"ok"`)).To(Equal(5))
		Expect(parts["taken"]).To(And(ContainSubstring("address already in use"), ContainSubstring("status 2")))
		Expect(parts["stopped"]).To(Equal("Serving http://127.0.0.1:9477/metrics, captured through bpf.\n"))
	})

	// The lab has an init of its own, so systemd runs as root's service manager.
	It("runs under its systemd unit, and lacks something without any one of its capabilities", func() {
		command, files := kt.GuestCommand("amd64", "cpuid")
		unit := filepath.Join(kt.Root, "monitoring/kvmbench-exporter.service")
		systemctl, err := exec.LookPath("systemctl")
		Expect(err).NotTo(HaveOccurred())
		const systemd = "/lib/systemd/systemd"
		parts := kt.Sections(kt.InLab("amd64", exporterHelpers+fmt.Sprintf(`
export XDG_RUNTIME_DIR=/run/user/0 SYSTEMD_UNIT_PATH=/run/units SYSTEMD_LOG_TARGET=console
mkdir -p $XDG_RUNTIME_DIR /run/systemd/system /run/units /var/tmp /etc /dev/pts /dev/shm; mount -t cgroup2 none /sys/fs/cgroup
(cd /run/systemd; mkdir -p inaccessible/dir; : >inaccessible/reg; mknod inaccessible/chr c 0 0) # PID 1 makes these.
echo root:x:0:0::/tmp:/bin/sh >/etc/passwd; echo root:x:0: >/etc/group
for target in default basic; do echo '[Unit]' >/run/units/$target.target; done
%[1]s --user >&2 &
ctl() { %[2]s --user "$@"; }
until ctl daemon-reload 2>/dev/null; do kill -0 $!; sleep 0.2; done
start() {
	echo == $1; ctl stop exporter 2>/dev/null || true; : >log
	sed "$2; s|^\[Service\]|&\nStandardError=append:/tmp/log|" %[3]s >/run/units/exporter.service
	ctl daemon-reload; ctl start exporter
	until grep -q . log; do ctl is-active -q exporter || grep -q . log || ctl status exporter >&2; sleep 0.1; done; cat log
}
echo == paranoid; cat /proc/sys/kernel/perf_event_paranoid
start shipped 's/^$//'
guest vm %[4]s -name guest=web; work vm '\003'
echo == metrics; metrics
echo == status; cat /proc/$(ctl show -P MainPID exporter)/task/*/status | grep '^Uid\|^Cap[PEA]\|^Seccomp:' | sort -u
start 'no CAP_SYS_ADMIN' /=CAP_SYS_ADMIN/d
echo 2 >/proc/sys/kernel/perf_event_paranoid
start 'less paranoid' /=CAP_SYS_ADMIN/d; metrics | grep ^kvmbench_info
for name in CAP_BPF CAP_PERFMON CAP_DAC_READ_SEARCH; do start "no $name" "/=CAP_SYS_ADMIN/d; s/$name//"; done
`, systemd, systemctl, unit, command), lab.Config{Files: append(files, systemd, systemctl, unit)}))
		Expect(parts["paranoid"]).To(Equal("3"))
		Expect(parts["shipped"]).To(HavePrefix("Serving"))
		Expect(testkit.ReadMetrics(parts["metrics"] + "\n")).To(HaveKeyWithValue(`kvmbench_exits_total{idle="false",reason="cpuid",vm="web"}`, BeNumerically(">=", 924)))
		Expect(parts["status"]).To(MatchRegexp(`^CapAmb:\t0+\nCapEff:\t0000008000000000\nCapPrm:\t0000008000000000\nSeccomp:\t2\nUid:\t[1-9]\d+\t.*$`))
		Expect(parts["less paranoid"]).To(And(HavePrefix("Serving"), ContainSubstring(`method="bpf"`)))
		for name, advice := range map[string]string{"CAP_SYS_ADMIN": "CAP_SYS_ADMIN", "CAP_BPF": "CAP_BPF", "CAP_PERFMON": "CAP_PERFMON", "CAP_DAC_READ_SEARCH": "tracefs"} {
			Expect(parts["no "+name]).To(And(HavePrefix("kvmbench:"), ContainSubstring(advice)), name)
		}
	})
})
