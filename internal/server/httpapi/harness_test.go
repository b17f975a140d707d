package httpapi

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weirdb/weir/coordinator"
	"github.com/weirdb/weir/internal/progress"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/worker"
)

const (
	// endless runs until it is canceled, and gives no row.
	endless = "SELECT count(*) FROM generate_series(1, 1000000000000000) t(n) WHERE n % 7 = 1"
	// large is about 30 MB in any format, which no socket's buffers hold.
	large = "SELECT n, repeat('x', 1000) AS s FROM generate_series(1, 30000) t(n)"
	// hang is how long a test waits before it decides that something will never happen.
	hang = time.Minute

	queued, running, succeeded, failed, canceled = progress.Queued, progress.Running, progress.Succeeded, progress.Failed, progress.Canceled
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A node is a server on a loopback port. Its test fails if it leaves memory or disk behind.
type node struct {
	*Server
	t       *testing.T
	address string
	// folder is the one that statements may use.
	folder string
	worker *worker.Worker
	client *http.Client
	logged *lockedBuffer
}

type setup struct {
	Config
	limits
	engine   worker.Config
	isWorker bool
}

type lockedBuffer struct {
	sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.Lock()
	defer b.Unlock()
	return b.text.String()
}

func start(t *testing.T, changes ...func(*setup)) *node {
	n := &node{t: t, folder: t.TempDir(), client: &http.Client{Transport: &http.Transport{}, Timeout: hang}, logged: &lockedBuffer{}}
	files, err := storage.Confine(storage.Local{}, []string{n.folder})
	must(t, err)
	s := &setup{limits: defaultLimits(), engine: worker.Config{MemoryLimit: 128 << 20, Threads: 2, SpillDir: t.TempDir(), FS: files}}
	s.Log = slog.New(slog.NewTextHandler(n.logged, &slog.HandlerOptions{Level: slog.LevelDebug}))
	s.Workers = func() []protocol.Member { return []protocol.Member{{ID: "self"}} }
	s.Self, s.Works = func() protocol.Member { return protocol.Member{ID: "self"} }, true
	for _, change := range changes {
		change(s)
	}
	n.worker, err = worker.New(s.engine)
	must(t, err)
	if s.Worker = n.worker; !s.isWorker {
		s.Coordinator = coordinator.NewCluster(n.worker, coordinator.Cluster{Works: true})
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	n.Server, n.address = newServer(s.Config, s.limits), listener.Addr().String()
	served := make(chan error)
	go func() { served <- n.Serve(listener) }()
	t.Cleanup(func() {
		n.client.CloseIdleConnections()
		n.Shutdown(t.Context()) // which has ended
		must(t, <-served)
		if left := n.worker.Load().SpillBytes; left != 0 {
			t.Errorf("%d bytes are left on disk", left)
		}
		must(t, n.worker.Close())
		files.Close()
	})
	return n
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(hang); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never happened that %s", what)
		}
	}
}

// request is as curl -d makes it. headers is names and values in turn.
func (n *node) request(ctx context.Context, route, body string, headers ...string) *http.Request {
	method, path, _ := strings.Cut(route, " ")
	r, err := http.NewRequestWithContext(ctx, method, "http://"+n.address+path, strings.NewReader(body))
	must(n.t, err)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	r.Host = r.Header.Get("Host")
	return r
}

type reply struct {
	t      *testing.T
	route  string
	status int
	header http.Header
	body   string
}

// call checks every answer against the OpenAPI file.
func (n *node) call(route, body string, headers ...string) reply {
	n.t.Helper()
	request := n.request(n.t.Context(), route, body, headers...)
	response, err := n.client.Do(request)
	must(n.t, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	must(n.t, err)
	r := reply{t: n.t, route: route, status: response.StatusCode, header: response.Header, body: string(text)}
	if n.api != nil {
		checkDocumented(request, r)
	}
	return r
}

// begin returns once the answer's header has come, and leaves its body unread.
func (n *node) begin(route, body string) io.ReadCloser {
	n.t.Helper()
	response, err := n.client.Do(n.request(n.t.Context(), route, body))
	must(n.t, err)
	n.t.Cleanup(func() { _ = response.Body.Close() })
	if response.StatusCode != http.StatusOK {
		n.t.Fatalf("%s gave %s", route, response.Status)
	}
	return response.Body
}

func (r reply) is(status int) reply {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("%s gave %d, want %d: %.500s", r.route, r.status, status, r.body)
	}
	return r
}

func (r reply) says(want string) {
	r.t.Helper()
	if r.is(http.StatusOK); r.body != want {
		r.t.Errorf("%s gave %d bytes\n%.500s\nwant %d\n%.500s", r.route, len(r.body), r.body, len(want), want)
	}
}

func (r reply) refuses(status int, code sqlerr.Code, mention string) problem {
	r.t.Helper()
	p := decode[problem](r.is(status))
	if p.Code != code || !strings.Contains(p.Message+p.Hint, mention) {
		r.t.Errorf("%s gave %.500s, want code %s and a mention of %q", r.route, r.body, code, mention)
	}
	return p
}

func decode[T any](r reply) (value T) {
	r.t.Helper()
	must(r.t, json.Unmarshal([]byte(r.body), &value))
	return value
}

func (n *node) csv(body string) reply {
	n.t.Helper()
	return n.call("POST /v1/sql?format=csv", body)
}

// submit returns the query's path.
func (n *node) submit(body string) string {
	n.t.Helper()
	r := n.call("POST /v1/queries", body).is(http.StatusAccepted)
	if status := decode[statusJSON](r); status.State != queued || r.header.Get("Location") != "/v1/queries/"+status.ID {
		n.t.Fatalf("accepted as %s at %s", r.body, r.header.Get("Location"))
	}
	return r.header.Get("Location")
}

func (n *node) await(path string, want progress.State) (status statusJSON) {
	n.t.Helper()
	eventually(n.t, "the query ended", func() bool {
		status = decode[statusJSON](n.call("GET "+path, "").is(http.StatusOK))
		return status.State != queued && status.State != running
	})
	if status.State != want {
		n.t.Fatalf("the query is %s, want %s: %v", status.State, want, status.Error)
	}
	return status
}

// keep returns the path of a query's results.
func (n *node) keep(body string) string {
	n.t.Helper()
	path := n.submit(body)
	n.await(path, succeeded)
	return path + "/results"
}

func (n *node) newSession(body string) string {
	n.t.Helper()
	return decode[sessionJSON](n.call("POST /v1/sessions", body).is(http.StatusCreated)).ID
}

func (n *node) awaitWork() {
	n.t.Helper()
	eventually(n.t, "a query holds memory", func() bool { return n.worker.Pool().Reserved() > 0 })
}

func (n *node) awaitIdle() {
	n.t.Helper()
	eventually(n.t, "the pool is free", func() bool { return n.worker.Pool().Reserved() == 0 })
}

func (n *node) awaitEmptyDisk() {
	n.t.Helper()
	eventually(n.t, "the disk is free", func() bool { return n.worker.Load().SpillBytes == 0 })
}
