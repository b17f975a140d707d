package arrow

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirdb/weir/internal/kernel"
)

// A loader makes arrays of a range of a batch's rows. It reads only that range's bytes, and checks
// every length and offset, so that the arrays are safe to read. Indexes are left to their user to check.
type loader struct {
	file *file
	// arena holds the arrays, except what they share with decompressed buffers.
	arena        *arena
	dictionaries *dictionaries
}

// A part is an array in the making: count rows of a node, from start on.
type part struct {
	*node
	start, count int64
	valid        []byte
	values       [][]byte
	loadedParts  []arrow.ArrayData
}

func (p *part) isValid(row int) bool { return p.valid == nil || bitutil.BitIsSet(p.valid, row) }

func (l *loader) load(n *node, start, count int64) (data *array.Data, err error) {
	if start < 0 || count < 0 || count > n.rows-start {
		return nil, corrupt("%q has %d values, where more are referred to", n.name, n.rows)
	}
	p := &part{node: n, start: start, count: count}
	nulls := 0
	if len(n.buffers) > 0 && n.nulls != 0 {
		if p.valid, err = l.bits(n.buffers[0], start, count); err != nil {
			return nil, err
		}
		nulls = int(count) - bitutil.CountSetBits(p.valid, 0, int(count))
	}
	if err := l.loadValues(p); err != nil {
		return nil, err
	}
	buffers := []*arrowmemory.Buffer{nil}
	if nulls > 0 {
		buffers[0] = arrowmemory.NewBufferBytes(p.valid)
	}
	for _, bytes := range p.values {
		buffers = append(buffers, arrowmemory.NewBufferBytes(bytes))
	}
	if n.layout == indexes {
		return array.NewDataWithDictionary(n.loaded, int(count), buffers, nulls, 0, l.dictionaries.values(n.field)), nil
	}
	return array.NewData(n.loaded, int(count), buffers, p.loadedParts, nulls, 0), nil
}

func (l *loader) loadValues(p *part) (err error) {
	p.values = make([][]byte, 1)
	switch p.layout {
	case bits:
		p.values[0], err = l.bits(p.buffers[1], p.start, p.count)
	case fixedWidth, indexes:
		p.values[0], err = l.slice(p.buffers[1], p.start, p.count, p.width)
	case runs:
		err = l.runs(p)
	case views:
		err = l.views(p)
	case offsetsAndBytes:
		err = l.strings(p)
	case offsetsAndChild:
		var span extent
		if span, err = l.offsets(p); err == nil {
			err = l.children(p, span)
		}
	case rangesAndChild:
		err = l.ranges(p)
	default:
		// Rows that have no bytes still count, or a short file could claim lists without end.
		if _, err = l.arena.take(p.count, 1); err == nil && p.start+p.count > math.MaxInt64/max(p.width, 1) {
			err = corrupt("%q claims to have %d values", p.name, p.rows)
		}
		if p.values = nil; err == nil {
			err = l.children(p, extent{p.start * p.width, p.count * p.width})
		}
	}
	return err
}

func (l *loader) children(p *part, span extent) error {
	for _, child := range p.children {
		data, err := l.load(child, span.start, span.length)
		if err != nil {
			return err
		}
		p.loadedParts = append(p.loadedParts, data)
	}
	return nil
}

func (b *buffer) check(start, count, width int64) error {
	if count > 0 && width > 0 && (start < 0 || count > b.length/width-start) {
		return corrupt("the buffer at byte %d is too short for its values", b.stored.start)
	}
	return nil
}

// slice returns count values of a buffer, which must not be changed.
func (l *loader) slice(b *buffer, start, count, width int64) ([]byte, error) {
	if !b.packed || count == 0 || width == 0 {
		return l.copyOf(b, start, count, width)
	}
	if err := b.check(start, count, width); err != nil {
		return nil, err
	}
	return b.plain[start*width:][: count*width : count*width], nil
}

func (l *loader) copyOf(b *buffer, start, count, width int64) ([]byte, error) {
	if err := b.check(start, count, width); err != nil {
		return nil, err
	}
	taken, err := l.arena.take(count, width)
	if err != nil || len(taken) == 0 {
		return taken, err
	}
	return taken, l.fill(taken, b, start*width)
}

// fill copies bytes that are known to lie in a buffer.
func (l *loader) fill(into []byte, b *buffer, offset int64) error {
	if b.packed {
		copy(into, b.plain[offset:])
		return nil
	}
	return l.file.read(into, b.stored.start+offset)
}

func (l *loader) bits(b *buffer, start, count int64) ([]byte, error) {
	if count == 0 {
		return nil, nil
	}
	stored, err := l.slice(b, start/8, (start%8+count-1)/8+1, 1)
	if err != nil || start%8 == 0 {
		return stored, err
	}
	shifted, err := l.arena.take((count+7)/8, 1)
	if err == nil {
		bitutil.CopyBitmap(stored, int(start%8), int(count), shifted, 0)
	}
	return shifted, err
}

// offsets gives a part its offsets, counted from 0, and returns the range that they stood for.
func (l *loader) offsets(p *part) (span extent, err error) {
	if p.count == 0 { // the buffer may be empty
		p.values[0] = make([]byte, p.width)
		return span, nil
	}
	if p.values[0], err = l.copyOf(p.buffers[1], p.start, min(p.count, math.MaxInt64-1)+1, p.width); err != nil {
		return span, err
	}
	if p.width == 4 {
		span = rebase(kernel.As[int32](p.values[0]))
	} else {
		span = rebase(kernel.As[int64](p.values[0]))
	}
	if span.start < 0 {
		return span, corrupt("the offsets of %q do not ascend", p.name)
	}
	return span, nil
}

// rebase returns a negative start if the offsets do not ascend from 0 or more.
func rebase[T int32 | int64](offsets []T) extent {
	first, last := offsets[0], offsets[0]
	for i, offset := range offsets {
		if offset < last {
			return extent{start: -1}
		}
		offsets[i], last = offset-first, offset
	}
	return extent{int64(first), int64(last - first)}
}

// ranges loads a list view, whose lists may lie anywhere in the child.
func (l *loader) ranges(p *part) (err error) {
	p.values = make([][]byte, 2)
	for i := range p.values {
		if p.values[i], err = l.copyOf(p.buffers[1+i], p.start, p.count, p.width); err != nil {
			return err
		}
	}
	if p.width == 4 {
		return l.children(p, enclose(p, kernel.As[int32](p.values[0]), kernel.As[int32](p.values[1])))
	}
	return l.children(p, enclose(p, kernel.As[int64](p.values[0]), kernel.As[int64](p.values[1])))
}

// enclose returns the range that holds all the lists, and counts their offsets from its start. That is negative if a list makes no sense.
func enclose[T int32 | int64](p *part, offsets, sizes []T) extent {
	var low, high T
	for i, offset := range offsets {
		switch {
		case !p.isValid(i) || sizes[i] == 0:
			sizes[i] = 0
		case offset < 0 || offset+sizes[i] < offset:
			return extent{start: -1}
		case high == 0:
			low, high = offset, offset+sizes[i]
		default:
			low, high = min(low, offset), max(high, offset+sizes[i])
		}
	}
	for i := range offsets {
		if offsets[i] -= low; sizes[i] == 0 {
			offsets[i] = 0
		}
	}
	return extent{int64(low), int64(high - low)}
}
