package main

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	varint "encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/klauspost/compress/zstd"
)

// An outsized is a script, and a regular expression for its rows or its refusal.
type outsized struct{ name, script, want string }

// copies joins n copies of a text, in which # stands for the copy's number from 1.
func copies(n int, text, separator string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = strings.ReplaceAll(text, "#", strconv.Itoa(i+1))
	}
	return strings.Join(parts, separator)
}

// startBoundedServer serves a folder over HTTP and PostgreSQL's protocol.
func startBoundedServer(t *testing.T) (s *server, dir string) {
	dir = t.TempDir()
	s = startServer(t, "serve", "--memory=256MiB", "--threads=2", "--pg=127.0.0.1:0", "--allow-path", dir, "--warehouse", filepath.Join(dir, "tables"))
	return s, dir
}

func (s *server) wantUnharmed() {
	s.expect(outsized{"the next query", "SELECT 6 * 7", "\n42\n"})
	s.wantPeakUnderLimit()
}

func (s *server) address(port string) string {
	return regexp.MustCompile(" " + port + `=(\S+)`).FindStringSubmatch(s.log.String())[1]
}

func (s *server) connectToPostgres() *pgconn.PgConn {
	conn, err := s.dialPostgres(s.t.Context(), "sslmode=disable")
	must(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close(s.t.Context()) })
	return conn
}

// expect may be called from any goroutine.
func (s *server) expect(cases ...outsized) {
	for _, c := range cases {
		if _, got, err := s.send("POST", "/v1/sql?format=csv", c.script); err != nil || !regexp.MustCompile(c.want).MatchString(got) {
			s.t.Errorf("%s: got %.300q, %v; want %s", c.name, got, err, c.want)
		}
	}
}

const (
	hundredRows = "WITH t AS (SELECT n AS a, n % 7 AS b, n::text AS s FROM generate_series(1, 100) g(n)) "
	countWhere  = hundredRows + "SELECT count(*) FROM t WHERE "
)

func TestLargeStatementsThatUsersBringAreAnswered(t *testing.T) {
	s, _ := startBoundedServer(t)
	defer s.wantUnharmed()
	s.expect(
		outsized{"insert", "CREATE TABLE x (a int PRIMARY KEY, b text, c numeric(9, 2), d date, e text); INSERT INTO x VALUES " +
			copies(10_000, "(#, 'row #', #.5, '2020-01-01', gen_random_uuid())", ",") + "; SELECT sum(a), count(DISTINCT e) FROM x", "\n50005000,10000\n"},
		outsized{"values", "SELECT count(*), sum(a), max(b), sum(c) FROM (VALUES " + copies(90_000, "(#, 'row #', #.5)", ",") + ") v(a, b, c)", "\n90000,4050045000,row 9999,4050090000.0\n"},
		outsized{"ids", countWhere + "a * 1000 IN (" + copies(200_000, "#", ",") + ")", "\n100\n"},
		outsized{"pairs", countWhere + "(a, b) IN (" + copies(20_000, "(#, #)", ",") + ")", "\n6\n"},
		outsized{"or", countWhere + copies(1000, "a = # AND s ~ '^#$' AND b = 0", " OR "), "\n14\n"},
		outsized{"unions", hundredRows + "SELECT count(*) FROM (" + copies(500, "SELECT a FROM t WHERE a = #", " UNION ALL ") + ") u", "\n100\n"},
		outsized{"columns", hundredRows + "SELECT " + copies(2000, "a + #", ",") + " FROM t ORDER BY a", ",2099,2100\n$"},
	)
}

func oversizedStatements() []outsized {
	const deep, tooSmall = "too deeply nested", "limit is too small for .*raise --memory"
	return []outsized{
		{"terms", "SELECT 1" + strings.Repeat("+1", 200_000), deep},
		{"brackets", "SELECT " + strings.Repeat("(", 50_000) + "1" + strings.Repeat(")", 50_000), deep},
		{"unions", copies(50_000, "SELECT 1", " UNION "), deep},
		{"casts", "SELECT 1" + strings.Repeat("::int", 100_000), deep},
		{"rows", "VALUES " + copies(1_000_000, "(#)", ","), "statement is too long"},
		{"ids", "SELECT 1 IN (" + copies(490_000, "#", ",") + ")", tooSmall},
		{"comments", "SELECT 1 " + strings.Repeat("/*", 1_000_000) + strings.Repeat("*/", 1_000_000), "too long a run"},
		{"patterns", countWhere + copies(5000, "s ~ '(a|b){900}#'", " OR "), tooSmall},
		{"cube", hundredRows + "SELECT " + copies(600, "sum(a + #)", ",") + " FROM t GROUP BY CUBE (" + copies(12, "a + #", ",") + ")", tooSmall + "|too complex"},
	}
}

func TestOversizedStatementsAreRefused(t *testing.T) {
	s, _ := startBoundedServer(t)
	defer s.wantUnharmed()
	s.expect(oversizedStatements()...)
	s.expect(outsized{"parameter", fmt.Sprintf(`{"sql": "SELECT %s FROM generate_series(1, 2) g(a)", "params": ["%s"]}`,
		copies(5000, "$1 || a", ","), strings.Repeat("x", 1<<20)), "too small for the plan"})

	conn := s.connectToPostgres()
	for _, c := range oversizedStatements()[:7] {
		if _, err := conn.Exec(t.Context(), c.script).ReadAll(); err == nil || !regexp.MustCompile(strings.Split(c.want, ".*")[0]).MatchString(err.Error()) {
			t.Errorf("%s over PostgreSQL's protocol: got %.300v", c.name, err)
		}
	}
}

func TestHugeValuesAreRefused(t *testing.T) {
	const long, slow, xs = "longer than the 1GiB", "takes too long on one value", "repeat('x', n * 10000000)"
	const collected = "aggregate for one group takes more than .*raise --memory"
	s, _ := startBoundedServer(t)
	defer s.wantUnharmed()
	for _, c := range [][2]string{
		{"repeat('x', n * 2000000000)", long},
		{"lpad('x', n * 900000000)", "out of memory.*raise --memory"},
		{"replace(" + xs + ", 'x', " + xs + ")", long},
		{"format('%2000000000s', n)", long},
		{"array_fill(" + xs + ", ARRAY[1000])", long},
		{"('[' || repeat('1e16000,', n * 100000) || '1]')::jsonb", long},
		{"to_char(n, " + xs + ")", "longer than the 32768 allowed"},
		{`'a' ~* repeat('[B-\x{1e942}]', n * 2400)`, "too complex"},
		{xs + " LIKE '%' || repeat('x_', 10000) || 'y%'", slow},
		{"(SELECT a @> a FROM (SELECT jsonb_agg(i) AS a FROM generate_series(1, 200000) i) l)", slow},
		{"normalize(repeat('\ufdfa', n * 10000000), NFKD)", slow},
		{"(SELECT string_agg(repeat('x', 1000) || i, ',') FROM generate_series(1, 2000000000) i)", collected},
		// Only the two threads together collect more than the pool.
		{"(SELECT string_agg(repeat('x', 1000) || i, ',') FROM generate_series(1, 250000) i)", collected},
		{"(SELECT max(cardinality(a)) FROM (SELECT array_agg(repeat('x', 1000) || i) AS a FROM generate_series(1, 2000000000) i GROUP BY i > 9) l)", collected},
		{"(SELECT max(length(a)) FROM (SELECT string_agg(repeat('x', 10000000) || i, '') OVER (ORDER BY i) AS a FROM generate_series(1, 30) i) l)", "out of memory"},
	} {
		s.expect(outsized{c[0], "SELECT " + c[0] + " FROM generate_series(1, 1) g(n)", c[1]})
	}
}

func compressed[W io.WriteCloser](t *testing.T, open func(io.Writer) (W, error), plain []byte) []byte {
	var out bytes.Buffer
	w, err := open(&out)
	must(t, err)
	_, err = w.Write(plain)
	must(t, errors.Join(err, w.Close()))
	return out.Bytes()
}

func zstandard(w io.Writer) (*zstd.Encoder, error) { return zstd.NewWriter(w) }

func TestFilesThatExpandToNothingAreRefused(t *testing.T) {
	s, dir := startBoundedServer(t)
	defer s.wantUnharmed()
	for _, c := range []struct{ name, start, filler, options string }{
		{"lines.csv", "a,b\n1,2\n", "\n", ""},
		{"headless.csv", "", "\r\n", ""},
		{"comments.csv", "a,b\n1,2\n", "# nothing\n", ", comment => '#'"},
		{"spaces.json", `[{"a": 1},`, " ", ""},
		{"ignored.json", "{\"a\": 1}\n", "x", ", ignore_errors => true"},
	} {
		path := filepath.Join(dir, c.name+".zst")
		count := func(frames int) string {
			filler := compressed(t, zstandard, bytes.Repeat([]byte(c.filler), 4<<20/len(c.filler)))
			must(t, os.WriteFile(path, append(compressed(t, zstandard, []byte(c.start)), bytes.Repeat(filler, frames)...), 0o600))
			return fmt.Sprintf("SELECT count(*) FROM read_%s('%s'%s)", filepath.Ext(c.name)[1:], path, c.options)
		}
		s.expect(outsized{c.name, count(1024), "of blank or skipped text"})
		if c.options != "" {
			s.expect(outsized{"a short " + c.name, count(2), "\n1\n"})
		}
	}
}

func TestColumnarBombsAreRefused(t *testing.T) {
	s, dir := startBoundedServer(t)
	defer s.wantUnharmed()
	for _, format := range []string{"parquet", "arrow"} {
		path := filepath.Join(dir, "bomb."+format)
		weir(t, "sql", "--memory=2GiB", "--threads=1", "-c",
			"COPY (SELECT repeat('x', n * 220000000) AS a FROM generate_series(1, 1) g(n)) TO '"+path+"' (COMPRESSION zstd)").end(0)
		s.expect(outsized{format, "SELECT md5(a) FROM '" + path + "'", "--memory"})
	}
}

func gzipped(w io.Writer) (*gzip.Writer, error) { return gzip.NewWriterLevel(w, gzip.BestSpeed) }

func TestCompressionBombsAreRefused(t *testing.T) {
	s, dir := startBoundedServer(t)
	defer s.wantUnharmed()
	// Both codecs read on through streams that follow one another, so each bomb is 4 GiB.
	xs := bytes.Repeat([]byte("x"), 4<<20)
	for suffix, compress := range map[string]func([]byte) []byte{
		"gz":  func(plain []byte) []byte { return compressed(t, gzipped, plain) },
		"zst": func(plain []byte) []byte { return compressed(t, zstandard, plain) },
	} {
		for format, start := range map[string]string{"csv": "a\n", "json": `{"a": "`} {
			path := filepath.Join(dir, "bomb."+format+"."+suffix)
			must(t, os.WriteFile(path, append(compress([]byte(start)), bytes.Repeat(compress(xs), 1024)...), 0o600))
			s.expect(outsized{path, "SELECT count(*) FROM '" + path + "'", "longer than|out of memory"})
		}
	}

	deflated := compressed(t, func(w io.Writer) (*flate.Writer, error) { return flate.NewWriter(w, flate.BestSpeed) }, make([]byte, 60<<20))
	text := func(s string) []byte { return append(varint.AppendVarint(nil, int64(len(s))), s...) }
	marker := make([]byte, 16)
	for i, c := range []struct{ files, want string }{{"snap-*.avro", "a block expands to"}, {"[^s]*.avro", "a block expands to"}, {"*.metadata.json", "out of memory|has more than"}} {
		// Another process writes the table, so that the server has none of it in its cache.
		name := "bomb" + strconv.Itoa(i)
		weir(t, "sql", "--warehouse", filepath.Join(dir, "tables"), "-c", "CREATE TABLE "+name+" AS SELECT 1 AS a").end(0)
		paths, _ := filepath.Glob(filepath.Join(dir, "tables", name+"*", "metadata", c.files))
		for _, path := range paths {
			bomb := bytes.Repeat(compressed(t, gzipped, xs), 1024)
			if whole, _ := os.ReadFile(path); strings.HasSuffix(path, ".avro") { // its own header, with a codec, and one block
				header := whole[:bytes.Index(whole, whole[len(whole)-len(marker):])-1]
				bomb = slices.Concat(header, []byte{2}, text("avro.codec"), text("deflate"), []byte{0}, marker, []byte{2}, text(string(deflated)), marker)
			}
			must(t, os.WriteFile(path, bomb, 0o600))
		}
		s.expect(outsized{c.files, "SELECT * FROM " + name, c.want})
	}
}

// pour sends start and then filler without end, or nothing more if filler is empty, until the server answers or hangs up.
func pour(t *testing.T, address, start, filler string) (answer string) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Error(err)
		return ""
	}
	var writing sync.WaitGroup
	defer writing.Wait()
	defer func() { _ = conn.Close() }()
	writing.Go(func() {
		chunk := strings.Repeat(filler, 4096)
		for _, err := io.WriteString(conn, start); err == nil && filler != ""; {
			_, err = io.WriteString(conn, chunk)
		}
	})
	_ = conn.SetReadDeadline(time.Now().Add(hang))
	got, err := io.ReadAll(conn)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("%.60q: the server never hung up", start)
	}
	return string(got)
}

const postSQL = "POST /v1/sql HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer " + clientToken + "\r\n"

func TestEndlessRequestsAreCutOffAllAtOnce(t *testing.T) {
	s, _ := startBoundedServer(t)
	defer s.wantUnharmed()
	var clients sync.WaitGroup
	for _, c := range []struct{ port, start, filler, want string }{
		{"http", "GET /", "a", "431"},
		{"http", postSQL, "A: b\r\n", "431"},
		{"http", postSQL + "Transfer-Encoding: chunked\r\n\r\n", "10\r\n                \r\n", "413|429"},
		{"http", postSQL + "Connection: close\r\nContent-Length: 99999999999\r\n\r\n", " ", "413"},
		{"http", postSQL + "Connection: close\r\nContent-Encoding: gzip\r\nContent-Length: 1\r\n\r\nx", "", "cannot be compressed"},
		{"pg", "\x7f\xff\xff\xff", "a", "not a PostgreSQL startup message"},
		{"rpc", "", "\xff", ""},
		{"gossip", "\x0a\x01\x00\x00\x00", "a", ""},
	} {
		for range 3 {
			clients.Go(func() { // a reset may overtake the answer
				if got := pour(t, s.address(c.port), c.start, c.filler); got != "" && !regexp.MustCompile(c.want).MatchString(got) {
					t.Errorf("%.60q: got %.200q, want %s", c.start, got, c.want)
				}
			})
		}
	}
	clients.Wait()

	s.answer("CREATE TABLE lines (a text)")
	if _, err := s.connectToPostgres().CopyFrom(t.Context(), endlessLine{}, "COPY lines FROM STDIN"); err == nil || !regexp.MustCompile("longer than|may take|at most").MatchString(err.Error()) {
		t.Errorf("an endless line: got %v", err)
	}
}

type endlessLine struct{}

func (endlessLine) Read(p []byte) (int, error) {
	return copy(p, bytes.Repeat([]byte("x"), len(p))), nil
}

func TestStalledConnectionsLockNobodyOut(t *testing.T) {
	s, _ := startBoundedServer(t)
	defer s.wantUnharmed()
	for _, c := range []struct {
		port, start string
		count       int
	}{{"http", postSQL + "Content-Length: 1000\r\n\r\nSELECT", 512}, {"pg", "\x00", 80}, {"rpc", "", 80}, {"gossip", "", 80}} {
		for range c.count {
			conn, err := net.Dial("tcp", s.address(c.port))
			must(t, err)
			t.Cleanup(func() { _ = conn.Close() })
			_, _ = io.WriteString(conn, c.start) // the server may have hung up
		}
	}
	s.await("a request gets through", func() bool { _, err := s.try("SELECT 1"); return err == nil })
	_, err := s.connectToPostgres().Exec(t.Context(), "SELECT 1").ReadAll()
	must(t, err)
}

func TestLargePlansAtOnceStayInsideTheLimit(t *testing.T) {
	s, _ := startBoundedServer(t)
	defer s.wantUnharmed()
	var clients sync.WaitGroup
	for range 4 {
		clients.Go(func() {
			s.expect(outsized{"or", countWhere + copies(5000, "a = # AND b = #", " OR "), "\n6\n|out of memory|memory is full"})
		})
	}
	clients.Wait()
}

// Only WHERE turns a long list of rows into a join, so the select list has the reference.
func TestALongListOfRowsMeansWhatAShortOneDoes(t *testing.T) {
	const pairs = "(SELECT a, date '2020-01-01' + b AS b FROM (VALUES (1), (2), (3), (NULL)) x(a), (VALUES (0), (1), (NULL)) y(b)) t"
	s, _ := startBoundedServer(t)
	defer s.wantUnharmed()
	for _, first := range []string{"(1, '2020-01-01')", "(1, '2020-01-01'), (2, NULL)", "(NULL, '2020-01-02')", "(1.5, '2020-01-01'), (a, '2020-01-02')"} {
		list := "(" + first + ", " + copies(300, "(10#, '2021-01-01')", ",") + ")"
		for _, test := range []string{"(a, b) IN " + list, "(a, b) NOT IN " + list, "NOT (a, b) IN " + list + " OR a = 3", "((a, b) IN " + list + ") IS NULL"} {
			want := s.answer("SELECT string_agg(concat(a, '/', b), ' ' ORDER BY a, b) FILTER (WHERE passes) FROM (SELECT *, " + test + " AS passes FROM " + pairs + ") u")
			if got := s.answer("SELECT string_agg(concat(a, '/', b), ' ' ORDER BY a, b) FROM " + pairs + " WHERE " + test); got != want {
				t.Errorf("%.70s: got %q, want %q", test, got, want)
			}
		}
	}
}
