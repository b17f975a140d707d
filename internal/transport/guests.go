package transport

import (
	"context"
	"net"

	grpcpeer "google.golang.org/grpc/peer"

	"github.com/weirdb/weir/internal/lobby"
)

// guestListener keeps each connection in a lobby until one of its streams has passed the handshake.
type guestListener struct {
	net.Listener
	lobby *lobby.Lobby
}

func (l guestListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return guestConn{l.lobby.Enter(conn)}, nil
}

// A guestConn hides itself in its address, which is all that gRPC tells a stream of its connection.
type guestConn struct{ *lobby.Guest }

type guestAddress struct {
	net.Addr
	guest *lobby.Guest
}

func (c guestConn) RemoteAddr() net.Addr { return guestAddress{c.Guest.RemoteAddr(), c.Guest} }

// guestOf returns the connection of a stream that is being served.
func guestOf(stream context.Context) *lobby.Guest {
	caller, _ := grpcpeer.FromContext(stream)
	return caller.Addr.(guestAddress).guest
}
