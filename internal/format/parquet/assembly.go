package parquet

import (
	"unsafe"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/bytesize"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/nested"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

const (
	// minAssemblyBytes is the least room of a column, however many share a frame.
	minAssemblyBytes = 2 << 10
	// lazyShare is the part of the pool that a frame's nested values may come to, at the very worst, if they are lazy.
	lazyShare = 8
)

// An assembly puts the values of a nested column together from its strands.
//
// How many rows fit in a frame is only known once they are assembled. So a column that is being loaded is
// assembled ahead, and ends the frame where its room does. It stays lazy while it is not being
// loaded, provided that even the whole chunk could be borrowed.
type assembly struct {
	reader *Reader
	// The column has this name and position in the scan.
	name     string
	position int
	root     *part
	strands  []strand
	// own is the column's room in the bundle. out is that, or pages borrowed for large rows.
	own, out []byte
	// It holds the rows from start up to end. Row start+i is out[offsets[i]:offsets[i+1]].
	start, end int64
	offsets    []uint32
	loaded     bool
}

func (a *assembly) init(r *Reader, b *frame.Bundle, name string, cursors []cursor, room int) {
	b.Charge(int64(len(cursors)) * int64(unsafe.Sizeof(strand{})+unsafe.Sizeof(part{})))
	a.reader, a.name, a.strands = r, name, make([]strand, len(cursors))
	for i := range cursors {
		cursors[i].init(r, b, min(strandEntries, b.Rows()))
		a.strands[i].init(&cursors[i], b)
	}
	a.own, a.offsets = frame.Scratch[byte](b, room)[:0:room], frame.Scratch[uint32](b, b.Rows()+1)
	a.out = a.own
}

// begin moves to a row group, once the cursors have.
func (a *assembly) begin(root *part) {
	a.root, a.start, a.end = root, 0, 0
	a.replace(a.own)
	for i := range a.strands {
		a.strands[i].start()
	}
}

func (a *assembly) replace(out []byte) {
	if cap(a.out) > cap(a.own) {
		a.reader.reservation.Free(a.out)
	}
	a.out = out
}

// strandsOf returns the strands that a part is read from.
func (a *assembly) strandsOf(p *part) []strand {
	return a.strands[p.first-a.root.first : p.end-a.root.first]
}

// fit returns where a frame that begins at start has to end, at the latest at end.
func (a *assembly) fit(start, end int64) (int64, error) {
	inDemand := a.loaded
	if a.loaded = false; a.root.isAbsent() {
		return end, nil
	}
	if start >= a.end {
		if worst := a.worstBytes(); !inDemand && worst <= a.reader.lazyBytes {
			return min(end, start+max(1, int64(cap(a.own))*a.reader.rows/a.usualBytes())), nil
		}
		if err := a.assemble(start, end, cap(a.own)/4*3); err != nil {
			return 0, err
		}
	}
	return min(end, a.end), nil
}

// usualBytes estimates the size of the whole chunk's values.
func (a *assembly) usualBytes() (total int64) {
	for i := range a.strandsOf(a.root) {
		s := &a.strands[i]
		total += s.entries*int64(nested.BracketSize+s.column.typ.Width()) + s.chunk.uncompressed
	}
	return total
}

// worstBytes bounds it, but for escapes. A dictionary or a shared prefix lets every value be as long as the longest.
func (a *assembly) worstBytes() (total float64) {
	for i := range a.strandsOf(a.root) {
		s := &a.strands[i]
		each := float64(nested.BracketSize*int(s.column.defined+1) + max(uuidTextBytes*kernel.Bit(s.column.conversion == fromUUID), s.column.typ.Width()))
		switch encodings := s.chunk.encodings; {
		case s.column.conversion != toView:
		case s.dictionary.values != nil && !encodings.has(encDeltaBytes):
			each += float64(s.dictionary.longest)
		case encodings.hasDictionary() || encodings.has(encDeltaBytes):
			each += float64(s.chunk.uncompressed)
		}
		total += float64(s.entries)*each + float64(s.chunk.uncompressed)
	}
	return total
}

// Load implements frame.Loader for the Reader's current frame.
func (a *assembly) Load(dst *frame.Vector, rows []int32) error {
	r := a.reader
	if a.loaded = true; a.root.isAbsent() {
		dst.SetConstant(types.Null, count(rows, r.out.Len))
		return nil
	}
	if a.end < r.end {
		if err := a.assemble(r.start, r.end, frame.MaxValueBytes); err != nil {
			return err
		}
		if a.end < r.end {
			return a.fail(corrupt("the values are larger than the footer says"))
		}
	}
	if rows == nil {
		rows = frame.Range(0, r.out.Len)
	}
	views, offsets := frame.Write[frame.View](dst, len(rows)), a.offsets[r.start-a.start:]
	for i, row := range rows {
		value := a.out[offsets[row]:offsets[row+1]]
		if views[i] = frame.MakeView(value); nested.Value(value).IsNull() {
			if dst.Valid == nil {
				dst.WriteValid()
			}
			dst.Valid.Clear(i)
		}
	}
	return nil
}

// assemble makes the rows from start on those that are held. It stops at end, or once it has enough bytes.
func (a *assembly) assemble(start, end int64, enough int) error {
	if len(a.out) <= cap(a.out)/4 && a.end > a.start {
		a.replace(a.own) // the large rows have passed
	}
	a.out, a.start, a.end, a.offsets[0] = a.out[:0], start, start, 0
	strands := a.strandsOf(a.root)
	for i := range strands {
		if err := strands[i].skipTo(start); err != nil {
			return a.fail(err)
		}
	}
	row := start
	for ; row < end && len(a.out) < enough; row++ {
		if err := a.put(a.root, level{}); err != nil {
			return a.fail(err)
		}
		a.offsets[row-start+1] = uint32(len(a.out))
	}
	for i := range strands {
		if err := strands[i].arrive(row); err != nil {
			return a.fail(err)
		}
	}
	a.end = row
	return nil
}

// fail takes the strands back to the start of their chunks, so that a row that was refused memory can be tried again.
func (a *assembly) fail(err error) error {
	for i := range a.strandsOf(a.root) {
		a.strands[i].rewind()
		a.strands[i].start()
	}
	a.end = a.start
	return a.reader.file.blame(a.name, err)
}

// room makes sure that n more bytes can be appended.
func (a *assembly) room(n int) error {
	if len(a.out)+n <= cap(a.out) {
		return nil
	}
	return a.grow(len(a.out) + n)
}

func (a *assembly) grow(size int) error {
	if size > frame.MaxValueBytes {
		return sqlerr.New(sqlerr.LimitExceeded, "a value is longer than the %s that one value may be", bytesize.Format(frame.MaxValueBytes))
	}
	pages, err := a.reader.reservation.Alloc(size + size/2 + padding)
	if err == nil {
		a.replace(append(pages[:0:len(pages)-padding], a.out...))
	}
	return err
}
