package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"

	"github.com/kvmbench/kvmbench/internal/base/self"
)

const asProgram self.Role = "kvmbench-under-test"

func init() {
	if asProgram.Playing() {
		os.Exit(Main())
	}
}

var _ = Describe("the process", func() {
	program := func(line string) *exec.Cmd {
		path, err := os.Executable()
		Expect(err).NotTo(HaveOccurred())
		return &exec.Cmd{Path: path, Args: append([]string{string(asProgram)}, strings.Fields(line)...)}
	}
	BeforeEach(func() {
		GinkgoT().Chdir(GinkgoT().TempDir())
		writeNight("a.json", 0)
		Expect(os.WriteFile("plan.yaml", []byte("hosts: [amd64]"), 0o666)).To(Succeed())
	})

	DescribeTable("ends at one signal, although its input never comes", func(line string, signal syscall.Signal) {
		Expect(syscall.Mkfifo("pipe", 0o600)).To(Succeed())
		session, err := gexec.Start(program(line), nil, nil)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(func() { session.Kill() })
		writer, err := os.OpenFile("pipe", os.O_WRONLY, 0) // This waits for the command to open it.
		Expect(err).NotTo(HaveOccurred())
		defer writer.Close()
		Eventually(session.Signal(signal), 30*time.Second).Should(gexec.Exit(2))
		Expect(session.Err).To(gbytes.Say("interrupted"))
	},
		Entry(nil, "compare a.json pipe", syscall.SIGINT), Entry(nil, "baseline save pipe", syscall.SIGTERM),
		Entry(nil, "qualify pipe", syscall.SIGHUP), Entry(nil, "run --workload-file pipe", syscall.SIGTERM))

	It("takes a pipe for report's input, however late, and refuses an empty one", func() {
		writeNight("kvmbench-record.json", 0)
		reader, writer, err := os.Pipe()
		Expect(err).NotTo(HaveOccurred())
		defer reader.Close()
		cmd := program("report")
		cmd.Stdin = reader
		session, err := gexec.Start(cmd, nil, nil)
		Expect(err).NotTo(HaveOccurred())
		Consistently(session, 2500*time.Millisecond).ShouldNot(gexec.Exit())
		Expect(writer.Close()).To(Succeed())
		Eventually(session, 30*time.Second).Should(gexec.Exit(2))
		Expect(session.Err).To(gbytes.Say("standard input is empty"))
	})

	DescribeTable("fails when its output cannot be written", func(line string) {
		full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
		Expect(err).NotTo(HaveOccurred())
		defer full.Close()
		cmd, said := program(line), gbytes.NewBuffer()
		cmd.Stdout, cmd.Stderr = full, said
		Expect(cmd.Run()).To(MatchError("exit status 2"))
		Expect(said).To(gbytes.Say("cannot write the output: no space left"))
	},
		Entry(nil, "qualify -n plan.yaml"), Entry(nil, "--help"), Entry(nil, "--version"), Entry(nil, "completion bash"),
		Entry(nil, "list"), Entry(nil, "report a.json"), Entry(nil, "compare a.json a.json"))

	It("stops, and removes its scratch folder, when its pipe is closed", func() {
		reader, writer, err := os.Pipe()
		Expect(err).NotTo(HaveOccurred())
		defer writer.Close()
		Expect(reader.Close()).To(Succeed())
		scratch := GinkgoT().TempDir()
		// Fetching the kernel would never end by itself.
		Expect(os.WriteFile("apt-get", []byte("#!/bin/sh\nexec /bin/sleep 600"), 0o755)).To(Succeed())
		here, _ := os.Getwd()
		cmd := program("run cpuid --lab=amd64")
		cmd.Env, cmd.Stderr = []string{"TMPDIR=" + scratch, "KVMBENCH_CACHE=cache", "PATH=" + here}, writer
		Expect(cmd.Run()).To(MatchError(fmt.Sprint("exit status ", closedPipe)))
		Expect(os.ReadDir(scratch)).To(BeEmpty())
		cmd = program("report a.json")
		cmd.Stdout = writer
		Expect(cmd.Run()).To(MatchError(fmt.Sprint("exit status ", closedPipe)))
	})

	DescribeTable("prints no control characters in JSON", func(line string) {
		data, err := os.ReadFile("a.json")
		Expect(err).NotTo(HaveOccurred())
		Expect(os.WriteFile("a.json", []byte(strings.ReplaceAll(string(data), `"cpuid"`, `"cpu\u009b\u007fid"`)), 0o666)).To(Succeed())
		Expect(execute(nil, "baseline", "save", "a.json", "--name=a")).Error().NotTo(HaveOccurred())
		out, _ := execute(nil, strings.Fields(line)...) // The verdict is beside the point.
		Expect(out).To(And(ContainSubstring(`cpu\u009b\u007fid`), Not(MatchRegexp(`[\x7f-\x9f]`))))
	}, Entry(nil, "report a.json --format=json"), Entry(nil, "compare a.json a.json --format=json"), Entry(nil, "baseline show a --json"))
})

var _ = It("run keeps every earlier console log, also one behind a link", func() {
	GinkgoT().Chdir(GinkgoT().TempDir())
	Expect(os.Symlink("real.log", "link.log")).To(Succeed())
	for _, earlier := range []string{"first", "", "second"} {
		Expect(os.WriteFile("real.log", []byte(earlier), 0o600)).To(Succeed())
		Expect(kvmbench("run no-such-workload --console-log link.log")).Error().To(MatchError(ContainSubstring("no-such-workload")))
	}
	Expect(filepath.Glob("*")).To(Equal([]string{"link.log", "real.log", "real.log.1", "real.log.2"}))
	Expect(os.ReadFile("real.log.1")).To(BeEquivalentTo("first"))
	Expect(os.ReadFile("real.log.2")).To(BeEquivalentTo("second"))
	Expect(os.Stat("real.log.2")).To(HaveField("Mode()", os.FileMode(0o600)))
})
