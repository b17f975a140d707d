package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"
)

// Memory is a network inside one process, with faults on demand. A node is named by its address.
// A fault is for a node, or for a Link.
type Memory struct {
	mu        sync.Mutex
	listeners map[string]*memoryListener
	faults    map[string]fault
	delays    map[string]time.Duration
	streams   map[*memoryStream]struct{}
}

type memoryListener struct {
	handler Handler
	serving sync.WaitGroup
}

type fault int

const (
	healthy fault = iota
	frozen
	cutOff
	killed
)

var errReset = errors.New("connection reset")

// NewMemory returns a network without nodes.
func NewMemory() *Memory {
	return &Memory{
		listeners: map[string]*memoryListener{}, faults: map[string]fault{}, delays: map[string]time.Duration{},
		streams: map[*memoryStream]struct{}{},
	}
}

// Link names the way between two nodes, in both directions.
func Link(a, b string) string { return min(a, b) + " <-> " + max(a, b) }

// Listen starts a healthy node at address. stop breaks the streams that it serves, and waits for their handlers.
func (m *Memory) Listen(address string, handler Handler) (stop func()) {
	m.Heal(address)
	listener := &memoryListener{handler: handler}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.listeners[address] = listener
	return func() {
		m.mu.Lock()
		if m.listeners[address] == listener {
			delete(m.listeners, address)
		}
		for s := range m.streams {
			if s.listener == listener {
				s.change(func() { s.broken = true })
			}
		}
		m.mu.Unlock()
		listener.serving.Wait()
	}
}

// Kill breaks a node's streams at once, and refuses new ones to it and from it.
func (m *Memory) Kill(address string) { m.setFault(address, killed) }

// Freeze holds back all that goes to or from a node, closing included. Heal delivers it.
func (m *Memory) Freeze(address string) { m.setFault(address, frozen) }

// CutOff silences a node as Freeze does, but nothing is delivered later: Heal breaks its streams.
func (m *Memory) CutOff(address string) { m.setFault(address, cutOff) }

// Heal ends a node's fault.
func (m *Memory) Heal(address string) { m.setFault(address, healthy) }

// Delay sets how long messages and closings take, from now on, to or from a node. Each stream keeps its order.
// The delays of two nodes and of their link add up, and Heal leaves them.
func (m *Memory) Delay(address string, delay time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.delays[address] = delay
}

func (m *Memory) delay(a, b string) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.delays[a] + m.delays[b] + m.delays[Link(a, b)]
}

func (m *Memory) setFault(address string, now fault) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.faults[address]
	m.faults[address] = now
	for s := range m.streams {
		if s.from == address || s.to == address || Link(s.from, s.to) == address {
			s.change(func() {
				s.silent = m.worstFault(s.from, s.to) != healthy
				s.broken = s.broken || now == killed || before == cutOff && now != cutOff
			})
		}
	}
}

func (m *Memory) worstFault(a, b string) fault {
	return max(m.faults[a], m.faults[b], m.faults[Link(a, b)])
}

// Dialer returns the way out of the node at from, whose faults it shares.
func (m *Memory) Dialer(from string) Dialer { return memoryDialer{m, from} }

type memoryDialer struct {
	network *Memory
	from    string
}

func (d memoryDialer) Dial(ctx context.Context, address string) (Conn, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	m := d.network
	m.mu.Lock()
	defer m.mu.Unlock()
	listener, worst := m.listeners[address], m.worstFault(d.from, address)
	if listener == nil || worst == killed {
		return nil, fmt.Errorf("dial %s: connection refused", address)
	}
	serveCtx, cancel := context.WithCancel(context.Background())
	s := &memoryStream{network: m, from: d.from, to: address, listener: listener, cancelHandler: cancel, silent: worst != healthy}
	s.changed.L = &s.mu
	caller, server := &memoryConn{stream: s}, &memoryConn{stream: s}
	caller.peer, server.peer, s.caller = server, caller, caller
	caller.unwatch = context.AfterFunc(ctx, func() { caller.finish(errClosed) })
	m.streams[s] = struct{}{}
	listener.serving.Go(func() {
		defer cancel()
		if err := listener.handler(serveCtx, server); err != nil {
			server.finish(errors.New(err.Error())) // only the text crosses a real network
		} else {
			server.finish(io.EOF)
		}
	})
	return caller, nil
}

func (m *Memory) forget(s *memoryStream) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.streams, s)
}
