package parquet

import (
	"encoding/binary"
	"math/bits"

	"github.com/weirdb/weir/frame"
)

// A hybrid decodes Parquet's mix of repeated and bit-packed runs, which holds dictionary codes,
// definition levels and booleans. A copy of it goes on from the same place.
type hybrid struct {
	// data is followed by padding.
	data []byte
	// next is the offset of the next run.
	next  int
	width int
	// limit is above every valid value.
	limit uint32
	// done counts the values that were read or skipped.
	done int

	// The current run has left values: from bit on if it is packed, else repeats of value.
	left   int
	packed bool
	bit    int
	value  uint32
}

// packedBits returns a decoder for bits that have no run header.
func packedBits(data []byte) hybrid {
	return hybrid{data: data, next: len(data), width: 1, limit: 2, left: 8 * len(data), packed: true}
}

func errValuesEnd() error { return corrupt("a page has fewer values than its header says") }
func errBadCode() error   { return corrupt("a dictionary code or level is out of range") }

// startRun moves to the next run that is not empty.
func (h *hybrid) startRun() error {
	for h.left == 0 {
		head, n := binary.Uvarint(h.data[h.next:])
		if n <= 0 || head >= 1<<33 {
			return errValuesEnd()
		}
		h.next += n
		count, available := int(head>>1), len(h.data)-h.next
		if h.packed = head&1 != 0; h.packed {
			size := count * h.width
			if h.left, h.bit = 8*count, 8*h.next; size > available {
				h.left, size = 8*available/h.width, available // the last run need not be padded
			}
			h.next += size
			continue
		}
		size := (h.width + 7) / 8
		if size > available {
			return errValuesEnd()
		}
		h.left, h.value = count, uint32(bitsAt(h.padded(), 8*h.next, 8*size))
		if h.next += size; h.value >= h.limit && count > 0 {
			return errBadCode()
		}
	}
	return nil
}

func (h *hybrid) padded() []byte { return h.data[:cap(h.data)] }

func (h *hybrid) consume(n int) {
	h.left, h.bit, h.done = h.left-n, h.bit+n*h.width, h.done+n
}

// bitsAt returns up to 56 bits of padded data.
func bitsAt(data []byte, bit, width int) uint64 {
	return binary.LittleEndian.Uint64(data[bit>>3:]) >> (bit & 7) & (1<<(width&63) - 1)
}

func (h *hybrid) skip(n int) error {
	for n > 0 {
		if err := h.startRun(); err != nil {
			return err
		}
		step := min(n, h.left)
		h.consume(step)
		n -= step
	}
	return nil
}

// read fills dst with the next values.
func (h *hybrid) read(dst []int32) error {
	for len(dst) > 0 {
		if err := h.startRun(); err != nil {
			return err
		}
		n := min(len(dst), h.left)
		if !h.packed {
			repeat(dst[:n], int32(h.value))
		} else if unpack(dst[:n], h.padded(), h.bit, h.width) >= h.limit {
			return errBadCode()
		}
		h.consume(n)
		dst = dst[n:]
	}
	return nil
}

func repeat(dst []int32, value int32) {
	const seed = 32
	for i := range dst[:min(len(dst), seed)] {
		dst[i] = value
	}
	for done := seed; done < len(dst); done *= 2 {
		copy(dst[done:], dst[:done])
	}
}

// pick writes the values at the given distances from here, which ascend, and stops at or before the last.
func (h *hybrid) pick(dst, picks []int32) error {
	data, origin, largest := h.padded(), h.done, uint32(0)
	for i := 0; i < len(picks); {
		if err := h.startRun(); err != nil {
			return err
		}
		first := h.done - origin
		for ; i < len(picks) && int(picks[i])-first < h.left; i++ {
			value := h.value
			if h.packed {
				value = uint32(bitsAt(data, h.bit+(int(picks[i])-first)*h.width, h.width))
			}
			dst[i], largest = int32(value), max(largest, value)
		}
		if i < len(picks) {
			h.consume(h.left)
		}
	}
	if largest >= h.limit {
		return errBadCode()
	}
	return nil
}

// readBits writes the next n values of width 1 to dst, and returns how many are set.
// If all are, it may leave dst as it is.
func (h *hybrid) readBits(dst frame.Bitmap, n int) (set int, err error) {
	if err := h.startRun(); err != nil {
		return 0, err
	}
	if !h.packed && h.value == 1 && h.left >= n {
		h.consume(n)
		return n, nil
	}
	clear(dst[:(n+63)/64])
	for row := 0; row < n; {
		if err := h.startRun(); err != nil {
			return 0, err
		}
		step := min(n-row, h.left, 32-row&31)
		word := (1<<step - 1) * uint64(h.value)
		if h.packed {
			word = bitsAt(h.padded(), h.bit, step)
		}
		dst[row>>6] |= word << (row & 63)
		set += bits.OnesCount64(word)
		h.consume(step)
		row += step
	}
	return set, nil
}

// unpackGo fills dst with values of up to 32 bits that start at a bit of padded src, and returns the largest.
func unpackGo(dst []int32, src []byte, bit, width int) (largest uint32) {
	for i := range dst {
		value := uint32(bitsAt(src, bit+i*width, width))
		dst[i], largest = int32(value), max(largest, value)
	}
	return largest
}
