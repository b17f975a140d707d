package simulation

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

const (
	rounds  = 4
	writers = 3
)

// A script is all that a seed decides. It is made before anything runs.
type script struct {
	// nodes has the coordinator's first.
	nodes     []machine
	homeWorks bool
	rounds    []round
}

type machine struct {
	poolBytes                   int64
	threads                     int
	networkLatency, diskLatency time.Duration
}

// A round's clients run side by side, each with its operations in order, while its faults strike.
type round struct {
	clients [][]operation
	faults  []fault
	// blackout has the power fail, and all that is not synced be lost, before the round is checked.
	blackout bool
}

// An operation is something that a client does and checks.
type operation struct {
	kind, text string
	run        func(*client)
}

// An author makes the parts of one script.
type author struct {
	*rand.Rand
	nodes int
	// serial gives out numbers that are unique in the script.
	serial int
}

func pick[T any](a *author, choices ...T) T { return choices[a.IntN(len(choices))] }

func (a *author) next() int {
	a.serial++
	return a.serial
}

func (a *author) upTo(most time.Duration) time.Duration {
	return 1 + time.Duration(a.Int64N(int64(most)))
}

func newScript(seed uint64) script {
	a := &author{Rand: rand.New(rand.NewPCG(seed, 0))}
	a.nodes = pick(a, 3, 3, 3, 4)
	s := script{homeWorks: a.IntN(3) == 0}
	for range a.nodes {
		s.nodes = append(s.nodes, machine{
			poolBytes: pick[int64](a, 24<<20, 64<<20, 128<<20), threads: pick(a, 1, 2, 2, 3),
			networkLatency: a.upTo(time.Millisecond), diskLatency: a.upTo(time.Millisecond),
		})
	}
	s.rounds = []round{{clients: [][]operation{{createTable(keyedTable)}, {createTable(streamTable)}}}}
	if a.IntN(3) == 0 {
		s.rounds[0].faults = a.faults(20 * time.Millisecond)
	}
	s.rounds = append(s.rounds, round{clients: [][]operation{{fillTable()}}})
	for range rounds {
		s.rounds = append(s.rounds, a.round())
	}
	return s
}

func (a *author) round() (r round) {
	for _, writer := range a.Perm(writers)[:pick(a, 1, 1, 2, 3)] {
		r.clients = append(r.clients, []operation{a.write(writer)})
	}
	if a.IntN(3) == 0 {
		r.clients[0] = append(r.clients[0], a.increment())
	}
	others := []func() operation{a.query, a.query, a.query, a.stream, a.stream, a.export, a.export, a.vacuum, a.snapshot}
	streams := false
	for range 1 + a.IntN(2) {
		op := pick(a, others...)()
		if isStream := op.kind == streamKind; !isStream || !streams { // a checkpoint serves one at a time
			r.clients, streams = append(r.clients, []operation{op}), streams || isStream
		}
	}
	if a.IntN(4) == 0 { // a lone client gets all of the faults
		r.clients = [][]operation{pick(a, r.clients...)}
	}
	r.faults, r.blackout = a.faults(time.Duration(len(r.clients))*30*time.Millisecond), a.IntN(4) == 0
	return r
}

func (s script) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "the coordinator works: %t\n", s.homeWorks)
	for i, m := range s.nodes {
		fmt.Fprintf(&text, "%s: a pool of %d MiB, %d threads, network %v, disk %v\n", address(i), m.poolBytes>>20, m.threads, m.networkLatency, m.diskLatency)
	}
	for i, r := range s.rounds {
		fmt.Fprintf(&text, "round %d, then a blackout: %t\n", i, r.blackout)
		for c, operations := range r.clients {
			for _, op := range operations {
				fmt.Fprintf(&text, "  client %d: %s\n", c, op.text)
			}
		}
		for _, f := range r.faults {
			fmt.Fprintf(&text, "  fault: %v\n", f)
		}
	}
	return text.String()
}
