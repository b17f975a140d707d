// Package membership finds a cluster's nodes by gossip, and tells them this node's load.
package membership

import (
	"context"
	"crypto/hkdf"
	"crypto/sha256"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/weirdb/weir/internal/protocol"
)

// defaultTick paces everything. A dead node is gone after about nine ticks, and a changed load is told within two.
const defaultTick = 500 * time.Millisecond

// Role is what a node does.
type Role struct{ Coordinates, Works bool }

// Config describes this node.
type Config struct {
	Role
	// Self returns the node as it is now. Its ID is unique, and its addresses do not change.
	Self func() protocol.Member
	// Bind is where to listen, by TCP and UDP. Port 0 takes a free one.
	Bind netip.AddrPort
	// Advertise is the host at which others reach Bind's port. A name is followed when its address changes.
	Advertise string
	// Join is the gossip addresses to keep in touch with, as host:port.
	Join []string
	// Secret, if not empty, encrypts and authenticates gossip.
	Secret string
	Log    *slog.Logger
}

// List is this node's view of the cluster. It is safe for concurrent use.
type List struct {
	config Config
	tick   time.Duration
	lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)
	roster *roster
	log    *quietLog

	stop    context.CancelFunc
	running sync.WaitGroup

	mu         sync.Mutex // held while gossip is told something, or replaced
	gossip     *memberlist.Memberlist
	advertised netip.Addr
	issued     int64
	told       protocol.Member
}

// Start listens, and joins in the background for as long as it takes.
func Start(config Config) (*List, error) {
	l := newList(config)
	return l, l.start()
}

func newList(config Config) *List {
	return &List{
		config: config, tick: defaultTick, lookup: net.DefaultResolver.LookupNetIP,
		log: &quietLog{Logger: config.Log, said: map[string]time.Time{}},
		roster: &roster{
			self: config.Self().ID, version: protocol.Version, log: config.Log,
			nodes: map[string]entry{}, changed: make(chan struct{}),
		},
	}
}

func (l *List) start() error {
	l.told = l.config.Self()
	if size := len(l.card()); size > memberlist.MetaMaxSize {
		return fmt.Errorf("the advertised host name is %d bytes too long for gossip", (size-memberlist.MetaMaxSize+1)/2)
	}
	addresses, err := l.resolve(context.Background(), l.config.Advertise)
	if err != nil {
		return fmt.Errorf("cannot find the advertised host: %w", err)
	}
	if err := l.listen(addresses[0]); err != nil {
		return err
	}
	l.config.Bind = netip.AddrPortFrom(l.config.Bind.Addr(), l.gossip.LocalNode().Port)
	ctx, stop := context.WithCancel(context.Background())
	l.stop = stop
	l.repeat(ctx, func() time.Duration { l.Announce(); return 2 * l.tick })
	l.repeat(ctx, func() time.Duration { l.followAddress(ctx); return 10 * l.tick })
	for _, address := range l.config.Join {
		l.repeat(ctx, func() time.Duration { return l.keepJoined(ctx, address) })
	}
	return nil
}

// repeat calls step, which says how long to wait, until ctx ends.
func (l *List) repeat(ctx context.Context, step func() time.Duration) {
	l.running.Go(func() {
		for ctx.Err() == nil {
			select {
			case <-time.After(step()):
			case <-ctx.Done():
			}
		}
	})
}

// listen starts gossip under a new name, since memberlist does not let a live name move.
func (l *List) listen(advertised netip.Addr) (err error) {
	l.issued = time.Now().UnixNano()
	c := memberlist.DefaultLANConfig()
	c.Name = fmt.Sprintf("%s@%s", l.told.ID, advertised)
	c.ProbeInterval, c.ProbeTimeout, c.GossipInterval = l.tick, l.tick/2, l.tick/4
	// Suspicion lasts six ticks, so that a node on a busy machine has the time to refute it.
	c.SuspicionMult, c.SuspicionMaxTimeoutMult, c.AwarenessMaxMultiplier = 6, 2, 2
	c.TCPTimeout, c.PushPullInterval = 6*l.tick, 20*l.tick
	c.EnableCompression = false // a compressor is far larger than any message
	c.Delegate, c.Events, c.Alive, c.Merge = delegate{l}, l.roster, l.roster, l.roster
	c.Logger = log.New(l.log, "", 0)
	if l.config.Secret != "" {
		if c.SecretKey, err = hkdf.Key(sha256.New, []byte(l.config.Secret), nil, "weir gossip", 32); err != nil {
			return err
		}
	}
	sockets, err := openSockets(l.config.Bind, c.Logger)
	if err != nil {
		return fmt.Errorf("cannot gossip on %s: %w", l.config.Bind, err)
	}
	c.Transport, c.BindAddr, c.BindPort = sockets, l.config.Bind.Addr().String(), sockets.GetAutoBindPort()
	c.AdvertiseAddr, c.AdvertisePort = advertised.String(), c.BindPort
	gossip, err := memberlist.Create(c)
	if err != nil {
		_ = sockets.Shutdown() // it returns no error
		return fmt.Errorf("cannot gossip on %s: %w", l.config.Bind, err)
	}
	l.gossip, l.advertised = gossip, advertised
	return nil
}

func (l *List) card() []byte {
	return card{Member: l.told, Role: l.config.Role, issued: l.issued}.encode(l.roster.version)
}

// delegate gives memberlist the card, which it asks for only within Create and UpdateNode.
type delegate struct{ list *List }

func (d delegate) NodeMeta(int) []byte           { return d.list.card() }
func (delegate) NotifyMsg([]byte)                {}
func (delegate) GetBroadcasts(int, int) [][]byte { return nil }
func (delegate) LocalState(bool) []byte          { return nil }
func (delegate) MergeRemoteState([]byte, bool)   {}

// Port returns the port that gossip listens on.
func (l *List) Port() uint16 { return l.config.Bind.Port() }

// Workers returns the live workers other than this node, by ID, and a channel that is closed when
// one next joins, leaves or starts to drain.
func (l *List) Workers() (others []protocol.Member, changed <-chan struct{}) {
	l.roster.mu.Lock()
	defer l.roster.mu.Unlock()
	return slices.Clone(l.roster.workers), l.roster.changed
}

// HasCoordinator reports whether another live node coordinates.
func (l *List) HasCoordinator() bool {
	l.roster.mu.Lock()
	defer l.roster.mu.Unlock()
	return l.roster.coordinator
}

// Announce tells the others what Self returns, if that has changed. It happens by itself every second.
func (l *List) Announce() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now := l.config.Self(); now != l.told && l.gossip != nil {
		l.told = now
		_ = l.gossip.UpdateNode(time.Nanosecond) // the news spreads without this goroutine waiting for it
	}
}

// Close tells the others that this node leaves, and stops listening.
func (l *List) Close() {
	l.stop()
	l.mu.Lock()
	if l.gossip != nil {
		_ = l.gossip.Leave(4 * l.tick) // whoever has not heard by then finds out by probing
	}
	l.stopGossip()
	l.mu.Unlock()
	l.running.Wait()
}

func (l *List) stopGossip() {
	if l.gossip != nil {
		_ = l.gossip.Shutdown() // it logs its failures, and returns none
		l.gossip = nil
	}
}
