package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"syscall"
	"testing"
)

// The query shuffles more than its workers can hold, and its answer changes if any row is lost or doubled.
const (
	shuffledRows = 1_500_000
	shuffling    = `WITH t AS (SELECT n, repeat('x', 80) || n AS s FROM generate_series(1, $rows) t(n))
		SELECT count(*) AS groups, sum(copies) AS copies, sum(total) AS total
		FROM (SELECT count(*) AS copies, sum(a.n + b.n) AS total FROM t a JOIN t b USING (s) GROUP BY a.s || 'y') g`
)

type cluster struct {
	*server // the coordinator
	members []*server
}

func startCluster(t *testing.T, workers int) *cluster {
	t.Parallel()
	c := &cluster{server: startServer(t, "coordinator")}
	for range workers {
		c.addWorker()
	}
	c.awaitWorkers(c.members...)
	return c
}

func (c *cluster) addWorker(flags ...string) *server {
	w := startServer(c.t, append([]string{"worker", "--join", c.gossip}, flags...)...)
	c.members = append(c.members, w)
	return w
}

type queryStatus struct {
	ID, State string
	Retries   int
	Error     json.RawMessage
}

// submit starts the shuffling query, and returns its path once w has spilled some of it.
func (s *server) submit(retain string, w *server) (path string) {
	s.t.Helper()
	body, err := json.Marshal(map[string]any{"sql": shuffling, "params": map[string]int{"rows": shuffledRows}, "settings": map[string]string{"retain_stage_output": retain}})
	must(s.t, err)
	var status queryStatus
	s.decode("POST", "/v1/queries", string(body), &status)
	path = "/v1/queries/" + status.ID
	s.await("the query spills", func() bool {
		if s.decode("GET", path, "", &status); status.State != "queued" && status.State != "running" {
			s.t.Fatalf("the query is over too soon: %s %s", status.State, status.Error)
		}
		return w.metric("weir_spill_bytes") > 0
	})
	return path
}

func (s *server) wantAnswer(path string, retried bool) {
	s.t.Helper()
	var status queryStatus
	s.await("the query ends", func() bool {
		s.decode("GET", path, "", &status)
		return status.State != "queued" && status.State != "running"
	})
	want := fmt.Sprintf("groups,copies,total\n%d,%[1]d,%d\n", shuffledRows, shuffledRows*(shuffledRows+1))
	if _, got := s.call("GET", path+"/results?format=csv", ""); got != want || retried != (status.Retries > 0) {
		s.t.Fatalf("after %d retries the query %s with\n%s\nwant\n%s", status.Retries, status.State, got, want)
	}
}

// wantCleanEnd checks that the nodes that are left hold nothing, kept their limits and can be drained.
func (c *cluster) wantCleanEnd(workers ...*server) {
	c.t.Helper()
	for _, w := range workers {
		w.awaitIdle()
	}
	for _, s := range append(slices.Clone(workers), c.server) {
		s.wantPeakUnderLimit()
		s.drain()
	}
}

func withAndWithoutRetention(t *testing.T, test func(t *testing.T, retain string)) {
	t.Parallel()
	for _, retain := range []string{"off", "on"} {
		t.Run("retain_stage_output "+retain, func(t *testing.T) { test(t, retain) })
	}
}

func TestAKilledWorkerCostsTimeAndNotTheAnswer(t *testing.T) {
	withAndWithoutRetention(t, func(t *testing.T, retain string) {
		c := startCluster(t, 3)
		query := c.submit(retain, c.members[0])
		c.members[0].kill()
		c.wantAnswer(query, true)
		c.awaitWorkers(c.members[1:]...)
		c.wantCleanEnd(c.members[1:]...)
	})
}

// To the others, a pause that outlasts their patience is a partition, and its end a healing.
func TestAPausedWorkerIsLeftOutAndComesBack(t *testing.T) {
	withAndWithoutRetention(t, func(t *testing.T, retain string) {
		c := startCluster(t, 3)
		query := c.submit(retain, c.members[0])
		c.members[0].signal(syscall.SIGSTOP)
		c.wantAnswer(query, true)
		c.awaitWorkers(c.members[1:]...)
		c.members[0].signal(syscall.SIGCONT)
		c.awaitWorkers(c.members...)
		c.wantCleanEnd(c.members...)
	})
}

func TestWorkersJoinAndDrainWithoutDisturbingAQuery(t *testing.T) {
	withAndWithoutRetention(t, func(t *testing.T, retain string) {
		c := startCluster(t, 2)
		leaver, stayer := c.members[0], c.members[1]
		query := c.submit(retain, leaver)
		stayer.signal(syscall.SIGSTOP) // holds the query for a moment
		leaver.signal(syscall.SIGTERM)
		c.await("gossip says draining", func() bool { return slices.Contains(c.workers(), listedWorker{leaver.http, true}) })
		joiner := c.addWorker()
		stayer.signal(syscall.SIGCONT)
		c.wantAnswer(query, false)
		leaver.end(0)
		c.awaitWorkers(stayer, joiner)
		c.wantAnswer(c.submit(retain, joiner), false)
		c.wantCleanEnd(stayer, joiner)
	})
}

func TestADrainIsBounded(t *testing.T) {
	c := startCluster(t, 1)
	hasty := c.addWorker("--drain-timeout=1ms")
	c.awaitWorkers(c.members...)
	query := c.submit("off", hasty)
	hasty.drain()
	c.wantAnswer(query, true)
	c.wantCleanEnd(c.members[0])
}

func TestWorkersDropTheWorkOfADeadCoordinatorAndJoinTheNext(t *testing.T) {
	c := startCluster(t, 2)
	c.submit("on", c.members[0])
	c.kill()
	for _, w := range c.members {
		w.awaitIdle()
	}
	early := c.addWorker()
	early.awaitLog("cannot join")
	weir(t, "health", "--http", early.http).end(0).prints("ok\n")
	weir(t, "health", "--ready", "--http", early.http).end(1).complains("has not joined")

	c.server = startServer(t, "coordinator", "--gossip", c.gossip)
	c.awaitWorkers(c.members...)
	c.wantAnswer(c.submit("off", early), false)
	weir(t, "health", "--ready").with("WEIR_HTTP=" + early.http).end(0)
	c.wantCleanEnd(c.members...)
}

func TestWorkersDropTheWorkOfAFrozenCoordinator(t *testing.T) {
	c := startCluster(t, 2)
	query := c.submit("off", c.members[0])
	c.signal(syscall.SIGSTOP)
	for _, w := range c.members {
		w.awaitIdle()
	}
	c.signal(syscall.SIGCONT)
	c.wantAnswer(query, true)
	c.awaitWorkers(c.members...)
	c.wantCleanEnd(c.members...)
}
