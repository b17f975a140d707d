package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
)

const (
	// streamWindowBytes is what a stream may hold unread. gRPC lets one larger message through whole.
	streamWindowBytes = 512 << 10
	// connectionWindowBytes bounds only what is on the wire: gRPC renews it on arrival, not on reading,
	// which is why a stalled stream does not stall its neighbours.
	connectionWindowBytes = 4 << 20
	socketBufferBytes     = 128 << 10
	maxWireBytes          = MaxMessageBytes + framingBytes
	maxMetadataBytes      = 8 << 10
	// maxErrorBytes keeps a handler's error within the metadata, where a byte may take three. gRPC would drop a longer one whole.
	maxErrorBytes = maxMetadataBytes / 4

	// MaxStreams bounds the streams that one node serves at once. More are refused.
	MaxStreams = 4096

	// Pings only clear away the connections of vanished peers. The users of a stream notice sooner.
	pingInterval = 15 * time.Second
	pingTimeout  = 15 * time.Second
)

// Security is what both ends of a Flight stream must agree on. The zero value is open and in the clear.
type Security struct {
	// Secret, if not empty, must be proved by both ends of each stream. It does not encrypt.
	Secret string
	// TLS, if not nil, holds this node's certificate and the roots that it trusts.
	TLS *tls.Config
}

func (s Security) credentials() credentials.TransportCredentials {
	if s.TLS == nil {
		return insecure.NewCredentials()
	}
	return credentials.NewTLS(s.TLS)
}

// flightConn is either end of a DoExchange call.
type flightConn struct {
	stream interface {
		SendMsg(any) error
		RecvMsg(any) error
	}
	ctx     context.Context
	close   context.CancelFunc
	out, in message
}

func (c *flightConn) Send(header, body []byte) error {
	if err := checkSize(header, body); err != nil {
		return err
	}
	if c.ctx.Err() != nil {
		return errClosed
	}
	c.out = message{header: header, body: body}
	err := c.stream.SendMsg(&c.out)
	c.out = message{}
	return plainError(err)
}

func (c *flightConn) Recv() (header, body []byte, err error) {
	c.in.release()
	if c.ctx.Err() != nil {
		return nil, nil, errClosed
	}
	if err := c.stream.RecvMsg(&c.in); err != nil {
		return nil, nil, plainError(err)
	}
	return c.in.header, c.in.body, nil
}

func (c *flightConn) Close() { c.close() }

// plainError strips gRPC's wrapping from a message.
func plainError(err error) error {
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	return errors.New(status.Convert(err).Message())
}
