package table_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"
	icecatalog "github.com/apache/iceberg-go/catalog"
	iceio "github.com/apache/iceberg-go/io"
	icetable "github.com/apache/iceberg-go/table"

	"github.com/weirdb/weir"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage/s3/s3test"
	"github.com/weirdb/weir/internal/table"
	"github.com/weirdb/weir/internal/table/resttest"
)

// These tests use the whole engine. They are here so that only one test binary links iceberg-go's scanner.

type engine struct {
	*weir.Engine
	t *testing.T
}

func start(t *testing.T, warehouse, catalog string) engine {
	e, err := weir.Open(weir.Options{MemoryLimit: 256 << 20, Threads: 2, SpillDir: t.TempDir(), Warehouse: warehouse, Catalog: catalog})
	table.Must(t, err)
	t.Cleanup(func() { table.Must(t, e.Close()) })
	return engine{e, t}
}

func (e engine) run(script string) {
	e.t.Helper()
	_, err := e.Exec(e.t.Context(), script)
	table.Must(e.t, err)
}

func (e engine) rows(query string) (rows []string) {
	e.t.Helper()
	reader, err := e.Query(e.t.Context(), query)
	table.Must(e.t, err)
	defer reader.Release()
	for reader.Next() {
		rows = append(rows, lines(reader.RecordBatch())...)
	}
	table.Must(e.t, reader.Err())
	return slices.Sorted(slices.Values(rows))
}

func (e engine) want(query string, want ...string) {
	e.t.Helper()
	if got := e.rows(query); !slices.Equal(got, want) {
		e.t.Errorf("%s gave %q, want %q", query, got, want)
	}
}

func (e engine) refuses(statement, text string) {
	e.t.Helper()
	_, err := e.Exec(e.t.Context(), statement)
	if known, ok := errors.AsType[*weir.Error](err); !ok || known.Code != string(sqlerr.Unsupported) || !strings.Contains(err.Error(), text) {
		e.t.Errorf("%s gave %v, want a refusal of %s", statement, err, text)
	}
}

func lines(batch arrow.RecordBatch) (rows []string) {
	for i := range int(batch.NumRows()) {
		var values []string
		for _, column := range batch.Columns() {
			values = append(values, column.ValueStr(i))
		}
		rows = append(rows, strings.Join(values, "|"))
	}
	return rows
}

// agreesWithIceberg compares all of table t with what iceberg-go's scanner finds.
func (e engine) agreesWithIceberg(t *icetable.Table) {
	e.t.Helper()
	_, batches, err := t.Scan().ToArrowRecords(context.Background())
	table.Must(e.t, err)
	var rows []string
	for batch, err := range batches {
		table.Must(e.t, err)
		rows = append(rows, lines(batch)...)
		batch.Release()
	}
	e.want("SELECT * FROM t", slices.Sorted(slices.Values(rows))...)
}

// history leaves the rows of historyRows, behind deletes and a change of columns.
var history = []string{
	"CREATE TABLE t (k bigint PRIMARY KEY, v text, spare int); INSERT INTO t SELECT n, 'first', n FROM generate_series(1, 5) g(n)",
	"REPLACE INTO t VALUES (2, 'replaced'), (6, 'new')",
	"DELETE FROM t WHERE k IN (1, 6); UPDATE t SET k = k + 10 WHERE k = 5",
	"ALTER TABLE t DROP COLUMN spare; ALTER TABLE t RENAME COLUMN v TO w; ALTER TABLE t ADD COLUMN n int",
	"MERGE INTO t USING (VALUES (3), (7)) s(k) ON t.k = s.k WHEN MATCHED THEN UPDATE SET n = 1 WHEN NOT MATCHED THEN INSERT VALUES (s.k, 'merged', 2)",
}

var historyRows = []string{"15|first|(null)", "2|replaced|(null)", "3|first|1", "4|first|(null)", "7|merged|2"}

// goesOn checks a table that has been through history, and that it can be written and kept up.
func (e engine) goesOn() {
	e.t.Helper()
	e.want("SELECT * FROM t", historyRows...)
	e.run("DELETE FROM t WHERE k > 3; REPLACE INTO t VALUES (2, 'again', 0)")
	e.want("SELECT * FROM t", "2|again|0", "3|first|1")
	e.run("VACUUM FULL t; VACUUM t")
	e.want("SELECT * FROM t", "2|again|0", "3|first|1")
}

func TestIcebergGoReadsWhatStatementsWrote(t *testing.T) {
	warehouse := t.TempDir()
	e := start(t, warehouse, "")
	compacting := strings.Repeat("UPDATE t SET n = n WHERE k = 3;", 10)
	for _, script := range append(history, compacting) {
		e.run(script)
		e.agreesWithIceberg(table.LoadWithIceberg(t, warehouse, "t"))
	}
	e.goesOn()
	e.agreesWithIceberg(table.LoadWithIceberg(t, warehouse, "t"))
	e.run("TRUNCATE t")
	e.agreesWithIceberg(table.LoadWithIceberg(t, warehouse, "t"))
}

func TestIcebergGoReadsEveryType(t *testing.T) {
	warehouse := t.TempDir()
	e := start(t, warehouse, "")
	e.run(`CREATE TABLE t AS SELECT n::int AS k, n % 2 = 0 AS b, n::real / 4 AS r, n::float8 / 8 AS f, (n * 1.25)::decimal(9, 2) AS small,
			(-n * 1.25)::decimal(30, 2) AS wide, date '2020-01-01' + n::int AS d, timestamp '2020-01-01 01:02:03.5' AS ts,
			timestamptz '2020-01-01 01:02:03+02' AS tz, time '01:02:03' AS clock, 'bytes'::bytea AS raw, ARRAY[n, NULL] AS list,
			('{"a": ' || n::text || ', "b": ["x", null]}')::struct(a int, b text[]) AS pair, '{"x": 1}'::map(text, int) AS counts
		FROM generate_series(1, 3000) g(n);
		INSERT INTO t (k) VALUES (0); DELETE FROM t WHERE k % 100 <> 0; UPDATE t SET list = NULL WHERE k = 100`)
	e.want("SELECT count(*) FROM t", "31")
	e.agreesWithIceberg(table.LoadWithIceberg(t, warehouse, "t"))
}

func TestStatementsReadAndChangeWhatIcebergGoWrote(t *testing.T) {
	warehouse := t.TempDir()
	foreign := table.CreateWithIceberg(t, warehouse, icecatalog.WithProperties(iceberg.Properties{"write.delete.mode": "merge-on-read"}))
	foreign = table.AppendWithIceberg(t, foreign, `[{"k":1,"v":"a"},{"k":2,"v":"b"},{"k":3,"v":"c"}]`)
	_, err := foreign.Delete(t.Context(), iceberg.EqualTo(iceberg.Reference("k"), int64(2)), nil)
	table.Must(t, err)
	e := start(t, warehouse, "")
	e.want("SELECT * FROM t", "1|a", "3|c")
	e.run("INSERT INTO t VALUES (2, 'd'), (3, 'e') ON CONFLICT (k) DO UPDATE SET v = t.v || excluded.v")
	e.want("SELECT * FROM t", "1|a", "2|d", "3|ce")
	e.agreesWithIceberg(table.LoadWithIceberg(t, warehouse, "t"))

	foreign = table.LoadWithIceberg(t, warehouse, "t")
	equality, err := iceberg.NewDataFileBuilder(foreign.Spec(), iceberg.EntryContentEqDeletes, "/absent", iceberg.ParquetFile, nil, nil, nil, 1, 100)
	table.Must(t, err)
	table.AddWithIceberg(t, foreign, nil, []iceberg.DataFile{equality.EqualityFieldIDs([]int{1}).Build()})
	e.refuses("SELECT * FROM t", "equality deletes")
	e.refuses("DELETE FROM t", "equality deletes")
}

func TestAThousandPartitionsAreReadIn256MiB(t *testing.T) {
	if testing.Short() {
		t.Skip("iceberg-go takes seconds to write them")
	}
	t.Parallel()
	warehouse := t.TempDir()
	var rows []string
	for k := range 2000 {
		rows = append(rows, fmt.Sprintf(`{"k":%d,"v":"part %d"}`, k, k%1000))
	}
	_, partitioned := table.ByValue()
	table.AppendWithIceberg(t, table.CreateWithIceberg(t, warehouse, partitioned), "["+strings.Join(rows, ",")+"]")
	e := start(t, warehouse, "")
	e.want("SELECT count(*), sum(k)::bigint, count(DISTINCT v) FROM t", "2000|1999000|1000")
	e.want("SELECT k FROM t WHERE v = 'part 7'", "1007", "7")
	if plan := strings.Join(e.rows("EXPLAIN SELECT k FROM t WHERE v = 'part 7'"), "\n"); !strings.Contains(plan, " 1 of 1000 files") {
		t.Errorf("the plan is\n%s", plan)
	}
	e.refuses("INSERT INTO t VALUES (-1, 'new')", "partitioned")
}

func TestAMovedWarehouseCanBeWritten(t *testing.T) {
	warehouse, moved := t.TempDir()+"/first", t.TempDir()+"/moved"
	e := start(t, warehouse, "")
	e.run(strings.Join(history, ";"))
	table.Must(t, e.Close())
	table.Must(t, os.Rename(warehouse, moved))
	e = start(t, moved, "")
	e.run(strings.Repeat("UPDATE t SET n = n WHERE k = 3;", 10))
	e.goesOn()
	if _, err := os.Stat(warehouse); err == nil {
		t.Error("the first folder was made again")
	}
}

func TestStatementsUseARESTCatalog(t *testing.T) {
	server, warehouse := resttest.Start(t), t.TempDir()
	start(t, warehouse, server.URL).run(strings.Join(history, ";"))
	e, m := start(t, warehouse, server.URL), server.Metadata("t")
	e.agreesWithIceberg(icetable.New([]string{"t"}, m, "", iceio.LoadFSFunc(nil, m.Location()), nil))
	e.goesOn()
	if e.run("DROP TABLE t"); server.Metadata("t") != nil {
		t.Error("the catalog still has the table")
	}
}

// A bucket has no locks, so here writers conflict, and run their statements again.
func TestEnginesShareAWarehouseInABucket(t *testing.T) {
	s3test.Start(t)
	warehouse, catalog := s3test.URL+"/warehouse", "sqlite:"+t.TempDir()+"/catalog.db"
	engines := []engine{start(t, warehouse, catalog), start(t, warehouse, catalog)}
	engines[0].run(strings.Join(history, ";"))
	engines[1].goesOn()
	var writers sync.WaitGroup
	for _, e := range slices.Repeat(engines, 2) {
		writers.Go(func() {
			script := "INSERT INTO t VALUES (9, '', 1) ON CONFLICT (k) DO UPDATE SET n = t.n + 1; REPLACE INTO t VALUES (10, '', 0);"
			if _, err := e.Exec(t.Context(), strings.Repeat(script, 4)); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	engines[0].want("SELECT k, n FROM t WHERE k > 8", "10|0", "9|16")
}
