// Package transport is the one door to the network between nodes: streams of messages, over Arrow Flight
// or, for tests, in memory.
package transport

import (
	"context"
	"errors"
	"fmt"
)

// MaxMessageBytes bounds a message's header and body together. Larger things are sent in pieces.
const MaxMessageBytes = 1 << 20

// Conn is one end of a stream. One goroutine may send while another receives. Calls end when the
// stream's context does, and when either end closes.
type Conn interface {
	// Send has finished with its arguments when it returns.
	Send(header, body []byte) error
	// Recv returns a message that is valid until the next Recv, or io.EOF once the other end has finished well.
	Recv() (header, body []byte, err error)
	// Close may be called again. What the serving end sent before it closed still arrives.
	Close()
}

// Dialer opens streams to other nodes. It is safe for concurrent use.
type Dialer interface {
	Dial(ctx context.Context, address string) (Conn, error)
}

// Handler serves one stream, which ends when it returns. ctx ends if the caller goes away.
type Handler func(ctx context.Context, conn Conn) error

var errClosed = errors.New("the stream is closed")

func checkSize(header, body []byte) error {
	if size := len(header) + len(body); size > MaxMessageBytes {
		return fmt.Errorf("a message of %d bytes is larger than the %d that one may be", size, MaxMessageBytes)
	}
	return nil
}
