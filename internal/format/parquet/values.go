package parquet

import (
	"encoding/binary"
	"math"

	"github.com/weirdb/weir/internal/kernel"
)

// A valueDecoder reads the physical values of a page that is not dictionary-encoded, in order.
type valueDecoder struct {
	column   *column
	encoding encoding
	// data is followed by padding. next is an offset in it, or a count of values for BYTE_STREAM_SPLIT.
	data []byte
	next int

	// stream, if set, has the rest of the page, of which data is a window.
	stream *pageStream

	booleans hybrid
	// deltas holds integers, or the lengths of strings or of their suffixes.
	deltas, prefixes delta
	// previous is the last value of a DELTA_BYTE_ARRAY page so far. It lies in built.
	previous []byte

	// scratch has room for an extent for each row of a batch.
	scratch []byte
	// built holds values that have to be put together, and text those of UUIDs.
	built, text buffer
}

func (d *valueDecoder) open(c *column, e encoding, data []byte) (err error) {
	d.column, d.encoding, d.data, d.next, d.previous, d.stream = c, e, data, 0, nil, nil
	switch {
	case c.physical == physBoolean && e == encPlain:
		d.booleans = packedBits(data)
	case c.physical == physBoolean && e == encRLE:
		data, _, err = cutPrefixed(data)
		d.booleans = hybrid{data: data, width: 1, limit: 2}
	case e == encPlain, e == encStreamSplit && c.stride > 0 && c.physical != physBoolean:
	case e == encDelta && (c.physical == physInt32 || c.physical == physInt64):
		err = d.deltas.open(data)
	case e == encDeltaLength && c.physical == physByteArray:
		err = d.openLengths(&d.deltas)
	case e == encDeltaBytes && c.physical >= physByteArray:
		if err = d.openLengths(&d.prefixes); err == nil {
			err = d.openLengths(&d.deltas)
		}
	default:
		err = unsupported("encoding %d for physical type %d", e, c.physical)
	}
	return err
}

// openLengths gives the integers at the front of the data to lengths.
func (d *valueDecoder) openLengths(lengths *delta) (err error) {
	if err = lengths.open(d.data); err == nil {
		d.data, err = lengths.rest()
	}
	return err
}

// cutPrefixed splits off the bytes whose length is at the front of data.
func cutPrefixed(data []byte) (front, rest []byte, err error) {
	if len(data) < 4 || int(binary.LittleEndian.Uint32(data)) > len(data)-4 {
		return nil, nil, errValuesEnd()
	}
	end := 4 + int(binary.LittleEndian.Uint32(data))
	return data[4:end], data[end:], nil
}

// take returns the next n > 0 values, at most a batch. They are valid until the next call.
func (d *valueDecoder) take(n int) (run, error) {
	values, err := d.takePhysical(n)
	if err != nil || d.column.conversion != fromUUID {
		return values, err
	}
	text, err := d.text.get(n * uuidTextBytes)
	if err != nil {
		return run{}, err
	}
	return formatUUIDs(text, values.data), nil
}

func (d *valueDecoder) takePhysical(n int) (run, error) {
	if d.stream != nil {
		return d.takeStreamed(n)
	}
	return d.takeHeld(n)
}

func (d *valueDecoder) takeHeld(n int) (run, error) {
	stride := d.column.stride
	switch {
	case d.column.physical == physBoolean:
		return run{data: d.scratch[:4*n], stride: 4}, d.booleans.read(kernel.As[int32](d.scratch)[:n])
	case d.encoding == encDelta && stride == 4:
		return run{data: d.scratch[:4*n], stride: 4}, readDeltas(&d.deltas, kernel.As[int32](d.scratch)[:n])
	case d.encoding == encDelta:
		return run{data: d.scratch[:8*n], stride: 8}, readDeltas(&d.deltas, kernel.As[int64](d.scratch)[:n])
	case d.encoding == encDeltaLength:
		return d.takeByLengths(n)
	case d.encoding == encDeltaBytes:
		return d.takeByPrefixes(n)
	case d.encoding == encStreamSplit:
		return d.takeStreams(n)
	case stride == 0:
		return d.takeStrings(n)
	case n*stride > len(d.data)-d.next:
		return run{}, errValuesEnd()
	}
	d.next += n * stride
	return run{data: d.data[d.next-n*stride : d.next], stride: stride}, nil
}

func (d *valueDecoder) takeStrings(n int) (run, error) {
	extents := kernel.As[extent](d.scratch)[:n]
	data, next, end := d.data[:cap(d.data)], d.next, len(d.data)
	for i := range extents {
		length := binary.LittleEndian.Uint32(data[next:])
		extents[i] = extent{start: uint32(next + 4), length: length}
		if next += 4 + int(length); next > end {
			return run{}, errValuesEnd()
		}
	}
	d.next = next
	return run{data: d.data, extents: extents}, nil
}

// lengths reads n lengths into the upper half of the scratch, where writing extents in order does not overtake them.
func (d *valueDecoder) lengths(n int) ([]int32, error) {
	lengths := kernel.As[int32](d.scratch)[n : 2*n]
	return lengths, readDeltas(&d.deltas, lengths)
}

func (d *valueDecoder) takeByLengths(n int) (run, error) {
	lengths, err := d.lengths(n)
	if err != nil {
		return run{}, err
	}
	extents := kernel.As[extent](d.scratch)[:n]
	for i, length := range lengths {
		extents[i] = extent{start: uint32(d.next), length: uint32(length)}
		if d.next += int(uint32(length)); d.next > len(d.data) {
			return run{}, errValuesEnd()
		}
	}
	return run{data: d.data, extents: extents}, nil
}

// takeByPrefixes builds values that each start with a part of the one before.
func (d *valueDecoder) takeByPrefixes(n int) (run, error) {
	suffixes, err := d.takeByLengths(n)
	if err != nil {
		return run{}, err
	}
	prefixes := d.built.memory.integers[:n]
	if err := readDeltas(&d.prefixes, prefixes); err != nil {
		return run{}, err
	}
	stride, size, length := d.column.stride, len(d.previous), len(d.previous)
	for i, prefix := range prefixes {
		suffix := int(suffixes.extents[i].length)
		if prefix < 0 || int(prefix) > length || stride > 0 && int(prefix)+suffix != stride {
			return run{}, errBadDelta()
		}
		if length = int(prefix) + suffix; suffix > 0 || stride > 0 {
			size += length
		}
	}
	if size > math.MaxInt32 {
		return run{}, unsupported("a batch of DELTA_BYTE_ARRAY values of %d bytes", size)
	}
	built, err := d.built.getKeeping(size, d.previous)
	if err != nil {
		return run{}, err
	}
	first := len(d.previous)
	last, end := extent{length: uint32(first)}, first
	for i, prefix := range prefixes {
		suffix := suffixes.value(int32(i))
		// A value that adds nothing shares the bytes of the one before.
		if len(suffix) > 0 || stride > 0 {
			copy(built[end:], built[last.start:][:prefix])
			copy(built[end+int(prefix):], suffix)
			last.start, end = uint32(end), end+int(prefix)+len(suffix)
		}
		last.length = uint32(int(prefix) + len(suffix))
		suffixes.extents[i] = last
	}
	if d.previous = built[last.start:][:last.length]; stride > 0 {
		return run{data: built[first:], stride: stride}, nil
	}
	return run{data: built, extents: suffixes.extents}, nil
}

// takeStreams interleaves BYTE_STREAM_SPLIT's streams, one for each byte of a value.
func (d *valueDecoder) takeStreams(n int) (run, error) {
	stride := d.column.stride
	count := len(d.data) / stride
	if d.next+n > count || count*stride != len(d.data) {
		return run{}, errValuesEnd()
	}
	built, err := d.built.get(n * stride)
	if err != nil {
		return run{}, err
	}
	for stream := range stride {
		for i, b := range d.data[stream*count+d.next:][:n] {
			built[i*stride+stream] = b
		}
	}
	d.next += n
	return run{data: built, stride: stride}, nil
}
