package simulation

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/weirdb/weir/coordinator"
	"github.com/weirdb/weir/internal/embedded"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/remote"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/storage/faultfs"
	"github.com/weirdb/weir/internal/testcluster"
	"github.com/weirdb/weir/memory"
	"github.com/weirdb/weir/worker"
)

func address(node int) string {
	if node == 0 {
		return testcluster.HomeAddress
	}
	return testcluster.Address(node)
}

// A process is one life of a node.
//
// Goroutines cannot be killed. So a dead one is cut off from the network and the disk, and then stopped in the ordinary
// way, which also shows that it lets go of everything.
type process struct {
	*testcluster.Node
	world       *world
	node        int
	id          string
	coordinator *coordinator.Coordinator // nil on a worker
	files       *faultfs.FS
	ailments    [ailments]atomic.Int32
	// life ends at its death.
	life context.Context
	end  context.CancelFunc

	mu     sync.Mutex
	guests sync.WaitGroup
	// held has the attempts that a coordinator has open here.
	held map[protocol.Attempt]bool
}

func (w *world) start(node int) {
	m := w.script.nodes[node]
	p := &process{world: w, node: node, id: fmt.Sprint(address(node), "#", w.serial.Add(1)), held: map[protocol.Attempt]bool{}}
	p.life, p.end = context.WithCancel(context.Background())
	p.files = faultfs.New(storage.Local{Syncer: p})
	p.files.Intercept(p.intercept)
	config := worker.Config{MemoryLimit: memory.LimitFor(m.poolBytes), Threads: m.threads, SpillDir: w.spillDir, FS: p.files}
	var err error
	if p.Node, err = testcluster.StartNode(w.network, address(node), config, func(h remote.Host) remote.Host { return &watchedHost{h, p} }); err != nil {
		panic(err)
	}
	w.network.Delay(address(node), m.networkLatency)
	if node == 0 {
		p.coordinator = p.Coordinate(embedded.Warehouse{Folder: w.warehouse}, &w.roster, w.script.homeWorks)
	}
	w.nodes[node].Store(p)
	if node > 0 {
		w.roster.Add(p.Member(p.id))
	}
}

// host runs something that belongs to the process, unless that is dead.
func (p *process) host(guest func()) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.life.Err() != nil {
		return false
	}
	p.guests.Go(guest)
	return true
}

// die does not wait. If silent, as when its machine goes, peers only notice by their timeouts.
func (p *process) die(silent bool) {
	if silent {
		p.world.network.CutOff(address(p.node))
	} else {
		p.world.network.Kill(address(p.node))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.end()
}

// stop follows die.
func (p *process) stop() {
	w := p.world
	w.roster.Remove(p.id)
	p.guests.Wait()
	if err := p.Stop(); err != nil {
		w.fail("%s leaks: %v", p.id, err)
	}
	if open, spilled := p.files.OpenFiles(), p.SpillDir().Used(); open != 0 || spilled != 0 {
		w.fail("%s leaks %d open files and %d bytes of spill files", p.id, open, spilled)
	}
}

func (p *process) checkPool() {
	if pool := p.Pool(); pool.Reserved() > pool.Capacity() || pool.Reserved() < 0 {
		p.world.fail("%s has %d bytes reserved in a pool of %d", p.id, pool.Reserved(), pool.Capacity())
	}
}

// holding describes what the process holds for statements, or is empty.
func (p *process) holding() string {
	pool, open, spilled := p.Pool(), p.files.OpenFiles(), p.SpillDir().Used()
	if pool.Reserved() == 0 && open == 0 && spilled == 0 && p.attempts() == 0 {
		return ""
	}
	return fmt.Sprintf("%s holds %d attempts, %d open files, %d bytes of spill files and %d of its pool %v",
		p.id, p.attempts(), open, spilled, pool.Reserved(), pool.Holders(5))
}

func (p *process) attempts() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.held)
}

// watchedHost counts the attempts that live on after they were given up.
type watchedHost struct {
	remote.Host
	*process
}

func (h *watchedHost) Open(id protocol.Attempt) (remote.Control, error) {
	control, err := h.Host.Open(id)
	if err != nil {
		return nil, err
	}
	h.world.noteAttempt(id)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.held[id] = true
	return &watchedControl{control, h.process, id}, nil
}

func (h *watchedHost) Serve(ctx context.Context, pull protocol.Pull, send func(remote.Parcel) error) (protocol.Summary, error) {
	if h.world.isStale(pull.Attempt) {
		h.world.count(stalePull)
	}
	return h.Host.Serve(ctx, pull, func(parcel remote.Parcel) error {
		h.checkPool()
		return send(parcel)
	})
}

type watchedControl struct {
	remote.Control
	*process
	attempt protocol.Attempt
}

func (c *watchedControl) Close() {
	if c.life.Err() == nil && c.world.isStale(c.attempt) {
		c.world.count(staleAttempt)
	}
	c.Control.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.held, c.attempt)
}
