//go:build cluster

package clustertest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Every wait polls, so these also bound the number of requests.
const (
	pollInterval = 100 * time.Millisecond
	patience     = 2 * time.Minute
)

var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience} // and no proxy

// eventually polls until check returns nil.
func (c *cluster) eventually(t *testing.T, check func() error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(c.ctx, patience)
	defer cancel()
	for err := check(); err != nil; err = check() {
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			t.Fatalf("%v: %v", context.Cause(ctx), err)
		}
	}
}

// An api is a node's HTTP port. It is good until the node is next stopped or cut off.
type api struct {
	*cluster
	url string
}

func (c *cluster) api(t *testing.T, node string) api {
	t.Helper()
	ports := c.inspect(t, node).NetworkSettings.Ports["8080/tcp"]
	if len(ports) != 1 || ports[0].HostIP != "127.0.0.1" {
		t.Fatalf("%s is published on %v, not on loopback alone", node, ports)
	}
	return api{c, "http://127.0.0.1:" + ports[0].HostPort}
}

func (a api) call(method, path, token, body string) (string, error) {
	request, err := http.NewRequestWithContext(a.ctx, method, a.url+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %s", method, path, response.Status, answer)
	}
	return string(answer), err
}

func (a api) get(path string) (string, error) { return a.call(http.MethodGet, path, a.token, "") }

func (a api) metric(t *testing.T, name string) float64 {
	t.Helper()
	text, err := a.get("/metrics")
	must(t, err)
	series := regexp.MustCompile(`(?m)^`+name+`(?:\{.*\})? (\S+)$`).FindAllStringSubmatch(text, -1)
	if series == nil {
		t.Fatalf("there is no metric %s", name)
	}
	var sum float64
	for _, match := range series {
		value, err := strconv.ParseFloat(match[1], 64)
		must(t, err)
		sum += value
	}
	return sum
}

type status struct {
	ID, State    string
	Retries      int
	SpilledBytes int64 `json:"spilled_bytes"`
	Stages       []stage
	Error        struct{ Message string }
}

type stage struct {
	State              string
	Operators, Workers []string
	Runs               int
}

func (s status) ended() bool { return s.State != "queued" && s.State != "running" }

func (s status) isRunning(operator string) bool {
	return slices.ContainsFunc(s.Stages, func(s stage) bool { return s.State == "running" && slices.Contains(s.Operators, operator) })
}

func (a api) submit(t *testing.T, script string) (id string) {
	t.Helper()
	answer, err := a.call(http.MethodPost, "/v1/queries", a.token, script)
	must(t, err)
	var s status
	must(t, json.Unmarshal([]byte(answer), &s))
	return s.ID
}

func (a api) status(t *testing.T, id string) (s status) {
	t.Helper()
	answer, err := a.get("/v1/queries/" + id)
	must(t, err)
	must(t, json.Unmarshal([]byte(answer), &s))
	return s
}

// await waits for a query to succeed.
func (a api) await(t *testing.T, id string) (s status) {
	t.Helper()
	a.eventually(t, func() error {
		if s = a.status(t, id); !s.ended() {
			return fmt.Errorf("the query has not ended: %+v", s)
		}
		return nil
	})
	if s.State != "succeeded" {
		t.Fatalf("the query did not succeed: %+v", s)
	}
	return s
}

// check waits for a query, and compares its rows with want, which is CSV without a header.
func (a api) check(t *testing.T, id, want string) status {
	t.Helper()
	s := a.await(t, id)
	answer, err := a.get("/v1/queries/" + id + "/results?format=csv")
	must(t, err)
	if _, got, _ := strings.Cut(answer, "\n"); got != want {
		t.Errorf("got %d bytes:\n%.400s\nwant %d:\n%.400s", len(got), got, len(want), want)
	}
	return s
}

// awaitWorkers waits until the coordinator lists n workers, and gives work to all of them.
func (c *cluster) awaitWorkers(t *testing.T, n int) {
	t.Helper()
	coordinator := c.api(t, "coordinator")
	c.eventually(t, func() error {
		answer, err := coordinator.get("/v1/workers")
		if err != nil {
			return err
		}
		var listed []struct{}
		if must(t, json.Unmarshal([]byte(answer), &listed)); len(listed) != n {
			return fmt.Errorf("%d workers are listed, not %d", len(listed), n)
		}
		s := coordinator.check(t, coordinator.submit(t, "SELECT count(*) FROM generate_series(1, 100000)"), "100000\n")
		if used := len(s.Stages[0].Workers); used != n {
			return fmt.Errorf("%d workers take work, not %d", used, n)
		}
		return nil
	})
}

// awaitIdle waits until the workers hold no query, no memory and no spill file.
func (c *cluster) awaitIdle(t *testing.T) {
	t.Helper()
	for _, node := range workers {
		worker := c.api(t, node)
		c.eventually(t, func() error {
			for _, name := range []string{"weir_worker_queries", "weir_spill_bytes", `weir_memory_reserved_bytes\{budget="(?:bundles|broadcast|sort|stored)"\}`} {
				if value := worker.metric(t, name); value != 0 {
					return fmt.Errorf("%s has %s %.0f", node, name, value)
				}
			}
			return nil
		})
	}
}
