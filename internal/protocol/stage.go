package protocol

import "github.com/weirdb/weir/internal/types"

// ExchangeKind says how a stage hands its rows on.
type ExchangeKind uint8

const (
	// Gather streams to one consumer in the same phase, through a bounded queue.
	Gather ExchangeKind = iota
	// Hash stores rows in partitions by their keys.
	Hash
	// Broadcast stores a join's build side that is expected to be small, unpartitioned.
	Broadcast
	// Runs stores sorted runs.
	Runs
	// Keep stores rows as they come, to be read any number of times.
	Keep
)

func (k ExchangeKind) String() string {
	return [...]string{"gather", "hash", "broadcast", "sorted runs", "keep"}[k]
}

// Exchange is the output of a stage. All kinds but Gather may go wholly to disk.
type Exchange struct {
	// Stage is the number of the stage that writes it.
	Stage int
	Kind  ExchangeKind
	Types []types.Type
	// Owner is the node whose time, memory and spilled bytes include the exchange's.
	Owner int

	// Keys and Bits partition a Hash exchange into 1<<Bits parts.
	Keys []int
	Bits int
	// ForJoin gives each row room for a hash table's link.
	ForJoin bool
	// BroadcastBytes is the budget that the reader of a Broadcast is guaranteed.
	BroadcastBytes int64
	// Sort is the order of Runs.
	Sort *Sort
	// Ordered makes a Gather keep the order of the stage's source; Depth is its bound, in blocks for each thread.
	Ordered bool
	Depth   int
}

// Read is a leaf that stands for the output of another stage. A Hash or Broadcast exchange is read by
// the Join or Aggregate above the leaf, and Runs by the Sort.
type Read struct{ From Exchange }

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
	Serial  bool
	Threads int
}

// Phase is a work order: stages that stream into one another, and so are admitted together. Producers come first.
// If the last stage's output is a Gather, it is the query's result.
type Phase struct {
	Stages []*Stage
	// Releases lists the stages whose stored output no later phase reads.
	Releases []int
}

// OperatorStats is what a node did, over all threads.
type OperatorStats struct {
	Rows, Nanos, PeakBytes, SpilledBytes int64
}

// Walk visits n and all nodes under it, parents first.
func (n *Node) Walk(visit func(*Node)) {
	visit(n)
	for _, input := range n.Inputs {
		input.Walk(visit)
	}
}
