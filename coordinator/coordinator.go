// Package coordinator takes statements through their life: it plans them, cuts the plan into phases
// that fit the memory, has workers run those in order, tries again when a worker is lost, and streams the result.
package coordinator

import (
	"cmp"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/weirdb/weir/internal/progress"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/remote"
	"github.com/weirdb/weir/internal/source"
	"github.com/weirdb/weir/internal/table"
	"github.com/weirdb/weir/memory"
	"github.com/weirdb/weir/worker"
)

// Members knows the live workers.
type Members interface {
	// Workers returns those other than this node, and a channel that is closed at the next join or leave.
	Workers() (others []protocol.Member, changed <-chan struct{})
}

// Cluster connects a coordinator to other nodes.
type Cluster struct {
	// Self is this node. Works says that it takes a worker's share of each query too.
	Self    protocol.Member
	Works   bool
	Members Members
	Network remote.Network
	// MaxRunning bounds the queries that run at once; the others queue. Zero is no bound.
	MaxRunning int
	// Tables is the warehouse, or nil. It must stay open until the sessions are closed.
	Tables *table.Catalog
	Log    *slog.Logger
}

// Coordinator runs the statements of its sessions. It is safe for concurrent use.
type Coordinator struct {
	worker  *worker.Worker
	formats *source.Formats
	pool    *memory.Pool
	cluster Cluster

	queries  *progress.Registry
	survey   survey
	running  runQueue
	suspects suspects
	writes   writeQueues
	// admitting is held while a phase is admitted on several workers, so that all see phases in one order.
	admitting chan struct{}
	retries   atomic.Int64
}

// NewCluster returns a coordinator whose own memory and threads are those of home. It plans there,
// and applies limits, writes files and keeps results there.
func NewCluster(home *worker.Worker, cluster Cluster) *Coordinator {
	cluster.Log = cmp.Or(cluster.Log, slog.New(slog.DiscardHandler))
	return &Coordinator{
		worker: home, formats: home.Formats(), pool: home.Pool(), cluster: cluster, admitting: make(chan struct{}, 1),
		queries: progress.NewRegistry(), survey: survey{turn: make(chan struct{}, 1)},
		writes: writeQueues{byTable: map[string]*writeQueue{}, noCompactionUntil: map[string]time.Time{}},
	}
}

// Retries returns how often a query has been restarted, or a lost worker's part of it redone.
func (c *Coordinator) Retries() int64 { return c.retries.Load() }

func (c *Coordinator) defaultSettings() settings {
	caps := limits{threads: c.worker.Threads(), maxRunning: c.cluster.MaxRunning, spillLimit: c.worker.Load().SpillLimit}
	others, _ := c.others()
	for _, member := range others {
		caps.threads = max(caps.threads, member.Threads)
	}
	return defaultSettings(caps)
}
