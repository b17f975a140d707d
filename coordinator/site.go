package coordinator

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/remote"
)

// outboxSize is more than the commands that can be under way: an order, its start, and the order that ends it.
const outboxSize = 8

// A site is one node's part in an attempt. The attempt's lock guards it.
type site struct {
	node   protocol.Member
	slots  []int
	outbox chan protocol.Command
	ctx    context.Context
	hangUp context.CancelFunc

	// order is the number of the last order sent. The status may be that of an earlier one.
	order  int
	status protocol.Status
	// still counts its statuses since anything last moved on any site.
	still int
	lost  error
}

// connect starts talking to a node. The coordinator's own worker is reached without the network.
func (a *attempt) connect(node protocol.Member, slot int) *site {
	s := &site{node: node, slots: []int{slot}, outbox: make(chan protocol.Command, outboxSize)}
	s.ctx, s.hangUp = context.WithCancel(a.ctx)
	a.links.Go(func() {
		var control remote.Control = a.home
		if slot != protocol.HomeSlot {
			var err error
			if control, err = a.coordinator.cluster.Network.Open(s.ctx, node.RPC, a.id); err != nil {
				a.broken(s, err)
				return
			}
			defer control.Close()
		}
		a.links.Go(func() { a.broken(s, a.listen(s, control)) })
		for {
			select {
			case command := <-s.outbox:
				if err := control.Send(command); err != nil {
					a.broken(s, err)
				}
			case <-s.ctx.Done():
				return
			}
		}
	})
	return s
}

func (s *site) send(command protocol.Command) {
	select {
	case s.outbox <- command:
	case <-s.ctx.Done():
	}
}

func (a *attempt) listen(s *site, control remote.Control) error {
	for {
		status, err := control.Recv()
		if err != nil {
			return err
		}
		a.mu.Lock()
		a.hear(s, status)
		a.mu.Unlock()
	}
}

func (a *attempt) hear(s *site, status protocol.Status) {
	if s.still++; !status.Idle || status.Moves != s.status.Moves || status.Order != s.status.Order {
		for _, each := range a.sites { // or a node that has since been paused would count as stuck
			each.still = 0
		}
	}
	if known := s.status.Stats; known != nil { // a status may leave out the nodes of earlier phases
		maps.Copy(known, status.Stats)
		status.Stats = known
	}
	s.status = status
	if s.lost == nil && status.Order == s.order && status.State == protocol.Failed {
		if status.Unreachable == "" {
			a.cancel(status.Err)
		} else {
			a.lose(a.blame(s, status.Unreachable), fmt.Errorf("%w: %s", remote.ErrLost, status.Err.Message))
		}
	}
	a.checkForDeadlock()
	if phases := len(a.plan.Phases); phases <= fewPhases || time.Since(a.reported) >= time.Duration(phases)*pausePerPhase {
		a.report()
	}
	a.changed.Broadcast()
}

// blame returns the site to give up when reporter cannot reach an address. The coordinator never is.
func (a *attempt) blame(reporter *site, address string) *site {
	for _, s := range a.sites[protocol.HomeSlot+1:] {
		if s.node.RPC == address {
			return s
		}
	}
	return reporter
}

// broken takes the end of a site's connection.
func (a *attempt) broken(s *site, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case s.ctx.Err() != nil:
	case errors.Is(err, remote.ErrLost):
		a.lose(s, err)
	default:
		a.cancel(err)
	}
}

// lose gives a site up. Whatever it still sends is ignored, and whatever it holds it drops when it notices.
func (a *attempt) lose(s *site, cause error) {
	if s == a.sites[protocol.HomeSlot] {
		a.cancel(cause)
	} else if s.lost == nil {
		s.lost = fmt.Errorf("worker %s: %w", s.node.ID, cause)
		s.hangUp()
		a.coordinator.suspects.add(s.node.ID)
		if !a.shape.Retain {
			a.cancel(s.lost)
		}
	}
	a.changed.Broadcast()
}

// dismissWorkers ends the other nodes' part, once the coordinator has all that the last phase reads.
func (a *attempt) dismissWorkers() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, s := range a.sites[protocol.HomeSlot+1:] {
		s.hangUp()
		s.slots = nil
	}
}
