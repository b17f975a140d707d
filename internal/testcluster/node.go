package testcluster

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/weirdb/weir/coordinator"
	"github.com/weirdb/weir/internal/embedded"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/remote"
	"github.com/weirdb/weir/internal/table"
	"github.com/weirdb/weir/internal/transport"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/worker"
)

// HomeAddress is where the coordinator's node listens.
const HomeAddress = "coordinator"

// timing notices a loss sooner than a real node does, yet not so soon that a busy machine causes one.
var timing = remote.Timing{Heartbeat: 250 * time.Millisecond, CallerPatience: 4 * time.Second, HostPatience: 5 * time.Second}

// A Node stands for one process: a worker on the network, and perhaps a coordinator.
type Node struct {
	*worker.Worker
	address     string
	network     remote.Network
	stopServing func()
	tables      *table.Catalog
}

// StartNode starts a worker at an address. If front is set, other nodes reach the worker through what it returns.
func StartNode(network *transport.Memory, address string, config worker.Config, front func(remote.Host) remote.Host) (*Node, error) {
	config.Network = timing.NewNetwork(network.Dialer(address))
	w, err := worker.New(config)
	if err != nil {
		return nil, err
	}
	var host remote.Host = w
	if front != nil {
		host = front(w)
	}
	return &Node{Worker: w, address: address, network: config.Network, stopServing: network.Listen(address, timing.NewHandler(host))}, nil
}

// Coordinate makes the node the coordinator of the members. With works it takes a worker's share.
func (n *Node) Coordinate(warehouse embedded.Warehouse, members coordinator.Members, works bool) *coordinator.Coordinator {
	n.tables = warehouse.Open(n.Worker, nil)
	return coordinator.NewCluster(n.Worker, coordinator.Cluster{
		Self: n.Member(n.address), Works: works, Members: members, Tables: n.tables, Network: n.network,
	})
}

// Member describes the node as gossip would while it is idle.
func (n *Node) Member(id string) protocol.Member {
	pool := n.Pool().Capacity()
	return protocol.Member{ID: id, RPC: n.address, Threads: n.Threads(), PoolBytes: pool, FreeBytes: pool}
}

// Stop reports memory that the node still holds. Its coordinator's sessions must be closed.
func (n *Node) Stop() (err error) {
	if n.tables != nil {
		err = n.tables.Close()
	}
	n.stopServing()
	return errors.Join(err, n.Close())
}

// Roster stands in for gossip. The zero value has no members.
type Roster struct {
	mu      sync.Mutex
	members []protocol.Member
	changed work.Signal
}

// Add lists a worker.
func (r *Roster) Add(member protocol.Member) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.members = append(r.members, member)
	r.changed.Broadcast()
}

// Remove strikes a worker off.
func (r *Roster) Remove(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.members = slices.DeleteFunc(r.members, func(m protocol.Member) bool { return m.ID == id })
	r.changed.Broadcast()
}

// Workers implements coordinator.Members.
func (r *Roster) Workers() ([]protocol.Member, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.members), r.changed.Wait()
}
