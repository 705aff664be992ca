package tracefmt_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kvmbench/kvmbench/internal/arch"
	"github.com/kvmbench/kvmbench/internal/testkit"
	"github.com/kvmbench/kvmbench/internal/trace/tracefmt"
)

var _ = DescribeTable("Intel's exception is named from the exit's own fields", func(values testkit.EventValues, name string, more ...string) {
	format := testkit.EventFormat(1, "kvm_exit", append([]string{"exit_reason:4", "guest_rip:8", "isa:4", "info2:8"}, more...)...)
	decoder, raw := tracefmt.NewDecoder(tracefmt.Native, []tracefmt.Format{format}), testkit.RawEvent(tracefmt.Native, format, 7, values)
	var events [2]arch.Event
	Expect(decoder.Decode(&tracefmt.Sample{Raw: raw}, &events)).To(Equal(2))
	event := events[1]
	Expect(event.Kind).To(Equal(arch.Refine))
	Expect(event.Set.Name(event.Code)).To(Equal(name))
},
	Entry(nil, testkit.EventValues{"isa": 1, "info2": 0x80000020, "intr_info": 0x80000b0d}, "EXCEPTION_NMI GP", "intr_info:4"),
	Entry(nil, testkit.EventValues{"isa": 1, "info2": 0x80000202}, "EXCEPTION_NMI NMI"),
	Entry(nil, testkit.EventValues{"isa": 1}, "EXCEPTION_NMI"))
