// Package lobby bounds what callers can make a node hold before they have proved that they have its secret.
// gRPC and memberlist both read a whole message, of tens of megabytes, before anyone can ask who sent it.
package lobby

import (
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// MaxGuestBytes is what is read from a connection that has not been admitted. It has room for the gossip
	// about a thousand nodes, or for the greetings of two thousand streams.
	MaxGuestBytes = 256 << 10
	maxGuests     = 32
	// While others wait, a guest keeps its place for leastStay after it was last heard, and for longestStay in all.
	// A login over a long distance takes several round trips.
	leastStay, longestStay = time.Second, 5 * time.Second
)

var errTooMuch = fmt.Errorf("refused: the caller sent %d KiB before it had shown the secret", MaxGuestBytes>>10)

// A Lobby holds the connections of one port that have been neither admitted nor closed.
type Lobby struct {
	// left has an element if a guest has gone since Enter last looked.
	left chan struct{}

	mu     sync.Mutex
	guests []*Guest // the earliest first
}

// New returns an empty lobby.
func New() *Lobby { return &Lobby{left: make(chan struct{}, 1)} }

// Enter is for one goroutine. If the lobby is full it waits until a guest goes or its time is up, and then closes
// that one, so that stalled callers lock nobody out.
func (l *Lobby) Enter(conn net.Conn) *Guest {
	g := &Guest{Conn: conn, lobby: l}
	for next := l.seat(g); next != nil; next = l.seat(g) {
		select {
		case <-l.left:
		case <-time.After(time.Until(next.due())):
			if time.Until(next.due()) <= 0 && l.remove(next) {
				_ = next.Conn.Close() // its server finds out by reading
			}
		}
	}
	return g
}

// seat returns nil if there was room, and else the guest whose time is up first.
func (l *Lobby) seat(g *Guest) *Guest {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.guests) >= maxGuests {
		return slices.MinFunc(l.guests, func(a, b *Guest) int { return a.due().Compare(b.due()) })
	}
	g.since, l.guests = time.Now(), append(l.guests, g)
	return nil
}

func (l *Lobby) remove(g *Guest) (wasThere bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	at := slices.Index(l.guests, g)
	if at < 0 {
		return false
	}
	l.guests = slices.Delete(l.guests, at, at+1)
	select {
	case l.left <- struct{}{}:
	default:
	}
	return true
}

// A Guest is a connection whose reads fail past MaxGuestBytes, unless it has been admitted. They must not overlap.
type Guest struct {
	net.Conn
	lobby    *Lobby
	since    time.Time
	read     int
	admitted atomic.Bool
	// heard is how long after since the last read ended.
	heard atomic.Int64
}

// due returns when the guest may lose its place.
func (g *Guest) due() time.Time {
	return g.since.Add(min(time.Duration(g.heard.Load())+leastStay, longestStay))
}

// Admit lifts the bounds. It may be called again, and beside a read.
func (g *Guest) Admit() {
	if !g.admitted.Swap(true) {
		g.lobby.remove(g)
	}
}

func (g *Guest) Read(into []byte) (int, error) {
	if g.admitted.Load() {
		return g.Conn.Read(into)
	} else if g.read == MaxGuestBytes {
		return 0, errTooMuch
	}
	n, err := g.Conn.Read(into[:min(len(into), MaxGuestBytes-g.read)])
	g.read += n
	g.heard.Store(int64(time.Since(g.since)))
	return n, err
}

// Close also gives up the guest's place.
func (g *Guest) Close() error {
	g.lobby.remove(g)
	return g.Conn.Close()
}
