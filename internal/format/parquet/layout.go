package parquet

import (
	"context"

	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/memory"
)

const (
	// guessedBytes is how much of a thread's buffers may be sized from the footer, which knows only
	// whole chunks. A chunk above its share of that has its page headers read.
	guessedBytes    = 8 << 20
	minGuessedBytes = 16 << 10
	// poolShare is the part of the pool above which a scan reads by excerpts, if that needs less.
	poolShare = 3
	// An excerpt has at least minExcerptBytes, and one part in excerptShare of its column's need,
	// which keeps down how often a page is decoded again.
	minExcerptBytes = 32 << 10
	excerptShare    = 32
	// excerptRowBytes is the room that each row of a frame is sure of in an excerpt. Longer strings borrow.
	excerptRowBytes = 512
)

// A need is the bytes of the arena that reading a chunk takes.
type need struct {
	// pages holds the dictionary, as a page and as values, and then the largest data page.
	pages int64
	// built and text are for the buffers of a valueDecoder.
	built, text int64
	// pinned is set if pages are streamed, and so would be too slow to read by excerpts.
	pinned bool
}

func (n need) total() int64 { return n.pages + n.built + n.text }

// kept returns the least that the column has to itself when others are read by excerpts.
func (n need) kept() int64 {
	if n.pinned {
		return n.total()
	}
	return min(n.total(), max(minExcerptBytes, n.total()/excerptShare&^63))
}

// A layout is the memory that one row group takes.
type layout struct {
	columns []need
	// input holds the largest compressed page of any column.
	input int64
	// sum, largest and kept are over the columns' needs.
	sum, largest, kept int64
	// decoders is the Go heap that each codec needs.
	decoders [codecCount]int64
	// streams is the Go heap for pages that are streamed.
	streams int64
	// heldBytes is the size above which a page is streamed, if it can be.
	heldBytes int
}

// whole returns the arena in which every column keeps its current page.
func (l *layout) whole() int64 { return l.input + l.sum }

// byExcerpts returns the least arena in which the columns take turns with one page,
// or the whole if that saves too little to be worth the time.
func (l *layout) byExcerpts() int64 {
	if least := l.input + l.largest + l.kept; least < l.whole()/4*3 {
		return least
	}
	return l.whole()
}

// least returns the least memory in which the row group can be read.
func (l *layout) least() int64 { return l.byExcerpts() + l.streams }

// Survey fills in the scan's Splits and its BufferBytes: what one thread needs for compressed input, pages,
// dictionaries and decoders, in its most demanding row group. That depends on the size of pages, not of row groups.
func (p parquetFormat) Survey(ctx context.Context, scan *protocol.Scan, files []int) error {
	scan.Splits = nil
	var (
		l              layout
		arena, streams int64
		decoders       [codecCount]int64
	)
	headers, ample := newHeaderReader(), p.footers.pool.Capacity()/poolShare
	if scan.Frugal {
		ample = 0
	}
	kept := make([]protocol.File, len(files))
	for i, index := range files {
		kept[i] = scan.Files[index]
	}
	for i, file := range format.Ahead(ctx, p.footers.fs, kept, p.footers.firstRead) {
		f, err := p.footers.Open(ctx, file, scan)
		if err != nil {
			return err
		}
		for group := 0; group < len(f.rows) && err == nil; group++ {
			scan.Splits = append(scan.Splits, protocol.Split{File: int32(files[i]), Group: int32(group), Cost: f.cost(group)})
			err = l.plan(ctx, f, group, headers, scan.Frugal)
			arena = max(arena, min(l.whole(), max(l.byExcerpts(), ample)))
			streams = max(streams, l.streams)
			for i, bytes := range l.decoders {
				decoders[i] = max(decoders[i], bytes)
			}
		}
		if f.Close(); err != nil {
			return err
		}
	}
	if len(scan.Columns) > 0 {
		scan.BufferBytes = memory.RoundUp(arena) + memory.RoundUp(sum(decoders[:])+streams)
	}
	return nil
}

// cost weighs the work of reading a row group: its columns' bytes, and one for each row.
func (f *File) cost(group int) int64 {
	cost := f.rows[group]
	for i := range f.leaves {
		if c := &f.leaves[i]; !c.isAbsent() {
			cost += f.chunk(group, c.leaf).compressed
		}
	}
	return cost
}

func sum(sizes []int64) (total int64) {
	for _, size := range sizes {
		total += size
	}
	return total
}

// plan sets l to the layout of a row group. A frugal one streams smaller pages too, unless that takes more memory:
// each stream has a window to itself, whereas columns that hold their pages can take turns.
func (l *layout) plan(ctx context.Context, f *File, group int, headers *thrift, frugal bool) error {
	if err := l.measure(ctx, f, group, headers, streamedBytes); err != nil || !frugal || l.largest <= frugalStreamedBytes {
		return err
	}
	var streaming layout
	err := streaming.measure(ctx, f, group, headers, frugalStreamedBytes)
	if err == nil && streaming.least() < l.least() {
		*l = streaming
	}
	return err
}

// measure sets l to the layout of a row group whose pages are streamed above heldBytes.
func (l *layout) measure(ctx context.Context, f *File, group int, headers *thrift, heldBytes int) error {
	*l = layout{columns: l.columns[:0], heldBytes: heldBytes}
	for i := range f.leaves {
		c := &f.leaves[i]
		if c.isAbsent() {
			l.columns = append(l.columns, need{})
			continue
		}
		k := f.chunk(group, c.leaf)
		s := c.guessSizes(k)
		if s.pages > min(max(guessedBytes/int64(len(f.leaves)), minGuessedBytes), int64(heldBytes)) {
			var err error
			if s, err = f.measureSizes(ctx, c, k, headers, heldBytes); err != nil {
				return f.blame(c.name, err)
			}
		}
		if s.streamed {
			l.streams += k.codec.streamHeapBytes()
		}
		n := c.need(s, k.values)
		l.columns = append(l.columns, n)
		l.sum, l.largest, l.kept = l.sum+n.total(), max(l.largest, n.total()), l.kept+n.kept()
		if k.codec != uncompressed && k.codec < codecCount {
			l.input = max(l.input, padded(s.compressed))
			l.decoders[k.codec] = max(l.decoders[k.codec], k.codec.heapBytes(s.uncompressed))
		}
	}
	return context.Cause(ctx)
}
