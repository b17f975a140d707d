package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
)

// Memory is a network inside one process, with faults on demand. A node is named by its address.
type Memory struct {
	mu        sync.Mutex
	listeners map[string]*memoryListener
	faults    map[string]fault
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
	return &Memory{listeners: map[string]*memoryListener{}, faults: map[string]fault{}, streams: map[*memoryStream]struct{}{}}
}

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

func (m *Memory) setFault(address string, now fault) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.faults[address]
	m.faults[address] = now
	for s := range m.streams {
		if s.from == address || s.to == address {
			s.change(func() {
				s.silent = m.worstFault(s.from, s.to) != healthy
				s.broken = s.broken || now == killed || before == cutOff && now != cutOff
			})
		}
	}
}

func (m *Memory) worstFault(a, b string) fault { return max(m.faults[a], m.faults[b]) }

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
