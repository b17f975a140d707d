//go:build cluster

// Package clustertest runs queries on the containers of docker-compose.yml while they fail.
// `make cluster-test` tries each fault once, and `make soak` runs a mixed load for a long time.
package clustertest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
)

// TestCluster runs its parts in turn on one cluster. Each leaves three idle workers for the next.
func TestCluster(t *testing.T) {
	c := startCluster(t, suiteTime)
	c.awaitWorkers(t, len(workers))
	coordinator := c.api(t, "coordinator")
	coordinator.await(t, coordinator.submit(t, makeTable))

	part := func(name string, test func(*testing.T)) {
		if !t.Run(name, func(t *testing.T) {
			defer func() {
				for node := range c.containers {
					c.checkNotKilledForMemory(t, node)
				}
			}()
			test(t)
			c.awaitWorkers(t, len(workers))
			c.awaitIdle(t, workers...)
		}) {
			t.FailNow()
		}
	}
	part("the containers are confined and healthy", c.testContainers)
	part("a join spills", func(t *testing.T) { c.testSpill(t, join()) })
	part("an aggregate spills", func(t *testing.T) { c.testSpill(t, aggregate()) })
	part("a sort spills", func(t *testing.T) { c.testSpill(t, sorted()) })
	part("an upsert spills", func(t *testing.T) { c.testSpill(t, upsert()) })
	for i, f := range c.faults() {
		part("a worker is "+f.name, func(t *testing.T) { c.testLoss(t, f, false) })
		if i == 0 || !testing.Short() {
			part("a worker is "+f.name+" with retained output", func(t *testing.T) { c.testLoss(t, f, true) })
		}
	}
	part("a worker joins and drains", c.testJoinAndDrain)
	part("the coordinator restarts", c.testCoordinatorRestart)
}

func (c *cluster) testContainers(t *testing.T) {
	const limit = 256 << 20
	for node := range c.containers {
		found := c.inspect(t, node)
		if found.HostConfig.Memory != limit || found.HostConfig.MemorySwap != limit || found.Config.User != "65532:65532" {
			t.Errorf("%s: %+v, %+v", node, found.HostConfig, found.Config)
		}
		if _, err := c.api(t, node).call(http.MethodGet, "/metrics", "wrong", ""); err == nil || !strings.Contains(err.Error(), "401") {
			t.Errorf("%s, asked with a wrong token: %v", node, err)
		}
		c.eventually(t, func() error {
			if health := c.inspect(t, node).State.Health.Status; health != "healthy" {
				return fmt.Errorf("%s is %s", node, health)
			}
			return nil
		})
	}
}

func (c *cluster) testSpill(t *testing.T, q query) {
	written := func(node string) float64 { return c.api(t, node).metric(t, "weir_spill_written_bytes_total") }
	before := map[string]float64{}
	for _, node := range workers {
		before[node] = written(node)
	}
	coordinator := c.api(t, "coordinator")
	if s := coordinator.check(t, coordinator.submit(t, q.sql), q.want); s.SpilledBytes == 0 || s.Retries > 0 {
		t.Errorf("%d bytes spilled, %d retries", s.SpilledBytes, s.Retries)
	}
	for _, node := range workers {
		if written(node) == before[node] {
			t.Errorf("%s has not spilled", node)
		}
	}
}

// awaitMidQuery returns once a query's join is running, and the worker has spill files for it.
func (c *cluster) awaitMidQuery(t *testing.T, id, node string) {
	t.Helper()
	coordinator, worker := c.api(t, "coordinator"), c.api(t, node)
	c.eventually(t, func() error {
		s := coordinator.status(t, id)
		if s.ended() {
			t.Fatalf("the query ended too soon: %+v", s)
		} else if !s.isRunning("HashJoin inner") || worker.metric(t, "weir_spill_bytes") == 0 {
			return fmt.Errorf("%s has not spilled in the join: %+v", node, s)
		}
		return nil
	})
}

// A fault takes a worker away until it is healed.
type fault struct {
	name, node  string
	cause, heal func(t *testing.T, node string)
}

func (c *cluster) faults() []fault {
	docker := func(args ...string) func(*testing.T, string) {
		return func(t *testing.T, node string) { c.docker(t, node, args...) }
	}
	network := c.project + "_default"
	return []fault{
		{"killed", "worker1", docker("kill"), c.startAgain},
		{"paused", "worker2", docker("pause"), docker("unpause")},
		{"cut off", "worker3", docker("network", "disconnect", network), docker("network", "connect", "--alias", "worker3", network)},
	}
}

func (c *cluster) testLoss(t *testing.T, f fault, retain bool) {
	q, coordinator := join(), c.api(t, "coordinator")
	id := coordinator.submit(t, fmt.Sprintf("SET retain_stage_output = %t; %s", retain, q.sql))
	c.awaitMidQuery(t, id, f.node)
	f.cause(t, f.node)
	s := coordinator.check(t, id, q.want)

	// A restart counts anew on the two that are left. Retained output adds one run to the first three.
	wantRuns := len(workers) - 1
	if retain {
		wantRuns = len(workers) + 1
	}
	if s.Retries != 1 || s.Stages[0].Runs != wantRuns {
		t.Errorf("want 1 retry, and %d runs of the first stage: %+v", wantRuns, s)
	}
	c.awaitWorkers(t, len(workers)-1)
	f.heal(t, f.node)
}

func (c *cluster) testJoinAndDrain(t *testing.T) {
	const newcomer = "worker4"
	q, coordinator := join(), c.api(t, "coordinator")
	// Compose can be slower than the query, so the container is made beforehand. Each start is a new node.
	c.addWorker(t, newcomer)
	c.awaitWorkers(t, len(workers)+1)
	c.docker(t, newcomer, "stop")
	c.awaitWorkers(t, len(workers))

	// Three queries at once outlast the start of a container, and must share each worker's memory.
	ids := []string{coordinator.submit(t, q.sql), coordinator.submit(t, q.sql), coordinator.submit(t, q.sql)}
	c.startAgain(t, newcomer)
	c.awaitReady(t, newcomer)
	if !slices.ContainsFunc(ids, func(id string) bool { return coordinator.status(t, id).State == "running" }) {
		t.Fatal("no query was running when the worker joined")
	}
	for _, id := range ids {
		if s := coordinator.check(t, id, q.want); s.Retries > 0 {
			t.Errorf("the new worker disturbed a query: %+v", s)
		}
	}

	c.awaitWorkers(t, len(workers)+1)
	id := coordinator.submit(t, q.sql)
	c.awaitMidQuery(t, id, newcomer)
	c.docker(t, newcomer, "stop")
	if s := coordinator.check(t, id, q.want); s.Retries > 0 || len(s.Stages[0].Workers) != len(workers)+1 {
		t.Errorf("the draining worker did not finish its part: %+v", s)
	}
	if state := c.inspect(t, newcomer).State; state.Running || state.ExitCode != 0 {
		t.Errorf("after draining: %+v", state)
	}
}

func (c *cluster) testCoordinatorRestart(t *testing.T) {
	q := join()
	id := c.api(t, "coordinator").submit(t, q.sql)
	c.awaitMidQuery(t, id, workers[0])
	c.docker(t, "coordinator", "kill")
	c.awaitIdle(t, workers...)

	c.startAgain(t, "coordinator")
	c.awaitWorkers(t, len(workers))
	coordinator := c.api(t, "coordinator")
	if _, err := coordinator.get("/v1/queries/" + id); err == nil || !strings.Contains(err.Error(), "404") {
		t.Errorf("the query from before the restart: %v", err)
	}
	coordinator.check(t, coordinator.submit(t, q.sql), q.want)
}
