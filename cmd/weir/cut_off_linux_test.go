package main

import (
	"net"
	"regexp"
	"sync/atomic"
	"testing"
)

// A relay carries connections to a node. While it is cut, bytes vanish and nothing is closed.
type relay struct{ cut atomic.Bool }

func startRelay(t *testing.T, from, to string) *relay {
	listener, err := net.Listen("tcp", from)
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	r := &relay{}
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			if node, err := net.Dial("tcp", to); err == nil {
				go r.carry(caller, node)
				go r.carry(node, caller)
			} else {
				_ = caller.Close()
			}
		}
	}()
	return r
}

func (r *relay) carry(from, to net.Conn) {
	for buffer := make([]byte, 1<<16); ; {
		n, err := from.Read(buffer)
		if err == nil && !r.cut.Load() {
			_, err = to.Write(buffer[:n])
		}
		if err != nil {
			if _ = from.Close(); !r.cut.Load() {
				_ = to.Close()
			}
			return
		}
	}
}

// The worker advertises a second loopback address, where a relay stands in for its RPC port.
// Gossip still reaches it, so only the query can notice the cut.
func TestAWorkerThatIsCutOffIsLeftOutAndDropsItsWork(t *testing.T) {
	withAndWithoutRetention(t, func(t *testing.T, retain string) {
		c := startCluster(t, 2)
		far := c.addWorker("--advertise=127.0.0.2", "--http=127.0.0.2:0", "--gossip=127.0.0.2:0")
		port := regexp.MustCompile(`msg=listening .* rpc=127.0.0.1(:\d+)`).FindStringSubmatch(far.log.String())[1]
		link := startRelay(t, "127.0.0.2"+port, "127.0.0.1"+port)
		c.awaitWorkers(c.members...)
		query := c.submit(retain, far)
		link.cut.Store(true)
		c.wantAnswer(query, true)
		far.awaitIdle()
		c.wantCleanEnd(c.members[:2]...)
	})
}
