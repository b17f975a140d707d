package exchange

import (
	"sync"
	"sync/atomic"

	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/spill"
	"github.com/weirdb/weir/memory"
)

// An entry is a block in memory or, if block is nil, at place in the store's file.
type entry struct {
	block      row.Block
	place      spill.Place
	size, rows uint32
}

func (e entry) bytes() int64 { return memory.RoundUp(int64(e.size)) }

// A partition's lock is held during its own I/O, and never during another's.
type partition struct {
	store    *Store
	extent   spill.Extent
	resident atomic.Int64
	// lending is set while the lock's holder is asking the pool for memory.
	lending atomic.Bool

	mu                  sync.Mutex
	entries             []entry
	rows, bytes, filled int64
	// The first onDisk entries are known not to be in memory.
	onDisk int
	// The file's range from readStart to readEnd has been read for the last time.
	readStart, readEnd int64
}

func (p *partition) push(e entry) {
	p.entries = append(p.entries, e)
	p.count(e, 1)
}

// join copies a block's rows to the end of the last entry, if that is in memory and has room.
func (p *partition) join(block row.Block) bool {
	if len(p.entries) == 0 {
		return false
	}
	last, rows := &p.entries[len(p.entries)-1], block[row.HeaderSize:]
	if len(rows) > cap(last.block)-len(last.block) {
		return false
	}
	p.count(*last, -1)
	copy(last.block[len(last.block):cap(last.block)], rows)
	last.block = last.block.Extend(len(rows), block.Rows(), block.Nulls())
	last.size, last.rows = uint32(len(last.block)), uint32(last.block.Rows())
	p.count(*last, 1)
	return true
}

func (p *partition) count(e entry, sign int64) {
	p.rows += sign * int64(e.rows)
	p.bytes += sign * e.bytes()
	p.filled += sign * int64(e.size)
	p.store.listed.Add(sign)
	if e.block != nil {
		p.resident.Add(sign * e.bytes())
	}
}

// shift forgets the first entry. Its disk space is given back together with that of its neighbours.
func (p *partition) shift() {
	e := p.entries[0]
	p.entries[0] = entry{}
	p.entries, p.onDisk = p.entries[1:], max(0, p.onDisk-1)
	p.count(e, -1)
	if e.block == nil {
		if e.place.Offset != p.readEnd {
			p.discardRead()
			p.readStart = e.place.Offset
		}
		p.readEnd = e.place.Offset + spill.Footprint(int(e.size))
	}
	if len(p.entries) == 0 || p.readEnd-p.readStart >= spillStep {
		p.discardRead()
	}
}

func (p *partition) discardRead() {
	p.store.file.Discard(p.readStart, p.readEnd-p.readStart)
	p.readStart = p.readEnd
}

// spill reports whether it has freed anything.
func (p *partition) spill() bool {
	var written int64
	for ; p.onDisk < len(p.entries) && written < spillStep; p.onDisk++ {
		e := &p.entries[p.onDisk]
		if e.block == nil {
			continue
		}
		place, err := p.store.write(p, e.block)
		if err != nil {
			break
		}
		p.store.memory.Free(e.block)
		p.resident.Add(-e.bytes())
		e.block, e.place = nil, place
		written += e.bytes()
	}
	return written > 0
}
