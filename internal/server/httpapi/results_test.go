package httpapi

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/weirdb/weir/internal/format/text"
	"github.com/weirdb/weir/internal/progress"
	"github.com/weirdb/weir/internal/sqlerr"
)

const hugeInterval = "SELECT interval '100000000 hours' AS i"

// embedded returns what the engine prints without a server.
func (n *node) embedded(query, format string) string {
	session := n.config.Coordinator.NewSession()
	defer session.Close()
	result, err := session.Run(n.t.Context(), query, nil)
	must(n.t, err)
	var out bytes.Buffer
	writer, err := text.NewWriter(&out, format, result.Columns, text.Options{Header: true})
	must(n.t, err)
	must(n.t, result.Each(writer.Write))
	must(n.t, writer.Close())
	return out.String()
}

func TestEveryFormatIsWhatEmbeddedPrints(t *testing.T) {
	if testing.Short() {
		t.Skip("too slow under the race detector")
	}
	n := start(t)
	for _, query := range []string{
		`SELECT n, nullif(n % 3, 0)::smallint AS a, n::int AS b, n % 2 = 0 AS c, (n / 7.0)::real AS d, 'NaN'::float8 AS e,
			(n / 8.0)::numeric(10,3) AS f, n::numeric(38,2) * 1000000000000000000 AS g, nullif(repeat('é"', (n % 20)::int), 'é"') AS h,
			'\x00ff'::bytea AS i, date '2024-01-01' + n::int AS j, timestamp '2024-01-01 01:02:03.5' AS k,
			timestamptz '2024-01-01 00:00+02' AS l, interval '1 month 2 days 3 seconds' AS m, NULL AS o, 1 AS n
			FROM generate_series(1, 5000) t(n)`,
		"SELECT n, repeat('ab', (n % 3 * 400000)::int) AS s FROM generate_series(1, 6) t(n)",
		"SELECT 1 AS n WHERE false", "SHOW ALL", "EXPLAIN SELECT 1", hugeInterval,
	} {
		results := n.keep(query)
		for _, format := range []string{"csv", "json", "jsonl", "table"} {
			want := n.embedded(query, format)
			n.call("POST /v1/sql?format="+format, query).says(want)
			n.call("GET "+results+"?format="+format, "").says(want)
		}
	}
}

func TestArrowIsAnIPCStream(t *testing.T) {
	n := start(t)
	for query, rows := range map[string]int64{large: 30000, large + " WHERE false": 0} {
		for _, r := range []reply{n.call("POST /v1/sql?format=arrow", query), n.call("GET "+n.keep(query)+"?format=arrow", "")} {
			reader, err := ipc.NewReader(strings.NewReader(r.is(200).body))
			must(t, err)
			var seen int64
			for reader.Next() {
				batch := reader.RecordBatch()
				for i, number := range batch.Column(0).(*array.Int32).Int32Values() {
					if seen++; int64(number) != seen || len(batch.Column(1).(*array.String).Value(i)) != 1000 {
						t.Fatalf("row %d is wrong", seen)
					}
				}
			}
			if must(t, reader.Err()); seen != rows || reader.Schema().Field(1).Name != "s" {
				t.Errorf("read %d rows of %s, want %d", seen, reader.Schema(), rows)
			}
		}
	}
	n.call("GET "+n.keep(hugeInterval)+"?format=arrow", "").refuses(400, sqlerr.OutOfRange, "cast it to text")
}

func TestALateFailureIsAnErrorStatus(t *testing.T) {
	n := start(t)
	const query = "SELECT n, 1 / (500000 - n) FROM generate_series(1, 500000) t(n)"
	n.csv(query).refuses(400, sqlerr.DivisionByZero, "")
	n.await(n.submit(query), failed)
	n.awaitEmptyDisk()
}

func TestADownloadThatFailsHalfwayIsBrokenOff(t *testing.T) {
	n := start(t)
	results := n.keep("SELECT CASE WHEN n = 300000 THEN interval '100000000 hours' END FROM generate_series(1, 300000) t(n)")
	if _, err := io.Copy(io.Discard, n.begin("GET "+results+"?format=arrow", "")); err == nil {
		t.Error("it ended as if it were whole")
	}
}

func TestResultsCountAgainstTheSpillLimit(t *testing.T) {
	n := start(t, func(s *setup) { s.engine.SpillLimit = 4 << 20 })
	n.csv(large).refuses(503, sqlerr.DiskFull, "--spill-limit")
	n.call("POST /v1/sql?format=arrow", large).refuses(503, sqlerr.DiskFull, "--spill-limit")
	if p := n.await(n.submit(large), failed).Error; p.Code != sqlerr.DiskFull {
		t.Errorf("the error is %+v", p)
	}
	n.awaitEmptyDisk()
}

func TestAStalledDownloadHoldsNoPoolMemoryAndOutlivesItsResult(t *testing.T) {
	n := start(t, func(s *setup) { s.engine.MemoryLimit, s.downloads = 84<<20, 1 }) // the pool is smaller than the result
	results, want := n.keep(large), n.embedded(large, "csv")
	stalled := []io.Reader{n.begin("POST /v1/sql?format=csv", large), n.begin("GET "+results+"?format=csv", "")}
	n.awaitIdle()
	n.call("GET "+results, "").refuses(429, codeBusy, "downloaded")
	n.call("DELETE "+results, "").is(204)
	for _, body := range stalled {
		if got, err := io.ReadAll(body); err != nil || string(got) != want {
			t.Errorf("read %d bytes that differ from the %d wanted, %v", len(got), len(want), err)
		}
	}
	n.awaitEmptyDisk()
}

func TestAClientThatStopsReadingIsDropped(t *testing.T) {
	n := start(t, func(s *setup) { s.stallTime = 100 * time.Millisecond })
	body := n.begin("POST /v1/sql", large)
	n.awaitEmptyDisk()
	if _, err := io.Copy(io.Discard, body); err == nil {
		t.Error("the answer ended as if it were whole")
	}
}

func TestResultsExpire(t *testing.T) {
	n := start(t, func(s *setup) { s.history.Time, s.sweepTime = time.Millisecond, time.Millisecond })
	path := n.submit("SELECT 1")
	eventually(t, "the query expired", func() bool { return n.call("GET "+path+"/results", "").status == 404 })
	n.awaitEmptyDisk()
}

func TestHistoryDropsItsOldest(t *testing.T) {
	for _, limit := range []progress.Bound{{Queries: 3, Bytes: 1 << 20}, {Queries: 100, Bytes: 5000}} {
		n := start(t, func(s *setup) { s.history.Kept, s.history.Others = limit, limit })
		first, last := n.keep("SELECT 1"), ""
		for range 10 {
			last = n.keep("SELECT 2 AS n")
		}
		for range 10 {
			n.csv("SELECT 3").is(200)
		}
		n.call("GET "+first, "").is(404)
		n.call("GET "+last+"?format=csv", "").says("n\n2\n")
		if kept := len(decode[[]statusJSON](n.call("GET /v1/queries", ""))); kept > 12 {
			t.Errorf("%d queries are kept under %+v", kept, limit)
		}
	}
}
