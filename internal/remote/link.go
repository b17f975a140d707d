package remote

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/weirdb/weir/internal/transport"
)

// kind is the first byte of a message's header.
type kind byte

const (
	kindHeartbeat kind = iota
	kindOpen           // the caller's first value: a protocol.Attempt
	kindPull           // the caller's first value: a protocol.Pull
	kindOpened         // the host has opened the attempt
	kindCommand
	kindStatus
	kindEnd    // the host's last value: an outcome
	kindMore   // a piece of a value other than its last, which has the value's kind
	kindBlock  // a block's first piece, with a blockHeader
	kindRest   // a block's further piece
	kindCredit // bytes that the producer may send, as a uint64
	kindReport // the caller's first value, a time; and the host's answer, a protocol.Report
)

// A link is a stream with a pulse. It sends heartbeats, and fails when it has waited too long to hear anything.
// Any goroutine may send; one receives.
//
// Each header ends in a seal, so a message that is damaged, lost, repeated or out of order fails the link.
type link struct {
	conn transport.Conn
	peer string
	// ctx ends with the link, and its cause says why.
	ctx  context.Context
	fail context.CancelCauseFunc

	sending        sync.Mutex
	sealed         []byte
	sent, received uint64
	// listening is odd while this end waits for the peer, and changes with each message.
	listening atomic.Uint64
	running   sync.WaitGroup
}

const sealBytes = 8

// sealOf is a checksum of a message, and of how many came before it.
func sealOf(number uint64, header, body []byte) uint64 {
	return xxh3.HashSeed(header, xxh3.Hash(body)+number)
}

var errClosed = errors.New("the control is closed")

// startLink opens a link over the stream that connect returns. The wait for it counts as silence.
func startLink(ctx context.Context, peer string, heartbeat, patience time.Duration, connect func(context.Context) (transport.Conn, error)) (*link, error) {
	l := &link{peer: peer}
	l.ctx, l.fail = context.WithCancelCause(ctx)
	l.sending.Lock()
	defer l.sending.Unlock()
	l.listening.Add(1)
	defer l.listening.Add(1)
	l.running.Go(func() { l.pulse(heartbeat, patience) })
	conn, err := connect(l.ctx)
	if err != nil {
		err = l.broken(err)
		l.running.Wait()
		return nil, err
	}
	l.conn = conn
	context.AfterFunc(l.ctx, conn.Close)
	return l, nil
}

// pulse counts silence in ticks and not by the clock: a process that was itself starved or stopped
// misses ticks, and so does not blame its peer for that time.
func (l *link) pulse(heartbeat, patience time.Duration) {
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	var last uint64
	var silence time.Duration
	for {
		select {
		case <-l.ctx.Done():
			return
		case <-ticker.C:
		}
		if now := l.listening.Load(); now != last || now%2 == 0 {
			last, silence = now, 0
		} else if silence += heartbeat; silence >= patience {
			l.fail(l.lost(fmt.Errorf("nothing heard for %v", patience)))
			return
		}
		// A send in progress says as much as a heartbeat, and one that is stuck must not stop this loop.
		if l.sending.TryLock() {
			l.running.Go(func() {
				defer l.sending.Unlock()
				_ = l.sendLocked([]byte{byte(kindHeartbeat)}, nil) // the receiver learns of a failure
			})
		}
	}
}

// send does not fail the link: the peer may have finished, and what it said last is still to be read.
func (l *link) send(header, body []byte) error {
	l.sending.Lock()
	defer l.sending.Unlock()
	return l.sendLocked(header, body)
}

func (l *link) sendLocked(header, body []byte) error {
	l.sealed = binary.LittleEndian.AppendUint64(append(l.sealed[:0], header...), sealOf(l.sent, header, body))
	l.sent++
	err := l.conn.Send(l.sealed, body)
	if l.ctx.Err() != nil {
		return context.Cause(l.ctx)
	} else if err != nil {
		return l.lost(err)
	}
	return nil
}

// recv returns the next message but for heartbeats, with the rest of its header. It is valid until the next.
func (l *link) recv() (k kind, header, body []byte, err error) {
	for k == kindHeartbeat {
		l.listening.Add(1)
		header, body, err = l.conn.Recv()
		l.listening.Add(1)
		if l.ctx.Err() != nil {
			return 0, nil, nil, context.Cause(l.ctx)
		} else if err != nil {
			return 0, nil, nil, l.broken(err)
		}
		end := len(header) - sealBytes
		if end < 1 || binary.LittleEndian.Uint64(header[end:]) != sealOf(l.received, header[:end], body) {
			return 0, nil, nil, l.broken(errors.New("a message arrived damaged"))
		}
		l.received++
		k, header = kind(header[0]), header[:end]
	}
	return k, header[1:], body, nil
}

func (l *link) lost(reason error) error {
	if errors.Is(reason, io.EOF) {
		reason = errors.New("the stream ended early")
	}
	return fmt.Errorf("%w with %s: %s", ErrLost, l.peer, reason.Error()) // a cancel within is not the caller's
}

// broken fails the link as lost, and returns the first reason for its end.
func (l *link) broken(reason error) error {
	l.fail(l.lost(reason))
	return context.Cause(l.ctx)
}

func (l *link) unexpected(k kind) error {
	return l.broken(fmt.Errorf("a message of kind %d is out of place", k))
}

// close ends the link, and waits for the goroutines in running.
func (l *link) close() {
	l.fail(errClosed)
	l.conn.Close()
	l.running.Wait()
}
