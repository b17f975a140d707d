package aggregate

import (
	"slices"

	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

const (
	// cachedGroups is the size of a partial table until the input shows that a larger one would pay.
	cachedGroups = 1 << 15
	// appendingTables is how many tables are filled without searching after one that reduced nothing.
	appendingTables = 15
	// partialCollection is a few pages, so that the row that carries it wastes little of its last.
	partialCollection = 256 << 10
)

// Partial returns one thread's partial aggregation. The threads of a step share a tally.
func Partial(env driver.Env, op *protocol.Aggregate, input, output []types.Type, pool *memory.Pool, threads int, tally *Tally, source driver.Stream) driver.Stream {
	g := newGrouper(env, op, input, output, pool, threads)
	p := &policy{folder: g.folder}
	g.limit, g.onFull, g.resolver.sketch = cachedGroups, p.onFull, &p.seen
	g.resolver.window = &keyWindow{}
	if g.collector == nil {
		return work.Transform(source, g)
	}
	start := driver.Do(func() error {
		g.limitCollections(partialCollection)
		return nil
	})
	presenter := newPresenter(env.Bundle, op, output, pool)
	if slices.ContainsFunc(op.Calls, func(c protocol.AggCall) bool { return c.Func == protocol.Concat }) {
		presenter.tally = tally.join(env.Bundle, op, pool)
	}
	return work.Concat(start, work.Transform(work.Transform(source, g), presenter))
}

// A policy decides, each time the partial table is full, how to fill the next one.
type policy struct {
	*folder
	seen    sketch
	emitted int
	// unsearched is how many more tables are filled by appending.
	unsearched int
}

func (p *policy) onFull() {
	r, groups := p.resolver, p.table.groups
	p.emitted += groups
	switch distinct := p.seen.estimate(); {
	case p.emitted > 2*distinct && p.limit < distinct+distinct/4:
		// The same groups keep coming back, so a table that holds them all would end that.
		p.limit, p.unsearched = 2*distinct, 0
	case p.unsearched > 0:
		p.unsearched--
	case groups > r.lookups-r.lookups/8:
		p.unsearched = appendingTables
	}
	r.appending, r.lookups = p.unsearched > 0, 0
}
