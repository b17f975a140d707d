package writer

import (
	"encoding/binary"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/memory"
)

const (
	// A column's segments double from leastSegment to mostSegment bytes, so that thousands of columns waste little.
	leastSegment = 256
	mostSegment  = memory.PageSize

	// lengthBytes precede a PLAIN string.
	lengthBytes = 4
	viewBytes   = lengthBytes + frame.MaxInline

	wordBytes  = 8
	levelBytes = 2
	// levelsHeadroom holds the encoded levels of a single entry.
	levelsHeadroom = 16
)

// A segment is consecutive rows of a column: validity bits in buffer[:start], and the values that
// are not NULL in buffer[start:end]. A string longer than mostSegment has a segment to itself.
// Within a nested column the rows are entries, whose levels grow down from the buffer's end, and there are no validity bits.
type segment struct {
	buffer     []byte
	start, end int
	// count is how many of the rows have a value.
	rows, count, maxRows int
}

func (s *segment) valid() frame.Bitmap { return kernel.As[uint64](s.buffer[:s.start]) }
func (s *segment) values() []byte      { return s.buffer[s.start:s.end] }

// A column gathers one leaf of the schema, for one row group.
type column struct {
	storedType
	typ         types.Type
	physical    types.Physical
	sourceWidth int
	path        []string
	// present has the highest levels.
	present  levels
	inNested bool

	summary  summary
	segments []segment
	// At the latest mark there were kept segments, the last of which was keptLast.
	kept     int
	keptLast segment
}

func newColumn(t types.Type, path []string, present levels, inNested, whole bool) *column {
	c := &column{storedType: storedAs(t), typ: t, physical: t.Physical(), sourceWidth: t.Width(), path: path, present: present, inNested: inNested}
	if whole && c.width == 0 {
		c.bounds = wholeBounds
	}
	return c
}

// usedBytes returns what a segment's values and levels take.
func (c *column) usedBytes(s *segment) int {
	if c.inNested {
		return s.end + levelBytes*s.rows
	}
	return s.end
}

// spareBytes returns what the last segment has not used.
func (c *column) spareBytes() int {
	if len(c.segments) == 0 {
		return 0
	}
	last := &c.segments[len(c.segments)-1]
	return len(last.buffer) - c.usedBytes(last)
}

func (c *column) mark() {
	if c.kept = len(c.segments); c.kept > 0 {
		c.keptLast = c.segments[c.kept-1]
	}
}

// add gathers a flat vector's rows from start up to end.
func (c *column) add(a *arena, v *frame.Vector, start, end int) error {
	for start < end {
		needed := c.width
		if needed == 0 {
			needed = viewBytes
			if v.Valid.Has(start) {
				needed = max(needed, lengthBytes+frame.Values[frame.View](v)[start].Len())
			}
		}
		s, err := c.segmentWithRoom(a, needed)
		if err != nil {
			return err
		}
		stop := min(end, start+s.maxRows-s.rows)
		if c.width == 0 {
			stop = s.addStrings(v, start, stop)
		} else {
			values := a.present(v, start, stop)
			if err := c.addFixed(s, values, len(values)/c.sourceWidth); err != nil {
				return err
			}
		}
		s.addValidity(v.Valid, start, stop)
		start = stop
	}
	return nil
}

// undo takes back what was added since mark, but for its validity bits. So nothing more may be added to the row group.
func (c *column) undo() {
	if c.segments = c.segments[:c.kept]; c.kept > 0 {
		c.segments[c.kept-1] = c.keptLast
	}
}

// segmentWithRoom returns the last segment, after starting a new one if it cannot take a value of needed bytes.
func (c *column) segmentWithRoom(a *arena, needed int) (*segment, error) {
	if n := len(c.segments); n > 0 {
		last := &c.segments[n-1]
		if last.rows < last.maxRows && last.end+needed <= len(last.buffer) {
			return last, nil
		}
	}
	needed = wholeWords(needed)
	buffer, err := c.nextBuffer(a, wordBytes+needed)
	if err != nil {
		return nil, err
	}
	valueBytes := c.width
	if valueBytes == 0 {
		valueBytes = lengthBytes
	}
	words := (len(buffer)/valueBytes + 63) / 64
	start := min(words*wordBytes, len(buffer)-needed)
	s := segment{buffer: buffer, start: start, end: start, maxRows: min(8*start, (len(buffer)-start)/valueBytes)}
	if needed > mostSegment {
		s.maxRows = 1
	}
	kernel.Fill(s.valid(), ^uint64(0))
	c.segments = append(c.segments, s)
	return &c.segments[len(c.segments)-1], nil
}

func wholeWords(n int) int { return (n + wordBytes - 1) &^ (wordBytes - 1) }

func (c *column) nextBuffer(a *arena, needed int) ([]byte, error) {
	wanted := leastSegment
	if n := len(c.segments); n > 0 {
		wanted = min(2*len(c.segments[n-1].buffer), mostSegment)
	}
	return a.take(wholeWords(needed), wanted)
}

func (c *column) addFixed(s *segment, values []byte, count int) error {
	if err := c.convert(s.buffer[s.end:], values); err != nil {
		return err
	}
	s.count, s.end = s.count+count, s.end+count*c.width
	return nil
}

// addStrings adds the strings of as many rows as fit, and returns the row after them.
func (s *segment) addStrings(v *frame.Vector, row, stop int) int {
	views, valid, room, count := frame.Values[frame.View](v)[:stop], v.Valid, s.buffer[s.end:], 0
	for ; row < len(views); row++ {
		if !valid.Has(row) {
			continue
		}
		view := &views[row]
		size := lengthBytes + view.Len()
		if max(size, viewBytes) > len(room) {
			break
		}
		// The view of a short string starts with its PLAIN form.
		binary.LittleEndian.PutUint64(room, view.Head)
		if size <= viewBytes {
			binary.LittleEndian.PutUint64(room[8:], view.Tail)
		} else {
			copy(room[lengthBytes:], view.Bytes())
		}
		room = room[size:]
		count++
	}
	s.count, s.end = s.count+count, len(s.buffer)-len(room)
	return row
}

func (s *segment) addValidity(valid frame.Bitmap, start, stop int) {
	if valid != nil {
		own := s.valid()
		for row := start; row < stop; row++ {
			if !valid.Has(row) {
				own.Clear(s.rows + row - start)
			}
		}
	}
	s.rows += stop - start
}
