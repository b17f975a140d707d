// Package pgwire serves PostgreSQL's frontend protocol, version 3.0, on a coordinator.
//
// A connection is one goroutine and one session. A statement's rows are encoded by a second goroutine into a
// backlog, from which the connection sends as many as the client asks for:
//
//	result -> encoder -> backlog (64 KiB, then a spill file) -> connection -> socket
//
// A full backlog makes the query wait, which takes no thread, and gives its turn to a queued query. The backlog
// goes on to disk only while other work waits for memory, so that the query can end and free its own.
//
// Messages are decoded and encoded by pgproto3, except for rows. They are framed here, so that each is counted before it is read.
package pgwire

import (
	"cmp"
	"context"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/weirdb/weir/coordinator"
	"github.com/weirdb/weir/internal/lobby"
	"github.com/weirdb/weir/internal/server/quota"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/worker"
)

// Config describes a coordinator to its server.
type Config struct {
	// Worker is this node's own, whose pool and spill folder hold the connections' buffers.
	Worker      *worker.Worker
	Coordinator *coordinator.Coordinator
	// Token is every user's password. If it is empty, none is asked for.
	Token string
	// TLS, if set, is required of every session.
	TLS *tls.Config
	// Log is nil for silence.
	Log *slog.Logger
}

// limits are the bounds that tests lower. docs/limits.md states them all.
type limits struct {
	sessions int
	// statements, portals and savepoints are for each connection.
	statements, portals, savepoints int
	messageBytes                    int
	// startTime is for a client to log in, stallTime for it to take any of an answer, and memoryWait for room in the pool.
	startTime, stallTime, memoryWait time.Duration
}

var defaultLimits = limits{
	sessions: 500, statements: 10_000, portals: 100, savepoints: 1000, messageBytes: 64 << 20,
	startTime: 10 * time.Second, stallTime: 10 * time.Minute, memoryWait: 10 * time.Second,
}

const (
	// What connections keep may take a quarter of the pool, and what is on its way half.
	keptShare, transitShare = 4, 2
	// freeBytes of each lie in the runtime reserve.
	freeBytes = 1 << 20
	// lastWords lets clients hear why their connection ends.
	lastWords = 100 * time.Millisecond
)

// Server serves one coordinator. It must be shut down before its worker is closed.
type Server struct {
	config        Config
	limits        limits
	log           *slog.Logger
	kept, transit *quota.Account
	// draining ends when the server starts to shut down, and stopped when the time for that is up.
	draining, stopped context.Context
	drain, stop       context.CancelCauseFunc
	// starting has the connections that have not logged in, cancel requests among them.
	starting *lobby.Lobby
	serving  sync.WaitGroup

	mu       sync.Mutex
	sessions map[uint32]*conn
	lastID   uint32
}

// New returns a server, which must be shut down even if it never serves.
func New(config Config) *Server { return newServer(config, defaultLimits) }

func newServer(config Config, limits limits) *Server {
	pool := config.Worker.Pool()
	s := &Server{
		config: config, limits: limits, log: cmp.Or(config.Log, slog.New(slog.DiscardHandler)),
		kept:     quota.NewAccount("PostgreSQL connections", pool, freeBytes, keptShare, limits.memoryWait),
		transit:  quota.NewAccount("PostgreSQL messages", pool, freeBytes, transitShare, limits.memoryWait),
		starting: lobby.New(), sessions: map[uint32]*conn{},
	}
	s.draining, s.drain = context.WithCancelCause(context.Background())
	s.stopped, s.stop = context.WithCancelCause(context.Background())
	return s
}

// Serve answers on a plain TCP listener, which it closes, and returns after Shutdown. While the server drains,
// it takes only cancel requests.
func (s *Server) Serve(listener net.Listener) error {
	const pause = 100 * time.Millisecond
	context.AfterFunc(s.stopped, func() { _ = listener.Close() }) // its owner may have closed it
	for {
		socket, err := listener.Accept()
		if err == nil {
			s.launch(s.starting.Enter(socket))
			continue
		}
		if s.stopped.Err() != nil {
			return nil
		} else if errors.Is(err, net.ErrClosed) {
			return err
		}
		s.log.Warn("cannot accept a PostgreSQL connection", "error", err) // descriptors may be short for a while
		time.Sleep(pause)
	}
}

func (s *Server) launch(socket *lobby.Guest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped.Err() != nil {
		_ = socket.Close() // nothing was written
		return
	}
	s.serving.Go(func() { newConn(s, socket).serve(socket.Admit) })
}

// enter makes a connection a session, which cancel requests can find.
func (s *Server) enter(c *conn) error {
	const maxProcessID = 1<<31 - 1
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.draining.Err() != nil {
		return errShuttingDown
	} else if len(s.sessions) >= s.limits.sessions {
		return sqlerr.New(quota.Busy, "too many connections: %d are open", len(s.sessions)).WithHint("close one, or use a pool of connections")
	}
	for c.id == 0 || s.sessions[c.id] != nil {
		s.lastID = s.lastID%maxProcessID + 1
		c.id = s.lastID
	}
	s.sessions[c.id] = c
	return nil
}

func (s *Server) leave(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.sessions, c.id); s.draining.Err() != nil && len(s.sessions) == 0 {
		s.stop(errShuttingDown)
	}
}

// cancel stops what a session is doing, if the secret is its own.
func (s *Server) cancel(id uint32, secret []byte) {
	s.mu.Lock()
	c := s.sessions[id]
	s.mu.Unlock()
	if c != nil && subtle.ConstantTimeCompare(secret, c.secret[:]) == 1 {
		c.interrupt()
	}
}

// Shutdown closes the idle connections, lets the others finish their statements until ctx ends, and cancels the rest.
// When it returns, the server holds no memory, file or session.
func (s *Server) Shutdown(ctx context.Context) {
	s.mu.Lock()
	if s.drain(errShuttingDown); len(s.sessions) == 0 {
		s.stop(errShuttingDown)
	}
	s.mu.Unlock()
	select {
	case <-s.stopped.Done():
	case <-ctx.Done():
	}
	s.mu.Lock()
	s.stop(errShuttingDown)
	s.mu.Unlock()
	s.serving.Wait()
	s.kept.Close()
	s.transit.Close()
}
