package parquet

import (
	"context"

	"github.com/weirdb/weir/frame"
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
	// pinned is set for a leaf of a nested column, which cannot be read by excerpts.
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

// Survey fills in the scan's Splits and its BufferBytes: what one thread needs for compressed input, pages,
// dictionaries and decoders, in its most demanding row group. That depends on the size of pages, not of row groups.
func (p parquetFormat) Survey(ctx context.Context, scan *protocol.Scan, files []int) error {
	scan.Splits = nil
	var (
		l        layout
		arena    int64
		decoders [codecCount]int64
	)
	headers := newHeaderReader()
	for _, index := range files {
		f, err := p.footers.Open(ctx, scan.Files[index], scan)
		if err != nil {
			return err
		}
		for group := 0; group < len(f.rows) && err == nil; group++ {
			scan.Splits = append(scan.Splits, protocol.Split{File: int32(index), Group: int32(group), Cost: f.cost(group)})
			err = l.plan(ctx, f, group, headers)
			arena = max(arena, min(l.whole(), max(l.byExcerpts(), p.footers.pool.Capacity()/poolShare)))
			for i, bytes := range l.decoders {
				decoders[i] = max(decoders[i], bytes)
			}
		}
		if f.Close(); err != nil {
			return err
		}
	}
	if len(scan.Columns) > 0 {
		scan.BufferBytes = memory.RoundUp(arena) + memory.RoundUp(sum(decoders[:]))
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

// plan sets l to the layout of a row group.
func (l *layout) plan(ctx context.Context, f *File, group int, headers *thrift) error {
	*l = layout{columns: l.columns[:0]}
	for i := range f.leaves {
		c := &f.leaves[i]
		if c.isAbsent() {
			l.columns = append(l.columns, need{})
			continue
		}
		k := f.chunk(group, c.leaf)
		s := c.guessSizes(k)
		if s.pages > max(guessedBytes/int64(len(f.leaves)), minGuessedBytes) {
			var err error
			if s, err = c.measureSizes(ctx, f.pages(k, headers), k.values); err != nil {
				return f.blame(c.name, err)
			}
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

// sizes bound the pages of a chunk.
type sizes struct {
	// compressed and uncompressed are those of the largest page; pages is as in a need.
	compressed, uncompressed, pages int64
	encodings                       encodingSet
}

func (c *column) guessSizes(k *chunk) sizes {
	s := sizes{compressed: k.compressed, uncompressed: k.uncompressed, pages: padded(k.uncompressed + 1), encodings: k.encodings}
	if k.encodings.hasDictionary() {
		s.pages += padded(1) + c.dictionaryBytes(min(k.values, k.uncompressed/int64(c.leastBytes())))
	}
	return s
}

// leastBytes returns the least that a value takes in a dictionary page.
func (c *column) leastBytes() int {
	if c.stride == 0 {
		return 4
	}
	return c.stride
}

func (c *column) measureSizes(ctx context.Context, walk *pageWalk, values int64) (s sizes, err error) {
	var dictionary, data int64
	for values > 0 && ctx.Err() == nil {
		h, err := walk.next()
		if err != nil {
			return s, err
		}
		size := int64(h.uncompressed)
		s.compressed, s.uncompressed = max(s.compressed, int64(h.compressed)), max(s.uncompressed, size)
		if h.kind == dictionaryPage {
			dictionary = padded(size+1) + c.dictionaryBytes(min(int64(h.values), 8*size))
		} else if h.isData() {
			values -= int64(h.values)
			data = max(data, padded(size+1))
			s.encodings |= 1 << h.encoding
		}
	}
	s.pages = dictionary + data
	return s, nil
}

// dictionaryBytes returns what n dictionary values take beside their page.
func (c *column) dictionaryBytes(n int64) int64 {
	switch {
	case c.isAsIs():
		return 0
	case c.conversion == fromUUID:
		return padded(n * int64(c.typ.Width()+uuidTextBytes))
	default:
		return padded(n * int64(c.typ.Width()))
	}
}

func (c *column) need(s sizes, values int64) need {
	// Shared prefixes are not in any header: allow for this much of them in each value.
	const usualPrefix = 64
	n, batch := need{pages: s.pages, pinned: c.nested}, min(values, frame.MaxRows)
	switch {
	case s.encodings.has(encDeltaBytes) && c.stride == 0:
		n.built = padded(s.uncompressed + batch*usualPrefix)
	case s.encodings.has(encDeltaBytes) || s.encodings.has(encStreamSplit):
		n.built = padded((batch + 1) * int64(c.stride))
	}
	if c.conversion == fromUUID {
		n.text = padded(batch * uuidTextBytes)
	}
	return n
}
