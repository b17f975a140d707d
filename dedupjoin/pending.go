package dedupjoin

import (
	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/work"
)

// pending is a partition of both sides that is still to be joined.
type pending struct {
	incoming, stored *exchange.Store
	partitioning     row.Partitioning
	part             int
	// skewed is set if the split that made it left it far more than its share. Its keys repeat, so it may well fit.
	skewed bool
}

func (p pending) run(th *thread) (driver.Stream, error) {
	j, budget := th.join, th.join.taskBudget
	finer, possible := p.partitioning.Split(driver.SplitBits(budget))
	if !possible {
		budget = unbounded
	}
	if tableBytes(p.incoming.Size(p.part)) > budget && !p.skewed {
		return p.split(th, finer), nil
	}
	x := newIndex(j.rules, row.Partitioning{}, th.tableMemory)
	t := x.tables[0]
	steps := work.Concat(th.load(t, p.incoming, p.part, budget, true), driver.Later(func() driver.Stream {
		if !t.resident {
			return p.split(th, finer)
		}
		x.seal()
		return p.join(th, x)
	}))
	return work.Func[*frame.Frame]{OnNext: steps.Next, OnClose: func() {
		steps.Close()
		t.free()
	}}, nil
}

func (p pending) join(th *thread, x *index) driver.Stream {
	j := th.join
	m := newMerger(1, j.overflow)
	output := func() driver.Stream {
		return work.FlatMap(work.Of(outputTasks(m, x)...), func(task driver.Task[*thread]) (driver.Stream, error) { return task(th) })
	}
	return work.Concat(
		driver.Consume(th.reader.Frames(p.stored.Drain(p.part, th.buffers)), func(f *frame.Frame) error {
			hashes, err := th.matcher.hashKeys(f)
			if err != nil {
				return err
			}
			return th.probe(x, f, hashes)
		}),
		driver.Do(func() error { return th.handOver(m) }),
		th.merge(m, x),
		driver.Later(output),
		driver.Do(func() error {
			m.close()
			j.overflow.Release(p.incoming, p.part)
			j.overflow.Release(p.stored, p.part)
			return nil
		}),
	)
}

// split moves both sides into finer partitions, and adds those to the agenda.
func (p pending) split(th *thread, finer row.Partitioning) driver.Stream {
	j := th.join
	incoming, stored := j.overflow.NewStore(j.layout, finer), j.overflow.NewStore(j.probe, finer)
	return work.Concat(
		th.repartition(p.incoming, p.part, j.op.BuildKeys, incoming, finer),
		th.repartition(p.stored, p.part, j.op.ProbeKeys, stored, finer),
		driver.Do(func() error {
			share := incoming.Total().Rows / int64(finer.Count())
			for part := range finer.Count() {
				j.after.Add(pending{incoming, stored, finer, part, incoming.Size(part).Rows > 2*share}.run)
			}
			return nil
		}),
	)
}
