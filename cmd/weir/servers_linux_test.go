package main

import (
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/memberlist"
)

func TestServeRunsQueriesAloneAndOnlyOnAllowedFiles(t *testing.T) {
	t.Parallel()
	allowed, warehouse, other := t.TempDir(), filepath.Join(t.TempDir(), "new"), t.TempDir()
	s := startServer(t, "serve", "--allow-path", t.TempDir(), "--allow-path", allowed, "--warehouse", warehouse)
	weir(t, "health", "--ready", "--http", s.url).end(0)
	if _, err := os.Stat(warehouse); err == nil {
		t.Error("the warehouse was made before the first write")
	}
	s.call("POST", "/v1/sql", "CREATE TABLE t (n int)")
	for dir, permitted := range map[string]bool{allowed: true, warehouse: true, other: false} {
		path := "'" + dir + "/t.parquet'"
		_, got := s.call("POST", "/v1/sql?format=csv", "COPY (SELECT 7 AS n) TO "+path+"; SELECT n FROM read_parquet("+path+")")
		if permitted != (got == "n\n7\n") {
			t.Errorf("in %s: %s", dir, got)
		}
	}
	wantEmpty(t, other)
	s.wantPeakUnderLimit()
	s.drain()
	weir(t, "health", "--http", s.http).end(1).complains("does not answer")
}

func TestResultsAreKeptForTheStatedTime(t *testing.T) {
	t.Parallel()
	s := startServer(t, "serve", "--keep-results=100ms")
	var query queryStatus
	s.decode("POST", "/v1/queries", "SELECT 1", &query)
	s.await("the query is forgotten", func() bool {
		status, _ := s.call("GET", "/v1/queries/"+query.ID, "")
		return status == http.StatusNotFound
	})
}

func TestADrainingServerFinishesItsQueries(t *testing.T) {
	t.Parallel()
	s := startServer(t, "serve")
	client := weir(t, "sql", "--server", s.url, "--format=csv", "-c", spilling).with("WEIR_TOKEN=" + clientToken)
	must(t, client.Start())
	openSpillFile(t, s.Process.Pid, s.spill)
	s.signal(syscall.SIGTERM)
	client.end(0).endsWith(spillingAnswer)
	s.end(0)
}

// writeCertificate writes the one that httptest has for 127.0.0.1, and returns a client that trusts it.
func writeCertificate(t *testing.T) (cert, key string, client *http.Client) {
	source := httptest.NewTLSServer(nil)
	source.Close()
	private, err := x509.MarshalPKCS8PrivateKey(source.TLS.Certificates[0].PrivateKey)
	must(t, err)
	cert, key = filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	must(t, os.WriteFile(cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: source.Certificate().Raw}), 0o600))
	must(t, os.WriteFile(key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	return cert, key, source.Client()
}

func TestAClusterWithTLS(t *testing.T) {
	t.Parallel()
	cert, key, client := writeCertificate(t)
	rpc := []string{"--rpc-tls-cert", cert, "--rpc-tls-key", key, "--rpc-tls-ca", cert}
	c := &cluster{server: startServer(t, append([]string{"coordinator", "--http-tls-cert", cert, "--http-tls-key", key}, rpc...)...)}
	c.url, c.client = "https://"+c.http, client
	c.awaitWorkers(c.addWorker(rpc...), c.addWorker(rpc...))
	c.wantAnswer(c.submit("off", c.members[0]), false)
	weir(t, "health", "--ready", "--http", c.http, "--http-tls-cert", cert).end(0)
	weir(t, "health", "--http", c.http).end(1)
	c.wantCleanEnd(c.members...)
}

func TestAWorkerWithAnotherSecretIsRefused(t *testing.T) {
	c := startCluster(t, 0)
	w := c.addWorker("--secret", secretOf(t)+"!")
	w.awaitLog("do not have the same --secret")
	c.awaitLog("do not have the same --secret")
	c.awaitWorkers()
	weir(t, "health", "--ready", "--http", c.http).end(1).complains("no worker")
	w.drain()
}

// laterBuild is the gossip of a node with protocol version 9999.
type laterBuild struct{ memberlist.Delegate }

func (laterBuild) NodeMeta(int) []byte             { return []byte{0, 0, 9999 >> 8, 9999 & 0xff} }
func (laterBuild) LocalState(bool) []byte          { return nil }
func (laterBuild) GetBroadcasts(int, int) [][]byte { return nil }

func startLaterBuild(t *testing.T) *memberlist.Memberlist {
	config := memberlist.DefaultLocalConfig()
	config.BindAddr, config.BindPort, config.Delegate, config.LogOutput = "127.0.0.1", 0, laterBuild{}, io.Discard
	later, err := memberlist.Create(config)
	must(t, err)
	t.Cleanup(func() { _ = later.Shutdown() })
	return later
}

// The two nodes meet different peers, since a shared one would tell the coordinator of the worker.
func TestANodeOfAnotherVersionIsRefused(t *testing.T) {
	t.Parallel()
	startServer(t, "worker", "--secret=", "--join", startLaterBuild(t).LocalNode().Address()).awaitLog("the peer speaks protocol version 9999")
	c := startServer(t, "coordinator", "--secret=")
	_, err := startLaterBuild(t).Join([]string{c.gossip})
	must(t, err)
	c.awaitLog("the peer speaks protocol version 9999")
	c.awaitWorkers()
}

// Each run also names a certificate that is missing. That is found before anything is bound, so
// no mistake in the checks can make this test listen off loopback.
func TestAServersWrongUsage(t *testing.T) {
	t.Parallel()
	const pastTheChecks = "missing.pem"
	for args, want := range map[string]string{
		"serve --http 0.0.0.0:0":                               "needs --token",
		"coordinator --http :0 --secret hunter2":               "needs --token",
		"coordinator --gossip [::]:0 --token hunter2":          "needs --secret",
		"worker --join 127.0.0.1:1 --rpc 0.0.0.0:0":            "needs --secret",
		"serve --rpc 0.0.0.0:0 --secret -hunter2":              "needs --advertise",
		"serve --http 0.0.0.0:0 --token hunter2":               pastTheChecks,
		"serve --gossip :0 --secret hunter2 --advertise node":  pastTheChecks,
		"serve --http :0 --rpc :0 --advertise node --insecure": pastTheChecks,
		"serve --http :0 --insecure=false":                     "needs --token",
		"serve --pg 0.0.0.0:0":                                 "--pg 0.0.0.0:0 is not on loopback, so it needs --token",
		"serve --pg-tls-cert cert.pem":                         "need --pg",
		"serve --advertise node:80":                            "without a port",
		"serve --advertise 0.0.0.0":                            "one host",
		"serve --http 8080":                                    "HOST:PORT",
		"serve --rpc 127.0.0.1:65536":                          "HOST:PORT",
		"worker":                                               "needs --join",
		"worker --join coordinator":                            "HOST:PORT",
		"serve --max-running-queries 0":                        "above zero",
		"serve --drain-timeout 30":                             "such as 30s",
		"serve --log-level loud":                               "--log-level",
		"serve --log-format xml":                               "--log-format",
	} {
		status := 2
		if want == pastTheChecks {
			status = 1
		}
		p := weir(t, strings.Fields(args)...).with("WEIR_RPC_TLS_CERT=missing.pem", "WEIR_RPC_TLS_KEY=missing.pem", "WEIR_INSECURE=").end(status).complains(want)
		if strings.Contains(p.stderr.String(), "hunter2") {
			t.Errorf("%s: the secret is in %q", args, &p.stderr)
		}
	}
	if help := weir(t, "serve", "--help").with("WEIR_SECRET=hunter2", "WEIR_TOKEN=hunter2").end(0).stdout.String(); strings.Contains(help, "hunter2") {
		t.Error("the secret is in the help")
	}
}

func TestAServerThatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	taken := startServer(t, "serve")
	fails := func(want string, flags ...string) {
		weir(t, append([]string{"serve"}, flags...)...).with("WEIR_HTTP=127.0.0.1:0", "WEIR_GOSSIP=127.0.0.1:0", "WEIR_ALLOW_PATH=.:.").end(1).complains(want)
	}
	fails("--http: listen", "--http", taken.http)
	fails("cannot gossip on "+taken.gossip, "--gossip", taken.gossip)
	fails("--allow-path", "--allow-path", "missing")
	fails("raise --memory to 96MiB", "--memory", "10MiB")
	fails("--http-tls-key", "--http-tls-cert", "cert.pem")
}
