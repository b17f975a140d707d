package writer

import (
	"encoding/binary"

	"github.com/parquet-go/parquet-go/format"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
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
)

// A segment is consecutive rows of a column: validity bits in buffer[:start], and the values that
// are not NULL in buffer[start:end]. A string longer than mostSegment has a segment to itself.
type segment struct {
	buffer     []byte
	start, end int
	// count is how many of the rows have a value.
	rows, count, maxRows int
}

func (s *segment) valid() frame.Bitmap { return kernel.As[uint64](s.buffer[:s.start]) }
func (s *segment) values() []byte      { return s.buffer[s.start:s.end] }

// A column gathers one column of a row group.
type column struct {
	storedType
	typ      types.Type
	required bool
	summary  summary
	segments []segment
	// Before the latest add there were kept segments, the last of which was keptLast.
	kept     int
	keptLast segment
}

func newColumn(name string, t types.Type, field protocol.Field, whole bool) column {
	c := column{storedType: storedAs(t), typ: t, required: field.Required}
	c.element.Name, c.element.FieldID = name, field.ID
	if field.Required {
		c.element.RepetitionType.V = format.Required
	}
	if whole && c.width == 0 {
		c.bounds = wholeBounds
	}
	return c
}

// add gathers a vector's rows from start up to end.
func (c *column) add(a *arena, v *frame.Vector, start, end int) error {
	if c.kept = len(c.segments); c.kept > 0 {
		c.keptLast = c.segments[c.kept-1]
	}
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
		} else if err := c.addFixed(s, a.present(v, start, stop), v.Type.Width()); err != nil {
			return err
		}
		s.addValidity(v.Valid, start, stop)
		start = stop
	}
	return nil
}

// undo takes back the latest add, but for its validity bits. So nothing more may be added to the row group.
func (c *column) undo() {
	if c.segments = c.segments[:c.kept]; c.kept > 0 {
		c.segments[c.kept-1] = c.keptLast
	}
}

// segmentWithRoom returns the last segment, after starting a new one if it cannot take a value of needed bytes.
func (c *column) segmentWithRoom(a *arena, needed int) (*segment, error) {
	const wordBytes = 8
	wanted := leastSegment
	if n := len(c.segments); n > 0 {
		last := &c.segments[n-1]
		if last.rows < last.maxRows && last.end+needed <= len(last.buffer) {
			return last, nil
		}
		wanted = min(2*len(last.buffer), mostSegment)
	}
	needed = (needed + wordBytes - 1) &^ (wordBytes - 1)
	buffer, err := a.take(wordBytes+needed, wanted)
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

func (c *column) addFixed(s *segment, values []byte, width int) error {
	count := len(values) / width
	if err := c.convert(s.buffer[s.end:], values); err != nil {
		known := sqlerr.From(err, sqlerr.BadData)
		return sqlerr.New(known.Code, "column %q: %s", c.element.Name, known.Message).WithHint("%s", known.Hint)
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
