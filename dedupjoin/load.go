package dedupjoin

import (
	"cmp"
	"errors"
	"slices"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

// A hasher hashes the keys of encoded rows, a batch at a time.
type hasher struct {
	keys            []*frame.Vector
	refs            []row.Ref
	hashes, scratch []uint64
}

func newHasher(b *frame.Bundle, r *rules) *hasher {
	n := b.Rows()
	h := &hasher{refs: frame.Scratch[row.Ref](b, n), hashes: frame.Scratch[uint64](b, n), scratch: frame.Scratch[uint64](b, n)}
	for _, key := range r.op.BuildKeys {
		h.keys = append(h.keys, frame.NewVector(b, r.layout.Types[key]))
	}
	return h
}

func (h *hasher) decode(layout *row.Layout, keys []int, refs []row.Ref, nulls row.NullMask) {
	for i, key := range keys {
		layout.Decode(h.keys[i], key, refs, nulls)
	}
}

func (h *hasher) hash(layout *row.Layout, keys []int, refs []row.Ref, nulls row.NullMask) []uint64 {
	h.decode(layout, keys, refs, nulls)
	row.Hash(h.keys, h.hashes[:len(refs)])
	return h.hashes[:len(refs)]
}

// fill inserts a block's rows into a table, and returns how many went in.
func (h *hasher) fill(t *table, block row.Block) (done int, err error) {
	for cursor := block.Cursor(); cursor.Left() > 0 && err == nil; {
		refs, n := cursor.Next(t.layout, h.refs), 0
		n, err = t.insert(refs, h.hash(t.layout, t.op.BuildKeys, refs, block.Nulls()), h.scratch, block.Nulls())
		done += n
	}
	return done, err
}

// load moves a partition into a table, which is then resident. If it does not fit, its rows end up in the store
// again. With last set, it waits for memory instead when no split would help, and fails if none comes.
func (th *thread) load(t *table, store *exchange.Store, part int, budget int64, last bool) driver.Stream {
	var patience memory.Patience
	return work.Func[*frame.Frame]{OnNext: func(turn *work.Turn) (driver.Step, error) {
		for t.budget = budget; ; {
			err := th.loadBlock(t, store, part)
			hopeless := last && errors.Is(err, memory.ErrShort) && (len(t.rows) <= 1 || budget == unbounded)
			switch {
			case hopeless:
				if wait := patience.Wait(turn.Context(), err); wait != nil {
					return work.Await[*frame.Frame](wait), nil
				}
				return driver.Step{}, err
			case isFull(err):
				return work.Done[*frame.Frame](), th.unload(t, store, part)
			case err != nil || t.resident:
				return work.Done[*frame.Frame](), err
			case turn.Over():
				return work.Pause[*frame.Frame](), nil
			}
		}
	}}
}

// loadBlock leaves in the store whatever it could not insert.
func (th *thread) loadBlock(t *table, store *exchange.Store, part int) error {
	const leastBucketBytes = 64
	if size := store.Size(part); cap(t.rows) == 0 && size.Rows > 0 {
		_ = t.resize(min(size.Rows, t.budget/leastBucketBytes/2, maxBuckets)) // if refused, the table grows from nothing
	}
	block, err := store.Pop(part, th.buffers)
	if block == nil {
		t.resident = err == nil
		return err
	}
	defer th.buffers.Free(block)
	done, refusal := th.hasher.fill(t, block)
	if !isFull(refusal) {
		return refusal
	}
	th.startReturning(store, part)
	for cursor := block.Cursor(); cursor.Left() > 0 && err == nil; {
		refs := cursor.Next(t.layout, th.hasher.refs)
		skipped := min(done, len(refs))
		done -= skipped
		err = th.own.AppendRows(refs[skipped:], block.Nulls(), nil)
	}
	if err = cmp.Or(err, th.own.Flush()); err != nil {
		// The partition is not whole any more, so this must not look like a refusal that can be got round.
		known := sqlerr.From(err, sqlerr.Internal)
		return sqlerr.New(known.Code, "%s", known.Message).WithHint("%s", known.Hint)
	}
	return refusal
}

func (th *thread) startReturning(store *exchange.Store, part int) {
	th.own.Start(store.Layout, row.Partitioning{}, func(_ int, block row.Block, owner *memory.Reservation) error {
		return store.Add(part, block, owner)
	})
}

// unload puts a table's rows back in their partition, and frees it.
func (th *thread) unload(t *table, store *exchange.Store, part int) error {
	defer t.free()
	th.startReturning(store, part)
	for refs := range slices.Chunk(t.rows, len(th.hasher.refs)) {
		if err := th.own.AppendRows(refs, t.nulls, nil); err != nil {
			return err
		}
	}
	return th.own.Flush()
}

// repartition moves a partition's rows into another store, by the hash of their keys, and releases it.
func (th *thread) repartition(from *exchange.Store, part int, keys []int, to *exchange.Store, p row.Partitioning) driver.Stream {
	return work.Concat(
		driver.Do(func() error {
			th.spread.Start(to.Layout, p, to.Add)
			return nil
		}),
		driver.Repeat(func() (bool, error) {
			block, err := from.Pop(part, th.buffers)
			if block == nil {
				return true, err
			}
			defer th.buffers.Free(block)
			for cursor := block.Cursor(); cursor.Left() > 0 && err == nil; {
				refs := cursor.Next(from.Layout, th.hasher.refs)
				err = th.spread.AppendRows(refs, block.Nulls(), th.hasher.hash(from.Layout, keys, refs, block.Nulls()))
			}
			return false, err
		}),
		driver.Do(func() error {
			th.join.overflow.Release(from, part)
			return th.spread.Flush()
		}),
	)
}
