package transport

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/keepalive"

	"github.com/weirdb/weir/internal/protocol"
)

const (
	// idleTimeout is how long a connection without streams is kept.
	idleTimeout = 2 * time.Minute
	// slowHandshake is the wait after which a caller that gives up casts doubt on the connection.
	slowHandshake = time.Second
)

// FlightDialer opens streams to ServeFlight, over one connection for each peer.
type FlightDialer struct {
	security    Security
	version     int
	idleTimeout time.Duration

	mu    sync.Mutex
	peers map[string]*peer // nil once closed
}

// peer is a connection and its users. Once out of the dialer's map, it closes with its last stream.
type peer struct {
	address string
	conn    *grpc.ClientConn
	streams int
	idle    *time.Timer
}

// NewFlightDialer returns a dialer that connects on first use.
func NewFlightDialer(security Security) *FlightDialer {
	return &FlightDialer{security: security, version: protocol.Version, idleTimeout: idleTimeout, peers: map[string]*peer{}}
}

// Dial returns once the peer has admitted the stream. A connection that fails is replaced rather than left to
// gRPC's back-off, so a restarted peer is reached at once.
func (d *FlightDialer) Dial(ctx context.Context, address string) (Conn, error) {
	conn, pooled, err := d.dial(ctx, address)
	if err != nil && pooled && ctx.Err() == nil {
		conn, _, err = d.dial(ctx, address)
	}
	return conn, err
}

func (d *FlightDialer) dial(ctx context.Context, address string) (_ Conn, pooled bool, err error) {
	p, pooled, err := d.acquire(address)
	if err != nil {
		return nil, false, err
	}
	started := time.Now()
	streamCtx, cancel := context.WithCancel(ctx)
	context.AfterFunc(streamCtx, func() { d.release(p) })
	stream, err := flight.NewFlightServiceClient(p.conn).DoExchange(streamCtx)
	conn := &flightConn{stream: stream, ctx: streamCtx, close: cancel}
	if err == nil {
		err = greet(conn, d.version, d.security.Secret)
	}
	if err == nil {
		return conn, pooled, nil
	}
	cancel()
	if ctx.Err() == nil || time.Since(started) > slowHandshake {
		d.retire(p, false)
	}
	if ctx.Err() != nil {
		return nil, pooled, context.Cause(ctx)
	}
	return nil, pooled, plainError(err)
}

func (d *FlightDialer) acquire(address string) (p *peer, pooled bool, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.peers == nil {
		return nil, false, errors.New("the node is shutting down")
	}
	if p, pooled = d.peers[address]; !pooled {
		conn, err := d.connect(address)
		if err != nil {
			return nil, false, err
		}
		fresh := &peer{address: address, conn: conn}
		fresh.idle = time.AfterFunc(d.idleTimeout, func() { d.retire(fresh, true) })
		p, d.peers[address] = fresh, fresh
	}
	p.streams++
	return p, pooled, nil
}

func (d *FlightDialer) connect(address string) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///"+address,
		grpc.WithTransportCredentials(d.security.credentials()),
		grpc.WithNoProxy(),
		grpc.WithDisableRetry(),
		grpc.WithDisableServiceConfig(),
		experimental.WithBufferPool(&buffers),
		grpc.WithStaticStreamWindowSize(streamWindowBytes),
		grpc.WithStaticConnWindowSize(connectionWindowBytes),
		grpc.WithReadBufferSize(socketBufferBytes),
		grpc.WithWriteBufferSize(socketBufferBytes),
		grpc.WithMaxHeaderListSize(maxMetadataBytes),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingInterval, Timeout: pingTimeout}),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(codec{}), grpc.MaxCallRecvMsgSize(maxWireBytes)),
	)
}

func (d *FlightDialer) release(p *peer) {
	d.mu.Lock()
	p.streams--
	unused, current := p.streams == 0, d.peers[p.address] == p
	if unused && current {
		p.idle.Reset(d.idleTimeout)
	}
	d.mu.Unlock()
	if unused && !current {
		_ = p.conn.Close() // fails only if it is closed already
	}
}

// retire gives p no new streams.
func (d *FlightDialer) retire(p *peer, onlyIfUnused bool) {
	d.mu.Lock()
	unused := p.streams == 0
	if d.peers[p.address] == p && (unused || !onlyIfUnused) {
		delete(d.peers, p.address)
		p.idle.Stop()
	}
	d.mu.Unlock()
	if unused {
		_ = p.conn.Close()
	}
}

// Close breaks the pooled connections, and refuses new streams.
func (d *FlightDialer) Close() {
	d.mu.Lock()
	peers := d.peers
	d.peers = nil
	d.mu.Unlock()
	for _, p := range peers {
		p.idle.Stop()
		_ = p.conn.Close()
	}
}
