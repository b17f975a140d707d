package transport

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"github.com/weirdb/weir/internal/lobby"
	"github.com/weirdb/weir/internal/protocol"
)

// ServeFlight serves streams on listener as Arrow Flight's DoExchange. stop closes the listener,
// breaks the streams and waits for their handlers.
func ServeFlight(listener net.Listener, security Security, handler Handler) (stop func()) {
	server := grpc.NewServer(
		grpc.Creds(security.credentials()),
		grpc.ForceServerCodecV2(codec{}),
		experimental.BufferPool(&buffers),
		grpc.StaticStreamWindowSize(streamWindowBytes),
		grpc.StaticConnWindowSize(connectionWindowBytes),
		grpc.ReadBufferSize(socketBufferBytes),
		grpc.WriteBufferSize(socketBufferBytes),
		grpc.MaxRecvMsgSize(maxWireBytes),
		grpc.MaxHeaderListSize(maxMetadataBytes),
		// At gRPC's own limit a caller waits in silence, so it lies above the one that refuses.
		grpc.MaxConcurrentStreams(2*MaxStreams),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingInterval, Timeout: pingTimeout, MaxConnectionIdle: 2 * idleTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingInterval / 2, PermitWithoutStream: true}),
		grpc.WaitForHandlers(true),
	)
	service := &flightService{secret: security.Secret, handler: handler}
	flight.RegisterFlightServiceServer(server, service)
	listener = guestListener{listener, lobby.New()}
	service.running.Go(func() { _ = server.Serve(listener) }) // it outlasts passing errors, and ends with the listener
	return func() {
		server.Stop()
		service.running.Wait()
	}
}

type flightService struct {
	flight.UnimplementedFlightServiceServer
	secret  string
	handler Handler
	streams atomic.Int32
	running sync.WaitGroup
}

// DoExchange runs the handler on a goroutine of its own, since only returning from here ends a blocked call on the stream.
func (s *flightService) DoExchange(stream flight.FlightService_DoExchangeServer) error {
	defer s.streams.Add(-1)
	if s.streams.Add(1) > MaxStreams {
		return status.Error(codes.ResourceExhausted, fmt.Sprintf("refused: the node already serves %d streams", MaxStreams))
	}
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	conn := &flightConn{stream: stream, ctx: ctx, close: cancel}
	outcome := make(chan error, 1)
	s.running.Go(func() { outcome <- s.serve(ctx, conn) })
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
		return status.Error(codes.Aborted, errClosed.Error())
	}
}

func (s *flightService) serve(ctx context.Context, conn Conn) error {
	deadline := time.AfterFunc(handshakeTimeout, conn.Close)
	err := admit(conn, protocol.Version, s.secret, guestOf(ctx).Admit)
	deadline.Stop()
	if err != nil {
		return status.Error(codes.PermissionDenied, err.Error())
	}
	if err := s.handler(ctx, conn); err != nil {
		text := err.Error()
		return status.Error(codes.Unknown, strings.ToValidUTF8(text[:min(len(text), maxErrorBytes)], ""))
	}
	return nil
}
