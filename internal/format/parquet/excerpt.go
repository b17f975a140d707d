package parquet

import (
	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/types"
)

// An excerpt is a copy of some decoded rows of a page. When the current pages of all columns do not
// fit together, the columns take turns with the room for one, and each keeps only an excerpt. A page
// is then decoded once for each excerpt of it: slower, but any number of columns can be read.
type excerpt struct {
	inUse  bool
	buffer buffer
	// It holds the rows from start up to end: their values, a byte for each that is 1 unless it is NULL,
	// and the bytes of long strings, for which spare is still free.
	start, end           int64
	values, valid, spare []byte
	hasNulls             bool
}

func (e *excerpt) reset(room []byte) {
	e.buffer.assign(room)
	e.inUse, e.start, e.end = room != nil, 0, 0
}

func (c *cursor) loadExcerpt(dst *frame.Vector, rows []int32) error {
	e, r := &c.excerpt, c.reader
	if r.end > e.end {
		if err := c.takeExcerpt(dst); err != nil {
			return err
		}
	}
	if rows == nil {
		rows = frame.Range(0, r.out.Len)
	}
	first, width := int(r.start-e.start), dst.Type.Width()
	kernel.GatherBytes(frame.Write[byte](dst, len(rows)), e.values[first*width:], width, rows)
	if e.hasNulls {
		valid := dst.WriteValid()
		for i, row := range rows {
			if e.valid[first+int(row)] == 0 {
				valid.Clear(i)
			}
		}
	}
	return nil
}

// takeExcerpt copies the current frame's rows and as many after them as fit. It overwrites scratch.
func (c *cursor) takeExcerpt(scratch *frame.Vector) error {
	e, r := &c.excerpt, c.reader
	c.opened, c.dictionary.values = false, nil // another column has used the region since
	e.start, e.end, e.hasNulls = r.start, r.start, false
	for n := r.out.Len; n > 0; n = int(min(int64(r.maxRows), c.batchLimit, c.pageEnd-e.end, int64(len(e.valid))-(e.end-e.start))) {
		if err := c.seek(e.end, n); err != nil {
			return err
		}
		if err := c.loadBatch(scratch, nil); err != nil {
			return err
		}
		stringBytes := longStringBytes(scratch.Type, scratch.Data(), scratch.Valid)
		if e.end == e.start {
			if err := e.divide(n, scratch.Type.Width(), 1, stringBytes); err != nil {
				return err
			}
		}
		if stringBytes > len(e.spare) {
			break
		}
		e.add(scratch)
	}
	return nil
}

func longStringBytes(t types.Type, values []byte, valid frame.Bitmap) (total int) {
	if t.Physical() == types.PhysView {
		for i, view := range kernel.As[frame.View](values) {
			if view.Len() > frame.MaxInline && valid.Has(i) {
				total += view.Len()
			}
		}
	}
	return total
}

// divide lays the buffer out for rows like the first n, which must fit. Each has so many marks in valid.
func (e *excerpt) divide(n, width, marks, stringBytes int) error {
	rowBytes := width + marks + (stringBytes+n-1)/n
	room, err := e.buffer.get(max(len(e.buffer.bytes)-padding, n*rowBytes))
	if err == nil {
		rows := len(room) / rowBytes
		e.values, e.valid, e.spare = room[:rows*width], room[rows*width:][:rows*marks], room[rows*(width+marks):]
	}
	return err
}

func (e *excerpt) add(v *frame.Vector) {
	first := int(e.end - e.start)
	values := e.values[first*v.Type.Width():][:len(v.Data())]
	copy(values, v.Data())
	for i := range v.Len() {
		e.valid[first+i] = byte(kernel.Bit(v.Valid.Has(i)))
	}
	e.end, e.hasNulls = e.end+int64(v.Len()), e.hasNulls || v.Valid != nil
	if v.Type.Physical() != types.PhysView {
		return
	}
	e.keepStrings(kernel.As[frame.View](values), v.Valid)
}

// keepStrings points views at copies of their long strings, for which there is room.
func (e *excerpt) keepStrings(views []frame.View, valid frame.Bitmap) {
	for i := range views {
		if !valid.Has(i) {
			views[i] = frame.View{}
		} else if views[i].Len() > frame.MaxInline {
			n := copy(e.spare, views[i].Bytes())
			views[i], e.spare = frame.MakeView(e.spare[:n]), e.spare[n:]
		}
	}
}

// fillExcerpt makes a strand's batch a copy of as many of the page's next entries as fit.
func (s *strand) fillExcerpt() error {
	c, e, width := s.cursor, &s.excerpt, s.column.typ.Width()
	resume := c.row
	c.dictionary.values = nil // another column has used the region since
	if err := c.openPage(); err != nil {
		return err
	}
	for kept := 0; c.row < c.pageEnd; {
		n, held, err := s.decodeLevels()
		if err == nil && held > 0 {
			err = s.decode(held)
		}
		if err != nil {
			return err
		} else if c.row <= resume {
			continue
		}
		values := s.decoded.items[:held*width]
		stringBytes := longStringBytes(c.column.typ, values, nil)
		if s.size == 0 {
			if err := e.divide(n, width, 2, stringBytes); err != nil {
				return err
			}
			s.repeats, s.defined, s.items = e.valid[:len(e.valid)/2], e.valid[len(e.valid)/2:], e.values
		}
		if s.size+n > len(s.repeats) || stringBytes > len(e.spare) {
			c.row -= int64(n)
			break
		}
		copy(s.repeats[s.size:], s.decoded.repeats[:n])
		copy(s.defined[s.size:], s.decoded.defined[:n])
		if copy(s.items[kept:], values); s.physical == types.PhysView {
			e.keepStrings(kernel.As[frame.View](s.items[kept:][:len(values)]), nil)
		}
		s.size, kept = s.size+n, kept+len(values)
	}
	return nil
}
