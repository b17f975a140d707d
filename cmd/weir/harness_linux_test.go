package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/bytesize"
)

const (
	nodeMemory  = "114MiB"
	nodeSecret  = "-the nodes' secret"
	clientToken = "the-clients-token"
)

// secretOf keeps the clusters of parallel tests apart: a node may get the port of one that another test has killed.
func secretOf(t testing.TB) string {
	test, _, _ := strings.Cut(t.Name(), "/")
	return nodeSecret + " in " + test
}

// A server is a node's process, on free loopback ports.
type server struct {
	*process
	log                 *liveLog
	http, gossip, spill string
	url                 string
	client              *http.Client
}

// liveLog can be read while the process writes it.
type liveLog struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *liveLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *liveLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

var listening = regexp.MustCompile(`msg=listening .* http=(\S+) .*gossip=(\S+) .*\n`)

// startServer gives the common settings as variables, so that args can override them.
func startServer(t testing.TB, args ...string) *server {
	t.Helper()
	return startServerWith(t, nil, args...)
}

func startServerWith(t testing.TB, variables []string, args ...string) *server {
	t.Helper()
	spill, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	p := weir(t, args...).with("WEIR_HTTP=127.0.0.1:0", "WEIR_GOSSIP=127.0.0.1:0", "WEIR_MEMORY="+nodeMemory, "WEIR_THREADS=1",
		"WEIR_SPILL_DIR="+spill, "WEIR_SECRET="+secretOf(t), "WEIR_TOKEN="+clientToken).with(variables...)
	p.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	s := launch(t, p)
	s.spill = spill
	return s
}

// launch starts a node's process, and waits until it listens.
func launch(t testing.TB, p *process) *server {
	t.Helper()
	s := &server{process: p, log: &liveLog{}, client: &http.Client{Transport: &http.Transport{}, Timeout: hang}}
	s.Stderr = s.log
	must(t, s.Start())
	t.Cleanup(s.finish)
	s.await("it listens", func() bool { return listening.MatchString(s.log.String()) })
	found := listening.FindStringSubmatch(s.log.String())
	s.http, s.gossip, s.url = found[1], found[2], "http://"+found[1]
	return s
}

// finish checks what must hold for every node, whatever the test did to it.
func (s *server) finish() {
	if s.ProcessState == nil {
		s.kill()
	}
	text := s.log.String()
	if strings.Contains(text, nodeSecret) || strings.Contains(text, clientToken) {
		s.t.Error("a secret was logged")
	}
	if s.t.Failed() {
		s.t.Logf("the log of %q:\n%s", s.Args[1:], text)
	}
}

func (s *server) kill() {
	_ = s.Process.Kill()
	_ = s.Wait()
}

func (s *server) signal(signal syscall.Signal) { must(s.t, s.Process.Signal(signal)) }

// drain ends the node as an operator would. Status 0 also says that no pool memory was left behind.
func (s *server) drain() {
	s.t.Helper()
	s.signal(syscall.SIGTERM)
	s.end(0)
}

func (s *server) await(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(hang / 2); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("%q: gave up waiting until %s", s.Args[1:], what)
		}
	}
}

func (s *server) awaitLog(text string) {
	s.t.Helper()
	s.await("it logs "+text, func() bool { return strings.Contains(s.log.String(), text) })
}

func (s *server) send(method, path, body string) (status int, answer string, err error) {
	return s.sendUntil(s.t.Context(), method, path, body)
}

func (s *server) sendUntil(ctx context.Context, method, path, body string) (status int, answer string, err error) {
	request, err := http.NewRequestWithContext(ctx, method, s.url+path, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	request.Header.Set("Authorization", "Bearer "+clientToken)
	response, err := s.client.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

func (s *server) call(method, path, body string) (status int, answer string) {
	s.t.Helper()
	status, answer, err := s.send(method, path, body)
	must(s.t, err)
	return status, answer
}

// errRefused is an answer from the server, as opposed to none.
var errRefused = errors.New("the statement failed")

// try runs a script, and returns its last rows as CSV. Any goroutine may call it.
func (s *server) try(script string) (string, error) {
	status, answer, err := s.send("POST", "/v1/sql?format=csv", script)
	if err == nil && status != http.StatusOK {
		err = fmt.Errorf("%w: %s: %s", errRefused, script, answer)
	}
	return answer, err
}

func (s *server) answer(script string) string {
	s.t.Helper()
	answer, err := s.try(script)
	must(s.t, err)
	return answer
}

func (s *server) decode(method, path, body string, into any) {
	s.t.Helper()
	status, answer := s.call(method, path, body)
	if err := json.Unmarshal([]byte(answer), into); err != nil || status >= 300 {
		s.t.Fatalf("%s %s: %d %s", method, path, status, answer)
	}
}

func (s *server) metric(name string) float64 {
	s.t.Helper()
	_, text := s.call("GET", "/metrics", "")
	_, rest, _ := strings.Cut(text, "\n"+name+" ")
	line, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(line, 64)
	must(s.t, err)
	return value
}

type listedWorker struct {
	HTTP     string
	Draining bool
}

func (s *server) workers() (workers []listedWorker) {
	s.t.Helper()
	s.decode("GET", "/v1/workers", "", &workers)
	return workers
}

func (s *server) awaitWorkers(want ...*server) {
	s.t.Helper()
	s.await(fmt.Sprintf("it has just the %d workers", len(want)), func() bool {
		got := s.workers()
		return len(got) == len(want) && !slices.ContainsFunc(want, func(w *server) bool { return !slices.Contains(got, listedWorker{HTTP: w.http}) })
	})
}

// awaitIdle waits until the node has no query, and no file open in its spill folder.
func (s *server) awaitIdle() {
	s.t.Helper()
	s.await("it has dropped its work", func() bool {
		descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", s.Process.Pid))
		return s.metric("weir_worker_queries") == 0 && s.metric("weir_spill_bytes") == 0 && !slices.ContainsFunc(descriptors, func(descriptor string) bool {
			target, _ := os.Readlink(descriptor)
			return strings.HasPrefix(target, s.spill+"/")
		})
	})
	wantEmpty(s.t, s.spill)
}

func (s *server) wantPeakUnderLimit() {
	s.t.Helper()
	peak := peakRSS(s.Process.Pid)
	if limit := int64(s.metric("weir_memory_limit_bytes")); peak == 0 || peak > limit {
		s.t.Errorf("%q peaked at %s under a limit of %s", s.Args[1:], bytesize.Format(peak), bytesize.Format(limit))
	}
}
