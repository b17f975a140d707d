package httpapi

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// A gate is a listener with a bound on its open connections. At the bound, a new connection takes the
// place of the one that has waited longest for a request, so that silent clients lock nobody out.
type gate struct {
	net.Listener
	limits limits
	// plain says that a refusal can be written without a handshake.
	plain bool

	mu   sync.Mutex
	open map[*connection]struct{}
}

func newGate(listener net.Listener, limits limits, plain bool) *gate {
	return &gate{Listener: listener, limits: limits, plain: plain, open: map[*connection]struct{}{}}
}

func (g *gate) Accept() (net.Conn, error) {
	for {
		accepted, err := g.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if c := (&connection{Conn: accepted, gate: g}); g.admit(c) {
			return c, nil
		}
		g.refuse(accepted)
	}
}

func (g *gate) admit(c *connection) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.open) >= g.limits.connections {
		idlest := g.idlest()
		if idlest == nil {
			return false
		}
		delete(g.open, idlest)
		_ = idlest.Conn.Close() // it has no response under way
	}
	c.idleSince.Store(time.Now().UnixNano())
	g.open[c] = struct{}{}
	return true
}

// idlest spares a connection whose request may be on its way.
func (g *gate) idlest() (found *connection) {
	oldest := time.Now().Add(-g.limits.headerTime / 10).UnixNano()
	for c := range g.open {
		if since := c.idleSince.Load(); since != 0 && since < oldest {
			found, oldest = c, since
		}
	}
	return found
}

// refuse never blocks: a new socket's buffer has room for the answer.
func (g *gate) refuse(c net.Conn) {
	if g.plain {
		body, _ := json.Marshal(busy("the server has %d open connections", g.limits.connections)) // strings and numbers
		_, _ = fmt.Fprintf(c, "HTTP/1.1 429 Too Many Requests\r\nContent-Type: application/json\r\nRetry-After: 1\r\n"+
			"Connection: close\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
	}
	_ = c.Close()
}

type connection struct {
	net.Conn
	gate *gate
	// idleSince is in Unix nanoseconds, and zero once a request has arrived.
	idleSince atomic.Int64
}

// Write gives up on a client that has stopped reading.
func (c *connection) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(c.gate.limits.stallTime)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

// CloseWrite lets net/http deliver a refusal to a client that is still sending its body.
func (c *connection) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}

func (c *connection) Close() error {
	c.gate.mu.Lock()
	delete(c.gate.open, c)
	c.gate.mu.Unlock()
	return c.Conn.Close()
}

func connectionOf(conn net.Conn) *connection {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	return conn.(*connection)
}

type connectionKey struct{}

// withConnection is the http.Server's ConnContext.
func withConnection(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connectionKey{}, connectionOf(conn))
}

// hangUp closes a request's connection, which ends any write to it.
func hangUp(r *http.Request) { _ = r.Context().Value(connectionKey{}).(*connection).Close() }

// awaitingBody lets a request's connection give way to a new one, as an idle one does, until arrived is called.
func awaitingBody(r *http.Request) (arrived func()) {
	c := r.Context().Value(connectionKey{}).(*connection)
	c.idleSince.Store(time.Now().UnixNano())
	return func() { c.idleSince.Store(0) }
}

// noteState is the http.Server's ConnState.
func noteState(conn net.Conn, state http.ConnState) {
	switch c := connectionOf(conn); state {
	case http.StateActive:
		c.idleSince.Store(0)
	case http.StateIdle:
		c.idleSince.Store(time.Now().UnixNano())
	}
}
