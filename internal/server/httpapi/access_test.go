package httpapi

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
)

const token = "open-sesame"

// onEachKindOfNode runs a test against a coordinator and against a worker.
func onEachKindOfNode(t *testing.T, change func(*setup), test func(*testing.T, *node)) {
	for name, isWorker := range map[string]bool{"coordinator": false, "worker": true} {
		t.Run(name, func(t *testing.T) { test(t, start(t, change, func(s *setup) { s.isWorker = isWorker })) })
	}
}

// guardedRequests calls every route that is not open, and what lies near a route without being one.
func (n *node) guardedRequests() []string {
	requests := []string{"GET /other", "GET /assets/a/b", "GET /assets%2Fa/b", "GET /healthz/x", "GET /debug/pprof/", "GET /debug/vars"}
	for _, route := range n.routes() {
		path := regexp.MustCompile(`{.*}`).ReplaceAllString(route.path, "x")
		if requests = append(requests, "OPTIONS "+path, "PUT "+path); !slices.Contains(openRoutes, route.String()) {
			requests = append(requests, route.method+" "+path)
		}
	}
	return requests
}

func TestEveryRouteThatIsNotOpenNeedsTheToken(t *testing.T) {
	onEachKindOfNode(t, func(s *setup) { s.Token = token }, func(t *testing.T, n *node) {
		for _, route := range n.guardedRequests() {
			for _, headers := range [][]string{
				nil, {"Authorization", "Bearer"}, {"Authorization", "Bearer " + token + "x"}, {"Authorization", "Bearer " + token[:len(token)-1]},
				{"Authorization", "Bearer " + strings.ToUpper(token)}, {"Authorization", "Basic " + token}, {"Authorization", token},
				{"Cookie", "token=" + token},
			} {
				r := n.call(route, "SELECT 1", headers...)
				if r.refuses(401, codeBadToken, "--token"); r.header.Get("WWW-Authenticate") != "Bearer" || strings.Contains(r.body, token) {
					t.Errorf("%s gave %v %s", route, r.header, r.body)
				}
			}
		}
		n.call("HEAD /metrics", "").is(401)
		n.call("GET /metrics", "", "Authorization", "bearer "+token, "Host", "weir.example").is(200)
		if n.api != nil {
			n.call("GET /v1/queries", "", "Authorization", "Bearer "+token).says("[]\n")
		}
		if strings.Contains(n.logged.String(), token) {
			t.Errorf("the log has the token:\n%s", n.logged)
		}
	})
}

func TestTheManualNamesEveryOpenRoute(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/cluster.md")
	must(t, err)
	_, section, _ := strings.Cut(string(manual), "### What is open\n")
	section, _, _ = strings.Cut(section, "\n#")
	var named []string
	for _, match := range regexp.MustCompile("`([A-Z]+ /[^`]*)`").FindAllStringSubmatch(section, -1) {
		named = append(named, match[1])
	}
	if !slices.Equal(named, openRoutes) {
		t.Errorf("docs/cluster.md names %q, and %q are open", named, openRoutes)
	}
}

// Two nodes that differ in all but their kind must look the same to a stranger.
func TestOpenRoutesGiveNothingAway(t *testing.T) {
	idle := start(t, func(s *setup) { s.Token = "another" })
	busy := start(t, func(s *setup) {
		s.Token, s.engine.Threads = token, 3
		s.Self = func() protocol.Member { return protocol.Member{ID: "busy", RPC: "busy:1"} }
		s.Workers = func() []protocol.Member { return []protocol.Member{{ID: "a"}, {ID: "b"}} }
	})
	busy.call("POST /v1/sql", "SELECT 1", "Authorization", "Bearer "+token).is(200)
	for _, route := range openRoutes {
		route = strings.ReplaceAll(route, "{name}", "main.js")
		a, b := idle.call(route, ""), busy.call(route, "")
		a.header.Del("Date")
		b.header.Del("Date")
		if a.status != b.status || a.body != b.body || !reflect.DeepEqual(a.header, b.header) || strings.Contains(a.body, string(codeBadToken)) {
			t.Errorf("%s gave %d %v %.200s, and %d %v %.200s", route, a.status, a.header, a.body, b.status, b.header, b.body)
		}
	}
}

func TestAnotherSitesPageIsRefused(t *testing.T) {
	onEachKindOfNode(t, func(s *setup) { s.Hosts = []string{"coordinator"} }, func(t *testing.T, n *node) {
		for _, route := range n.guardedRequests() {
			for _, headers := range [][]string{
				{"Origin", "https://other.example"}, {"Origin", "null"}, {"Origin", "http://127.0.0.1:1"},
				{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"},
				{"Host", "rebound.example", "Origin", "http://rebound.example", "Sec-Fetch-Site", "same-origin"},
				{"Host", "localhost.other.example"}, {"Host", "127.0.0.1.other.example:80"},
			} {
				r := n.call(route, "SELECT 1", headers...)
				if r.refuses(403, sqlerr.Forbidden, ""); r.header.Get("Access-Control-Allow-Origin") != "" {
					t.Errorf("%s gave %v", route, r.header)
				}
			}
		}
		if n.api != nil {
			n.call("GET /v1/queries", "").says("[]\n")
		}
		for _, headers := range [][]string{
			{"Origin", "http://" + n.address, "Sec-Fetch-Site", "same-origin"}, {"Sec-Fetch-Site", "none"},
			{"Host", "LOCALHOST:8080"}, {"Host", "[::1]:8080"}, {"Host", "coordinator:8080"},
		} {
			n.call("GET /v1/node", "", headers...).is(200)
		}
	})
}

func TestStatementsStayInTheAllowedFolders(t *testing.T) {
	n := start(t)
	inside, outside := filepath.Join(n.folder, "t.parquet"), filepath.Join(t.TempDir(), "t.parquet")
	if status := n.await(n.submit("COPY (SELECT 5 AS n) TO '"+inside+"'"), succeeded); status.RowsWritten != 1 {
		t.Errorf("the status is %+v", status)
	}
	n.csv("SELECT * FROM read_parquet('" + inside + "')").says("n\n5\n")
	n.csv("COPY (SELECT 5) TO '"+outside+"'").refuses(403, sqlerr.Forbidden, "--allow-path")
	n.csv("SELECT * FROM read_parquet('"+outside+"')").refuses(403, sqlerr.Forbidden, "--allow-path")
}

func TestACoordinatorIsReadyWhenAWorkerTakesQueries(t *testing.T) {
	var members atomic.Value
	members.Store([]protocol.Member(nil))
	n := start(t, func(s *setup) { s.Workers = func() []protocol.Member { return members.Load().([]protocol.Member) } })
	n.call("GET /v1/workers", "").says("[]\n")
	n.call("GET /healthz", "").is(200)
	n.call("GET /readyz", "").refuses(503, codeNotReady, "no worker")
	members.Store([]protocol.Member{{ID: "a", Draining: true}})
	n.call("GET /readyz", "").is(503)
	members.Store([]protocol.Member{{ID: "b", Reserved: protocol.Budgets{Sort: 7}}, {ID: "a", Draining: true}})
	n.call("GET /readyz", "").is(200)
	if workers := decode[[]workerJSON](n.call("GET /v1/workers", "")); len(workers) != 2 || workers[1].Budgets.Sort != 7 {
		t.Errorf("the workers are %+v", workers)
	}
}

func (r reply) hasLines(lines ...string) {
	r.t.Helper()
	for _, line := range lines {
		if !strings.Contains(r.body, "\n"+line) {
			r.t.Errorf("%s lacks %q", r.route, line)
		}
	}
}

func TestAWorkerShowsItselfAndRunsNoQuery(t *testing.T) {
	n := start(t, func(s *setup) { s.isWorker, s.Ready = true, func() error { return errors.New("draining") } })
	n.call("GET /healthz", "").is(200)
	n.call("GET /readyz", "").refuses(503, codeNotReady, "draining")
	n.call("GET /", "").is(200)
	if self := decode[nodeJSON](n.call("GET /v1/node", "").is(200)); self.Coordinates || self.MemoryLimit != 128<<20 {
		t.Errorf("the node is %+v", self)
	}
	n.csv("SELECT 1").refuses(404, sqlerr.UndefinedObject, "coordinator")
	n.call("GET /metrics", "").is(200).hasLines("weir_memory_limit_bytes 1.34217728e+08\n", "weir_spill_written_bytes_total 0\n",
		`weir_memory_reserved_bytes{budget="bundles"} 0`, `weir_memory_reserved_bytes{budget="broadcast"} 0`,
		`weir_memory_reserved_bytes{budget="cache"} `, `weir_cache_hits_total{kind="range"} 0`, `weir_cache_misses_total{kind="footer"} `,
		`weir_memory_reserved_bytes{budget="sort"} 0`, "weir_exchange_sent_bytes_total 0", "weir_exchange_waits_total 0",
		"process_resident_memory_bytes ")
}

func TestMetricsCountQueries(t *testing.T) {
	n := start(t, func(s *setup) { s.Retries = func() int64 { return 3 } })
	n.csv("SELECT 1")
	n.csv("SELECT 2")
	n.csv("SELECT nothing")
	n.submit("SELECT 1;" + endless)
	eventually(t, "a query runs", func() bool {
		return strings.Contains(n.call("GET /metrics", "").body, `weir_queries{state="running"} 1`)
	})
	n.call("GET /metrics", "").hasLines(`weir_queries_total{state="succeeded"} 2`, `weir_queries_total{state="failed"} 1`,
		`weir_queries_total{state="canceled"} 0`, `weir_queries{state="queued"} 0`,
		"weir_query_duration_seconds_count 3", "weir_query_retries_total 3", "weir_workers 1")
}
