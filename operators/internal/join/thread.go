package join

import (
	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

// chunkPages is the least that a thread needs for a chunk of build rows and its slots.
const chunkPages = 3

// A thread is one thread's part of a join.
type thread struct {
	join    *Join
	prober  *prober
	indexer indexer
	carried frame.Frame
	// evicted is set once the thread has given up the shared table.
	evicted bool

	// buffers holds the blocks being written and read; chunk holds a table of the thread's own.
	buffers, chunk *memory.Reservation
	writer         *exchange.Writer
	reader         *exchange.Reader
}

// Stream returns one thread's output.
func (j *Join) Stream(env driver.Env, probe driver.Stream) (driver.Stream, error) {
	b := env.Bundle
	p, err := newProber(b, j.op, j.shape, j.build.Store.Layout)
	if err != nil {
		return nil, err
	}
	writerPages := max(j.build.Partitioning.Count(), driver.SplitPages)
	th := &thread{
		join: j, prober: p, indexer: indexer{p.scratch},
		carried: frame.Frame{Columns: make([]*frame.Vector, len(j.shape.carried))},
		buffers: env.Reserve(memory.Spec{Name: name, Budget: memory.Bundles, Minimum: int64(writerPages+1) * memory.PageSize}),
		chunk:   env.Reserve(memory.Spec{Name: name, Budget: memory.Sort, Minimum: chunkPages * memory.PageSize}),
	}
	th.writer, th.reader = exchange.NewWriter(b, th.buffers), exchange.NewReader(b, th.buffers, j.shape.layout, nil)
	th.writer.Start(j.shape.layout, j.build.Partitioning, j.deferred.Add)
	return work.Concat(
		j.before.Work(th),
		work.Transform(th.watch(probe), &probing{prober: p, begin: th.begin, end: func() bool { return true }}),
		driver.Do(th.endProbing),
		j.after.Work(th),
	), nil
}

// watch guards the probe side. It leaves it unread if the build side is empty and so the output will be.
func (th *thread) watch(probe driver.Stream) driver.Stream {
	j := th.join
	return work.Func[*frame.Frame]{OnClose: probe.Close, OnNext: func(turn *work.Turn) (driver.Step, error) {
		if j.buildIsEmpty && !givesUnmatchedProbeRows(j.op.Kind) {
			return work.Done[*frame.Frame](), nil
		}
		// The table is given up here, between frames, also while the probe side has nothing to give.
		if !th.evicted && j.revoked.Load() {
			th.evicted = true
			if err := j.leave(true); err != nil {
				return driver.Step{}, err
			}
		}
		return probe.Next(turn)
	}}
}

func (th *thread) begin(in *frame.Frame) error {
	j, p := th.join, th.prober
	th.carried.Len = in.Len
	for i, c := range j.shape.carried {
		th.carried.Columns[i] = in.Columns[c]
	}
	if err := p.start(&th.carried); err != nil {
		return err
	}
	if th.evicted {
		return th.deferRows(p.hashKeys())
	}
	p.lookup(j.table)
	if j.table.whole {
		return nil
	}
	return th.deferRows(p.hashes[:in.Len])
}

// deferRows stores the rows whose partitions are not in memory. A row that cannot match is settled now.
func (th *thread) deferRows(hashes []uint64) error {
	j, p := th.join, th.prober
	rows := withKeys(j.op, p.keys, len(hashes), p.pairRows)
	if !th.evicted {
		n := 0
		for _, r := range rows {
			p.pairRows[n] = r
			n += kernel.Bit(!j.table.parts[j.build.Partitioning.Of(hashes[r])].resident)
		}
		rows = p.pairRows[:n]
	}
	if len(rows) == 0 {
		return nil
	}
	for _, r := range rows {
		p.fates[r] = deferred
	}
	kernel.Gather(hashes, hashes, rows)
	return th.writer.Append(&frame.Frame{Len: len(rows), Columns: p.probeColumns(rows)}, hashes)
}

func (th *thread) endProbing() error {
	if err := th.writer.Flush(); err != nil || th.evicted {
		return err
	}
	return th.join.leave(false)
}
