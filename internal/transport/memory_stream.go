package transport

import (
	"context"
	"io"
	"slices"
	"sync"
	"time"
)

// memoryStream is the state that the two ends of an in-memory stream share.
type memoryStream struct {
	network       *Memory
	from, to      string
	listener      *memoryListener
	caller        *memoryConn
	cancelHandler context.CancelFunc

	mu             sync.Mutex // taken after the network's
	changed        sync.Cond
	silent, broken bool
}

func (s *memoryStream) change(apply func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	apply()
	if s.broken || s.caller.isKnownToHaveEnded() {
		s.cancelHandler()
	}
	s.changed.Broadcast()
}

// review acts on what has become due.
func (s *memoryStream) review() { s.change(func() {}) }

// A delayed is a message that may be received once it is due.
type delayed struct {
	message
	due time.Time
}

type memoryConn struct {
	stream  *memoryStream
	peer    *memoryConn
	unwatch func() bool

	inbox      []delayed
	inboxBytes int
	// ended is what the peer is told, once this end has closed.
	ended  error
	endDue time.Time
}

// isKnownToHaveEnded reports whether this end has closed, and the news has reached the other.
func (c *memoryConn) isKnownToHaveEnded() bool {
	return c.ended != nil && !c.stream.silent && !time.Now().Before(c.endDue)
}

func (c *memoryConn) Send(header, body []byte) error {
	if err := checkSize(header, body); err != nil {
		return err
	}
	s := c.stream
	m := delayed{message{header: slices.Clone(header), body: slices.Clone(body)}, time.Now().Add(s.network.delay(s.from, s.to))}
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		switch {
		case c.ended != nil:
			return errClosed
		case s.broken:
			return errReset
		case c.peer.isKnownToHaveEnded():
			return io.EOF
		case c.peer.inboxBytes < streamWindowBytes:
			c.peer.inbox = append(c.peer.inbox, m)
			c.peer.inboxBytes += m.wireBytes()
			s.changed.Broadcast()
			return nil
		}
		s.changed.Wait()
	}
}

func (c *memoryConn) Recv() (header, body []byte, err error) {
	s := c.stream
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		switch {
		case c.ended != nil:
			return nil, nil, errClosed
		case s.broken:
			return nil, nil, errReset
		case s.silent:
		case len(c.inbox) > 0 && time.Now().Before(c.inbox[0].due):
			wake := time.AfterFunc(time.Until(c.inbox[0].due), s.review)
			s.changed.Wait()
			wake.Stop()
			continue
		case len(c.inbox) > 0:
			m := c.inbox[0]
			c.inbox[0] = delayed{}
			c.inbox = c.inbox[1:]
			c.inboxBytes -= m.wireBytes()
			s.changed.Broadcast()
			return m.header, m.body, nil
		case c.peer.isKnownToHaveEnded():
			return nil, nil, c.peer.ended
		}
		s.changed.Wait()
	}
}

func (c *memoryConn) Close() {
	if c.unwatch != nil {
		c.unwatch()
	}
	c.finish(errClosed)
}

func (c *memoryConn) finish(outcome error) {
	var over bool
	delay := c.stream.network.delay(c.stream.from, c.stream.to)
	c.stream.change(func() {
		if c.ended == nil {
			if c.ended, c.inbox = outcome, nil; delay > 0 {
				c.endDue = time.Now().Add(delay)
				time.AfterFunc(delay, c.stream.review)
			}
			over = c.peer.ended != nil
		}
		if c != c.stream.caller {
			c.stream.cancelHandler()
		}
	})
	if over {
		c.stream.network.forget(c.stream)
	}
}
