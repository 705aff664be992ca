package profiler

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"iter"
)

// Block is instructions that the emulator translated together. It is entered
// only at the first, and only the last can be a branch. Like the stream, it holds
// two addresses and a count of 8 bytes each, and then each instruction's size and bytes.
type Block []byte

const headSize = 24

var order = binary.NativeEndian

// OneInstruction returns the block that holds only the given one.
func OneInstruction(address, memory uint64, code string) Block {
	head := order.AppendUint64(order.AppendUint64(order.AppendUint64(nil, address), memory), 1)
	return append(append(head, byte(len(code))), code...)
}

// Address returns the virtual address at which it was translated.
func (b Block) Address() uint64 { return order.Uint64(b) }

// Memory returns where the emulator keeps it, which stands for its physical address.
func (b Block) Memory() uint64 { return order.Uint64(b[8:]) }

// Instructions yields each instruction's bytes.
func (b Block) Instructions() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := b[headSize:]; len(rest) > 0 && yield(rest[1:1+int(rest[0])]); {
			rest = rest[1+int(rest[0]):]
		}
	}
}

// Listener is told what the plug-in saw, in order.
type Listener interface {
	// Ran says that a block began to run. Blocks are numbered from 0.
	Ran(number int, b Block)
	// LeftEarly says that the block which ran last did not reach its last
	// instruction, because of a fault, an exit or an access to a device.
	LeftEarly()
	// Forgotten says that the emulator dropped every block, and numbers them anew.
	Forgotten()
	// Switched says that the blocks which follow run on another CPU. The first run on CPU 0.
	Switched(cpu int)
}

// The words of the stream that are not the number of a block.
const (
	translated = 1<<32 - 1 - iota
	leftEarly
	forgotten
	switched
)

var errGarbled = errors.New("the plug-in's stream is garbled")

// readBlocks tells a listener of the stream's events until the stream ends.
func readBlocks(stream io.Reader, l Listener) error {
	in := bufio.NewReaderSize(stream, 1<<16)
	var blocks []Block
	var scratch []byte
	for {
		words, err := in.Peek(max(4, in.Buffered()))
		if err != nil {
			return err
		}
		at := 0
		for ; at+8 <= len(words) && int(order.Uint32(words[at:])) < len(blocks); at += 4 { // Nearly all words are of this kind.
			number := int(order.Uint32(words[at:]))
			l.Ran(number, blocks[number])
		}
		word := order.Uint32(words[at:])
		_, _ = in.Discard(at + 4) // They were just seen.
		switch {
		case int(word) < len(blocks):
			l.Ran(int(word), blocks[word])
		case word == leftEarly:
			l.LeftEarly()
		case word == forgotten:
			blocks = nil
			l.Forgotten()
		case word == switched:
			var cpu uint32
			if err := binary.Read(in, order, &cpu); err != nil {
				return err
			}
			l.Switched(int(cpu))
		case word == translated:
			scratch, err = appendBlock(scratch[:0], in)
			if err != nil {
				return err
			}
			blocks = append(blocks, append(Block(nil), scratch...))
		default:
			return errGarbled
		}
	}
}

func appendBlock(block []byte, in *bufio.Reader) ([]byte, error) {
	take := func(size int) error {
		data, err := in.Peek(size)
		block = append(block, data...)
		_, _ = in.Discard(len(data)) // They were just seen.
		return err
	}
	if err := take(headSize); err != nil {
		return nil, err
	}
	for range order.Uint64(block[16:]) {
		size, err := in.Peek(1)
		if err == nil {
			err = take(1 + int(size[0]))
		}
		if err != nil {
			return nil, err
		}
	}
	return block, nil
}
