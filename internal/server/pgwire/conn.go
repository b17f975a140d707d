package pgwire

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weirdb/weir/coordinator"
	"github.com/weirdb/weir/internal/bytesize"
	"github.com/weirdb/weir/internal/progress"
	"github.com/weirdb/weir/internal/server/quota"
	"github.com/weirdb/weir/internal/sql"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// messageCopies is how often a message is in memory at once: as it came, decoded, and split or parsed into values.
const messageCopies = 3

// A conn is one client. Only its own goroutine uses it, but for interrupt.
type conn struct {
	socket
	server *Server
	// ctx ends with the connection.
	ctx    context.Context
	end    context.CancelCauseFunc
	id     uint32
	secret [4]byte

	session *coordinator.Session
	// own pays for the connection, and sessionBytes for the session's views and settings.
	own, sessionBytes quota.Hold
	told              map[string]string
	statements        map[string]*statement
	portals           map[string]*portal
	transaction       *transaction
	// zone is the session's, whose name is zoneName.
	zone     types.Zone
	zoneName string
	// idle says that nothing has come since ReadyForQuery, and wrote that a statement since then has changed something.
	idle, wrote bool
	// skipping is set from an error in the extended protocol until the next Sync.
	skipping bool
	// describing is the portal whose description waits for the Execute that follows.
	describing *portal
	// copying has the options of the COPY FROM STDIN that is running.
	copying *sql.ClientCopy
	// unwatch, while a statement runs, stops the look-out for the client's leaving.
	unwatch func()

	mu     sync.Mutex
	active context.CancelCauseFunc
	// interrupted outlasts the statement that a cancel request met, which may be past stopping, and fails the next in its script or batch.
	interrupted bool
}

func newConn(s *Server, raw net.Conn) *conn {
	c := &conn{
		socket: socket{Conn: raw, in: bufio.NewReaderSize(raw, readBytes), stallTime: s.limits.stallTime},
		server: s, own: s.kept.Hold(), sessionBytes: s.kept.Hold(),
		told: map[string]string{}, statements: map[string]*statement{}, portals: map[string]*portal{},
	}
	c.ctx, c.end = context.WithCancelCause(progress.WithOrigin(s.stopped, progress.Origin{Via: "postgres", Client: raw.RemoteAddr().String()}))
	return c
}

func (c *conn) serve(loggedIn func()) {
	raw := c.Conn
	context.AfterFunc(c.ctx, func() { time.AfterFunc(lastWords, func() { _ = raw.Close() }) }) // ends a stalled write
	defer c.close()
	if err := c.start(loggedIn); err != nil {
		if !errors.Is(err, errNoSession) && !errors.Is(err, io.EOF) {
			c.server.log.Info("PostgreSQL connection refused", "client", raw.RemoteAddr().String(), "error", err)
		}
		_ = c.abort(err)
		return
	}
	for c.ready(); c.err == nil; {
		waiting := c.ctx
		if c.idle {
			waiting = c.server.draining
		}
		kind, err := c.next(waiting)
		if err == nil {
			err = context.Cause(waiting)
		}
		if err != nil {
			_ = c.abort(err)
			return
		}
		c.handle(kind)
	}
}

func (c *conn) close() {
	if cause := recover(); cause != nil {
		c.server.log.Error("a PostgreSQL connection failed", "panic", cause, "stack", string(debug.Stack()))
		_ = c.abort(sqlerr.New(sqlerr.Internal, "internal error: %v", cause))
	}
	c.end(errClientGone)
	c.closePortals(true)
	c.deallocateAll()
	if c.session != nil {
		c.session.Close()
	}
	c.own.Release()
	c.sessionBytes.Release()
	c.server.leave(c)
	_ = c.Close() // all that matters has been flushed
}

func (c *conn) handle(kind byte) {
	var err error
	if c.idle && !strings.Contains("dcfH", string(rune(kind))) {
		c.mu.Lock()
		c.idle, c.interrupted = false, false
		c.mu.Unlock()
	}
	switch kind {
	case 'X':
		_ = c.fail(io.EOF)
	case 'S':
		c.skipping = false
		c.ready()
	case 'H':
		c.flush()
	case 'd', 'c', 'f': // the rest of a COPY that has failed
	case 'Q', 'F':
		if c.skipping {
			return
		} else if err = sqlerr.New(sqlerr.Unsupported, "the function call message is not supported"); kind == 'Q' {
			err = receive(c, c.simpleQuery)
		}
		c.report(err)
		c.ready()
	case 'P', 'B', 'D', 'E', 'C':
		if !c.skipping {
			err = c.extended(kind)
			c.report(err)
			c.skipping = err != nil
		}
	default:
		_ = c.abort(violation("invalid frontend message type %d", kind))
	}
}

// receive counts, reads and decodes the current message, and hands it to use.
func receive[T any, M interface {
	*T
	Decode([]byte) error
}](c *conn, use func(M) error) error {
	if limit := c.server.limits.messageBytes; c.unread > limit {
		return sqlerr.New(sqlerr.LimitExceeded, "a message may have at most %s", bytesize.Format(int64(limit))).WithHint("send large data with COPY")
	}
	held := c.server.transit.Hold()
	defer held.Release()
	if c.unread > readBytes {
		if err := held.Grow(c.ctx, messageCopies*int64(c.unread)); err != nil {
			return err
		}
	}
	ctx := c.ctx
	if c.in.Buffered() < c.unread { // half a message must not keep its memory for ever
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, c.stallTime, violation("the rest of a message did not arrive in time"))
		defer cancel()
	}
	body, err := c.body(ctx)
	if err != nil {
		return c.abort(err)
	}
	message := M(new(T))
	if err := message.Decode(body); err != nil {
		return violation("invalid message format")
	}
	return use(message)
}

// report sends an error, if there is one.
func (c *conn) report(err error) {
	if err == nil {
		return
	} else if c.ctx.Err() != nil {
		_ = c.abort(context.Cause(c.ctx))
		return
	}
	response := errorResponse("ERROR", err)
	if c.wrote {
		response.Detail = "What was written before this error stands: each statement commits by itself."
	}
	c.send(response)
	c.flush()
}

func (c *conn) warn(warning *sqlerr.Error) {
	c.send((*pgproto3.NoticeResponse)(errorResponse("WARNING", warning)))
}

// ready ends an exchange, and outside a transaction its portals.
func (c *conn) ready() {
	status := byte('I')
	if c.inTransaction() {
		status = 'T'
	} else if c.closePortal(""); c.transaction == nil {
		c.closePortals(false)
	}
	c.reportSettings()
	c.send(&pgproto3.ReadyForQuery{TxStatus: status})
	c.flush()
	c.idle, c.wrote = true, false
}

func (c *conn) timeZone() types.Zone {
	if name, _ := c.session.Setting("timezone"); name != c.zoneName {
		c.zone, _ = types.ParseZone(name) // SET has checked it
		c.zoneName = name
	}
	return c.zone
}

// cancelable runs work during which a cancel request, or the client's leaving, calls cancel.
func (c *conn) cancelable(cancel context.CancelCauseFunc, work func() error) error {
	c.mu.Lock()
	outer := c.active
	if c.active = cancel; c.interrupted {
		cancel(errCanceled)
	}
	c.mu.Unlock()
	if outer == nil {
		c.watchClient()
	}
	defer func() {
		if outer == nil {
			c.unwatch()
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.active = outer
	}()
	return work()
}

func (c *conn) watchClient() { c.unwatch = sync.OnceFunc(c.watch(func() { c.end(errClientGone) })) }

// briefly runs cancelable work that leaves nothing running.
func (c *conn) briefly(work func(ctx context.Context) error) error {
	ctx, cancel := context.WithCancelCause(c.ctx)
	defer cancel(nil)
	return c.cancelable(cancel, func() error { return work(progress.Unlisted(ctx)) })
}

// interrupt cancels what the client has asked for since the last ReadyForQuery.
func (c *conn) interrupt() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.interrupted = true; c.active != nil {
		c.active(errCanceled)
	}
}

// simpleQuery runs a script up to its first failure.
func (c *conn) simpleQuery(query *pgproto3.Query) error {
	c.deallocate("")
	splitter := sql.NewSplitter(strings.NewReader(query.String))
	for first := true; ; first = false {
		source, err := splitter.Next()
		if errors.Is(err, io.EOF) && first {
			c.send(&pgproto3.EmptyQueryResponse{})
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = c.runSimply(source.Text)
		}
		if err != nil || c.err != nil {
			return placed(err, query.String, source.Offset)
		}
	}
}

func (c *conn) runSimply(text string) error {
	st, err := c.newStatement(text, false)
	if err != nil {
		return err
	}
	c.closePortal("")
	p := c.newPortal(st, nil, nil)
	p.simple = true
	defer p.close()
	err = c.execute(p, allRows, true)
	return p.place(err)
}
