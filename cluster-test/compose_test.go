//go:build cluster

package clustertest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	// suiteTime, with the teardown, is below the Makefile's -timeout, whose panic would skip the teardown.
	suiteTime    = 15 * time.Minute
	teardownTime = 2 * time.Minute
)

// A cluster is docker-compose.yml, running under a project name, an image name and ports of its own.
type cluster struct {
	ctx            context.Context
	project, token string
	env, overrides []string
	// containers has each node's container id, by service.
	containers map[string]string
}

var workers = []string{"worker1", "worker2", "worker3"}

// startCluster returns a cluster that is removed when the test ends, which a signal or the end of its life brings about.
// The overrides are further Compose files.
func startCluster(t *testing.T, life time.Duration, overrides ...string) *cluster {
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	t.Cleanup(stop)
	ctx, cancel := context.WithTimeout(ctx, life)
	t.Cleanup(cancel)
	c := &cluster{
		ctx: ctx, project: "weirtest" + strings.ToLower(rand.Text()[:8]), token: rand.Text(),
		overrides: overrides, containers: map[string]string{},
	}
	c.env = append(os.Environ(), "WEIR_SECRET="+rand.Text(), "WEIR_TOKEN="+c.token,
		"WEIR_IMAGE=weir:"+c.project, "WEIR_PORT=0", "WEIR_DATA=data", "WEIR_THREADS=2")
	t.Cleanup(func() { c.tearDown(t) })
	t.Log(c.compose(t, "version", "--short"))
	c.compose(t, "up", "--build", "--detach")
	for _, node := range append([]string{"coordinator"}, workers...) {
		c.containers[node] = c.compose(t, "ps", "-q", node)
	}
	return c
}

func (c *cluster) tearDown(t *testing.T) {
	ctx, cancel := context.WithTimeout(context.Background(), teardownTime)
	defer cancel()
	for node, id := range c.containers {
		if t.Failed() {
			log, _ := exec.CommandContext(ctx, "docker", "logs", "--tail", "40", id).CombinedOutput() // an error is shown in its place
			t.Logf("%s:\n%s", node, log)
		}
		_, _ = c.run(ctx, "docker", "rm", "--force", id) // Compose cannot stop a paused one, and reports any that is left
	}
	if _, err := c.run(ctx, c.composeCommand("down", "--volumes", "--remove-orphans", "--rmi", "all", "--timeout", "1")...); err != nil {
		t.Error(err)
	}
}

func (c *cluster) run(ctx context.Context, args ...string) (string, error) {
	var stderr bytes.Buffer
	command := exec.CommandContext(ctx, args[0], args[1:]...)
	command.Env, command.Stderr, command.WaitDelay = c.env, &stderr, time.Second
	out, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", strings.Join(args, " "), err, out, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

func (c *cluster) composeCommand(args ...string) []string {
	command := append(strings.Fields(cmp.Or(os.Getenv("COMPOSE"), "docker compose")), "--file", "../docker-compose.yml")
	for _, file := range c.overrides {
		command = append(command, "--file", file)
	}
	return append(append(command, "--project-name", c.project), args...)
}

func (c *cluster) compose(t *testing.T, args ...string) string {
	t.Helper()
	out, err := c.run(c.ctx, c.composeCommand(args...)...)
	must(t, err)
	return out
}

// docker runs a command whose last argument is the node's container.
func (c *cluster) docker(t *testing.T, node string, args ...string) string {
	t.Helper()
	out, err := c.run(c.ctx, append(append([]string{"docker"}, args...), c.containers[node])...)
	must(t, err)
	return out
}

// addWorker starts a worker that the file does not list, the way that docs/cluster.md shows.
func (c *cluster) addWorker(t *testing.T, node string) {
	name := c.project + "-" + node
	c.containers[node] = name
	c.compose(t, "run", "--detach", "--no-deps", "--service-ports", "--name", name,
		"worker1", "worker", "--join", "coordinator:7946", "--advertise", name)
}

// A container is the part of `docker inspect` that the tests read.
type container struct {
	RestartCount int
	State        struct {
		Running, OOMKilled bool
		ExitCode, Pid      int
		Health             struct{ Status string }
	}
	Config          struct{ User string }
	HostConfig      struct{ Memory, MemorySwap int64 }
	NetworkSettings struct {
		Ports map[string][]struct{ HostIP, HostPort string }
	}
}

func (c *cluster) inspect(t *testing.T, node string) (found container) {
	t.Helper()
	must(t, json.Unmarshal([]byte(c.docker(t, node, "inspect", "--format", "{{json .}}")), &found))
	return found
}

// address returns where a port of the node's container is published.
func (c *cluster) address(t *testing.T, node, port string) string {
	t.Helper()
	ports := c.inspect(t, node).NetworkSettings.Ports[port+"/tcp"]
	if len(ports) != 1 || ports[0].HostIP != "127.0.0.1" {
		t.Fatalf("%s is published on %v, not on loopback alone", node, ports)
	}
	return "127.0.0.1:" + ports[0].HostPort
}

// checkNotKilledForMemory must come before a container is started again, which clears what it reads.
func (c *cluster) checkNotKilledForMemory(t *testing.T, node string) {
	t.Helper()
	if found := c.inspect(t, node); found.State.OOMKilled || found.RestartCount > 0 {
		t.Errorf("%s: killed for memory: %t, restarts: %d", node, found.State.OOMKilled, found.RestartCount)
	}
}

func (c *cluster) startAgain(t *testing.T, node string) {
	t.Helper()
	c.checkNotKilledForMemory(t, node)
	c.docker(t, node, "start")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
