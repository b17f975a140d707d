package parquet

import (
	"context"
	"hash/crc32"
	"time"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/memory"
)

// A Reader turns row groups into frames for one thread. The frames' columns are lazy: a page is read
// only once a row of it is loaded. A frame never crosses the end of any column's page, so that values
// can be borrowed from the pages where they lie.
type Reader struct {
	workspace
	budget  int64
	out     *frame.Frame
	cursors []cursor
	// picks is scratch with an entry for each row of the bundle. maxRows is the most in a frame of this group.
	picks   []int32
	maxRows int

	file *File
	// The current frame is the group's rows from start up to end.
	start, end, rows int64

	layout       layout
	arena        []byte
	input        buffer
	headers      *thrift
	decompressor decompressor
	// decoders is what has been charged for each codec.
	decoders [codecCount]int64
	pageTime time.Duration
}

// NewReader takes its fixed buffers from the bundle. Pages come from the reservation, whose minimum should
// be budget, the scan's BufferBytes. Closing the reservation frees all that the Reader holds.
func NewReader(b *frame.Bundle, columns []types.Type, reservation *memory.Reservation, budget int64) *Reader {
	r := &Reader{
		workspace: workspace{reservation: reservation, integers: frame.Scratch[int32](b, b.Rows())},
		budget:    budget, out: frame.New(b, columns), cursors: make([]cursor, len(columns)),
		picks: frame.Scratch[int32](b, b.Rows()), headers: newHeaderReader(),
	}
	r.input.memory = &r.workspace
	for i := range r.cursors {
		r.cursors[i].init(r, b)
	}
	return r
}

// Start moves to a row group of a file that was opened with the Reader's columns.
// The file must stay open while frames are read and loaded.
func (r *Reader) Start(ctx context.Context, f *File, group int) error {
	r.file, r.start, r.end, r.rows = f, 0, 0, f.rows[group]
	r.input.assign(nil)
	for i := range r.cursors {
		r.cursors[i].start(f, group, f.wanted[i])
	}
	if err := r.layout.plan(ctx, f, group, r.headers); err != nil {
		return err
	}
	return at(f.entry.key.Path, r.carve())
}

// carve divides the arena among the columns.
func (r *Reader) carve() error {
	l := &r.layout
	var growth int64
	for i, bytes := range l.decoders {
		growth += max(0, bytes-r.decoders[i])
		r.decoders[i] = max(r.decoders[i], bytes)
	}
	size := l.whole()
	if room := r.budget - memory.RoundUp(sum(r.decoders[:])); size > room && l.byExcerpts() <= room {
		size = room
	}
	if size > int64(len(r.arena)) || growth > 0 {
		if err := r.replaceArena(size, growth); err != nil {
			return err
		}
	}
	free := arena(r.arena[:size])
	r.input.assign(free.take(l.input))
	if r.maxRows = len(r.picks); size == l.whole() {
		for i, n := range l.columns {
			r.cursors[i].assign(free.take(n.total()), n, nil)
		}
		return nil
	}
	shared := free.take(l.largest)
	scale := float64(len(free)) / float64(l.kept)
	for i, n := range l.columns {
		own := max(n.kept(), int64(scale*float64(n.kept())-1)&^63)
		if own >= n.total() {
			r.cursors[i].assign(free.take(n.total()), n, nil)
			continue
		}
		r.cursors[i].assign(shared, n, free.take(own))
		r.maxRows = min(r.maxRows, int(own/excerptRowBytes))
	}
	return nil
}

func (r *Reader) replaceArena(size, heapGrowth int64) (err error) {
	r.reservation.Free(r.arena)
	r.arena = nil
	if err = r.reservation.Grow(heapGrowth); err == nil && size > 0 {
		r.arena, err = r.reservation.Alloc(int(size))
	}
	return err
}

// Next returns the group's next frame, or nil at its end.
func (r *Reader) Next() (*frame.Frame, error) {
	if r.start = r.end; r.start == r.rows {
		return nil, nil
	}
	r.end = min(r.rows, r.start+int64(r.maxRows))
	for i := range r.cursors {
		c := &r.cursors[i]
		if r.start == c.pageEnd {
			if err := c.nextPage(); err != nil {
				return nil, r.file.blame(c.column, err)
			}
		}
		r.end = min(r.end, c.pageEnd)
	}
	r.out.Len = int(r.end - r.start)
	for i, v := range r.out.Columns {
		v.SetLazy(&r.cursors[i], r.out.Len)
	}
	return r.out, nil
}

// PageTime returns the time spent so far on reading and decompressing pages.
func (r *Reader) PageTime() time.Duration { return r.pageTime }

// readPage returns the uncompressed bytes of a page, which it puts in a buffer.
func (r *Reader) readPage(h *header, c codec, numeric bool, into *buffer) ([]byte, error) {
	defer func(start time.Time) { r.pageTime += time.Since(start) }(time.Now())
	if c == uncompressed || h.raw {
		return r.readBody(h, into)
	}
	body, err := r.readBody(h, &r.input)
	if err != nil {
		return nil, err
	}
	page, err := into.get(h.uncompressed)
	if err != nil {
		return nil, err
	}
	levels := copy(page, body[:h.repetitionBytes+h.levelBytes])
	return page, r.decompressor.decompress(c, page[levels:], body[levels:], numeric)
}

func (r *Reader) readBody(h *header, into *buffer) ([]byte, error) {
	body, err := into.get(h.compressed)
	if err == nil {
		err = readAt(r.file.source, body, h.body)
	}
	if err == nil && h.hasChecksum && crc32.ChecksumIEEE(body) != h.checksum {
		err = corrupt("the page at byte %d fails its checksum", h.body)
	}
	return body, err
}
