package smallvmm

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kvmbench/kvmbench/internal/base/self"
	"github.com/kvmbench/kvmbench/internal/vm/catalog"
)

// During package initialization the goroutine is locked to the first thread, so
// the vCPU's thread has the id of the process.
func init() {
	if len(os.Args) != 3 || os.Args[1] != Word {
		return
	}
	defer func() {
		switch cause := recover().(type) {
		case lack:
			fmt.Println(Made + catalog.Lacks + string(cause))
		default:
			fmt.Println("kvmbench's small VMM:", cause)
		}
		os.Exit(2)
	}()
	start(os.Args[2]).run()
}

// vmm runs one guest. Only its first vCPU may ask anything.
type vmm struct {
	*machine
	workload catalog.Workload
	// others are the ids of the threads that work beside the first vCPU, and spare is memory that only makes the VM large.
	others string
	spare  []byte
	// answers are given to the guest's first questions. Then each question calls step.
	answers []uint32
	step    func() uint32
	line    []byte
	// observed is true once the guest has timed its round trip.
	observed bool
	figures
}

// load makes a VM that holds a guest, and has no vCPU yet.
func load(guest string) *vmm {
	image, err := catalog.Image(runtime.GOARCH, guest)
	check("finding the guest", err)
	kvm, err := unix.Open("/dev/kvm", unix.O_RDWR, 0)
	check("opening /dev/kvm", err)
	ram := anonymous(ramSize, unix.MADV_NOHUGEPAGE)
	copy(ram[host.image:], image)
	v := &vmm{machine: newMachine(fd(kvm), ram), line: make([]byte, 0, 1024)}
	v.furnish()
	return v
}

func start(name string) *vmm {
	debug.SetGCPercent(-1)
	w := catalog.Shipped(name)
	if w == nil || jobs[w.Base()] == nil {
		panic(fmt.Errorf("it has no workload %q", name))
	}
	v := load(w.Guest)
	v.workload, v.answers = *w, w.On[runtime.GOARCH].Answers
	v.grow()
	jobs[w.Base()](v)
	quieten()
	fmt.Println(Made + v.others)
	input()
	return v
}

// Inner makes a VM in this process, for a Linux guest that is a hypervisor. It returns
// what runs that VM's guest until it next asks, and with faults first takes its page away.
func Inner(faults bool) (step func() error, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	v := load("inner")
	job := alone
	if runtime.GOARCH == "amd64" && features(v.kvm).leaf(1).ecx&hasXSAVE != 0 { // Linux turns it off under QEMU 7.2's SVM.
		job = xsave
	}
	job(v)
	return func() error {
		if faults {
			_, _, _ = unix.RawSyscall(unix.SYS_MADVISE, uintptr(address(v.ram[3<<20:])), uintptr(pageSize), unix.MADV_DONTNEED) // The memory is mapped.
		}
		v.vcpus[0].call(runVCPU, 0)
		if reason := *at[uint32](v.shared[0], exitReason); reason != exitPort && reason != exitHcall {
			return fmt.Errorf("its own guest stopped with the exit reason %d", reason)
		}
		return nil
	}, nil
}

// quieten keeps Go's runtime from interrupting the vCPU. Without the privilege to put
// off its other threads' timers, they wake a hundred times a second, on other CPUs.
func quieten() {
	blockPreemption()
	_ = self.DelayTimers(time.Hour)
	pause(20 * time.Millisecond) // The timers that are already set run out.
}

func blockPreemption() {
	check("blocking signals", unix.PthreadSigmask(unix.SIG_BLOCK, &unix.Sigset_t{Val: [16]uint64{1 << (unix.SIGURG - 1)}}, nil))
}

func pause(length time.Duration) {
	left := unix.NsecToTimespec(int64(length))
	for errors.Is(unix.Nanosleep(&left, &left), unix.EINTR) {
	}
}

// input waits for a byte from the host, and then for the threads that sent and received it
// to go back to sleep. Otherwise they would take turns with the workload on a lab's CPU.
func input() byte {
	var one [1]byte
	_, err := os.Stdin.Read(one[:])
	check("reading the console", err)
	pause(20 * time.Millisecond)
	return one[0]
}

// Why KVM_RUN returns, and where struct kvm_run has that and its details.
const (
	exitPort, exitMMIO, exitShutdown, exitHcall = 2, 6, 8, 19

	immediateExit, exitReason, exitDetails = 1, 8, 32
)

// The guests' devices, as runtime.inc and small.inc use them.
const (
	pcData, pcStatus, pcQuestion, pcDoorbell  = 0x3f8, 0x3fd, 0x5f2, 0x5f4
	virtData, virtQuestion, virtDoorbell      = 0x09000000, 0x09100000, 0x09100008
	hcallGetChar, hcallPutChar, hcallQuestion = 0x54, 0x58, 0xf0f8
	hcallFailed                               = 0xf0fc
)

func (v *vmm) run() {
	vcpu, shared := v.vcpus[0], v.shared[0]
	for {
		vcpu.call(runVCPU, 0)
		switch reason := *at[uint32](shared, exitReason); reason {
		case exitPort:
			port := at[struct {
				out, _ uint8
				number uint16
				_      uint32
				data   uint64
			}](shared, exitDetails)
			v.access(uint64(port.number), port.out != 0, at[uint32](shared, int(port.data)))
		case exitMMIO:
			mmio := at[struct {
				address    uint64
				data, _, _ uint32
				out        bool
			}](shared, exitDetails)
			v.access(mmio.address, mmio.out, &mmio.data)
		case exitHcall:
			v.hcall(at[hcall](shared, exitDetails))
		case exitShutdown:
			panic("the guest shut down, as it does when an operation goes wrong")
		default:
			panic(fmt.Errorf("KVM could not run the guest (exit reason %d, detail %#x)", reason, *at[uint64](shared, exitDetails)))
		}
	}
}

// access plays a serial port whose input is always ready, since reading it waits.
func (v *vmm) access(address uint64, out bool, data *uint32) {
	switch serial := address == pcData || address == virtData; {
	case address == pcQuestion || address == virtQuestion:
		*data = v.answer()
	case serial && out:
		v.print(byte(*data))
	case serial:
		*data = uint32(v.request())
	case address == pcStatus:
		*data = 1
	default:
		*data = 0
	}
}

type hcall struct {
	number, status uint64
	values         [3]uint64
}

func (v *vmm) hcall(h *hcall) {
	h.status = 0
	switch h.number {
	case hcallQuestion:
		h.values[0] = uint64(v.answer())
	case hcallPutChar:
		v.print(byte(h.values[2] >> 56))
	case hcallFailed:
		panic("KVM refused one of the guest's hcalls")
	case hcallGetChar:
		h.values[0], h.values[1] = 1, uint64(v.request())<<56
	}
}

func (v *vmm) answer() uint32 {
	if len(v.answers) == 0 {
		return v.step()
	}
	next := v.answers[0]
	v.answers = v.answers[1:]
	return next
}

// request waits until the host asks for the window's operations.
func (v *vmm) request() byte {
	v.observed = true
	v.openStatistics(v.machine)
	return input()
}

// print passes the guest's lines on, with what only the VMM knows.
func (v *vmm) print(b byte) {
	if b != '\n' {
		v.line = append(v.line, b)
		return
	}
	line := v.line
	v.line = v.line[:0]
	if rest, ok := bytes.CutPrefix(line, []byte(catalog.Ready+" 0 ")); ok {
		line = fmt.Appendf(nil, "%s %x %s", catalog.Ready, 1000*v.vcpus[0].call(getTSCKilohertz, 0), rest)
	}
	_, _ = os.Stdout.Write(append(line, '\n')) // Nobody is left to tell.
	if count, done := bytes.CutPrefix(line, []byte(catalog.Finished+" ")); done {
		input() // The window is closed.
		ops, err := strconv.ParseUint(string(count), 16, 64)
		check("reading the guest's report", err)
		figures, err := json.Marshal(v.all(ops))
		check("writing the figures", err)
		fmt.Printf("%s%s\n", Figures, figures)
		os.Exit(0)
	}
}
