package protocol

import (
	"slices"

	"github.com/weirdb/weir/internal/keyset"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// Version changes whenever nodes of two builds could not work together.
const Version = 3

// Member is a live worker, as gossip knows it.
type Member struct {
	// ID is new each time the worker starts.
	ID        string
	RPC, HTTP string
	Threads   int
	// MemoryLimit is for the process; PoolBytes is the pool's part of it, and FreeBytes what the pool has not reserved.
	MemoryLimit, PoolBytes, FreeBytes int64
	Reserved                          Budgets
	// A draining worker finishes the queries that it has, and is given no new ones.
	Draining bool
}

// Budgets is a pool's reserved bytes, by the part of the carve-up that holds them.
// Those of Cache also count as free.
type Budgets struct{ Bundles, Broadcast, Sort, Stored, Cache int64 }

// Load is what a worker holds now, and what it has done since it started.
type Load struct {
	MemoryLimit, PoolBytes, FreeBytes         int64
	Reserved                                  Budgets
	Threads, Queries                          int
	SpillLimit, SpillBytes, SpillWrittenBytes int64
	// ExchangeWaits counts the times that a producer waited for its consumer.
	ExchangeSentBytes, ExchangeReceivedBytes, ExchangeWaits int64
	Cache                                                   []Lookups
	// Programs are the node's children. Their resident memory is outside the limit.
	Programs, ProgramBytes int64
	// ResidentBytes is the process's RSS, and BusyNanos the time that its threads have had work.
	ResidentBytes, BusyNanos int64
}

// Lookups counts how often the cache had, and lacked, an entry of one kind.
type Lookups struct {
	Kind         string
	Hits, Misses int64
}

// Attempt names one try at a query. Every call carries it, and one for an attempt that is over is refused.
type Attempt struct {
	Query  string
	Number int
}

// Command is what a coordinator tells a worker about an attempt.
type Command struct {
	// Order ends the current order, if any, and asks for this one to be admitted.
	Order *Order
	// Start sets the admitted order going.
	Start bool
}

// Order is a phase, for the slots of the query that one worker holds.
type Order struct {
	// Number counts an attempt's orders, from 1.
	Number    int
	Phase     *Phase
	Slots     []int
	Placement Placement
	// Release lists the stages whose stored output nobody will read again.
	Release []int
	// Retain keeps stored output whole when it is read, so that a reader can be run again.
	Retain bool
	// SpillLimit, if positive, bounds the query's spill files on each worker.
	SpillLimit int64
}

// State is how far an order has come.
type State uint8

// The states of an order. It may fail in any of them.
const (
	Waiting State = iota
	Admitted
	Running
	Done
	Failed
)

// Copied is the outcome of a COPY that can no longer be undone. Err says that its target may not be whole or durable.
type Copied struct {
	Rows int64
	Err  *sqlerr.Error
}

// Status is what a worker tells a coordinator about an attempt, at each change and several times a second.
type Status struct {
	Order int
	State State
	Err   *sqlerr.Error
	// Unreachable is the address of the peer, if it was the loss of one that failed the order.
	Unreachable string
	// Stats are by node, for all orders so far; in a long plan, those of earlier orders may be left out.
	// Stored is the output of the last stage of an order that is Done.
	Stats  map[int]OperatorStats
	Stored Summary
	// Written is what the Write operators of an order that is Done have made.
	Written Written
	// Copied is set once a COPY has replaced its target, whatever then becomes of the order.
	Copied *Copied
	// Idle says that every thread is blocked, and Moves grows whenever anything is done.
	// Full lists the edges, by their Reader, on which a producer is blocked.
	Idle  bool
	Moves int64
	Full  []int
}

// Pull asks a worker for rows that a stage has given, or is giving.
type Pull struct {
	Attempt Attempt
	// Stage and Slot are the producer.
	Stage, Slot int
	// Window is the most bytes that may be on their way at once.
	Window int

	// Parts are the partitions of stored output to send, unless Whole asks for all. Consume lets them go.
	Parts          []int
	Whole, Consume bool

	// A stream is named by its order, its edge's Reader and the slot that it goes to. Decline ends it unread.
	Order, Reader, To int
	Decline           bool
}

// Summary describes what was stored for an exchange.
type Summary struct {
	Rows, Bytes int64
	// Keys has the range of each integral key of a join's build side.
	Keys []keyset.Range
	// Samples has one entry for each thread that wrote a sampled Keep.
	Samples []Sample
}

// Plus returns the summary of both parts. It changes neither.
func (s Summary) Plus(o Summary) Summary {
	sum := Summary{Rows: s.Rows + o.Rows, Bytes: s.Bytes + o.Bytes, Keys: slices.Clone(o.Keys), Samples: slices.Concat(s.Samples, o.Samples)}
	for k, r := range s.Keys {
		if k < len(sum.Keys) {
			sum.Keys[k] = sum.Keys[k].Union(r)
		} else {
			sum.Keys = append(sum.Keys, r)
		}
	}
	return sum
}

// Sample is sort keys drawn evenly from a number of rows.
type Sample struct {
	Keys [][]types.Value
	Rows int64
}
