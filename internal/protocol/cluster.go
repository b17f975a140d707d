package protocol

import (
	"github.com/weirdb/weir/internal/sqlerr"
)

// Version changes whenever nodes of two builds could not work together.
const Version = 1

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
type Budgets struct{ Bundles, Broadcast, Sort, Stored int64 }

// Load is what a worker holds now, and what it has done since it started.
type Load struct {
	MemoryLimit, PoolBytes, FreeBytes int64
	Reserved                          Budgets
	Threads, Queries                  int
	SpillBytes, SpillWrittenBytes     int64
	// ExchangeWaits counts the times that a producer waited for its consumer.
	ExchangeSentBytes, ExchangeReceivedBytes, ExchangeWaits int64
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
	Number int
	Phase  *Phase
}

// Status is what a worker tells a coordinator about an attempt, at each change and several times a second.
type Status struct {
	Order int
	Err   *sqlerr.Error
}

// Pull asks a worker for rows that a stage has given, or is giving.
type Pull struct {
	Attempt Attempt
	Stage   int
	// Window is the most bytes that may be on their way at once.
	Window int
}

// Summary describes all that one slot stored for an exchange.
type Summary struct {
	Rows, Bytes int64
}
