package join

import (
	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/keyset"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/work"
)

// scratch is the buffers that one thread uses in turn to index and to probe.
type scratch struct {
	buildKeys []*frame.Vector
	hashes    []uint64
	integers  []int64
	rows      []int32
	refs      []row.Ref
}

func newScratch(b *frame.Bundle, op *protocol.Join, build *row.Layout) *scratch {
	n := b.Rows()
	s := &scratch{
		hashes: frame.Scratch[uint64](b, n), integers: frame.Scratch[int64](b, n),
		rows: frame.Scratch[int32](b, n), refs: frame.Scratch[row.Ref](b, n),
	}
	for _, key := range op.BuildKeys {
		s.buildKeys = append(s.buildKeys, frame.NewVector(b, build.Types[key]))
	}
	return s
}

func (s *scratch) decodeKeys(keys []int, layout *row.Layout, refs []row.Ref, nulls row.NullMask) {
	for i, key := range keys {
		layout.Decode(s.buildKeys[i], key, refs, nulls)
	}
}

// withKeys returns the first n rows, less those with a NULL in a key that NULL does not match.
func withKeys(op *protocol.Join, keys []*frame.Vector, n int, out []int32) []int32 {
	rows := frame.Range(0, n)
	for i, key := range keys {
		if key.Valid == nil || op.NullsMatch[i] {
			continue
		}
		kept := 0
		for _, r := range rows {
			out[kept] = r
			kept += kernel.Bit(key.Valid.Has(int(r)))
		}
		rows = out[:kept]
	}
	return rows
}

// A walk goes through the rows of blocks.
type walk struct {
	layout *row.Layout
	blocks []row.Block
	cursor row.Cursor
	nulls  row.NullMask
}

// next returns up to len(scratch) rows, and none at the end.
func (w *walk) next(scratch []row.Ref) []row.Ref {
	for w.cursor.Left() == 0 && len(w.blocks) > 0 {
		w.cursor, w.nulls, w.blocks = w.blocks[0].Cursor(), w.blocks[0].Nulls(), w.blocks[1:]
	}
	return w.cursor.Next(w.layout, scratch)
}

// An indexer chains the rows of a table.
type indexer struct{ *scratch }

// eachBatch decodes the keys of a partition's rows, a batch at a time.
func (x indexer) eachBatch(t *table, part int, visit func(refs []row.Ref)) driver.Stream {
	w := walk{layout: t.layout, blocks: t.parts[part].blocks}
	return driver.Repeat(func() (bool, error) {
		refs := w.next(x.refs)
		if len(refs) > 0 {
			x.decodeKeys(t.op.BuildKeys, t.layout, refs, w.nulls)
			visit(refs)
		}
		return len(refs) == 0, nil
	})
}

// rank fills the bitmap of a dense index.
func (x indexer) rank(t *table) driver.Stream {
	var steps []driver.Stream
	for part := range t.parts {
		steps = append(steps, x.eachBatch(t, part, func([]row.Ref) {
			t.dense.keys.Add(keyset.Integers(x.buildKeys[0], x.integers), x.buildKeys[0].Valid)
		}))
	}
	return work.Concat(append(steps, driver.Do(func() error {
		t.dense.countRanks()
		return nil
	}))...)
}

// index chains the rows of a partition that can have a match.
func (x indexer) index(t *table, part int) driver.Stream {
	p := &t.parts[part]
	if t.dense == nil && len(p.blocks) > 0 {
		clear(p.slots)
	}
	return x.eachBatch(t, part, func(refs []row.Ref) {
		rows := withKeys(t.op, x.buildKeys, len(refs), x.rows)
		if t.dense != nil {
			t.dense.place(keyset.Integers(x.buildKeys[0], x.integers), rows, x.hashes)
		} else {
			row.Hash(x.buildKeys, x.hashes[:len(refs)])
		}
		if len(rows) < len(refs) {
			kernel.Gather(refs, refs, rows)
			if t.dense == nil {
				kernel.Gather(x.hashes, x.hashes, rows)
			}
		}
		if t.dense != nil {
			t.dense.insert(refs[:len(rows)], x.hashes)
		} else {
			p.insert(refs[:len(rows)], x.hashes)
		}
	})
}
