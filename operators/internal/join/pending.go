package join

import (
	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

// pending is a partition of both sides that is still to be joined.
type pending struct {
	build, probe *exchange.Store
	partitioning row.Partitioning
	part         int
	// stubborn is set if the split that made this partition left nearly all build rows in it.
	stubborn bool
}

func (p pending) run(th *thread) (driver.Stream, error) {
	j := th.join
	build, probe := p.build.Size(p.part), p.probe.Size(p.part)
	release := driver.Do(func() error {
		j.overflow.Release(p.build, p.part)
		j.overflow.Release(p.probe, p.part)
		return nil
	})
	if probe.Rows == 0 && !j.op.Kind.KeepsBuildRows() || build.Rows == 0 && !givesUnmatchedProbeRows(j.op.Kind) {
		return release, nil
	}
	budget := max(j.taskBudget, chunkPages*memory.PageSize)
	// Each further chunk reads the probe side again, whereas a split writes and reads both sides once.
	rereads := (tableBytes(build) - 1) / budget
	finer, possible := p.partitioning.Split(driver.SplitBits(budget))
	if possible && !p.stubborn && len(j.op.BuildKeys) > 0 && rereads*probe.Bytes > 2*(build.Bytes+probe.Bytes) {
		return work.Concat(p.split(th, finer), release), nil
	}
	c := &chunks{pending: p, thread: th, budget: budget}
	return work.Concat(work.FlatMap(work.Func[*table]{OnNext: c.load, OnClose: c.close}, c.join), release), nil
}

// split copies both sides into finer partitions, and adds those to the agenda.
func (p pending) split(th *thread, finer row.Partitioning) driver.Stream {
	j, m := th.join, th.prober.matcher
	build, probe := j.overflow.NewStore(p.build.Layout, finer), j.overflow.NewStore(p.probe.Layout, finer)
	copyRows := func(from, to *exchange.Store, keys []int) driver.Stream {
		return work.Concat(
			driver.Do(func() error {
				th.writer.Start(to.Layout, finer, to.Add)
				return nil
			}),
			driver.Repeat(func() (bool, error) {
				block, err := from.Pop(p.part, th.buffers)
				if block == nil {
					return true, err
				}
				defer th.buffers.Free(block)
				for cursor := block.Cursor(); cursor.Left() > 0 && err == nil; {
					refs := cursor.Next(from.Layout, m.refs)
					m.decodeKeys(keys, from.Layout, refs, block.Nulls())
					row.Hash(m.buildKeys, m.hashes[:len(refs)])
					err = th.writer.AppendRows(refs, block.Nulls(), m.hashes)
				}
				return false, err
			}),
			driver.Do(th.writer.Flush),
		)
	}
	return work.Concat(copyRows(p.build, build, j.op.BuildKeys), copyRows(p.probe, probe, j.shape.keys), driver.Do(func() error {
		total := build.Total().Rows
		for part := range finer.Count() {
			stubborn := build.Size(part).Rows > total-total/16
			j.after.Add(pending{build: build, probe: probe, partitioning: finer, part: part, stubborn: stubborn}.run)
		}
		return nil
	}))
}

// chunks joins a partition as many build rows at a time as fit. Usually that is all of them.
type chunks struct {
	pending
	thread *thread
	budget int64

	table  *table
	joined bool // the table has been handed out
	last   bool
	// everMatched has a bit for each probe row, if there are several chunks and the kind needs it.
	everMatched frame.Bitmap
}

func (c *chunks) load(turn *work.Turn) (work.Step[*table], error) {
	if c.joined {
		c.table.free(0)
		if c.table, c.joined = nil, false; c.last {
			return work.Done[*table](), nil
		}
	}
	if c.table == nil {
		if err := c.open(); err != nil {
			return work.Step[*table]{}, err
		}
	}
	for t := c.table; t.memory == c.thread.chunk && t.memory.Used() < c.budget; {
		loaded, err := t.take(0, c.build, c.part)
		if err != nil && !isShort(err) {
			return work.Step[*table]{}, err
		}
		if !loaded {
			break
		}
		if turn.Over() {
			return work.Pause[*table](), nil
		}
	}
	c.table.seal()
	c.joined, c.last = true, c.build.Size(c.part).Blocks == 0
	return work.Emit(c.table), nil
}

// open starts a table with its slots and first block. A block too large for the thread's chunk
// reservation is a chunk by itself, in memory that cannot spill.
func (c *chunks) open() (err error) {
	size := c.build.Size(c.part)
	rows := size.Rows
	if bytes := tableBytes(size); bytes > c.budget {
		rows = int64(float64(rows)*float64(c.budget)/float64(bytes)) + 1
	}
	const fewRows = memory.PageSize / 16
	for _, attempt := range []struct {
		memory *memory.Reservation
		rows   int64
	}{{c.thread.chunk, rows}, {c.thread.chunk, min(rows, fewRows)}, {c.thread.buffers, min(rows, fewRows)}} {
		c.table = newTable(c.thread.join.op, c.build.Layout, row.Partitioning{}, attempt.memory)
		if err = c.table.open(0, attempt.rows); err == nil {
			_, err = c.table.take(0, c.build, c.part)
		}
		if !isShort(err) {
			break
		}
		c.table.free(0)
	}
	return err
}

func (c *chunks) join(t *table) (driver.Stream, error) {
	th, p := c.thread, c.thread.prober
	size := c.probe.Size(c.part)
	blocks := c.probe.Drain(c.part, th.buffers)
	if !c.last {
		blocks = c.probe.Replay(c.part, 0, size.Blocks, th.buffers)
		if c.everMatched == nil && flagsProbeRows(p.op.Kind) {
			page, err := th.buffers.Alloc(int(size.Rows/8 + 8))
			if err != nil {
				return nil, err
			}
			clear(page)
			c.everMatched = kernel.As[uint64](page)
		}
	}
	position := 0
	probe := &probing{prober: p, begin: func(in *frame.Frame) error {
		err := p.start(in)
		if err == nil {
			p.lookup(t)
		}
		return err
	}, end: func() bool {
		c.mergeFates(position, p.fates[:p.in.Len])
		position += p.in.Len
		return c.last
	}}
	steps := []driver.Stream{th.indexer.index(t, 0), work.Transform(th.reader.Frames(blocks), probe)}
	if p.op.Kind.KeepsBuildRows() {
		steps = append(steps, p.leftovers(t.parts[0].blocks))
	}
	return work.Concat(steps...), nil
}

// mergeFates makes a match in any chunk count.
func (c *chunks) mergeFates(position int, fates []uint8) {
	if c.everMatched == nil {
		return
	}
	for i, fate := range fates {
		if fate == matched {
			c.everMatched.Set(position + i)
		} else if c.everMatched.Has(position + i) {
			fates[i] = matched
		}
	}
}

func (c *chunks) close() {
	if c.table != nil {
		c.table.free(0)
	}
	c.thread.buffers.Free(kernel.Bytes(c.everMatched))
}
