// Package operators turns the stages of a plan into work for threads.
//
// A Query holds what lasts from phase to phase on one worker: stored exchanges and statistics.
// For each phase the worker asks for its Need, has that admitted, Builds it, runs the Threads, and closes it.
package operators

import (
	"sync"

	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/format/parquet"
	"github.com/weirdb/weir/internal/keyset"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/operators/internal/driver"
	"github.com/weirdb/weir/operators/internal/sorter"
)

// Resources is what a worker lends to its queries.
type Resources struct {
	Space   exchange.Space
	FS      storage.FS
	Footers *parquet.Footers
}

// Query is one query's state on a worker. It runs one phase at a time.
type Query struct {
	resources Resources
	tables    map[int64]*exchange.Store
	stored    map[int]*stored
	stats     map[int]*driver.Stats
}

// stored is a stage's output between phases.
type stored struct {
	*exchange.Store
	mu sync.Mutex
	// keys has the range of each integral key of a join's build side.
	keys []keyset.Range
}

// NewQuery starts a query that may read the given registered tables.
func NewQuery(resources Resources, tables map[int64]*exchange.Store) *Query {
	return &Query{resources: resources, tables: tables, stored: map[int]*stored{}, stats: map[int]*driver.Stats{}}
}

// Stats returns the figures so far, by node.
func (q *Query) Stats() map[int]protocol.OperatorStats {
	all := make(map[int]protocol.OperatorStats, len(q.stats))
	for id, s := range q.stats {
		all[id] = protocol.OperatorStats{Rows: s.Rows.Load(), Nanos: s.Nanos.Load(), PeakBytes: s.Memory.Peak(), SpilledBytes: s.Spilled.Load()}
	}
	return all
}

// Close frees the stored exchanges. No phase may be open. It may be called again.
func (q *Query) Close() {
	for stage := range q.stored {
		q.release(stage)
	}
}

func (q *Query) release(stage int) {
	if s := q.stored[stage]; s != nil {
		s.Close()
		delete(q.stored, stage)
	}
}

func (q *Query) statsOf(node int) *driver.Stats {
	if q.stats[node] == nil {
		q.stats[node] = &driver.Stats{}
	}
	return q.stats[node]
}

// open returns a stored exchange, which is empty until its stage has run.
func (q *Query) open(x protocol.Exchange) *stored {
	if s := q.stored[x.Stage]; s != nil {
		return s
	}
	layout, partitions := row.NewLayout(x.Types, x.ForJoin), partitioningOf(x).Count()
	if x.Kind == protocol.Runs {
		layout, partitions = sorter.Layout(x.Sort, x.Types), 0
	}
	s := &stored{Store: q.resources.Space.NewStore(layout, partitions, q.statsOf(x.Owner).Account(x.Kind.String()+" exchange"))}
	for range x.Keys {
		s.keys = append(s.keys, keyset.NoRange)
	}
	q.stored[x.Stage] = s
	return s
}

func partitioningOf(x protocol.Exchange) row.Partitioning { return row.Partitioning{Bits: x.Bits} }
