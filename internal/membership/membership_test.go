package membership

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/lobby"
	"github.com/weirdb/weir/internal/protocol"
)

type testNode struct {
	*List
	mu   sync.Mutex
	self protocol.Member
	text bytes.Buffer
}

func (n *testNode) Write(line []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.text.Write(line)
}

func (n *testNode) logged() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.text.String()
}

func (n *testNode) member() protocol.Member {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.self
}

func (n *testNode) address() string { return n.config.Bind.String() }

// crash stops the node without a word to the others.
func (n *testNode) crash() {
	n.stop()
	n.running.Wait()
	n.stopGossip()
}

// newNode has the test's own secret, since it may get a port to which a parallel test still gossips.
func newNode(t *testing.T, id string) *testNode {
	n := &testNode{self: protocol.Member{ID: id, RPC: id + ":1", HTTP: id + ":2"}}
	coordinates := strings.HasPrefix(id, "coordinator")
	n.List = newList(Config{
		Role: Role{Coordinates: coordinates, Works: !coordinates}, Self: n.member, Secret: t.Name(),
		Bind: netip.MustParseAddrPort("127.0.0.1:0"), Advertise: "127.0.0.1", Log: slog.New(slog.NewTextHandler(n, nil)),
	})
	n.tick = 80 * time.Millisecond
	return n
}

func startNode(t *testing.T, id string, changes ...func(*List)) *testNode {
	t.Helper()
	n := newNode(t, id)
	for _, change := range changes {
		change(n.List)
	}
	if err := n.start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(n.Close)
	return n
}

func joining(n *testNode) func(*List)   { return func(l *List) { l.config.Join = []string{n.address()} } }
func inPlaceOf(n *testNode) func(*List) { return func(l *List) { l.config.Bind = n.config.Bind } }

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// awaitWorkers wakes only on the channel that Workers returns.
func awaitWorkers(t *testing.T, n *testNode, ids ...string) {
	t.Helper()
	for deadline := time.After(20 * time.Second); ; {
		workers, changed := n.Workers()
		if slices.EqualFunc(workers, ids, func(m protocol.Member, id string) bool { return m.ID == id }) {
			return
		}
		select {
		case <-changed:
		case <-deadline:
			t.Fatalf("the workers are %v, want %v\n%s", workers, ids, n.logged())
		}
	}
}

func TestWorkersComeReportTheirLoadAndGo(t *testing.T) {
	t.Parallel()
	coordinator := startNode(t, "coordinator")
	a, b, c := startNode(t, "a", joining(coordinator)), startNode(t, "b", joining(coordinator)), startNode(t, "c", joining(coordinator))
	awaitWorkers(t, coordinator, "a", "b", "c")
	awaitWorkers(t, a, "b", "c")

	a.mu.Lock()
	a.self = protocol.Member{
		ID: "a", RPC: "a:1", HTTP: "a:2", Threads: 3, MemoryLimit: 1 << 50, PoolBytes: 5, FreeBytes: 6,
		Reserved: protocol.Budgets{Bundles: 7, Broadcast: 8, Sort: 9, Stored: 10}, Draining: true,
	}
	a.mu.Unlock()
	eventually(t, "the load is known", func() bool { w, _ := coordinator.Workers(); return slices.Contains(w, a.member()) })

	b.Close()
	awaitWorkers(t, coordinator, "a", "c")
	c.crash()
	awaitWorkers(t, coordinator, "a")
}

func TestARestartAtTheSameAddressReplacesTheOldMemberAtOnce(t *testing.T) {
	t.Parallel()
	coordinator := startNode(t, "coordinator", func(l *List) { l.tick = time.Hour }) // it never probes
	defer coordinator.crash()
	old := startNode(t, "old", joining(coordinator))
	awaitWorkers(t, coordinator, "old")
	old.crash()
	startNode(t, "new", joining(coordinator), inPlaceOf(old))
	awaitWorkers(t, coordinator, "new")
}

func TestAWorkerOutwaitsItsCoordinatorAndLooksItsNameUpAgain(t *testing.T) {
	t.Parallel()
	first := startNode(t, "coordinator 1")
	var known atomic.Bool
	worker := startNode(t, "worker", func(l *List) {
		l.config.Join = []string{"coordinator:" + strconv.Itoa(int(first.Port()))}
		l.lookup = func(_ context.Context, _, host string) ([]netip.Addr, error) {
			if host == "coordinator" && !known.Load() {
				return nil, errors.New("no such host")
			}
			return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
		}
	})
	eventually(t, "the worker complains", func() bool { return strings.Contains(worker.logged(), "no such host") })
	known.Store(true)
	awaitWorkers(t, first, "worker")

	first.crash()
	second := startNode(t, "coordinator 2", inPlaceOf(first))
	awaitWorkers(t, second, "worker")

	second.crash()
	eventually(t, "the worker is alone", func() bool { return !worker.HasCoordinator() })
	awaitWorkers(t, startNode(t, "coordinator 3", inPlaceOf(first)), "worker")
	eventually(t, "the worker has a coordinator", worker.HasCoordinator)
}

func TestAWorkerFollowsItsOwnNameToANewAddress(t *testing.T) {
	t.Parallel()
	coordinator := startNode(t, "coordinator")
	var own atomic.Value
	own.Store("127.0.0.2")
	startNode(t, "worker", joining(coordinator), func(l *List) {
		l.config.Advertise = "worker"
		l.lookup = func(_ context.Context, _, host string) ([]netip.Addr, error) {
			if host == "worker" {
				return []netip.Addr{netip.MustParseAddr(own.Swap("127.0.0.1").(string))}, nil
			} else if !l.mu.TryLock() {
				return nil, errors.New("moving")
			}
			defer l.mu.Unlock()
			if l.advertised.String() != "127.0.0.1" {
				return nil, errors.New("off the network")
			}
			return []netip.Addr{netip.MustParseAddr(host)}, nil
		}
	})
	awaitWorkers(t, coordinator, "worker")
}

func TestARefusalIsExplainedOnBothSidesAndOnlyOnce(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*List)
		want   string
	}{
		"another version": {func(l *List) { l.roster.version = 9999 }, "9999"},
		"another secret":  {func(l *List) { l.config.Secret = "hunter2" }, "the same --secret"},
		"no secret":       {func(l *List) { l.config.Secret = "" }, "the same --secret"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			coordinator := startNode(t, "coordinator")
			worker := startNode(t, "worker", joining(coordinator), test.change)
			for _, n := range []*testNode{coordinator, worker} {
				eventually(t, "the refusal is logged", func() bool { return strings.Contains(n.logged(), test.want) })
			}
			time.Sleep(5 * worker.tick)
			for _, n := range []*testNode{coordinator, worker} {
				if text := n.logged(); strings.Count(text, "refused: ") != 1 || strings.Contains(text, "hunter2") || strings.Contains(text, "joined") {
					t.Errorf("the log is:\n%s", text)
				}
			}
			awaitWorkers(t, coordinator)
		})
	}
}

func TestADatagramIsAnsweredOnlyWithTheSecret(t *testing.T) {
	target := startNode(t, "coordinator")
	ping := func(from *testNode) error {
		_, err := from.gossip.Ping(target.gossip.LocalNode().Name, net.UDPAddrFromAddrPort(target.config.Bind))
		return err
	}
	friend := startNode(t, "friend")
	eventually(t, "a node with the secret is answered", func() bool { return ping(friend) == nil })
	for _, secret := range []string{"", "hunter2"} {
		stranger := startNode(t, "stranger", func(l *List) { l.config.Secret = secret })
		for range 3 {
			if ping(stranger) == nil {
				t.Errorf("a node with the secret %q was answered", secret)
			}
		}
	}
}

func TestALongMessageIsNotReadToItsEnd(t *testing.T) {
	const encrypted, length = 10, 2 * lobby.MaxGuestBytes // memberlist's type of message, which its length follows
	n := startNode(t, "coordinator", func(l *List) { l.tick = time.Minute })
	conn, err := net.Dial("tcp", n.address())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	_, _ = conn.Write(append(binary.BigEndian.AppendUint32([]byte{encrypted}, length), make([]byte, length)...)) // the node may hang up first
	eventually(t, "the refusal is logged", func() bool { return strings.Contains(n.logged(), "before it had shown the secret") })
}

func TestAnAddressTooLongForGossipIsRefused(t *testing.T) {
	n := newNode(t, "worker")
	n.self.RPC = strings.Repeat("x", 500)
	if err := n.start(); err == nil || !strings.Contains(err.Error(), "too long") {
		t.Fatalf("got %v", err)
	}
}

func TestEachOfMemberlistsSpellingsOfAnErrorIsAWarning(t *testing.T) {
	for line, warns := range map[string]bool{
		"[ERR] memberlist: a": true, "[ERROR] memberlist: a": true, "[ERR] Failed to shutdown": true, "[WARN] memberlist: a": true, "[INFO] memberlist: a": false,
	} {
		var text bytes.Buffer
		_, _ = (&quietLog{Logger: slog.New(slog.NewTextHandler(&text, nil)), said: map[string]time.Time{}}).Write([]byte(line))
		if strings.Contains(text.String(), "level=WARN") != warns {
			t.Errorf("%q was logged as %q", line, &text)
		}
	}
}
