package main

import (
	"bufio"
	"crypto/tls"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weirdb/weir/coordinator"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/server/httpapi"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/worker"
)

// serveHere starts a server in the test's process, and returns its address and its worker.
func serveHere(t *testing.T, config httpapi.Config) (string, *worker.Worker) {
	w, err := worker.New(worker.Config{MemoryLimit: 256 << 20, Threads: 2, SpillDir: t.TempDir(), FS: storage.Local{}})
	must(t, err)
	config.Worker, config.Coordinator, config.Workers = w, coordinator.NewCluster(w, coordinator.Cluster{Works: true}), func() []protocol.Member { return nil }
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	server := httpapi.New(config)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		server.Shutdown(t.Context())
		must(t, w.Close())
	})
	return listener.Addr().String(), w
}

// awaitMetric waits until the server's metrics have a line.
func awaitMetric(t *testing.T, address, line string) {
	t.Helper()
	for deadline := time.Now().Add(hang); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		response, err := http.Get("http://" + address + "/metrics")
		must(t, err)
		metrics, err := io.ReadAll(response.Body)
		must(t, err)
		must(t, response.Body.Close())
		if strings.Contains(string(metrics), "\n"+line+"\n") {
			return
		}
	}
	t.Fatalf("the metrics never had %s", line)
}

func TestAServerGivesWhatEmbeddedDoes(t *testing.T) {
	address, _ := serveHere(t, httpapi.Config{})
	for script, status := range map[string]int{
		"CREATE TEMP VIEW v AS SELECT $1 + 1 AS n, :s AS s, NULL AS z, '' AS e; SET threads = 1; SELECT * FROM v; SHOW threads": 0,
		"SELECT n, '<é>' FROM generate_series(1, 50000) t(n); SELECT 1 WHERE false":                                             0,
		"SELECT 1 AS a;\n\nSELECT '日本',\n\t'語', nime FROM (SELECT 1 AS name) t;\nSELECT 2;":                                     1,
		"\nSELECT 1 / n FROM generate_series(0, 1) t(n)":                                                                        1,
		"SET statement_timeout = 50; SELECT max(n) FROM (" + endless + ") s":                                                    1,
		"SELECT 'a\xffb'": 1, "SELECT 'open": 1, `{"sql": "SELECT 1"}`: 1, "": 0,
	} {
		for _, format := range []string{"table", "csv", "json", "jsonl"} {
			args := []string{"sql", "--format", format, "--param", "1=41", "--param", "s=a='; SELECT 1 --", "--spill-dir", "."}
			embedded := weir(t, args...).input(script).end(status)
			remote := weir(t, args[:len(args)-2]...).with("WEIR_SERVER=" + address).input(script).end(status).prints(embedded.stdout.String())
			if _, got, _ := strings.Cut(embedded.stderr.String(), "error"); strings.TrimPrefix(remote.stderr.String(), "error") != got {
				t.Errorf("the server's error is\n%s\nand embedded's\n%s", &remote.stderr, &embedded.stderr)
			}
		}
	}
	awaitMetric(t, address, "weir_sessions 0")
}

func TestCtrlCCancelsOnTheServer(t *testing.T) {
	address, w := serveHere(t, httpapi.Config{})
	p := weir(t, "sql", "--server", address, "-c", "SELECT max(n) FROM ("+endless+") s")
	must(t, p.Start())
	for deadline := time.Now().Add(hang); w.Pool().Reserved() == 0 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	must(t, p.Process.Signal(syscall.SIGINT))
	p.end(1).complains("signal received")
	awaitMetric(t, address, `weir_queries_total{state="canceled"} 1`)
	awaitMetric(t, address, "weir_sessions 0")
}

func TestAClientObeysItsPipe(t *testing.T) {
	address, _ := serveHere(t, httpapi.Config{})
	for _, status := range []int{0, 1} {
		p := weir(t, "sql", "--server", address, "-c", "SELECT * FROM generate_series(1, 200000); SELECT nothing")
		_, out := p.startPiped()
		_, err := bufio.NewReader(out).ReadString('\n')
		if must(t, err); status == 1 {
			must(t, p.Process.Signal(syscall.SIGINT))
			p.end(1).complains("signal received")
		} else if must(t, out.Close()); p.end(0).stderr.Len() > 0 {
			t.Errorf("it complained: %s", &p.stderr)
		}
	}
	awaitMetric(t, address, "weir_sessions 0")
}

func TestAClientUsesItsTokenAndItsAuthority(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // of a certificate for 127.0.0.1
	lender.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), 0o600))
	address, _ := serveHere(t, httpapi.Config{Token: "sesame", TLS: &tls.Config{Certificates: lender.TLS.Certificates}})
	client := func(args ...string) *process {
		return weir(t, append([]string{"sql", "--format", "csv", "-c", "SELECT 1 AS n", "--server", "https://" + address}, args...)...)
	}
	client("--tls-ca", authority, "--token", "sesame", "--memory", "1GiB").end(0).prints("n\n1\n").complains("--memory has no effect")
	client().with("WEIR_TLS_CA="+authority, "WEIR_TOKEN=sesame").end(0).prints("n\n1\n")
	for _, p := range []*process{
		client("--tls-ca", authority, "--token", "sesame2").end(1).complains("token is missing or wrong"),
		client("--token", "sesame").end(1).complains("--tls-ca"),
		client("--tls-ca", binary).end(2).complains("no PEM certificate"),
		client("--server", "http://"+address).end(1).complains("https://"),
		client("--server", "https://user:sesame@"+address).end(2).complains("--server"),
	} {
		if strings.Contains(p.stderr.String(), "sesame") {
			t.Errorf("it showed the token: %s", &p.stderr)
		}
	}
}
