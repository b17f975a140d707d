// Package node wires one process of a cluster: a worker, gossip, RPC, HTTP and perhaps a coordinator.
package node

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/weirdb/weir/coordinator"
	"github.com/weirdb/weir/internal/bytesize"
	"github.com/weirdb/weir/internal/embedded"
	"github.com/weirdb/weir/internal/membership"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/remote"
	"github.com/weirdb/weir/internal/server/httpapi"
	"github.com/weirdb/weir/internal/server/pgwire"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/transport"
	"github.com/weirdb/weir/memory"
	"github.com/weirdb/weir/worker"
)

// Node is a running member of a cluster.
type Node struct {
	config Config
	// identity is the part of self that never changes.
	identity protocol.Member
	draining atomic.Bool

	network remote.Network
	worker  *worker.Worker
	members *membership.List
	http    *httpapi.Server
	pg      *pgwire.Server // nil unless it was asked for
	failed  chan error
	// undo stops what has been started, when run from last to first.
	undo []func()
}

// Start binds the node's listeners and serves until Stop.
func Start(config Config) (*Node, error) {
	n := &Node{config: config, failed: make(chan error, 2)}
	if err := n.start(); err != nil {
		return nil, errors.Join(err, n.close())
	}
	return n, nil
}

func (n *Node) start() error {
	c := &n.config
	at, err := c.endpoints()
	if err != nil {
		return err
	}
	security := transport.Security{Secret: c.Secret}
	if security.TLS, err = c.RPCTLS.load("--rpc-tls"); err != nil {
		return err
	}
	api := httpapi.Config{Ready: n.ready, Token: c.Token, Hosts: []string{at.http.host}, KeepResults: c.KeepResults, Log: c.Log}
	if api.TLS, err = c.HTTPTLS.load("--http-tls"); err != nil {
		return err
	}
	wire := pgwire.Config{Token: c.Token, Log: c.Log}
	if wire.TLS, err = c.PGTLS.load("--pg-tls"); err != nil {
		return err
	}
	rpc, err := n.listen(at.rpc)
	if err != nil {
		return err
	}
	http, err := n.listen(at.http)
	if err != nil {
		return err
	}
	var pg net.Listener
	if c.PG != "" {
		if pg, err = n.listen(at.pg); err != nil {
			return err
		}
	}
	n.identity = protocol.Member{ID: strings.ToLower(rand.Text()[:12]), RPC: at.rpc.reachedAt(rpc), HTTP: at.http.reachedAt(http)}
	if err := n.startWorker(rpc, security); err != nil {
		return err
	}
	if err := n.startGossip(at.gossip); err != nil {
		return err
	}
	if wire.Coordinator = n.startHTTP(http, api); pg != nil {
		n.startPostgres(pg, wire)
	}
	c.Log.Info("listening", "node", n.identity.ID, "http", http.Addr().String(), "rpc", rpc.Addr().String(),
		"gossip", netip.AddrPortFrom(at.gossip.bind.Addr(), n.members.Port()).String(), "advertise", at.rpc.host,
		"memory", bytesize.Format(c.Engine.MemoryLimit), "threads", c.Engine.Threads, "protocol", protocol.Version)
	return nil
}

func (n *Node) listen(at endpoint) (net.Listener, error) {
	listener, err := at.listen()
	if err == nil {
		n.undo = append(n.undo, func() { _ = listener.Close() }) // its server may have closed it
	}
	return listener, err
}

func (n *Node) startWorker(rpc net.Listener, security transport.Security) (err error) {
	engine := &n.config.Engine
	if engine.FS, engine.Buckets, err = n.config.confinedFS(); err != nil {
		return err
	}
	dialer := transport.NewFlightDialer(security)
	n.undo = append(n.undo, dialer.Close)
	n.network = remote.NewNetwork(dialer)
	engine.Network, engine.Log = n.network, n.config.Log
	*engine = embedded.WithDefaults(*engine)
	if memory.PoolSize(engine.MemoryLimit) == 0 {
		const usefulPool = 19 << 20 // most queries can start in it
		return memory.TooSmall("a server or a worker", usefulPool)
	}
	if storage.IsTmpfs(engine.SpillDir) {
		n.config.Log.Warn("the spill folder is a tmpfs, so what spills still takes memory; set --spill-dir to a folder on disk", "dir", engine.SpillDir)
	}
	if n.worker, err = worker.New(*engine); err != nil {
		return err
	}
	n.undo = append(n.undo, transport.ServeFlight(rpc, security, remote.NewHandler(n.worker)))
	recording, stop := context.WithCancel(context.Background())
	var recorder sync.WaitGroup
	recorder.Go(func() { n.worker.Record(recording) })
	n.undo = append(n.undo, recorder.Wait, stop)
	return nil
}

func (n *Node) startGossip(at endpoint) (err error) {
	c := &n.config
	n.members, err = membership.Start(membership.Config{
		Role: c.Role, Self: n.self, Bind: at.bind, Advertise: at.host, Join: c.Join, Secret: c.Secret, Log: c.Log,
	})
	if err == nil {
		n.undo = append(n.undo, n.members.Close)
	}
	return err
}

// startHTTP returns the coordinator that it serves, or nil.
func (n *Node) startHTTP(listener net.Listener, api httpapi.Config) *coordinator.Coordinator {
	api.Worker, api.Self, api.Works = n.worker, n.self, n.config.Works
	if c := &n.config; c.Coordinates {
		tables := c.Warehouse.Open(n.worker, c.Log)
		n.undo = append(n.undo, func() { _ = tables.Close() }) // every commit is durable already
		api.Coordinator = coordinator.NewCluster(n.worker, coordinator.Cluster{
			Self: n.self(), Works: c.Works, Members: n.members, Network: n.network, MaxRunning: c.MaxRunning, Tables: tables, Log: c.Log,
		})
		api.Workers, api.Retries = n.workers, api.Coordinator.Retries
		api.Warehouse, api.StreamsDir = c.Warehouse.WithDefaults().Folder, c.streamsDir()
	}
	n.http = httpapi.New(api)
	go func() {
		if err := n.http.Serve(listener); err != nil {
			n.failed <- fmt.Errorf("the HTTP server failed: %w", err)
		}
	}()
	return api.Coordinator
}

func (n *Node) startPostgres(listener net.Listener, wire pgwire.Config) {
	wire.Worker = n.worker
	n.pg = pgwire.New(wire)
	go func() {
		if err := n.pg.Serve(listener); err != nil {
			n.failed <- fmt.Errorf("the PostgreSQL server failed: %w", err)
		}
	}()
	n.config.Log.Info("serving PostgreSQL clients", "pg", listener.Addr().String())
}

func (n *Node) self() protocol.Member {
	self, load := n.identity, n.worker.Load()
	self.Threads, self.Draining = load.Threads, n.draining.Load()
	self.MemoryLimit, self.PoolBytes, self.FreeBytes, self.Reserved = load.MemoryLimit, load.PoolBytes, load.FreeBytes, load.Reserved
	return self
}

func (n *Node) workers() []protocol.Member {
	workers, _ := n.members.Workers()
	if n.config.Works {
		workers = append(workers, n.self())
	}
	return workers
}

func (n *Node) ready() error {
	if n.draining.Load() {
		return errors.New("the node is draining")
	} else if !n.config.Coordinates && !n.members.HasCoordinator() {
		return errors.New("the worker has not joined a coordinator")
	}
	return nil
}

// Worker returns the node's own pool and threads.
func (n *Node) Worker() *worker.Worker { return n.worker }

// Failed gives the error after which the node can serve no more. It must still be stopped.
func (n *Node) Failed() <-chan error { return n.failed }

// Stop drains the node: it takes no new queries, lets those that it has finish until ctx ends, and
// leaves the cluster. It reports memory that has leaked.
func (n *Node) Stop(ctx context.Context) error {
	n.config.Log.Info("draining")
	n.draining.Store(true)
	n.members.Announce()
	if !n.config.Coordinates { // a worker answers health checks to the end
		_ = n.worker.Drain(ctx) // fails only when ctx ends
	}
	var servers sync.WaitGroup
	if n.pg != nil {
		servers.Go(func() { n.pg.Shutdown(ctx) })
	}
	n.http.Shutdown(ctx)
	servers.Wait()
	if ctx.Err() != nil {
		n.config.Log.Warn("the time to drain is over; unfinished queries are dropped")
	}
	defer n.config.Log.Info("stopped")
	return n.close()
}

func (n *Node) close() error {
	for _, undo := range slices.Backward(n.undo) {
		undo()
	}
	if n.worker == nil {
		return nil
	}
	return n.worker.Close()
}
