package remote

import (
	"cmp"
	"context"
	"errors"

	"github.com/weirdb/weir/internal/protocol"
)

// statusBacklog is the statuses that wait for Recv before the worker is held back.
const statusBacklog = 16

// control is the coordinator's end. It reads ahead, so that it notices silence during a Send too.
type control struct {
	link     *link
	caller   context.Context
	close    context.CancelCauseFunc
	statuses chan protocol.Status
}

func (n *network) Open(ctx context.Context, address string, attempt protocol.Attempt) (Control, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	l, err := n.call(ctx, address, kindOpen, attempt)
	if err != nil {
		cancel(err)
		return nil, err
	}
	c := &control{link: l, caller: ctx, close: cancel, statuses: make(chan protocol.Status, statusBacklog)}
	if _, err := c.expect(kindOpened); err != nil {
		c.Close()
		return nil, err
	}
	l.running.Go(func() {
		l.fail(c.readStatuses())
		close(c.statuses)
	})
	return c, nil
}

// expect returns the body of the next message, or the error with which the host ended instead.
func (c *control) expect(want kind) ([]byte, error) {
	k, _, body, err := c.link.recvWhole()
	if err != nil || k == want {
		return body, err
	}
	if k == kindEnd {
		if _, err := c.link.decodeOutcome(body); err != nil {
			return nil, err
		}
	}
	return nil, c.link.unexpected(k)
}

func (c *control) readStatuses() error {
	for {
		body, err := c.expect(kindStatus)
		if err != nil {
			return err
		}
		var status protocol.Status
		if err := c.link.decode(body, &status); err != nil {
			return err
		}
		select {
		case c.statuses <- status:
		case <-c.link.ctx.Done():
			return nil
		}
	}
}

// Send leaves the end of a stream to Recv, unless the reason for it is known already.
func (c *control) Send(command protocol.Command) error {
	err := c.link.sendValue(kindCommand, command)
	if errors.Is(err, ErrLost) {
		// The host may have ended with an error of the query's. Only the reader can tell.
		return context.Cause(c.link.ctx)
	}
	return err
}

func (c *control) Recv() (protocol.Status, error) {
	status, ok := <-c.statuses
	if !ok || c.caller.Err() != nil {
		return protocol.Status{}, context.Cause(c.link.ctx)
	}
	return status, nil
}

func (c *control) Close() {
	c.close(errClosed)
	c.link.close()
}

// serveControl relays commands and statuses until the link or the host's control ends, and says why.
func serveControl(l *link, host Host, attempt protocol.Attempt) error {
	held, err := host.Open(attempt)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(l.ctx)
	defer stop(nil)
	l.running.Go(func() {
		<-ctx.Done()
		held.Close()
	})
	if err := l.send([]byte{byte(kindOpened)}, nil); err != nil {
		return err
	}
	l.running.Go(func() {
		stop(relayCommands(l, held))
		// Go on listening, so that a caller that freezes now cannot hold the last word up for ever.
		for err := error(nil); err == nil; {
			_, _, _, err = l.recv()
		}
	})
	for {
		status, err := held.Recv()
		if err == nil {
			err = l.sendValue(kindStatus, status)
		}
		if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
	}
}

func relayCommands(l *link, held Control) error {
	for {
		k, _, body, err := l.recvWhole()
		if err != nil {
			return err
		} else if k != kindCommand {
			return l.unexpected(k)
		}
		var command protocol.Command
		if err := l.decode(body, &command); err != nil {
			return err
		}
		if err := held.Send(command); err != nil {
			return err
		}
	}
}
