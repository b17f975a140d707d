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
	patience     = 5 * time.Minute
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
	return api{c, "http://" + c.address(t, node, "8080")}
}

// open returns the body of a successful answer, for the caller to close.
func (a api) open(ctx context.Context, method, path, token, body string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, a.url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	} else if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer func() { _ = response.Body.Close() }()
	problem, _ := io.ReadAll(response.Body) // the status is the error in any case
	return nil, fmt.Errorf("%s %s: %s: %s", method, path, response.Status, problem)
}

func (a api) call(method, path, token, body string) (string, error) {
	opened, err := a.open(a.ctx, method, path, token, body)
	if err != nil {
		return "", err
	}
	defer func() { _ = opened.Close() }()
	answer, err := io.ReadAll(opened)
	return string(answer), err
}

func (a api) get(path string) (string, error) { return a.call(http.MethodGet, path, a.token, "") }

// exchange makes a call that must succeed, and decodes its JSON into answer unless that is nil.
func (a api) exchange(t *testing.T, method, path, body string, answer any) {
	t.Helper()
	text, err := a.call(method, path, a.token, body)
	if must(t, err); answer != nil {
		must(t, json.Unmarshal([]byte(text), answer))
	}
}

// metrics are one scrape of a node.
type metrics string

func (a api) scrape(t *testing.T) metrics {
	t.Helper()
	text, err := a.get("/metrics")
	must(t, err)
	return metrics(text)
}

// sum adds up the series whose names match a regular expression.
func (m metrics) sum(t *testing.T, name string) (sum float64) {
	t.Helper()
	series := regexp.MustCompile(`\n`+name+`(?:\{.*\})? (\S+)`).FindAllStringSubmatch(string(m), -1)
	if series == nil {
		t.Fatalf("there is no metric %s", name)
	}
	for _, match := range series {
		value, err := strconv.ParseFloat(match[1], 64)
		must(t, err)
		sum += value
	}
	return sum
}

func (a api) metric(t *testing.T, name string) float64 {
	t.Helper()
	return a.scrape(t).sum(t, name)
}

type status struct {
	ID, State, SQL string
	Retries        int
	SpilledBytes   int64 `json:"spilled_bytes"`
	Stages         []stage
	Error          struct{ Code, Message string }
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
	var s status
	a.exchange(t, http.MethodPost, "/v1/queries", script, &s)
	return s.ID
}

func (a api) status(t *testing.T, id string) (s status) {
	t.Helper()
	a.exchange(t, http.MethodGet, "/v1/queries/"+id, "", &s)
	return s
}

func (a api) awaitEnd(t *testing.T, id string) (s status) {
	t.Helper()
	a.eventually(t, func() error {
		if s = a.status(t, id); !s.ended() {
			return fmt.Errorf("the query has not ended: %+v", s)
		}
		return nil
	})
	return s
}

// await waits for a query to succeed.
func (a api) await(t *testing.T, id string) status {
	t.Helper()
	s := a.awaitEnd(t, id)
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
	compare(t, s.SQL, withoutHeader(answer), want)
	return s
}

func withoutHeader(csv string) string {
	_, rest, _ := strings.Cut(csv, "\n")
	return rest
}

func compare(t *testing.T, sql, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s\ngot %d bytes:\n%.400s\nwant %d:\n%.400s", sql, len(got), got, len(want), want)
	}
}

// awaitReady waits until a worker has joined the coordinator.
func (c *cluster) awaitReady(t *testing.T, node string) {
	t.Helper()
	worker := c.api(t, node)
	c.eventually(t, func() error {
		_, err := worker.get("/readyz")
		return err
	})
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

// awaitIdle waits until the nodes hold no query, no memory and no spill file.
func (c *cluster) awaitIdle(t *testing.T, nodes ...string) {
	t.Helper()
	for _, node := range nodes {
		a := c.api(t, node)
		c.eventually(t, func() error {
			scraped := a.scrape(t)
			for _, name := range []string{"weir_worker_queries", "weir_spill_bytes", `weir_memory_reserved_bytes\{budget="(?:bundles|broadcast|sort|stored)"\}`} {
				if value := scraped.sum(t, name); value != 0 {
					return fmt.Errorf("%s has %s %.0f", node, name, value)
				}
			}
			return nil
		})
	}
}
