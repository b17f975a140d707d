package dedupjoin

import (
	"cmp"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

// ownPages is the least that a thread needs for the table of a deferred partition.
const ownPages = 4

// A thread is one thread's part of a join.
type thread struct {
	join    *Join
	hasher  *hasher
	matcher *matcher
	output  *output
	capture capture
	// left is set once the thread has stopped probing the shared index.
	left bool

	// buffers holds blocks and the bitmap; tableMemory holds the table of a deferred partition.
	buffers, tableMemory *memory.Reservation
	// spread writes to many partitions, and own to one.
	spread, own *exchange.Writer
	reader      *exchange.Reader
	selector    *frame.Selector
	buckets     *frame.Vector
	carried     frame.Frame
}

func (j *Join) newThread(env driver.Env) *thread {
	const ownBlock, readBlock, bitmap = 1, 1, 1
	b, width := env.Bundle, len(j.probe.Types)-1
	pages := max(j.partitioning.Count(), driver.SplitPages) + ownBlock + readBlock + bitmap
	th := &thread{
		join: j, hasher: newHasher(b, j.rules), output: newOutput(b, j),
		buffers:     env.Reserve(memory.Spec{Name: name, Budget: memory.Bundles, Minimum: int64(pages) * memory.PageSize}),
		tableMemory: env.Reserve(memory.Spec{Name: name, Budget: memory.Sort, Minimum: ownPages * memory.PageSize}),
		selector:    frame.NewSelector(b, j.probe.Types[:width]), buckets: frame.NewVector(b, types.Int64),
	}
	th.matcher = newMatcher(b, j.rules, th.hasher)
	th.spread, th.own = exchange.NewWriter(b, th.buffers), exchange.NewWriter(b, th.buffers)
	th.reader = exchange.NewReader(b, th.buffers, j.probe, nil)
	th.spread.Start(j.probe, j.partitioning, j.deferred.Add)
	return th
}

// Stream returns one thread's output.
func (j *Join) Stream(env driver.Env, probe driver.Stream) (driver.Stream, error) {
	th := j.newThread(env)
	return work.Concat(
		j.before.Work(th),
		driver.Consume(th.watch(probe), th.probeShared),
		driver.Do(func() error { return cmp.Or(th.spread.Flush(), th.leave(false)) }),
		j.after.Work(th),
	), nil
}

// watch guards the probe side, which it leaves unread if no row has come in.
func (th *thread) watch(probe driver.Stream) driver.Stream {
	return work.Func[*frame.Frame]{OnClose: probe.Close, OnNext: func(turn *work.Turn) (driver.Step, error) {
		if th.join.nothingToFind {
			return work.Done[*frame.Frame](), nil
		}
		// The index is given up here, between frames, also while the probe side has nothing to give.
		if th.join.revoked.Load() {
			if err := th.leave(true); err != nil {
				return driver.Step{}, err
			}
		}
		return probe.Next(turn)
	}}
}

func (th *thread) leave(evict bool) error {
	if th.left {
		return nil
	}
	th.left = true
	if err := th.handOver(th.join.merger); err != nil {
		return err
	}
	return th.join.leave(th, evict)
}

func (th *thread) handOver(to *merger) error {
	err := th.own.Flush()
	if err == nil {
		to.send(&th.capture)
	}
	return err
}

func (th *thread) probeShared(f *frame.Frame) error {
	x := th.join.index
	hashes, err := th.matcher.hashKeys(f)
	if err == nil && !th.left {
		err = th.probe(x, f, hashes)
	}
	if err != nil || !th.left && x.whole {
		return err
	}
	rows, n := th.matcher.rows, 0
	for i, hash := range hashes {
		rows[n] = int32(i)
		n += kernel.Bit(th.left || !x.tables[x.partitioning.Of(hash)].resident)
	}
	if n == 0 {
		return nil
	}
	kernel.Gather(hashes, hashes, rows[:n])
	th.buckets.SetConstant(types.IntValue(int64(noBucket)), n)
	return th.spread.Append(th.carry(f, rows[:n]), hashes)
}

// probe marks the buckets that a frame's rows match, and captures those rows.
func (th *thread) probe(x *index, f *frame.Frame, hashes []uint64) error {
	rows, buckets := th.matcher.match(x, hashes)
	switch {
	case len(rows) == 0:
		return nil
	case th.join.op.Gives == protocol.NoConflict:
		return th.join.conflict(x.row(buckets[0]))
	case th.capture.matched == nil:
		if err := th.startCapture(x); err != nil {
			return err
		}
	}
	matched, again := th.capture.matched, uint64(0)
	for _, b := range buckets {
		bit := x.bit(b)
		word := kernel.At(matched, bit>>6)
		again |= *word >> (bit & 63) & 1
		*word |= 1 << (bit & 63)
	}
	th.capture.contested = th.capture.contested || again != 0
	th.buckets.Borrow(kernel.Bytes(buckets), len(buckets))
	return th.own.Append(th.carry(f, rows), nil)
}

func (th *thread) startCapture(x *index) error {
	words := (x.buckets + 63) / 64
	page, err := th.buffers.Alloc(8 * words)
	if err != nil {
		return err
	}
	store := th.join.overflow.NewStore(th.join.probe, row.Partitioning{})
	th.capture = capture{matched: kernel.As[uint64](page)[:words], memory: th.buffers, captured: store}
	clear(th.capture.matched)
	th.own.Start(store.Layout, row.Partitioning{}, store.Add)
	return nil
}

// carry returns some of a frame's rows as they are stored, with th.buckets.
func (th *thread) carry(f *frame.Frame, rows []int32) *frame.Frame {
	selected := th.selector.Select(f.Columns[:len(th.join.probe.Types)-1], rows)
	th.carried = frame.Frame{Len: len(rows), Columns: append(append(th.carried.Columns[:0], selected.Columns...), th.buckets)}
	return &th.carried
}
