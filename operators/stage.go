package operators

import (
	"slices"
	"time"

	"github.com/weirdb/weir/dedupjoin"
	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/keyset"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/operators/internal/aggregate"
	"github.com/weirdb/weir/operators/internal/copyto"
	"github.com/weirdb/weir/operators/internal/scan"
	"github.com/weirdb/weir/operators/internal/sorter"
	"github.com/weirdb/weir/operators/internal/unnest"
)

// An operator is a node with its shared part made. It returns the node's stream for one thread.
// On error it has closed whatever it made.
type operator func(env driver.Env) (driver.Stream, error)

// A stageBuilder makes the shared parts of a stage's operators once, and then each thread's chain.
type stageBuilder struct {
	*Phase
	stage   *protocol.Stage
	threads int
	root    operator
	filters map[int]*keyset.Set
	// awaited are the stored inputs, all of which must be complete before the stage starts.
	awaited []*stored
	joins   []budgeted
	leaves  int64
	opening *driver.Agenda[*filterBuilder]
	// nested belongs to the thread being built.
	nested *time.Duration
}

func newStageBuilder(p *Phase, s *protocol.Stage) (b *stageBuilder, err error) {
	b = &stageBuilder{Phase: p, stage: s, threads: p.threadsOf(s), filters: map[int]*keyset.Set{}}
	for _, source := range s.Filters {
		b.filters[source.ID] = &keyset.Set{}
	}
	// The filters come first: they read the build sides, which the joins then consume.
	b.opening = driver.NewAgenda(0, b.filterRound(), b.shareOutMemory)
	b.root, err = b.operator(s.Root, everyColumn(s.Root))
	return b, err
}

// frameRows is the stage's one frame size, which its widest rows decide.
func (b *stageBuilder) frameRows() int {
	rows := frame.MaxRows
	b.stage.Root.Walk(func(n *protocol.Node) { rows = min(rows, frame.RowsFor(n.Types)) })
	return rows
}

func (b *stageBuilder) thread(number int, bundle *frame.Bundle) (driver.Stream, error) {
	env := driver.Env{Bundle: bundle, Grant: b.grant, Stats: b.query.statsOf(b.stage.Output.Owner)}
	b.nested = new(time.Duration)
	sink := func(rows driver.Stream) driver.Stream { return b.store(env, rows) }
	env.StartMorsel = func(int64) {}
	if b.targets[b.stage.Output.Stage] != nil {
		s := b.newStreamSink(env, number)
		sink, env.StartMorsel = s.consume, s.startMorsel
	}
	rows, err := b.root(env)
	if err != nil {
		return nil, err
	}
	var steps []driver.Stream
	for _, input := range b.awaited {
		steps = append(steps, input.await())
	}
	steps = append(steps, b.opening.Work(b.newFilterBuilder(env)), &measured{Stream: sink(rows), stats: env.Stats, nested: b.nested})
	return work.Concat(steps...), nil
}

// storedInput returns the store behind a Read leaf.
func (b *stageBuilder) storedInput(leaf *protocol.Node) (*stored, protocol.Exchange) {
	read := leaf.Op.(*protocol.Read)
	input := b.input(*read, 0)
	b.awaited = append(b.awaited, input)
	return input, read.From
}

// operator makes a node's shared part. wanted says which of its columns anyone reads.
func (b *stageBuilder) operator(n *protocol.Node, wanted []bool) (operator, error) {
	stats := b.query.statsOf(n.ID)
	open, err := b.prepare(n, wanted, stats)
	if err != nil {
		return nil, err
	}
	return func(env driver.Env) (driver.Stream, error) {
		env.Stats = stats
		stream, err := open(env)
		if err != nil {
			return nil, err
		}
		return &measured{Stream: stream, stats: stats, nested: b.nested}, nil
	}, nil
}

func (b *stageBuilder) prepare(n *protocol.Node, wanted []bool, stats *driver.Stats) (operator, error) {
	resources, placement, slot := b.query.resources, b.order.Placement, b.query.slot
	share := share{index: uint64(placement.Position(slot)), count: uint64(len(placement.Working))}
	// What each slot reads of its own follows that of the slots before it, as the ranges of a sort do.
	own := int64(max(placement.Position(slot), 0)) << 32
	switch op := n.Op.(type) {
	case *protocol.Scan:
		return b.leaf(scan.New(op, placement.Splits(op.Splits, slot), resources.Formats, b.filters).Stream), nil
	case *protocol.Values:
		return b.leaf(values(op, n.Types, share)), nil
	case *protocol.Series:
		return b.leaf(series(op, share)), nil
	case *protocol.Stored:
		return b.leaf(registered(resources.Table(op.Table), op.Columns)), nil
	case *protocol.Read:
		if in := b.inbound[n.ID]; in != nil {
			return b.leaf(func(env driver.Env) (driver.Stream, error) { return in.frames(env), nil }), nil
		}
		input, _ := b.storedInput(n)
		return b.leaf(replay(input.Store, nil, own)), nil
	case *protocol.Filter:
		return b.over(n, marked(wanted, expr.Columns(op.Condition)...), filter(op, n.Types))
	case *protocol.Project:
		return b.over(n, projectReads(op, len(n.Inputs[0].Types), wanted), project(op, n.Inputs[0].Types))
	case *protocol.Limit:
		return b.over(n, wanted, limit(op, n.Types))
	case *protocol.Unnest:
		width := len(n.Inputs[0].Types)
		return b.over(n, marked(wanted[:width], op.Lists...), func(env driver.Env, input driver.Stream) (driver.Stream, error) {
			return unnest.Stream(env.Bundle, op, n.Types, width, input), nil
		})
	case *protocol.Invoke:
		return b.invoke(n, op, wanted)
	case *protocol.Transform:
		return b.transform(n, op)
	case *protocol.Recurse:
		return b.recurse(n, op)
	case *protocol.Union:
		return b.union(n, wanted)
	case *protocol.Join:
		return b.join(n, op, wanted, stats)
	case *protocol.DedupJoin:
		return b.dedupJoin(n, op, stats)
	case *protocol.Thin:
		return b.over(n, everyColumn(n), func(env driver.Env, input driver.Stream) (driver.Stream, error) {
			return dedupjoin.Thin(env, op, n.Types, input), nil
		})
	case *protocol.Write:
		return b.write(n, op, wanted)
	case *protocol.Aggregate:
		return b.aggregate(n, op, stats)
	case *protocol.Expand:
		return b.expand(n, op)
	case *protocol.Sort:
		return b.sort(n, op, own), nil
	case *protocol.PartitionSort:
		return b.partitionSort(n, op), nil
	case *protocol.Shortlist:
		return b.shortlist(n, op)
	case *protocol.Window:
		return b.window(n, op)
	case *protocol.Repeat:
		return b.repeat(n, op, wanted)
	case *protocol.Copy:
		columns := n.Inputs[0].Types
		return b.over(n, slices.Repeat([]bool{true}, len(columns)), func(env driver.Env, input driver.Stream) (driver.Stream, error) {
			return copyto.Stream(env, op, columns, resources.FS, b.copied.Store, input), nil
		})
	}
	return nil, sqlerr.New(sqlerr.Internal, "a stage has the unknown operator %s", n.Op.Name())
}

func (b *stageBuilder) sort(n *protocol.Node, op *protocol.Sort, morsel int64) operator {
	runs, _ := b.storedInput(n.Inputs[0])
	merge := sorter.NewMerge(op, n.Types, runs.Store)
	b.closers = append(b.closers, merge.Close)
	return b.leaf(func(env driver.Env) (driver.Stream, error) { return inMorsel(env, morsel, merge.Stream(env)), nil })
}

func everyColumn(n *protocol.Node) []bool { return slices.Repeat([]bool{true}, len(n.Types)) }

func marked(wanted []bool, columns ...int) []bool {
	wanted = slices.Clone(wanted)
	for _, c := range columns {
		wanted[c] = true
	}
	return wanted
}

// leaf numbers a source's morsels after those of the sources before it, as a union reads them.
func (b *stageBuilder) leaf(open operator) operator {
	const morselBits = 44
	first := b.leaves << morselBits
	b.leaves++
	return func(env driver.Env) (driver.Stream, error) {
		start := env.StartMorsel
		env.StartMorsel = func(number int64) { start(first + min(number, 1<<morselBits-1)) }
		stream, err := open(env)
		if err != nil {
			return nil, err
		}
		return inMorsel(env, 0, stream), nil
	}
}

// inMorsel starts a morsel before a stream's first frame.
func inMorsel(env driver.Env, number int64, stream driver.Stream) driver.Stream {
	return work.Concat(driver.Do(func() error {
		env.StartMorsel(number)
		return nil
	}), stream)
}

// A step puts an operator on one thread's input. On error the input is still open.
type step func(env driver.Env, input driver.Stream) (driver.Stream, error)

// over applies a step to a node's first input, of which it reads the wanted columns.
func (b *stageBuilder) over(n *protocol.Node, wanted []bool, apply step) (operator, error) {
	open, err := b.operator(n.Inputs[0], wanted)
	return func(env driver.Env) (driver.Stream, error) {
		input, err := open(env)
		if err != nil {
			return nil, err
		}
		stream, err := apply(env, input)
		if err != nil {
			input.Close()
		}
		return stream, err
	}, err
}

func (b *stageBuilder) union(n *protocol.Node, wanted []bool) (operator, error) {
	inputs := make([]operator, len(n.Inputs))
	for i, input := range n.Inputs {
		var err error
		if inputs[i], err = b.operator(input, wanted); err != nil {
			return nil, err
		}
	}
	return func(env driver.Env) (driver.Stream, error) {
		var streams []driver.Stream
		for _, open := range inputs {
			stream, err := open(env)
			if err != nil {
				work.Concat(streams...).Close()
				return nil, err
			}
			streams = append(streams, stream)
		}
		return work.Concat(streams...), nil
	}, nil
}

func (b *stageBuilder) aggregate(n *protocol.Node, op *protocol.Aggregate, stats *driver.Stats) (operator, error) {
	input, threads := n.Inputs[0], b.threads
	if !op.Partial {
		groups, x := b.storedInput(input)
		final := aggregate.NewFinal(stats, op, n.Types, groups.Store, partitioningOf(x), threads)
		b.closers = append(b.closers, final.Close)
		return b.leaf(func(env driver.Env) (driver.Stream, error) { return final.Stream(env), nil }), nil
	}
	wanted := marked(make([]bool, len(input.Types)), op.Keys...)
	for _, call := range op.Calls {
		if call.Func != protocol.CountRows {
			wanted[call.Arg] = true
		}
	}
	tally := aggregate.NewTally()
	return b.over(n, wanted, func(env driver.Env, source driver.Stream) (driver.Stream, error) {
		return aggregate.Partial(env, op, input.Types, n.Types, b.query.resources.Space.Pool, threads, tally, source), nil
	})
}
