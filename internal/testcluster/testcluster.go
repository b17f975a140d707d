// Package testcluster runs a coordinator and workers in one process, over a network in memory, for tests.
package testcluster

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/weirdb/weir/coordinator"
	"github.com/weirdb/weir/internal/embedded"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/transport"
	"github.com/weirdb/weir/worker"
)

// Cluster is stopped when its test ends, and fails the test if a node still holds memory then.
type Cluster struct {
	Coordinator *coordinator.Coordinator
	Home        *worker.Worker
	// Network takes faults, by a worker's address.
	Network *transport.Memory

	t      testing.TB
	config worker.Config
	nodes  []*Node
	// roster keeps a worker whatever happens to it, as gossip does until it notices.
	roster Roster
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
	first := c.start(HomeAddress)
	c.Home, c.Coordinator = first.Worker, first.Coordinate(warehouse, &c.roster, homeWorks)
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
	n := c.start(address)
	if fault != nil {
		fault(address)
	}
	c.roster.Add(n.Member(address))
}

func (c *Cluster) start(address string) *Node {
	n, err := StartNode(c.Network, address, c.config, nil)
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() {
		if err := n.Stop(); err != nil {
			c.t.Errorf("%s: %v", address, err)
		}
	})
	c.nodes = append(c.nodes, n)
	return n
}

// Total adds up one figure of every node.
func (c *Cluster) Total(figure func(protocol.Load) int64) (total int64) {
	for _, n := range c.nodes {
		total += figure(n.Load())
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
