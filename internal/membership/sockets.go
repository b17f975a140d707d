package membership

import (
	"log"
	"net"
	"net/netip"
	"sync"

	"github.com/hashicorp/memberlist"

	"github.com/weirdb/weir/internal/lobby"
)

// sockets are memberlist's own, with a lobby for the connections that come. None leaves it, since each carries one message.
type sockets struct {
	*memberlist.NetTransport
	guests   chan net.Conn
	shutdown func() error
}

func openSockets(bind netip.AddrPort, logger *log.Logger) (*sockets, error) {
	const attempts = 10 // a port that is free for TCP may be taken for UDP
	config := &memberlist.NetTransportConfig{BindAddrs: []string{bind.Addr().String()}, BindPort: int(bind.Port()), Logger: logger}
	inner, err := memberlist.NewNetTransport(config)
	for tried := 1; err != nil && bind.Port() == 0 && tried < attempts; tried++ {
		inner, err = memberlist.NewNetTransport(config)
	}
	if err != nil {
		return nil, err
	}
	closed := make(chan struct{})
	s := &sockets{NetTransport: inner, guests: make(chan net.Conn), shutdown: sync.OnceValue(func() error {
		defer close(closed)
		return inner.Shutdown()
	})}
	go s.receive(closed)
	return s, nil
}

func (s *sockets) receive(closed <-chan struct{}) {
	for waiting := lobby.New(); ; {
		select {
		case conn := <-s.NetTransport.StreamCh():
			select {
			case s.guests <- waiting.Enter(conn):
			case <-closed:
				_ = conn.Close() // nothing was written
			}
		case <-closed:
			return
		}
	}
}

func (s *sockets) StreamCh() <-chan net.Conn { return s.guests }
func (s *sockets) Shutdown() error           { return s.shutdown() }
