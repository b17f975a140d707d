package parquet

import "io"

// The wire types of Thrift's compact protocol.
const (
	wireTrue = iota + 1
	wireFalse
	wireByte
	wireInt16
	wireInt32
	wireInt64
	wireDouble
	wireBinary
	wireList
	wireSet
	wireMap
	wireStruct
	wireUUID
)

const maxThriftDepth = 32

// A thrift reads the compact protocol from a range of a file, through a window. It allocates nothing,
// so a footer of any size is never held whole. After an error it reads zeros, which end every loop.
type thrift struct {
	source io.ReaderAt
	// window holds the file's bytes from base on; its capacity is the size of a read.
	window    []byte
	pos       int
	base, end int64
	err       error
}

// A field is the cursor in a struct. Its zero value is before the first field.
type field struct {
	id   int
	wire byte
}

func (t *thrift) open(source io.ReaderAt, start, end int64) {
	*t = thrift{source: source, window: t.window[:0], base: start, end: end}
}

// follow makes t go on from where another is, whose window is no larger.
func (t *thrift) follow(other *thrift) {
	window := append(t.window[:0], other.window...)
	*t = *other
	t.window = window
}

func (t *thrift) offset() int64    { return t.base + int64(t.pos) }
func (t *thrift) remaining() int64 { return t.end - t.offset() }

func (t *thrift) fail(err error) {
	if t.err == nil {
		t.err = err
	}
	t.window, t.pos, t.end = t.window[:0], 0, t.base
}

// fill moves the window to the current offset, and reports whether it then holds n bytes.
func (t *thrift) fill(n int) bool {
	size := min(int64(cap(t.window)), t.remaining())
	if size < int64(n) {
		t.fail(corrupt("metadata ends early"))
		return false
	}
	t.base, t.pos, t.window = t.offset(), 0, t.window[:size]
	if err := readAt(t.source, t.window, t.base); err != nil {
		t.fail(err)
	}
	return t.err == nil
}

func (t *thrift) byte() byte {
	if t.pos >= len(t.window) && !t.fill(1) {
		return 0
	}
	t.pos++
	return t.window[t.pos-1]
}

func (t *thrift) uvarint() (value uint64) {
	for shift := 0; shift < 64; shift += 7 {
		var b byte
		if uint(t.pos) < uint(len(t.window)) {
			b = t.window[t.pos]
			t.pos++
		} else {
			b = t.byte()
		}
		if value |= uint64(b&0x7f) << shift; b < 0x80 {
			return value
		}
	}
	t.fail(corrupt("a number in the metadata is too long"))
	return 0
}

func unzigzag(u uint64) int64 { return int64(u>>1) ^ -int64(u&1) }

// next moves to the next field, whose value must then be read or skipped. It reports false at the struct's end.
func (t *thrift) next(f *field) bool {
	b := t.byte()
	if f.wire = b & 15; b >= 16 {
		f.id += int(b >> 4)
	} else if b != 0 {
		f.id = int(unzigzag(t.uvarint()))
	}
	return b != 0
}

func (t *thrift) expect(f field, wire byte) bool {
	if f.wire != wire {
		t.fail(corrupt("a metadata field has the wrong type"))
	}
	return t.err == nil
}

func (t *thrift) int(f field) int64 {
	if f.wire == wireByte {
		return int64(int8(t.byte()))
	}
	if f.wire < wireInt16 || f.wire > wireInt64 {
		t.expect(f, wireInt64)
	}
	return unzigzag(t.uvarint())
}

// count reads a number of things that take at least a byte each.
func (t *thrift) count() int {
	n := t.uvarint()
	if t.err != nil || n > uint64(t.remaining()) {
		t.fail(corrupt("a length in the metadata passes its end"))
		return 0
	}
	return int(n)
}

// binary returns up to limit bytes of a string, valid until the next read, and its whole length.
func (t *thrift) binary(f field, limit int) (prefix []byte, length int) {
	t.expect(f, wireBinary)
	length = t.count()
	n := min(length, limit)
	if n == 0 || t.pos+n > len(t.window) && !t.fill(n) {
		return nil, 0
	}
	prefix = t.window[t.pos : t.pos+n]
	t.pos += length
	return prefix, length
}

// list returns a list's length, and a field that stands for each element.
func (t *thrift) list(f field) (n int, element field) {
	if f.wire != wireSet {
		t.expect(f, wireList)
	}
	b := t.byte()
	if n = int(b >> 4); n == 15 {
		n = t.count()
	}
	return n, elementOf(b & 15)
}

// elementOf accounts for a boolean taking a byte in a collection, and none in a struct.
func elementOf(wire byte) field {
	if wire == wireTrue || wire == wireFalse {
		wire = wireByte
	}
	return field{wire: wire}
}

// member returns which member of a union is set, and skips its value.
func (t *thrift) member(union field) (id int) {
	for f := (field{}); t.expect(union, wireStruct) && t.next(&f); t.skip(f) {
		id = f.id
	}
	return id
}

func (t *thrift) skip(f field) { t.skipNested(f, 0) }

func (t *thrift) skipNested(f field, depth int) {
	if depth > maxThriftDepth {
		t.fail(corrupt("the metadata is nested too deeply"))
		return
	}
	switch f.wire {
	case wireTrue, wireFalse:
	case wireByte:
		t.byte()
	case wireInt16, wireInt32, wireInt64:
		t.uvarint()
	case wireDouble:
		t.discard(8)
	case wireUUID:
		t.discard(16)
	case wireBinary:
		t.discard(t.count())
	case wireList, wireSet:
		for n, element := t.list(f); n > 0 && t.err == nil; n-- {
			t.skipNested(element, depth+1)
		}
	case wireMap:
		t.skipMap(depth)
	case wireStruct:
		for inner := (field{}); t.next(&inner); {
			t.skipNested(inner, depth+1)
		}
	default:
		t.expect(f, wireStruct)
	}
}

func (t *thrift) discard(n int) {
	if t.pos += n; t.remaining() < 0 {
		t.fill(1)
	}
}

func (t *thrift) skipMap(depth int) {
	if n := t.count(); n > 0 {
		for wires := t.byte(); n > 0 && t.err == nil; n-- {
			t.skipNested(elementOf(wires>>4), depth+1)
			t.skipNested(elementOf(wires&15), depth+1)
		}
	}
}
