package row

import (
	"encoding/binary"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/bytesize"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/sqlerr"
)

const (
	// HeaderSize is the bytes of a block before its first row.
	HeaderSize = 16
	// MaxSize is the most bytes in one row.
	MaxSize = 1<<31 - 1<<20
)

// A Block is rows on pool pages. Its length is the bytes in use, its capacity that of the pages.
type Block []byte

// NewBlock starts an empty block on page.
func NewBlock(page []byte) Block {
	b := Block(page[:HeaderSize])
	clear(b)
	binary.LittleEndian.PutUint32(b, HeaderSize)
	return b
}

// CheckSize refuses a row that no block can hold.
func CheckSize(size int) error {
	if size > MaxSize {
		return sqlerr.New(sqlerr.LimitExceeded, "a row of %s is longer than the %s that one row may be",
			bytesize.Format(int64(size)), bytesize.Format(MaxSize))
	}
	return nil
}

// Rows returns the number of rows.
func (b Block) Rows() int { return int(binary.LittleEndian.Uint32(b[4:])) }

// Nulls returns the columns that may be NULL.
func (b Block) Nulls() NullMask { return NullMask(binary.LittleEndian.Uint64(b[8:])) }

// End returns the address at which the next row goes.
func (b Block) End() Ref { return RefOf(b) + Ref(len(b)) }

// Extend takes in rows that were written at End, and returns the longer block.
func (b Block) Extend(bytes, rows int, nulls NullMask) Block {
	binary.LittleEndian.PutUint32(b, uint32(len(b)+bytes))
	binary.LittleEndian.PutUint32(b[4:], uint32(b.Rows()+rows))
	binary.LittleEndian.PutUint64(b[8:], uint64(b.Nulls()|nulls))
	return b[:len(b)+bytes]
}

// Holds reports whether a block from another process is whole rows of the layout, whose strings lie inside them.
// Everything else here takes that on trust.
func (l *Layout) Holds(b Block) bool {
	if len(b) < HeaderSize || int(binary.LittleEndian.Uint32(b)) != len(b) {
		return false
	}
	rest := []byte(b[HeaderSize:])
	if l.IsFixed() {
		return len(rest) == b.Rows()*l.fixedSize
	}
	for range b.Rows() {
		if len(rest) < l.fixedSize {
			return false
		}
		size := int(binary.LittleEndian.Uint32(rest[l.sizeAt:]))
		if size < l.fixedSize || l.align(size) > len(rest) {
			return false
		}
		var outside int
		for _, c := range l.strings {
			view := rest[l.offsets[c]:][:16]
			length, start := uint64(binary.LittleEndian.Uint32(view)), binary.LittleEndian.Uint64(view[8:])
			outside |= kernel.Bit(length > frame.MaxInline) & kernel.Bit(min(start, uint64(size))+length > uint64(size))
		}
		if outside != 0 {
			return false
		}
		rest = rest[l.align(size):]
	}
	return len(rest) == 0
}

// A Cursor walks the rows of a block. The zero value is at the end.
type Cursor struct {
	next Ref
	left int
	// unfetched is the block, until its rows are first walked.
	unfetched []byte
}

// Cursor starts at the first row.
func (b Block) Cursor() Cursor {
	return Cursor{next: RefOf(b) + HeaderSize, left: b.Rows(), unfetched: b}
}

// Left returns the number of rows ahead.
func (c *Cursor) Left() int { return c.left }

// fetch reads a byte of each cache line. These misses overlap, which those of a walk from size to size cannot.
//
//go:noinline
func fetch(data []byte) (sum byte) {
	const cacheLine = 64
	for i := 0; i < len(data); i += cacheLine {
		sum += data[i]
	}
	return sum
}

// Next fills as much of refs as it can with the next rows, and returns that part.
func (c *Cursor) Next(l *Layout, refs []Ref) []Ref {
	refs = refs[:min(len(refs), c.left)]
	next := c.next
	if l.IsFixed() {
		size := Ref(l.fixedSize)
		for i := range refs {
			refs[i] = next
			next += size
		}
	} else {
		if c.left > 1 {
			fetch(c.unfetched)
		}
		c.unfetched = nil
		for i := range refs {
			refs[i] = next
			next += Ref(l.Size(next))
		}
	}
	c.next, c.left = next, c.left-len(refs)
	return refs
}
