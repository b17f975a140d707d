//go:build cluster

package clustertest

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

// steadyWorker is never killed, so whatever it leaks adds up.
const steadyWorker = "worker1"

// A churn kills and restarts the other workers, and adds and removes ones that have new names.
type churn struct {
	*soak
	killed, added int
}

func (c *churn) change(t *testing.T, turn int) error {
	newcomer := fmt.Sprint("newcomer", turn/4)
	switch turn % 4 {
	case 0:
		c.addWorker(t, newcomer)
		c.added++
		c.awaitReady(t, newcomer)
	case 1:
		select { // few random moments fall within a large query
		case ended := <-c.spilling:
			c.sleep(rand.N(5 * time.Second))
			c.restart(t, "worker3")
			<-ended // or on a slow machine the kills would use up its retries
		case <-c.load.Done():
		}
	case 2:
		if c.added%2 == 0 {
			c.kill(t, newcomer)
		} else {
			c.drain(t, newcomer)
		}
		c.docker(t, newcomer, "rm")
		delete(c.containers, newcomer)
	default:
		c.restart(t, "worker2")
	}
	return nil
}

// restart brings a worker back either before or after gossip has dropped it.
func (c *churn) restart(t *testing.T, node string) {
	c.kill(t, node)
	c.sleep(rand.N(10 * time.Second))
	c.startAgain(t, node)
	c.awaitReady(t, node)
}

func (c *churn) kill(t *testing.T, node string) {
	c.checkAlive(t, node)
	c.docker(t, node, "kill")
	c.docker(t, node, "wait")
	c.checkNotKilledForMemory(t, node)
	c.killed++
}

func (s *soak) drain(t *testing.T, node string) {
	s.checkAlive(t, node)
	s.docker(t, node, "stop")
	if state := s.inspect(t, node).State; state.ExitCode != 0 || state.OOMKilled {
		t.Fatalf("%s, after draining: %+v", node, state)
	}
}

// checkAlive fails if a node has ended by itself, or has ever been over its limit.
func (s *soak) checkAlive(t *testing.T, node string) {
	s.checkNotKilledForMemory(t, node)
	s.newMeter(t, node).checkPeak(t)
}
