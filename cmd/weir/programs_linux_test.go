package main

import (
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/external/childtest"
)

func init() { childtest.ServeIfAsked() }

func TestThePythonFunctionExample(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("there is no python3")
	}
	examples, err := filepath.Abs("../../examples")
	must(t, err)
	weir(t, "sql", "--format", "csv", "--functions-dir", examples, "-c", `
		CREATE FUNCTION slugify(title text, max_length int) RETURNS text STRICT IMMUTABLE LANGUAGE external AS 'slugify.py';
		SELECT slugify(title, 14) FROM (VALUES ('Crème brûlée: a history'), (NULL)) t(title);
		SELECT slugify('x', 0)`).end(1).prints("slugify\ncreme-brulee-a\n\n").complains("max_length must be positive, not 0 (exit status 0)")
}

func TestAStreamsStatementMayDefineAndCallAFunction(t *testing.T) {
	source := filepath.Join(t.TempDir(), "a.csv")
	must(t, os.WriteFile(source, []byte("s,n\nweir,1\n"), 0o600))
	weir(t, "stream", "--once", "--settle", "0s", "--source", filepath.Dir(source), "--checkpoint", "state", "--format", "csv", "--sql",
		`CREATE FUNCTION f(x text) RETURNS text LANGUAGE external AS 'sed', '-un', 's/^{"x":"/{"result":"a /p; s/^\["end"/["ack"/p'; SELECT f(s) FROM batch`).
		end(0).prints("f\na weir\n")
}

func TestEveryKindOfValueReturnsFromAnIdentityChild(t *testing.T) {
	const rows = `SELECT i, nullif(i % 2 = 0, i % 3 = 0), (i * 1.25)::numeric(30, 2), i / 7.0::float8, date '2020-01-01' + i, timestamptz '2020-01-01' + i * interval '1.5 s',
		i * interval '1 day 1 s', repeat('é"', i::int % 20), i::text::bytea, ARRAY[i, NULL] FROM generate_series(1, 5000) i`
	const columns = "a bigint, b bool, c numeric(30, 2), d float8, e date, f timestamptz, g interval, h text, i bytea, j bigint[]"
	const named = "SELECT * FROM (" + rows + ") v(a, b, c, d, e, f, g, h, i, j)"
	want := weir(t, "sql", "--format", "csv", "-c", named).end(0).stdout.String()
	for _, command := range []string{`'stdbuf', '-oL', 'sed', '-n', '/^{/p; s/^\["end"/["ack"/p'`, "'" + os.Args[0] + "', '" + childtest.IdentityArg + "', protocol => 'arrow'"} {
		weir(t, "sql", "--format", "csv", "-c", "SELECT * FROM transform(("+named+"), "+command+") AS t("+columns+")").end(0).prints(want)
	}
}

func TestNoProgramOutlivesAKilledWeir(t *testing.T) {
	program := childtest.Write(t, childtest.Wedged["leaves a grandchild"])
	p := weir(t, "sql", "-c", "SELECT * FROM transform((SELECT 1), '"+program.Path+"') AS t(x int)")
	must(t, p.Start())
	program.AwaitWedged(t, 1)
	must(t, p.Process.Kill())
	p.end(-1)
	program.AwaitGone(t)
}

// The server runs one query at a time, so the child's query waits for the one that waits for the child.
func TestEveryStopOfAProgramThatCallsItsOwnServerReturns(t *testing.T) {
	dir := t.TempDir()
	program := childtest.WriteIn(t, dir, "f", childtest.Wedged["calls back"])
	s := startServer(t, "serve", "--functions-dir", dir, "--max-running-queries", "1")
	host, port, _ := net.SplitHostPort(s.http)
	const inner = "SELECT count(*) FROM generate_series(1, 2)"
	request := fmt.Sprintf("POST /v1/sql HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s", s.http, clientToken, len(inner), inner)
	script := fmt.Sprintf("SET program_grace = 1; SELECT * FROM transform((SELECT 1), 'f', '%s', '%s', '%s') AS t(x int)", host, port, request)
	for i := range map[bool]int{true: 3, false: 100}[testing.Short()] {
		var query struct{ ID string }
		s.decode("POST", "/v1/queries", script, &query)
		if program.AwaitWedged(t, i+1); i == 0 && (s.metric("weir_programs") != 1 || s.metric("weir_program_memory_bytes") == 0) {
			t.Error("the metrics do not show the child")
		}
		s.call("DELETE", "/v1/queries/"+query.ID, "")
	}
	program.AwaitGone(t)
	s.awaitIdle()
}

var lineitem = flag.String("lineitem", "", "a Parquet file of TPC-H's lineitem for BenchmarkIdentityChild; by default 60 million rows like it are made")

const (
	lineitemColumns = `l_orderkey bigint, l_partkey bigint, l_suppkey bigint, l_linenumber bigint, l_quantity numeric(15, 2), l_extendedprice numeric(15, 2),
		l_discount numeric(15, 2), l_tax numeric(15, 2), l_returnflag text, l_linestatus text, l_shipdate date, l_commitdate date, l_receiptdate date,
		l_shipinstruct text, l_shipmode text, l_comment text`
	likeLineitem = `SELECT i / 4 AS l_orderkey, i * 7919 % 2000000 AS l_partkey, i * 31 % 100000 AS l_suppkey, i % 7 AS l_linenumber,
		(i % 50)::numeric(15, 2) AS l_quantity, (i * 131 % 10000000 * 0.01)::numeric(15, 2) AS l_extendedprice, (i % 11 * 0.01)::numeric(15, 2) AS l_discount,
		(i % 9 * 0.01)::numeric(15, 2) AS l_tax, substr('ANR', i % 3 + 1, 1) AS l_returnflag, substr('OF', i % 2 + 1, 1) AS l_linestatus,
		date '1992-01-01' + i % 2500 AS l_shipdate, date '1992-01-01' + i % 2400 AS l_commitdate, date '1992-01-01' + i % 2300 AS l_receiptdate,
		left('DELIVER IN PERSON', 4 + i % 14) AS l_shipinstruct, left('REG AIR', 3 + i % 5) AS l_shipmode,
		left(i || ' parcels went by the slow road north', 10 + i % 34) AS l_comment FROM generate_series(1, 60000000) i`
)

// BenchmarkIdentityChild reads a table, sends all of its columns through a child and back, and compares that with the same bytes through cat.
func BenchmarkIdentityChild(b *testing.B) {
	table := *lineitem
	if table == "" {
		table = filepath.Join(b.TempDir(), "lineitem.parquet")
		weir(b, "sql", "-c", "COPY ("+likeLineitem+") TO '"+table+"'").end(0)
	}
	for b.Loop() {
		must(b, exec.Command("cat", table).Run()) // the bare pipe reads no disk either
		counts, start := filepath.Join(b.TempDir(), "counts"), time.Now()
		p := weir(b, "sql", "--memory", "256MiB", "--format", "csv", "-c", fmt.Sprintf("SELECT count(*) FROM transform((SELECT * FROM '%s'), '%s', '%s', '%s', protocol => 'arrow') AS t(%s)",
			table, os.Args[0], childtest.IdentityArg, counts, lineitemColumns)).end(0).peaksUnder("256MiB")
		took := time.Since(start)
		written, err := os.ReadFile(counts)
		must(b, err)
		bytes := sumOfNumbers(string(written))
		ratio := throughCat(b, bytes).Seconds() / took.Seconds()
		b.ReportMetric(float64(sumOfNumbers(p.stdout.String())), "rows")
		b.ReportMetric(float64(bytes)/1e6/took.Seconds(), "MB/s")
		b.ReportMetric(float64(p.seenPeak.Load())/(1<<20), "peak-MiB")
		busy := p.ProcessState.UserTime() + p.ProcessState.SystemTime() // the children's too
		b.ReportMetric(busy.Seconds(), "cpu-s")
		if b.ReportMetric(ratio, "of-bare-pipe"); ratio < 1.0/3 {
			b.Errorf("%d bytes took %s and %s of CPU, which is %.2f of a bare pipe's rate", bytes, took, busy, ratio)
		}
	}
}

func sumOfNumbers(text string) (sum int64) {
	for field := range strings.FieldsSeq(text) {
		n, _ := strconv.ParseInt(field, 10, 64) // a heading counts for nothing
		sum += n
	}
	return sum
}

func throughCat(b *testing.B, bytes int64) time.Duration {
	cat := exec.Command("cat")
	in, err := cat.StdinPipe()
	must(b, err)
	out, err := cat.StdoutPipe()
	must(b, err)
	start := time.Now()
	must(b, cat.Start())
	var writer sync.WaitGroup
	writer.Go(func() {
		for block, left := make([]byte, 1<<20), bytes; left > 0; left -= int64(len(block)) {
			_, _ = in.Write(block[:min(left, int64(len(block)))]) // the reader would notice
		}
		_ = in.Close()
	})
	for block, left := make([]byte, 1<<20), bytes; left > 0; left -= int64(len(block)) {
		_, err := io.ReadFull(out, block[:min(left, int64(len(block)))])
		must(b, err)
	}
	writer.Wait()
	must(b, cat.Wait())
	return time.Since(start)
}
