package aggregate

import (
	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

// Final is the part of the final step that the threads share.
type Final struct {
	op       *protocol.Aggregate
	layout   *row.Layout
	pool     *memory.Pool
	threads  int
	overflow *driver.Overflow
	agenda   *driver.Agenda[*finisher]
}

// NewFinal merges the stored groups of a partial step. They have the output's columns, and op's calls
// are the ones that merge states.
func NewFinal(stats *driver.Stats, op *protocol.Aggregate, groups *exchange.Store, partitioning row.Partitioning, threads int) *Final {
	space := groups.Space()
	f := &Final{op: op, layout: groups.Layout, pool: space.Pool, threads: threads, overflow: driver.NewOverflow(space, name, stats)}
	f.agenda = driver.NewAgenda(0, func() ([]driver.Task[*finisher], error) { return f.tasks(groups, partitioning), nil })
	return f
}

// Close frees everything, once the threads have stopped.
func (f *Final) Close() { f.overflow.Close() }

// A finisher is one thread's part of the final step.
type finisher struct {
	grouper *grouper
	buffers *memory.Reservation
	reader  *exchange.Reader
	writer  *exchange.Writer
	hashes  []uint64
}

// Stream returns one thread's output.
func (f *Final) Stream(env driver.Env) driver.Stream {
	b := env.Bundle
	buffers := env.Reserve(memory.Spec{Name: name, Budget: memory.Bundles, Minimum: (driver.SplitPages + 1) * memory.PageSize})
	return f.agenda.Work(&finisher{
		grouper: newGrouper(env, f.op, f.layout.Types, f.layout.Types, f.pool, f.threads),
		buffers: buffers, reader: exchange.NewReader(b, buffers, f.layout, nil), writer: exchange.NewWriter(b, buffers),
		hashes: frame.Scratch[uint64](b, b.Rows()),
	})
}

func (f *Final) tasks(store *exchange.Store, partitioning row.Partitioning) (tasks []driver.Task[*finisher]) {
	for part := range partitioning.Count() {
		if store.Size(part).Rows == 0 {
			f.overflow.Release(store, part)
			continue
		}
		tasks = append(tasks, func(th *finisher) (driver.Stream, error) {
			m := &merge{final: f, finisher: th, store: store, partitioning: partitioning, part: part}
			return m.stream(), nil
		})
	}
	return tasks
}

// A merge is the work on one partition. Once its table has overflowed, all of its groups go to finer partitions.
type merge struct {
	final *Final
	*finisher
	store        *exchange.Store
	partitioning row.Partitioning
	part         int

	overflowed bool
	finer      *exchange.Store
	finerBy    row.Partitioning
}

func (m *merge) stream() driver.Stream {
	g := m.grouper
	g.onFull = func() { m.overflowed = true }
	g.revoked.Store(false)
	// The table is made large enough at once where that is cheap; if it is refused it starts small.
	rows := int(min(m.store.Size(m.part).Rows, maxGroups)) + g.leastCapacity()/2
	if rows > g.leastCapacity() && g.table.keys > 0 && int64(g.table.bytesFor(rows)) <= g.budget()/2 {
		_ = g.table.resize(rows)
	}
	groups := work.Transform(m.reader.Frames(m.store.Drain(m.part, m.buffers)), g)
	return work.Concat(work.FlatMap(groups, m.route), driver.Do(m.finish))
}

func (m *merge) route(groups *frame.Frame) (driver.Stream, error) {
	if !m.overflowed {
		return work.Of(groups), nil
	}
	if m.finer == nil {
		var possible bool
		if m.finerBy, possible = m.partitioning.Split(driver.SplitBits(m.grouper.budget())); !possible {
			return nil, sqlerr.New(sqlerr.OutOfMemory, "the values of one group do not fit in memory").WithHint("raise --memory")
		}
		m.finer = m.final.overflow.NewStore(m.final.layout, m.finerBy)
		m.writer.Start(m.final.layout, m.finerBy, m.finer.Add)
	}
	hashes := m.hashes[:groups.Len]
	row.Hash(groups.Columns[:len(m.final.op.Keys)], hashes)
	return work.Of[*frame.Frame](), m.writer.Append(groups, hashes)
}

func (m *merge) finish() error {
	m.final.overflow.Release(m.store, m.part)
	if m.finer == nil {
		return nil
	}
	if err := m.writer.Flush(); err != nil {
		return err
	}
	m.final.agenda.Add(m.final.tasks(m.finer, m.finerBy)...)
	return nil
}
