package simulation

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirdb/weir/internal/sqlerr"
)

const (
	// longestRound is far beyond every fault, timeout and retry together.
	longestRound = 10 * time.Minute
	// settlingTime is how long after a round a node may hold something for it.
	settlingTime = 15 * time.Second
)

// playing is a round that is under way.
type playing struct {
	world   *world
	faults  []fault
	clients []*client
	excuses []sqlerr.Code
	// working counts the clients that have not finished, and over ends when none is left.
	working atomic.Int32
	over    context.Context
	steps   [stepKinds]atomic.Int32
	// striking keeps a fault from starting as the round ends.
	striking sync.Mutex
	healing  sync.WaitGroup
}

// play returns once the round's clients have finished, its faults have healed, and the nodes hold nothing.
func (w *world) play(r round) {
	over, end := context.WithCancel(context.Background())
	p := &playing{world: w, faults: r.faults, over: over}
	for _, f := range r.faults {
		p.excuses = append(p.excuses, f.excuses...)
	}
	for range r.clients {
		p.clients = append(p.clients, newClient(p))
	}
	w.round.Store(p)
	defer time.AfterFunc(longestRound, func() { abandon(w, fmt.Sprint("a round has not ended in ", longestRound)) }).Stop()
	var clients sync.WaitGroup
	for i, c := range p.clients {
		clients.Add(1)
		p.working.Add(1)
		c.home.host(func() {
			defer clients.Done()
			defer p.working.Add(-1)
			c.work(r.clients[i])
		})
	}
	for _, f := range r.faults {
		if f.step.n == 0 {
			p.healing.Go(func() {
				sleep(over, f.after)
				p.strike(f)
			})
		}
	}
	clients.Wait()
	p.striking.Lock()
	end()
	p.striking.Unlock()
	p.healing.Wait()
	w.checkIdle()
}

// take strikes the faults that are due at a step, before its taker can go on.
func (p *playing) take(kind stepKind) {
	now := step{kind, int(p.steps[kind].Add(1))}
	for _, f := range p.faults {
		if f.step == now {
			p.strike(f)
		}
	}
}

// strike heals the fault early if the clients finish first.
func (p *playing) strike(f fault) {
	p.striking.Lock()
	defer p.striking.Unlock()
	if p.over.Err() != nil {
		return
	}
	p.world.note("strike: %v", f)
	if heal := f.strike(p.world, f); heal != nil {
		p.healing.Go(func() {
			sleep(p.over, f.lasts)
			heal()
			p.world.note("healed: %s", f.name)
		})
	}
}

// calmly runs steps in a round without faults, so that no error has an excuse.
func (w *world) calmly(steps ...func(*client)) {
	var operations []operation
	for _, step := range steps {
		operations = append(operations, operation{run: step})
	}
	if !w.t.Failed() {
		w.play(round{clients: [][]operation{operations}})
	}
}

func (w *world) checkIdle() {
	deadline := time.Now().Add(settlingTime)
	for _, p := range w.processes() {
		for pause := time.Millisecond; p.holding() != "" && time.Now().Before(deadline); pause *= 2 {
			time.Sleep(pause)
		}
		if held := p.holding(); held != "" {
			w.fail("after the round, %s", held)
		}
	}
}
