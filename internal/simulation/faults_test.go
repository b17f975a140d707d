package simulation

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/transport"
	"github.com/weirdb/weir/memory"
)

// A fault strikes after a time or, if it has a step, just as the round takes that.
type fault struct {
	*faultKind
	after, lasts time.Duration
	step         step
	node, peer   int
	// dice are for the fault's further choices.
	dice uint64
}

// A step is a round's nth sync of a file or folder, or its nth commit in SQLite. Much hangs on these moments, which
// a random time would seldom hit.
type step struct {
	kind stepKind
	n    int
}

type stepKind int

const (
	syncStep stepKind = iota
	commitStep
	stepKinds
)

type faultKind struct {
	name   string
	weight int
	// excuses are the errors that a client may get in a round with this fault.
	excuses []sqlerr.Code
	// strike must not wait. It returns what ends the fault, which may, or nil if it had nothing to strike.
	strike func(*world, fault) (heal func())
}

// Faults of the network and of workers excuse nothing, since a statement is tried again.
var faultKinds = []*faultKind{
	{"slow network", 3, nil, slowNetwork},
	{"frozen node", 2, nil, silence((*transport.Memory).Freeze, false)},
	{"node cut off", 1, nil, silence((*transport.Memory).CutOff, false)},
	{"link cut", 2, nil, silence((*transport.Memory).CutOff, true)},
	{"link reset", 2, nil, silence((*transport.Memory).Kill, true)},
	{"worker restart", 4, nil, restartWorker},
	{"coordinator restart", 2, nil, restartCoordinator},
	{"power loss", 4, nil, losePower},
	{"slow disk", 1, nil, harmDisk(slow)},
	{"full disk", 2, []sqlerr.Code{sqlerr.DiskFull, sqlerr.OutOfMemory}, harmDisk(full)},
	{"failing disk", 2, []sqlerr.Code{sqlerr.IO, sqlerr.OutOfMemory}, harmDisk(failing)},
	{"failing syncs", 1, []sqlerr.Code{sqlerr.IO}, harmDisk(failingSyncs)},
	{"failing syncs of folders", 1, []sqlerr.Code{sqlerr.IO}, harmDisk(failingFolderSyncs)},
	{"cancel", 3, nil, cancelClient},
	{"greedy neighbour", 5, nil, greedyNeighbour},
	{"memory hog", 1, []sqlerr.Code{sqlerr.OutOfMemory}, memoryHog},
}

// faults returns some that strike within a span.
func (a *author) faults(span time.Duration) (faults []fault) {
	var weighted []*faultKind
	for _, kind := range faultKinds {
		for range kind.weight {
			weighted = append(weighted, kind)
		}
	}
	for range pick(a, 1, 2, 2, 3) {
		f := fault{
			faultKind: pick(a, weighted...), after: a.upTo(span), node: a.IntN(a.nodes), dice: a.Uint64(),
			lasts: a.upTo(pick(a, 20*time.Millisecond, 300*time.Millisecond, 8*time.Second, 15*time.Second)),
		}
		f.peer = (f.node + 1 + a.IntN(a.nodes-1)) % a.nodes
		f.step = pick(a, step{}, step{}, step{}, step{}, step{commitStep, 1 + a.IntN(pick(a, 2, 10))}, step{syncStep, 1 + a.IntN(pick(a, 2, 10))})
		faults = append(faults, f)
	}
	return faults
}

func (f fault) String() string {
	when := fmt.Sprint("after ", f.after)
	if f.step.n > 0 {
		when = fmt.Sprintf("at %s %d", [...]string{syncStep: "sync", commitStep: "commit"}[f.step.kind], f.step.n)
	}
	return fmt.Sprintf("%s %s, for %v (node %d, peer %d, dice %x)", f.name, when, f.lasts, f.node, f.peer, f.dice)
}

// worker returns one of the fault's nodes that is not the coordinator's.
func (f fault) worker() int { return max(f.node, f.peer) }

func slowNetwork(w *world, f fault) func() {
	link := transport.Link(address(f.node), address(f.peer))
	if f.dice%2 == 0 { // a worker that is slow to hear that its attempt is over goes on with it
		link = transport.Link(address(0), address(f.worker()))
	}
	w.countIfBusy(f, f.worker())
	w.network.Delay(link, time.Duration(f.dice%uint64(300*time.Millisecond)))
	return func() { w.network.Delay(link, 0) }
}

func silence(harm func(*transport.Memory, string), ofLink bool) func(*world, fault) func() {
	return func(w *world, f fault) func() {
		target := address(f.node)
		if ofLink {
			target = transport.Link(target, address(f.peer))
		}
		if !w.occupy(target) {
			return nil
		}
		w.countIfBusy(f, f.worker())
		harm(w.network, target)
		return func() {
			w.network.Heal(target)
			w.vacate(target)
		}
	}
}

func restartWorker(w *world, f fault) func() { return w.restart(f, f.worker()) }

func restartCoordinator(w *world, f fault) func() { return w.restart(f, 0) }

func (w *world) restart(f fault, node int) func() {
	if !w.occupy(address(node)) {
		return nil
	}
	w.countIfBusy(f, node)
	p := w.process(node)
	p.die(f.dice%4 == 0)
	return func() {
		p.stop()
		w.start(node)
		w.vacate(address(node))
	}
}

func losePower(w *world, f fault) func() {
	var all []string
	for node := range w.script.nodes {
		all = append(all, address(node))
	}
	if !w.occupy(all...) {
		return nil
	}
	w.countIfBusy(f, 0)
	w.killAll()
	return func() {
		dice := rand.New(rand.NewPCG(f.dice, 0))
		w.powerOn(func() bool { return f.dice%2 == 0 || dice.IntN(2) == 0 })
		w.vacate(all...)
	}
}

func harmDisk(harm ailment) func(*world, fault) func() {
	return func(w *world, f fault) func() {
		victims := []*process{w.process(f.node)}
		if f.dice%2 == 0 { // the warehouse is shared
			victims = w.processes()
		}
		for _, p := range victims {
			p.ailments[harm].Add(1)
		}
		return func() {
			for _, p := range victims {
				p.ailments[harm].Add(-1)
			}
		}
	}
}

func cancelClient(w *world, f fault) func() {
	clients := w.round.Load().clients
	clients[f.dice%uint64(len(clients))].cancel()
	return nil
}

// greedyNeighbour borrows all that every pool will lend, and gives it back only when asked. So what can spill does.
func greedyNeighbour(w *world, f fault) func() {
	const pause, longest = 2 * time.Millisecond, 150 * time.Millisecond
	ctx, leave := context.WithTimeout(context.Background(), longest)
	var neighbours sync.WaitGroup
	for _, p := range w.processes() {
		neighbours.Add(1)
		if !p.host(func() {
			defer neighbours.Done()
			var r *memory.Reservation
			r = p.Pool().Reserve(memory.Spec{Name: f.name, Budget: memory.Sort, Revoke: func() {
				w.count(f.name)
				r.Shrink(r.Used())
			}})
			defer r.Close()
			for ; ctx.Err() == nil && p.life.Err() == nil; sleep(ctx, pause) {
				_ = r.Grow(p.Pool().Lendable()) // it tries again
			}
		}) {
			neighbours.Done()
		}
	}
	return func() {
		neighbours.Wait()
		leave()
	}
}

// memoryHog takes all of one pool that it can get, and keeps it.
func memoryHog(w *world, f fault) func() {
	p := w.process(f.node)
	ctx, leave := context.WithCancel(p.life)
	p.host(func() {
		r := p.Pool().Reserve(memory.Spec{Name: f.name, Budget: memory.Bundles})
		defer r.Close()
		for r.Grow(4*memory.PageSize) == nil {
			p.checkPool()
		}
		w.countIfBusy(f, f.node)
		<-ctx.Done()
	})
	return leave
}

func sleep(ctx context.Context, d time.Duration) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
}
