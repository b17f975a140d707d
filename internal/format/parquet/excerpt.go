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
	for n := r.out.Len; n > 0; n = int(min(int64(r.maxRows), c.pageEnd-e.end, int64(len(e.valid))-(e.end-e.start))) {
		if err := c.seek(e.end, n); err != nil {
			return err
		}
		if err := c.loadBatch(scratch, nil); err != nil {
			return err
		}
		stringBytes := longStringBytes(scratch)
		if e.end == e.start {
			if err := e.divide(scratch, stringBytes); err != nil {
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

func longStringBytes(v *frame.Vector) (total int) {
	if v.Type.Physical() == types.PhysView {
		for i, view := range frame.Values[frame.View](v) {
			if view.Len() > frame.MaxInline && v.Valid.Has(i) {
				total += view.Len()
			}
		}
	}
	return total
}

// divide lays the buffer out for rows like the first ones, which must fit.
func (e *excerpt) divide(first *frame.Vector, stringBytes int) error {
	width := first.Type.Width()
	rowBytes := width + 1 + (stringBytes+first.Len()-1)/first.Len()
	room, err := e.buffer.get(max(len(e.buffer.bytes)-padding, first.Len()*rowBytes))
	if err == nil {
		rows := len(room) / rowBytes
		e.values, e.valid, e.spare = room[:rows*width], room[rows*width:][:rows], room[rows*(width+1):]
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
	views := kernel.As[frame.View](values)
	for i := range views {
		if !v.Valid.Has(i) {
			views[i] = frame.View{}
		} else if views[i].Len() > frame.MaxInline {
			n := copy(e.spare, views[i].Bytes())
			views[i], e.spare = frame.MakeView(e.spare[:n]), e.spare[n:]
		}
	}
}
