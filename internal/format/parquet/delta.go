package parquet

import "encoding/binary"

// A delta decodes DELTA_BINARY_PACKED integers, a few at a time. A copy of it goes on from the same place.
type delta struct {
	// data is followed by padding; next is the offset of the next block or miniblock.
	data []byte
	next int

	miniblocks, miniblockValues int
	// remaining counts the values not read yet. The first, which is in the header, is last until started is set.
	remaining int
	started   bool
	last      int64

	minDelta int64
	// widths are those of the block's miniblocks that are still to come.
	widths           []byte
	left, bit, width int
}

func errBadDelta() error { return corrupt("a delta-encoded page is invalid") }

func (d *delta) uvarint() (uint64, bool) {
	value, n := binary.Uvarint(d.data[d.next:])
	d.next += max(n, 0)
	return value, n > 0
}

func (d *delta) open(data []byte) error {
	const largestBlock = 1 << 30
	*d = delta{data: data}
	var head [4]uint64
	for i := range head {
		var ok bool
		if head[i], ok = d.uvarint(); !ok {
			return errBadDelta()
		}
	}
	block, miniblocks, count := head[0], head[1], head[2]
	if block == 0 || block > largestBlock || miniblocks == 0 || block%miniblocks != 0 || block/miniblocks%8 != 0 || count >= 1<<31 {
		return errBadDelta()
	}
	d.miniblocks, d.miniblockValues, d.remaining, d.last = int(miniblocks), int(block/miniblocks), int(count), unzigzag(head[3])
	return nil
}

func (d *delta) startMiniblock() error {
	if len(d.widths) == 0 {
		minDelta, ok := d.uvarint()
		if !ok || d.miniblocks > len(d.data)-d.next {
			return errBadDelta()
		}
		d.minDelta, d.widths = unzigzag(minDelta), d.data[d.next:][:d.miniblocks]
		d.next += d.miniblocks
	}
	d.width, d.widths = int(d.widths[0]), d.widths[1:]
	d.left, d.bit = min(d.miniblockValues, d.remaining), 8*d.next
	if d.width > 64 || d.bit+d.left*d.width > 8*len(d.data) {
		return errBadDelta()
	}
	d.next = min(d.next+d.miniblockValues/8*d.width, len(d.data))
	return nil
}

// rest returns the bytes after all values of a decoder that was just opened.
func (d *delta) rest() ([]byte, error) {
	ahead := *d
	for ahead.remaining--; ahead.remaining > 0; ahead.remaining -= ahead.left {
		if err := ahead.startMiniblock(); err != nil {
			return nil, err
		}
	}
	return d.data[ahead.next:], nil
}

// readDeltas fills dst with the next values. Sums wrap, as they did for the writer.
func readDeltas[T int32 | int64](d *delta, dst []T) error {
	if len(dst) > d.remaining {
		return errValuesEnd()
	}
	if !d.started && len(dst) > 0 {
		dst[0], dst, d.started = T(d.last), dst[1:], true
		d.remaining--
	}
	data := d.data[:cap(d.data)]
	for len(dst) > 0 {
		if d.left == 0 {
			if err := d.startMiniblock(); err != nil {
				return err
			}
		}
		n, last, bit, width, minDelta := min(len(dst), d.left), d.last, d.bit, d.width, d.minDelta
		for i := range dst[:n] {
			if width <= 56 {
				last += minDelta + int64(bitsAt(data, bit, width))
			} else {
				last += minDelta + int64(bitsAt(data, bit, 32)|bitsAt(data, bit+32, width-32)<<32)
			}
			dst[i] = T(last)
			bit += width
		}
		d.last, d.bit, d.left, d.remaining, dst = last, bit, d.left-n, d.remaining-n, dst[n:]
	}
	return nil
}
