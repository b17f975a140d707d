package parquet

import (
	"errors"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
)

const (
	// Indexes are read through windows of these sizes, and so may be of any size themselves.
	locationWindow = 512
	indexWindow    = 2 << 10
)

// An indexPlace says where a chunk's indexes and its Bloom filter lie. Those that it lacks are at 0.
type indexPlace struct{ bounds, locations, bloom int64 }

// unlessCorrupt drops the error of an index that makes no sense: the pages can be read without it.
func unlessCorrupt(err error) error {
	if known, ok := errors.AsType[*sqlerr.Error](err); ok && known.Code == sqlerr.Corrupt {
		return nil
	}
	return err
}

// A location is where a page starts, in the file and in its row group.
type location struct{ offset, row int64 }

// An offsetIndex goes through the locations of a chunk's data pages.
type offsetIndex struct {
	thrift
	chunk *chunk
	rows  int64
	// current is that of page number page, of count. After the last page, following is at the end of the group.
	current, following location
	page, count        int
}

// start reports whether there is an index at the offset.
func (x *offsetIndex) start(f *File, k *chunk, offset, rows int64) bool {
	if x.open(f.source, offset, f.dataEnd); offset == 0 {
		return false
	}
	x.chunk, x.rows, x.count, x.page, x.following = k, rows, 0, -2, location{offset: k.start - 1}
	if list := (field{}); x.next(&list) && list.id == 1 {
		x.count, _ = x.list(list)
	}
	if x.step(); x.following.row != 0 {
		x.fail(corrupt("an offset index is invalid"))
	}
	return x.err == nil
}

func (x *offsetIndex) step() {
	x.current, x.following = x.following, location{row: x.rows}
	if x.page++; x.page+1 >= x.count {
		return
	}
	for f := (field{}); x.next(&f); {
		switch f.id {
		case 1:
			x.following.offset = x.int(f)
		case 3:
			x.following.row = x.int(f)
		default:
			x.skip(f)
		}
	}
	if next := x.following; next.offset <= x.current.offset || next.offset >= x.chunk.start+x.chunk.compressed ||
		next.row >= x.rows || next.row <= x.current.row && x.page >= 0 {
		x.fail(corrupt("an offset index is invalid"))
	}
}

// seek moves on to the page that holds a row, and reports whether the index was sound up to there.
func (x *offsetIndex) seek(row int64) bool {
	for x.err == nil && x.following.row <= row {
		x.step()
	}
	return x.err == nil
}

// A columnIndex goes through the bounds of a chunk's data pages.
type columnIndex struct {
	column *column
	pages  offsetIndex
	// lists are at the entries of page number next. The last of them may be missing.
	lists     [4]thrift
	next      int
	hasCounts bool
	usable    bool
	bounds    protocol.Bounds
}

// The lists of a column index.
const (
	nullPages = iota
	minimums
	maximums
	nullCounts
)

// start finds the lists, which lie one after another.
func (x *columnIndex) start(f *File, group int, c *column, scratch *thrift) error {
	k, place := f.chunk(group, c.leaf), f.indexPlace(group, c.leaf)
	x.column, x.next, x.usable = c, 0, false
	// A writer that was told to keep no bounds may still write an index, of zeros.
	if place.bounds == 0 || !k.bounded || !x.pages.start(f, k, place.locations, f.rows[group]) || x.pages.count < 2 {
		return x.failure()
	}
	var found [len(x.lists)]bool
	scratch.open(f.source, place.bounds, f.dataEnd)
	for at := (field{}); scratch.next(&at); {
		if at.id > 5 {
			break
		} else if at.id < 1 || at.id == 4 {
			scratch.skip(at)
			continue
		}
		n, element := scratch.list(at)
		list := min(at.id-1, nullCounts)
		x.lists[list].follow(scratch)
		for found[list] = n == x.pages.count; n > 0 && scratch.err == nil; n-- {
			scratch.skip(element)
		}
	}
	x.usable, x.hasCounts = scratch.err == nil && found[nullPages] && found[minimums] && found[maximums], found[nullCounts]
	return unlessCorrupt(scratch.err)
}

// failure returns, once, the error that made the index unusable, unless that lay in the index itself.
func (x *columnIndex) failure() (err error) {
	for _, t := range [...]*thrift{&x.pages.thrift, &x.lists[0], &x.lists[1], &x.lists[2], &x.lists[3]} {
		if t.err != nil {
			x.usable, err, t.err = false, errors.Join(err, unlessCorrupt(t.err)), nil
		}
	}
	return err
}

// seek sets bounds to those of the page that holds a row, unless the index turns out not to be usable.
func (x *columnIndex) seek(row int64) error {
	if x.pages.seek(row) && x.next <= x.pages.page {
		var low, high bound
		allNull, nulls := false, int64(-1)
		for ; x.next <= x.pages.page; x.next++ {
			allNull = x.lists[nullPages].byte() == wireTrue
			low.read(&x.lists[minimums], field{wire: wireBinary})
			high.read(&x.lists[maximums], field{wire: wireBinary})
			if x.hasCounts {
				nulls = x.lists[nullCounts].int(field{wire: wireInt64})
			}
		}
		x.bounds = x.column.pageBounds(allNull, nulls, x.pages.following.row-x.pages.current.row, &low, &high)
	}
	return x.failure()
}

func (c *column) pageBounds(allNull bool, nulls, rows int64, low, high *bound) protocol.Bounds {
	b := protocol.Unbounded
	switch {
	case allNull:
		// Some writers say so of every page whose bounds they have left out.
		b.Values = !c.optional() || nulls != rows
	case c.trim(low, high):
		b.Min, b.Max = c.decodeBounds(low.bytes[:low.kept], high.bytes[:high.kept])
		fallthrough
	default:
		b.Nulls = c.optional() && nulls != 0
	}
	return b
}
