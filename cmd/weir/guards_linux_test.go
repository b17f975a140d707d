package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weirdb/weir/internal/external/childtest"
	"github.com/weirdb/weir/internal/server/httpapi"
	"github.com/weirdb/weir/internal/transport"
)

// listeningPorts returns the process's TCP listeners and UDP sockets, each as in "tcp 8080", sorted.
func (s *server) listeningPorts() (ports []string) {
	sockets := map[string]bool{}
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", s.Process.Pid))
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor)
		sockets[target] = true
	}
	for table, waiting := range map[string]string{"tcp": "0A", "tcp6": "0A", "udp": "07", "udp6": "07"} {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/%s", s.Process.Pid, table)) // a kernel may lack IPv6
		for line := range strings.Lines(string(text)) {
			if fields := strings.Fields(line); len(fields) > 9 && fields[3] == waiting && sockets["socket:["+fields[9]+"]"] {
				port, err := strconv.ParseUint(portOf(fields[1]), 16, 16)
				must(s.t, err)
				ports = append(ports, fmt.Sprint(table[:3], " ", port))
			}
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports) // the kernel may repeat a line while sockets come and go
}

func portOf(address string) string { return address[strings.LastIndexByte(address, ':')+1:] }

// The packages try each guard in depth. This shows that a process puts one on every port that it opens.
func TestEveryPortOfANodeHasItsGuard(t *testing.T) {
	t.Parallel()
	c := &cluster{server: startServer(t, "coordinator", "--pg", "127.0.0.1:0")}
	w := c.addWorker()
	c.awaitWorkers(w)
	pg := servingPostgres.FindStringSubmatch(c.log.String())[1]
	for s, coordinates := range map[*server]bool{c.server: true, w: false} {
		rpc := regexp.MustCompile(`msg=listening .* rpc=(\S+)`).FindStringSubmatch(s.log.String())[1]
		guarded := []string{"tcp " + portOf(s.http), "tcp " + portOf(rpc), "tcp " + portOf(s.gossip), "udp " + portOf(s.gossip)}
		if coordinates {
			guarded = append(guarded, "tcp "+portOf(pg))
		}
		slices.Sort(guarded)
		s.await(fmt.Sprintf("it listens on just %q", guarded), func() bool { return slices.Equal(s.listeningPorts(), guarded) })
		for _, wrong := range []string{"", secretOf(t)} {
			s.wantTokenAsked(httpapi.Routes(coordinates), wrong)
		}
		for secret, admitted := range map[string]bool{"": false, clientToken: false, secretOf(t): true} {
			dialer := transport.NewFlightDialer(transport.Security{Secret: secret})
			if _, err := dialer.Dial(t.Context(), rpc); (err == nil) != admitted {
				t.Errorf("RPC with the secret %q gave %v", secret, err)
			}
			dialer.Close()
		}
	}
	if _, err := pgconn.Connect(t.Context(), "postgres://ann:wrong@"+pg+"/any?sslmode=disable"); err == nil || !strings.Contains(err.Error(), "28P01") {
		t.Errorf("a wrong password gave %v", err)
	}
	for _, secret := range []string{"", clientToken} {
		c.addWorker("--secret="+secret, "--join", w.gossip).awaitLog("do not have the same --secret")
	}
	c.awaitWorkers(w)
}

func (s *server) wantTokenAsked(routes []string, token string) {
	for _, route := range routes {
		method, path, _ := strings.Cut(route, " ")
		request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader("SELECT 1"))
		must(s.t, err)
		if token != "" {
			request.Header.Set("Authorization", "Bearer "+token)
		}
		response, err := s.client.Do(request)
		must(s.t, err)
		must(s.t, response.Body.Close())
		isOpen := path == "/healthz" || path == "/readyz" || path == "/assets/{name}"
		if (response.StatusCode == http.StatusUnauthorized) == isOpen {
			s.t.Errorf("%s with the token %q gave %s", route, token, response.Status)
		}
	}
}

func TestNoProgramViewOrReportIsGivenASecret(t *testing.T) {
	t.Parallel()
	const catalogToken, bucketKey = "the-catalogs-token", "the-buckets-key"
	functions := t.TempDir()
	program := childtest.WriteIn(t, functions, "show", `{ env; echo "arguments: $*"; } >"$0.seen"`)
	s := startServerWith(t, []string{"WEIR_CATALOG_TOKEN=" + catalogToken, "AWS_SECRET_ACCESS_KEY=" + bucketKey, "FUNCTION_NOTE=passed"},
		"serve", "--functions-dir", functions, "--log-level", "debug")
	_, shown := s.call("POST", "/v1/sql", `SELECT * FROM transform((SELECT 1), 'show', '$WEIR_TOKEN', '; *') AS t(n int)`)
	seen, err := os.ReadFile(program.Path + ".seen")
	if must(t, err); !strings.Contains(string(seen), "FUNCTION_NOTE=passed\n") || !strings.Contains(string(seen), "arguments: $WEIR_TOKEN ; *\n") {
		t.Errorf("the program saw\n%s", seen)
	}
	shown += string(seen) + s.answer("SHOW ALL")
	views := strings.Fields(s.answer("SELECT nspname || '.' || relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"))[1:]
	if !slices.Contains(views, "system.settings") {
		t.Errorf("the views are %q", views)
	}
	for _, view := range views {
		shown += s.answer("SELECT * FROM " + view)
	}
	for _, route := range httpapi.Routes(true) {
		if path, reads := strings.CutPrefix(route, "GET "); reads {
			_, answer := s.call("GET", path, "")
			shown += answer
		}
	}
	s.drain()
	for _, secret := range []string{clientToken, nodeSecret, catalogToken, bucketKey} {
		if strings.Contains(shown+s.log.String(), secret) {
			t.Errorf("%q was given away", secret)
		}
	}
}
