package simulation

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/storage/faultfs"
	"github.com/weirdb/weir/internal/testcluster"
	"github.com/weirdb/weir/internal/transport"
)

// A world is one seed's cluster, and the model of what it should hold. It lives in a synctest bubble.
type world struct {
	t      *testing.T
	seed   uint64
	script script
	began  time.Time
	serial atomic.Int64

	network *transport.Memory
	roster  testcluster.Roster
	disk    *faultfs.Disk
	// The warehouse and the folders of arrivals and exports are on the disk.
	warehouse, arrivals, exports, checkpoint, spillDir string

	nodes []atomic.Pointer[process]
	round atomic.Pointer[playing]
	model *model

	mu   sync.Mutex
	dice *rand.Rand
	// occupied has the nodes and links that a fault is at work on.
	occupied map[string]bool
	// attempts has each query's latest.
	attempts map[string]int
	journal  []string
}

func newWorld(t *testing.T, seed uint64, dir string) *world {
	root := filepath.Join(dir, "disk")
	w := &world{
		t: t, seed: seed, script: newScript(seed), began: time.Now(), network: transport.NewMemory(), model: newModel(),
		disk:      faultfs.NewDisk(root, func(name string) bool { return strings.HasPrefix(name, "catalog.db") }),
		warehouse: root + "/tables/warehouse", arrivals: root + "/arrivals", exports: root + "/exports",
		checkpoint: dir + "/checkpoint", spillDir: dir + "/spill",
		dice: rand.New(rand.NewPCG(seed, 1)), occupied: map[string]bool{}, attempts: map[string]int{},
	}
	for _, folder := range []string{w.arrivals, w.exports, w.checkpoint} {
		must(t, os.MkdirAll(folder, 0o777))
	}
	w.nodes = make([]atomic.Pointer[process], len(w.script.nodes))
	current.Store(w)
	return w
}

func (w *world) run() {
	defer w.disk.Close()
	w.powerOn(func() bool { return false })
	for i, r := range w.script.rounds {
		if w.t.Failed() {
			break
		}
		w.note("round %d", i)
		if w.play(r); r.blackout {
			w.blackOut()
		}
		w.calmly(w.checkStored)
	}
	// Whatever has been acknowledged must outlast the worst power loss, and the cluster must then do all its jobs.
	w.blackOut()
	w.calmly(w.checkStored, w.finishStream, w.checkStored, w.dropEverything)
	w.killAll()
	for _, p := range w.processes() {
		p.stop()
	}
	time.Sleep(time.Minute) // for timers that have been left to run out
}

func (w *world) process(node int) *process { return w.nodes[node].Load() }

func (w *world) processes() (all []*process) {
	for node := range w.nodes {
		all = append(all, w.process(node))
	}
	return all
}

func (w *world) killAll() {
	for _, p := range w.processes() {
		p.die(true)
	}
}

func (w *world) blackOut() {
	w.killAll()
	w.powerOn(func() bool { return true })
}

// powerOn starts every node, on a disk that has lost the unsynced changes for which lose says so.
func (w *world) powerOn(lose func() bool) {
	for _, p := range w.processes() {
		if p != nil {
			p.stop()
		}
	}
	loss, err := w.disk.LosePower(lose)
	if err != nil {
		w.fail("the simulated disk: %v", err)
	}
	w.note("the power is on: %+v", loss)
	coverage.add(lostName, loss.Vanished)
	coverage.add(lostRemoval, loss.Returned)
	for node := range w.nodes {
		w.start(node)
	}
}

// occupy claims all of some nodes and links for a fault, or none.
func (w *world) occupy(targets ...string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if slices.ContainsFunc(targets, func(target string) bool { return w.occupied[target] }) {
		return false
	}
	for _, target := range targets {
		w.occupied[target] = true
	}
	return true
}

func (w *world) vacate(targets ...string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, target := range targets {
		delete(w.occupied, target)
	}
}

func (w *world) oneIn(n int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.dice.IntN(n) == 0
}

func (w *world) noteAttempt(id protocol.Attempt) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.attempts[id.Query] = max(w.attempts[id.Query], id.Number)
}

func (w *world) isStale(id protocol.Attempt) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return id.Number < w.attempts[id.Query]
}

func (w *world) count(event string) { coverage.add(event, 1) }

// countIfBusy counts a fault only if a node has work for it to disturb.
func (w *world) countIfBusy(f fault, node int) {
	if node == 0 && w.round.Load().working.Load() > 0 || w.process(node).attempts() > 0 {
		w.count(f.name)
	}
}

// note adds to the journal, which a failure prints.
func (w *world) note(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.journal = append(w.journal, fmt.Sprintf("%12v %s", time.Since(w.began).Round(time.Microsecond), fmt.Sprintf(format, args...)))
}

func (w *world) fail(format string, args ...any) {
	w.note("FAILED: %s", fmt.Sprintf(format, args...))
	w.t.Errorf(format, args...)
}

func (w *world) story() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.script.String() + strings.Join(w.journal, "\n")
}
