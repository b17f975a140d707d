package oracle

import (
	"flag"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/weirdb/weir/internal/server/pgwire"
	"github.com/weirdb/weir/internal/slt"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/testcluster"
	"github.com/weirdb/weir/internal/testtool"
	"github.com/weirdb/weir/worker"
)

var everyNth = flag.Int("sqllogictest-every", 60, "run one in this many of sqllogictest's queries; 1 runs them all")

// Every record that PostgreSQL passes, weir must pass.
func TestSqllogictest(t *testing.T) {
	paths := testtool.DataFiles(t, "sqllogictest/*.test")
	postgres := startPostgres(t)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			text, err := os.ReadFile(path)
			must(t, err)
			records, err := slt.ParseSQLite(filepath.Base(path), string(text), "postgresql")
			must(t, err)
			must(t, postgres.run("DROP SCHEMA public CASCADE; CREATE SCHEMA public").err)
			runRecords(t, records, postgres, serveWeir(t))
		})
	}
}

func runRecords(t *testing.T, records []slt.Record, postgres, weir *client) {
	check := func(record slt.Record, c *client) error {
		a := c.run(record.SQL)
		return record.Check(len(a.kinds), a.rows, a.err)
	}
	var passed, failed, bothFailed int
	for i, record := range records {
		if record.IsQuery() && i%*everyNth != 0 {
			continue
		}
		err := check(record, weir)
		if !record.IsQuery() {
			must(t, check(record, postgres))
		}
		switch {
		case err == nil:
			passed++
		case record.IsQuery() && check(record, postgres) != nil:
			bothFailed++
		default:
			if failed++; failed <= *mostFailures {
				t.Errorf("%s:\n%s\n%v", record.Place, record.SQL, err)
			}
		}
	}
	t.Logf("%d records pass, %d fail, and %d more fail in PostgreSQL too", passed, failed, bothFailed)
	if bothFailed > passed/20 {
		t.Error("PostgreSQL fails so many records that they must be misread")
	}
}

// serveWeir starts an engine with an empty warehouse, and connects to it over PostgreSQL's wire.
func serveWeir(t *testing.T) *client {
	cluster := testcluster.New(t, 0, worker.Config{MemoryLimit: roomy, Threads: 2, SpillDir: t.TempDir(), FS: storage.Local{}})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	server, served := pgwire.New(pgwire.Config{Worker: cluster.Home, Coordinator: cluster.Coordinator}), make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	t.Cleanup(func() {
		server.Shutdown(t.Context())
		must(t, <-served)
	})
	c, err := connect(t, fmt.Sprintf("host=127.0.0.1 port=%d user=oracle dbname=weir", listener.Addr().(*net.TCPAddr).Port))
	must(t, err)
	return c
}
