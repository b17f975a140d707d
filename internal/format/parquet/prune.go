package parquet

import (
	"cmp"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

// maxIndexedColumns is the most columns whose page indexes a scan consults.
const maxIndexedColumns = 8

// A pruner puts a row group to a scan's test: first as a whole, and then a stretch of rows at a time.
// A stretch ends with the first of the pages that the test has asked about.
type pruner struct {
	file   *File
	group  int
	wanted func(format.Statistics) bool
	// The stretch is the rows from start up to end. byPages is false while the whole group is judged.
	start, end int64
	byPages    bool
	// indexes has those in use first.
	indexes []columnIndex
	inUse   int
	filter  bloomFilter
	scratch thrift
	err     error
}

func (p *pruner) init(b *frame.Bundle, scan *protocol.Scan) {
	window := func(n int) []byte { return frame.Scratch[byte](b, n)[:0:n] }
	if p.scratch.window = window(indexWindow); len(scan.Filters)+len(scan.KeyFilters) > 0 {
		p.indexes = make([]columnIndex, min(len(scan.Columns), maxIndexedColumns))
	}
	for i := range p.indexes {
		x := &p.indexes[i]
		x.pages.window = window(indexWindow)
		for list := range x.lists {
			x.lists[list].window = window(indexWindow)
		}
	}
}

// judgeGroup reports whether any of a group's rows may be wanted.
func (p *pruner) judgeGroup(f *File, group int, wanted func(format.Statistics) bool) (bool, error) {
	*p = pruner{file: f, group: group, wanted: wanted, indexes: p.indexes, scratch: p.scratch}
	if f.indexes == nil || f.rows[group] <= frame.MaxRows {
		p.end = f.rows[group] // no page is worth the reads
	}
	ok := wanted(p)
	return ok, p.err
}

// judgeFrom makes the stretch the one that begins at a row, and reports whether any of it may be wanted.
func (p *pruner) judgeFrom(row int64) (bool, error) {
	p.start, p.end, p.byPages = row, p.file.rows[p.group], true
	ok := p.wanted(p)
	return ok, p.err
}

func (p *pruner) note(c *column, err error) { p.err = cmp.Or(p.err, p.file.blame(c.name, err)) }

// flat returns the file's column for one of the scan's, or nil if that is nested.
func (p *pruner) flat(column int) *column {
	if c := &p.file.leaves[p.file.parts[column].first]; !c.nested {
		return c
	}
	return nil
}

// Bounds implements format.Statistics.
func (p *pruner) Bounds(column int) protocol.Bounds {
	c := p.flat(column)
	if c == nil {
		return protocol.Unbounded
	}
	if x := p.indexOf(c); x != nil && x.usable {
		if p.note(c, x.seek(p.start)); x.usable {
			p.end = min(p.end, x.pages.following.row)
			return x.bounds
		}
	}
	return p.file.chunkBounds(p.group, c)
}

func (p *pruner) indexOf(c *column) *columnIndex {
	if !p.byPages || c.isAbsent() {
		return nil
	}
	for i := range p.indexes[:p.inUse] {
		if p.indexes[i].column == c {
			return &p.indexes[i]
		}
	}
	if p.inUse == len(p.indexes) {
		return nil
	}
	x := &p.indexes[p.inUse]
	p.inUse++
	p.note(c, x.start(p.file, p.group, c, &p.scratch))
	return x
}

// MayContain implements format.Statistics. A Bloom filter says nothing of single pages.
func (p *pruner) MayContain(column int, value types.Value) bool {
	c := p.flat(column)
	if p.byPages || c == nil || c.isAbsent() || p.err != nil {
		return true
	}
	offset := p.file.indexPlace(p.group, c.leaf).bloom
	if offset == 0 {
		return true
	}
	plain, ok := c.plain(value)
	if !ok {
		return true
	}
	var err error
	if p.filter.offset != offset {
		p.filter, err = readBloomFilter(p.file, offset, &p.scratch)
	}
	if err == nil {
		ok, err = p.filter.mayContain(plain)
	}
	p.note(c, err)
	return ok
}
