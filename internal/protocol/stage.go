package protocol

import (
	"slices"

	"github.com/weirdb/weir/internal/types"
)

// ExchangeKind says how a stage divides its rows.
type ExchangeKind uint8

const (
	// Gather sends all rows to one thread on the coordinator.
	Gather ExchangeKind = iota
	// Merge is a Gather of sorted streams that keeps their order.
	Merge
	// Hash partitions rows by their keys.
	Hash
	// Range partitions rows by their place in a sort's order, with one partition for each working slot.
	Range
	// Broadcast is a join's build side that is expected to be small, unpartitioned.
	Broadcast
	// Runs is sorted runs.
	Runs
	// Keep leaves rows as they come, for any number of readers.
	Keep
)

func (k ExchangeKind) String() string {
	return [...]string{"gather", "merge", "hash", "range", "broadcast", "sorted runs", "keep"}[k]
}

// Exchange is the output of a stage. If its phase has an Edge from it, it streams through bounded
// queues. Otherwise it is stored where it was made, may go wholly to disk, and is fetched by its readers.
type Exchange struct {
	// Stage is the number of the stage that writes it. That runs on the coordinator's slot alone if
	// Home is set, and else on every working slot.
	Stage int
	Home  bool
	Kind  ExchangeKind
	Types []types.Type
	// Owner is the node whose time, memory and spilled bytes include the exchange's.
	Owner int

	// Keys and Bits partition a Hash exchange into 1<<Bits parts.
	Keys []int
	Bits int
	// ForJoin gives each row room for a hash table's link. Filtered says that run-time filters are made of it.
	ForJoin, Filtered bool
	// BroadcastBytes is the budget that the reader of a Broadcast is guaranteed.
	BroadcastBytes int64
	// Sort is the order of Runs, Merge and Range, and has a Keep sample its keys.
	Sort *Sort
	// Boundaries are the keys at which each range but the first begins.
	Boundaries [][]types.Value
	// Ordered makes a Gather keep the order of the stage's source.
	Ordered bool
}

// Share says which rows of a stored exchange one slot reads.
type Share uint8

const (
	// Own is the rows that the slot itself stored.
	Own Share = iota
	// Assigned is the partitions that the slot owns, from every producer.
	Assigned
	// All is every row.
	All
)

// Read is a leaf that stands for the output of another stage. A join's build side, a partial
// aggregate's groups and sorted runs are read by the operator above the leaf.
type Read struct {
	From  Exchange
	Share Share
}

// Name implements Op.
func (*Read) Name() string { return "Read" }

// FilterSource says from which stored build side a run-time filter is made.
type FilterSource struct {
	ID   int
	From Exchange
	// Key indexes From.Keys.
	Key int
}

// Stage is a tree of streaming operators, which each of its threads runs.
type Stage struct {
	Root    *Node
	Output  Exchange
	Filters []FilterSource
	// Serial stages run on one thread.
	Serial bool
}

// Edge is a stream from a stage to one of its readers in the same phase.
type Edge struct {
	// Reader is the Read node, or 0 for the query's result. From and To are stages.
	Reader, From, To int
	// Spills lets the queue go to disk, rather than make its producer wait, while its consumer is stuck.
	Spills bool
}

// Phase is stages that are admitted together. Producers come first.
type Phase struct {
	Stages []*Stage
	Edges  []Edge
	// Threads is the most that one stage has on one slot.
	Threads int
	// Depth bounds a queue, in pages for each producer; Window bounds the bytes in flight from one slot to another.
	Depth, Window int
}

// Last returns the stage that ends the phase. Its output is stored, or is the query's result.
func (p *Phase) Last() *Stage { return p.Stages[len(p.Stages)-1] }

// Stage returns the stage of the phase that has the given number.
func (p *Phase) Stage(number int) *Stage {
	return p.Stages[slices.IndexFunc(p.Stages, func(s *Stage) bool { return s.Output.Stage == number })]
}

// Reads visits each stored or streamed input of the stage; for the source of a filter, node is 0.
func (s *Stage) Reads(visit func(node int, read Read)) {
	for _, filter := range s.Filters {
		visit(0, Read{From: filter.From, Share: All})
	}
	s.Root.Walk(func(n *Node) {
		if read, ok := n.Op.(*Read); ok {
			visit(n.ID, *read)
		}
	})
}

// OperatorStats is what a node did, over all threads.
type OperatorStats struct {
	Rows, Nanos, Bytes, PeakBytes, SpilledBytes int64
	// ProgramBytes adds up the peak resident memory of the operator's children, which is outside the limit.
	ProgramBytes int64
}

// Plus adds the figures of another slot.
func (s OperatorStats) Plus(o OperatorStats) OperatorStats {
	return OperatorStats{
		s.Rows + o.Rows, s.Nanos + o.Nanos, s.Bytes + o.Bytes, s.PeakBytes + o.PeakBytes, s.SpilledBytes + o.SpilledBytes, s.ProgramBytes + o.ProgramBytes,
	}
}

// Walk visits n and all nodes under it, parents first.
func (n *Node) Walk(visit func(*Node)) {
	visit(n)
	for _, input := range n.Inputs {
		input.Walk(visit)
	}
}
