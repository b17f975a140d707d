package membership

import (
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/memberlist"

	"github.com/weirdb/weir/internal/protocol"
)

// roster is the other nodes that one memberlist has admitted. memberlist calls its Notify methods.
type roster struct {
	self    string
	version uint32
	log     *slog.Logger

	mu          sync.Mutex
	nodes       map[string]entry
	workers     []protocol.Member
	coordinator bool
	changed     chan struct{}
}

type entry struct {
	card
	gossip string
}

func (r *roster) NotifyAlive(node *memberlist.Node) error {
	_, err := decodeCard(node.Meta, r.version)
	return err
}

func (r *roster) NotifyMerge(nodes []*memberlist.Node) error {
	for _, node := range nodes {
		if err := r.NotifyAlive(node); err != nil {
			return err
		}
	}
	return nil
}

func (r *roster) NotifyJoin(node *memberlist.Node) { r.NotifyUpdate(node) }

func (r *roster) NotifyUpdate(node *memberlist.Node) {
	c, err := decodeCard(node.Meta, r.version)
	if err != nil || c.ID == r.self {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	fresh := entry{c, node.Address()}
	if _, known := r.nodes[node.Name]; !known {
		r.log.Info("node joined", "node", c.ID, "gossip", fresh.gossip, "rpc", c.RPC)
	}
	r.nodes[node.Name] = fresh
	r.publish()
}

func (r *roster) NotifyLeave(node *memberlist.Node) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if gone, known := r.nodes[node.Name]; known {
		delete(r.nodes, node.Name)
		r.log.Info("node gone", "node", gone.ID, "gossip", gone.gossip)
		r.publish()
	}
}

func (r *roster) forgetAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.nodes)
	r.publish()
}

// publish leaves out a node whose address a later one has taken, which proves it dead before gossip does.
func (r *roster) publish() {
	latest := map[string]int64{}
	for _, node := range r.nodes {
		latest[node.gossip] = max(latest[node.gossip], node.issued)
		latest[node.RPC] = max(latest[node.RPC], node.issued)
	}
	before := r.workers
	r.workers, r.coordinator = nil, false
	for _, node := range r.nodes {
		if node.issued < max(latest[node.gossip], latest[node.RPC]) {
			continue
		}
		if node.Works {
			r.workers = append(r.workers, node.Member)
		}
		r.coordinator = r.coordinator || node.Coordinates
	}
	slices.SortFunc(r.workers, func(a, b protocol.Member) int { return strings.Compare(a.ID, b.ID) })
	if !slices.EqualFunc(before, r.workers, func(a, b protocol.Member) bool { return a.ID == b.ID && a.Draining == b.Draining }) {
		close(r.changed)
		r.changed = make(chan struct{})
	}
}
