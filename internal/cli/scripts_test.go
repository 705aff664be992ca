package cli_test

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kvmbench/kvmbench/internal/cli"
	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/result"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"kvmbench": func() {
		status := cli.Main()
		os.Stderr.WriteString("status " + strconv.Itoa(status) + "\n")
		os.Exit(status)
	}})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata", RequireExplicitExec: true, Setup: func(env *testscript.Env) error {
		env.Setenv("GIT_CEILING_DIRECTORIES", filepath.Dir(env.WorkDir))
		for name, cost := range map[string]float64{"good.json": 4000, "bad.json": 4300, "mailed.json": 4300} {
			r := testkit.Result(result.ClockInstructions, testkit.Loop("cpuid", 1, cost, testkit.Noise(0, 0)))
			r.Origin.Flags = []string{"--lab=amd64"}
			if name == "mailed.json" {
				r.Origin.Flags = []string{"--lab=amd64", "--qemu=./stub.sh"}
			}
			if err := r.WriteFile(filepath.Join(env.WorkDir, name)); err != nil {
				return err
			}
		}
		for name, frame := range map[string]string{"before.json": "1 900 1 kvm.ko kvm_cpuid", "after.json": "1 990 1 kvm.ko kvm_cpuid wrmsr=1"} {
			r := testkit.Result(result.ClockInstructions,
				testkit.Profiled("cpuid", "0 2000 1 kvm.ko vcpu_run", frame), testkit.Profiled("halt", "0 2000 1 kvm.ko vcpu_run"))
			if err := r.WriteFile(filepath.Join(env.WorkDir, name)); err != nil {
				return err
			}
		}
		return nil
	}})
}
