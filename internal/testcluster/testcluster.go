// Package testcluster runs a coordinator and workers in one process, over a network in memory, for tests.
package testcluster

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/weirdb/weir/coordinator"
	"github.com/weirdb/weir/internal/embedded"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/remote"
	"github.com/weirdb/weir/internal/transport"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/worker"
)

const homeAddress = "coordinator"

// timing notices a loss sooner than a real node does, yet not so soon that a busy machine causes one.
var timing = remote.Timing{Heartbeat: 250 * time.Millisecond, CallerPatience: 4 * time.Second, HostPatience: 5 * time.Second}

// Cluster is stopped when its test ends, and fails the test if a node still holds memory then.
type Cluster struct {
	Coordinator *coordinator.Coordinator
	Home        *worker.Worker
	// Network takes faults, by a worker's address.
	Network *transport.Memory

	t      testing.TB
	config worker.Config

	mu      sync.Mutex
	nodes   []*worker.Worker
	members []protocol.Member
	changed work.Signal
}

// New starts a coordinator and a number of workers, all alike. With none, the coordinator does the work, as when embedded.
func New(t testing.TB, workers int, config worker.Config) *Cluster {
	return At(t, embedded.Warehouse{Folder: t.TempDir()}, workers, config)
}

// At is New on a given warehouse.
func At(t testing.TB, warehouse embedded.Warehouse, workers int, config worker.Config) *Cluster {
	return start(t, warehouse, workers == 0, config, slices.Repeat([]worker.Config{config}, workers))
}

// Mixed starts nodes that may differ. With homeWorks the coordinator takes a worker's share, as in weir serve.
func Mixed(t testing.TB, homeWorks bool, home worker.Config, workers []worker.Config) *Cluster {
	return start(t, embedded.Warehouse{Folder: t.TempDir()}, homeWorks, home, workers)
}

func start(t testing.TB, warehouse embedded.Warehouse, homeWorks bool, home worker.Config, workers []worker.Config) *Cluster {
	c := &Cluster{Network: transport.NewMemory(), t: t, config: home}
	c.Home = c.start(homeAddress)
	tables := warehouse.Open(c.Home, nil)
	t.Cleanup(func() {
		if err := tables.Close(); err != nil {
			t.Error(err)
		}
	})
	c.Coordinator = coordinator.NewCluster(c.Home, coordinator.Cluster{
		Self: protocol.Member{ID: homeAddress, RPC: homeAddress}, Works: homeWorks, Members: c, Tables: tables,
		Network: timing.NewNetwork(c.Network.Dialer(homeAddress)),
	})
	for _, c.config = range workers {
		c.Join(nil)
	}
	return c
}

// Address returns the address, and id, of the nth worker to join, from 1.
func Address(n int) string { return fmt.Sprintf("worker-%02d", n) }

// Join adds a worker like the last, to which fault, if set, happens before anyone hears of it.
func (c *Cluster) Join(fault func(address string)) {
	address := Address(len(c.nodes))
	w := c.start(address)
	if fault != nil {
		fault(address)
	}
	pool := w.Pool().Capacity()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.members = append(c.members, protocol.Member{ID: address, RPC: address, Threads: w.Threads(), PoolBytes: pool, FreeBytes: pool})
	c.changed.Broadcast()
}

func (c *Cluster) start(address string) *worker.Worker {
	config := c.config
	config.Network = timing.NewNetwork(c.Network.Dialer(address))
	w, err := worker.New(config)
	if err != nil {
		c.t.Fatal(err)
	}
	stop := c.Network.Listen(address, timing.NewHandler(w))
	c.t.Cleanup(func() {
		stop()
		if err := w.Close(); err != nil {
			c.t.Errorf("%s: %v", address, err)
		}
	})
	c.nodes = append(c.nodes, w)
	return w
}

// Workers implements coordinator.Members. A worker stays listed whatever happens to it, as it does until gossip notices.
func (c *Cluster) Workers() ([]protocol.Member, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.members), c.changed.Wait()
}

// Total adds up one figure of every node.
func (c *Cluster) Total(figure func(protocol.Load) int64) (total int64) {
	for _, w := range c.nodes {
		total += figure(w.Load())
	}
	return total
}

// Settle returns the bytes of memory and disk that the nodes hold. Workers free theirs when they hear that
// a query is over, so it gives them time to; a coordinator alone gets none.
func (c *Cluster) Settle() int64 {
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(time.Millisecond) {
		held := c.Total(func(l protocol.Load) int64 { return l.PoolBytes - l.FreeBytes + l.SpillBytes + int64(l.Queries) })
		if held == 0 || len(c.nodes) == 1 || time.Now().After(deadline) {
			return held
		}
	}
}
