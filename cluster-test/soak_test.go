//go:build cluster

package clustertest

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"slices"
	"sync"
	"testing"
	"text/tabwriter"
	"time"
)

var soakTime = flag.Duration("soak", 0, "how long TestSoak keeps up its load; without this it is skipped")

// passingFailure matches the errors that a right statement may meet: its retries ran out, or the server was busy.
var passingFailure = regexp.MustCompile(`"code":"53[03]00"|SQLSTATE 53[03]00`)

// An activity may meet one passing failure, and another for every turnsPerFailure of its turns.
const turnsPerFailure = 100

// A soak is a cluster under load. Only the goroutine that changes the workers uses its containers.
type soak struct {
	*cluster
	coordinator api
	// home reads the coordinator's container.
	home *meter
	// load ends when the time is up, or at the first fault that is found.
	load context.Context
	// spilling is offered, at the start of each large query, a channel that is closed at its end.
	spilling chan chan struct{}
}

// An activity takes turns in a goroutine of its own. It pauses between them, so a busy machine slows it and no work piles up.
type activity struct {
	name string
	// pause is the mean.
	pause time.Duration
	// turn fails the test on a wrong answer, and returns the error of a statement that should have succeeded.
	turn            func(t *testing.T, number int) error
	turns, failures int
}

// TestSoak runs a mixed load while workers come and go. docs/testing.md lists what it checks.
func TestSoak(t *testing.T) {
	if *soakTime <= 0 {
		t.Skip("make soak runs it")
	} else if os.Geteuid() != 0 {
		t.Fatal("only root can see the containers' open files; run make soak SUDO=sudo")
	}
	s := &soak{cluster: startCluster(t, *soakTime+suiteTime, "soak-compose.yml"), spilling: make(chan chan struct{})}
	s.awaitWorkers(t, len(workers))
	s.coordinator = s.api(t, "coordinator")
	s.coordinator.await(t, s.coordinator.submit(t, makeTable+";"+makeAccounts))

	large := []query{upsert(), join(), sorted(), aggregate()}
	writers, feed, churn := []*writer{s.newWriter(0), s.newWriter(1)}, s.startFeed(t), &churn{soak: s}
	s.home = s.newMeter(t, "coordinator")
	steady := s.newMeter(t, steadyWorker)
	activities := []*activity{
		{name: "lookups", pause: 2 * time.Second, turn: s.lookUp},
		{name: "spills", pause: 80 * time.Second, turn: func(t *testing.T, n int) error { return s.spill(t, large[n%len(large)], n%3 == 0) }},
		{name: "writer 1", pause: 5 * time.Second, turn: writers[0].write},
		{name: "writer 2", pause: 5 * time.Second, turn: writers[1].write},
		{name: "stream", pause: 6 * time.Second, turn: feed.addFile},
		{name: "abandoned", pause: 15 * time.Second, turn: func(t *testing.T, n int) error { return s.abandon(t, n, large[1]) }},
		{name: "HTTP sessions", pause: 12 * time.Second, turn: s.httpSession},
		{name: "PostgreSQL sessions", pause: 12 * time.Second, turn: s.postgresSessions(t)},
		{name: "worker changes", pause: 10 * time.Second, turn: churn.change},
		{name: "readings", pause: 3 * time.Second, turn: func(t *testing.T, _ int) error {
			s.home.read(t)
			steady.read(t)
			return nil
		}},
	}
	s.keepUp(t, activities)

	report := tabwriter.NewWriter(t.Output(), 0, 0, 2, ' ', 0)
	defer func() { must(t, report.Flush()) }()
	printRow(report, "Activity", "Turns", "Failed")
	for _, a := range activities {
		if printRow(report, a.name, a.turns, a.failures); a.failures > 1+a.turns/turnsPerFailure {
			t.Errorf("%s: %d of %d turns failed", a.name, a.failures, a.turns)
		}
	}
	if t.Failed() {
		return
	}
	scraped := s.coordinator.scrape(t)
	printRow(report, fmt.Sprintf("\n%.0f queries, %.0f retries; %d workers killed, %d added; %d writes settled by reading\n",
		scraped.sum(t, "weir_queries_total"), scraped.sum(t, "weir_query_retries_total"), churn.killed, churn.added,
		writers[0].settled+writers[1].settled))
	checkFlat(t, report, s.home, steady)

	feed.finish(t)
	for _, w := range writers {
		must(t, w.verify(t))
	}
	s.checkReleased(t)
}

// keepUp runs the activities until the time is up and each has finished its turn.
func (s *soak) keepUp(t *testing.T, activities []*activity) {
	var stop context.CancelFunc
	s.load, stop = context.WithTimeout(s.ctx, *soakTime)
	defer stop()
	var running sync.WaitGroup
	for _, a := range activities {
		running.Go(func() {
			defer stop()
			t.Run(a.name, func(t *testing.T) {
				for ; !t.Failed() && s.sleep(rand.N(a.pause)); a.turns++ {
					if err := a.turn(t, a.turns); err != nil && passingFailure.MatchString(err.Error()) {
						a.failures++
						t.Log(err)
					} else {
						must(t, err)
					}
					s.sleep(a.pause / 2)
				}
			})
		})
	}
	running.Wait()
	must(t, context.Cause(s.ctx))
}

// sleep reports whether the load goes on, and returns early if not.
func (s *soak) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-s.load.Done():
	}
	return s.load.Err() == nil
}

// checkReleased ends by stopping every node, since one that has leaked memory of its pool exits with an error.
func (s *soak) checkReleased(t *testing.T) {
	nodes := slices.Sorted(maps.Keys(s.containers))
	s.awaitWorkers(t, len(nodes)-1)
	s.checkNoOrphans(t)
	s.awaitIdle(t, nodes...)
	for _, name := range []string{"weir_queries", "weir_sessions"} {
		if value := s.coordinator.metric(t, name); value != 0 {
			t.Errorf("the idle coordinator has %s %.0f", name, value)
		}
	}
	for _, node := range nodes {
		s.newMeter(t, node).checkIdle(t)
	}
	for _, node := range slices.Backward(nodes) {
		s.drain(t, node)
	}
}

// checkNoOrphans expects VACUUM to leave only the files of the current snapshot.
func (s *soak) checkNoOrphans(t *testing.T) {
	s.coordinator.exchange(t, http.MethodPost, "/v1/sql", "VACUUM accounts", nil)
	want, err := s.ask("SELECT data_files + delete_files FROM snapshots('accounts')")
	must(t, err)
	var data []string
	for path := range s.home.warehouse(t) {
		if dataFile.MatchString(path) {
			data = append(data, path)
		} else if !otherFile.MatchString(path) {
			t.Errorf("%s is left in the warehouse", path)
		}
	}
	compare(t, fmt.Sprint("the number of data files: ", data), fmt.Sprintln(len(data)), want)
}

var (
	dataFile  = regexp.MustCompile(`^accounts-\w+/data/`)
	otherFile = regexp.MustCompile(`^accounts-\w+/metadata/|^catalog\.db`)
)

func printRow(table *tabwriter.Writer, cells ...any) {
	separator := ""
	for _, cell := range cells {
		_, _ = fmt.Fprint(table, separator, cell) // Flush reports a failure
		separator = "\t"
	}
	_, _ = fmt.Fprintln(table)
}
