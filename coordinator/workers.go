package coordinator

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
)

const (
	// workerPatience is how long a query waits for a first worker.
	workerPatience = time.Minute
	// suspicion is how long a worker that was lost is left out, which gives gossip time to notice.
	suspicion = 15 * time.Second
	// lastResort is how long a query waits before it tries workers that are all suspect.
	lastResort = 3 * time.Second
)

// suspects are the workers with which contact was lost lately.
type suspects struct {
	mu    sync.Mutex
	since map[string]time.Time
	// relapse is when one was last lost again while it was suspect.
	relapse time.Time
}

func (s *suspects) add(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.since == nil {
		s.since = map[string]time.Time{}
	}
	maps.DeleteFunc(s.since, func(_ string, since time.Time) bool { return time.Since(since) > suspicion })
	if _, listed := s.since[id]; listed {
		s.relapse = time.Now()
	}
	s.since[id] = time.Now()
}

func (s *suspects) has(m protocol.Member) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	since, listed := s.since[m.ID]
	return listed && time.Since(since) <= suspicion
}

// worthTrying chooses among workers that are all suspect. Once that has failed it gives only the one that was lost
// longest ago, since a dead one among them would use up a query's retries.
func (s *suspects) worthTrying(all []protocol.Member) []protocol.Member {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.relapse) > suspicion {
		return all
	}
	return []protocol.Member{slices.MinFunc(all, func(a, b protocol.Member) int { return s.since[a.ID].Compare(s.since[b.ID]) })}
}

// others returns the other nodes that take new work, in a stable order.
func (c *Coordinator) others() ([]protocol.Member, <-chan struct{}) {
	if c.cluster.Members == nil {
		return nil, nil
	}
	all, changed := c.cluster.Members.Workers()
	all = slices.DeleteFunc(slices.Clone(all), func(m protocol.Member) bool { return m.Draining })
	slices.SortFunc(all, func(a, b protocol.Member) int { return strings.Compare(a.ID, b.ID) })
	return all, changed
}

// chooseWorkers returns the other nodes on which to run a query. It waits if that leaves nobody to do the work.
func (c *Coordinator) chooseWorkers(ctx context.Context) ([]protocol.Member, error) {
	giveUp, tryAnyway := time.After(workerPatience), time.After(lastResort)
	for {
		all, changed := c.others()
		if tryAnyway == nil && len(all) > 0 {
			return c.suspects.worthTrying(all), nil
		}
		if trusted := slices.DeleteFunc(all, c.suspects.has); len(trusted) > 0 || c.cluster.Works {
			return trusted, nil
		}
		select {
		case <-changed:
		case <-tryAnyway:
			tryAnyway = nil
		case <-giveUp:
			return nil, sqlerr.New(sqlerr.NoWorker, "no worker has joined the cluster in %s", workerPatience).
				WithHint("start one with weir worker --join")
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// self is this node as a member, with its figures as they are now.
func (c *Coordinator) self() protocol.Member {
	self := c.cluster.Self
	self.Threads, self.PoolBytes, self.FreeBytes = c.worker.Threads(), c.pool.Capacity(), c.pool.Capacity()-c.pool.Reserved()
	return self
}

// place gives each node a slot, the first being the coordinator's. A worker's share goes by the threads
// that it may use, and is halved if other queries have left it little memory.
func place(nodes []protocol.Member, homeWorks bool, threads int) (p protocol.Placement) {
	const crowdedShare = 8
	for slot, node := range nodes {
		p.Addresses = append(p.Addresses, node.RPC)
		if slot == protocol.HomeSlot && !homeWorks {
			continue
		}
		weight := float64(max(1, min(node.Threads, threads)))
		if node.FreeBytes < node.PoolBytes/crowdedShare {
			weight /= 2
		}
		p.Working, p.Weights = append(p.Working, slot), append(p.Weights, weight)
	}
	return p
}
