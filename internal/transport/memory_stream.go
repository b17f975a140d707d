package transport

import (
	"context"
	"io"
	"slices"
	"sync"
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
	if s.broken || s.caller.ended != nil && !s.silent {
		s.cancelHandler()
	}
	s.changed.Broadcast()
}

type memoryConn struct {
	stream  *memoryStream
	peer    *memoryConn
	unwatch func() bool

	inbox      []message
	inboxBytes int
	// ended is what the peer is told, once this end has closed.
	ended error
}

func (c *memoryConn) Send(header, body []byte) error {
	if err := checkSize(header, body); err != nil {
		return err
	}
	m := message{header: slices.Clone(header), body: slices.Clone(body)}
	s := c.stream
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		switch {
		case c.ended != nil:
			return errClosed
		case s.broken:
			return errReset
		case c.peer.ended != nil && !s.silent:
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
		case len(c.inbox) > 0:
			m := c.inbox[0]
			c.inbox[0] = message{}
			c.inbox = c.inbox[1:]
			c.inboxBytes -= m.wireBytes()
			s.changed.Broadcast()
			return m.header, m.body, nil
		case c.peer.ended != nil:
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
	c.stream.change(func() {
		if c.ended == nil {
			c.ended, c.inbox = outcome, nil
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
