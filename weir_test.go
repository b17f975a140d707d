package weir_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirdb/weir"
)

// endless gives rows for longer than any test waits.
const endless = "SELECT n FROM generate_series(1, 1000000000000000) t(n)"

// open returns an engine whose Close, at the end of the test, must find that nothing has leaked.
func open(t *testing.T, memory int64) *weir.Engine {
	engine, err := weir.Open(weir.Options{MemoryLimit: memory, Threads: 3, SpillDir: t.TempDir()})
	must(t, err)
	t.Cleanup(func() { must(t, engine.Close()) })
	return engine
}

// answer returns a query's values, row by row and separated by spaces, or its error as text.
func answer(engine *weir.Engine, query string, args ...any) string {
	rows, err := engine.Query(context.Background(), query, args...)
	if err != nil {
		return err.Error()
	}
	defer rows.Release()
	var values []string
	for rows.Next() {
		batch := rows.RecordBatch()
		for i := range int(batch.NumRows()) {
			for _, column := range batch.Columns() {
				values = append(values, column.ValueStr(i))
			}
		}
	}
	if err := rows.Err(); err != nil {
		return err.Error()
	}
	return strings.Join(values, " ")
}

func wantAnswer(t *testing.T, engine *weir.Engine, want, query string, args ...any) {
	t.Helper()
	if got := answer(engine, query, args...); got != want {
		t.Errorf("%s with %v gave %q, want %q", query, args, got, want)
	}
}

func wantCode(t *testing.T, err error, code string) {
	t.Helper()
	if failure, ok := errors.AsType[*weir.Error](err); !ok || failure.Code != code {
		t.Errorf("got %#v, want a *weir.Error with code %s", err, code)
	}
}

func query(t *testing.T, engine *weir.Engine, text string) array.RecordReader {
	t.Helper()
	rows, err := engine.Query(t.Context(), text)
	must(t, err)
	t.Cleanup(rows.Release)
	return rows
}

func drain(rows array.RecordReader) (count int64, err error) {
	for rows.Next() {
		count += rows.RecordBatch().NumRows()
	}
	return count, rows.Err()
}

func TestArguments(t *testing.T) {
	type label string
	engine, seven := open(t, roomy), 7
	for _, test := range []struct {
		arg  any
		want string
	}{
		{nil, "(null)"}, {(*int)(nil), "(null)"}, {[]byte(nil), "(null)"}, {sql.NullInt64{}, "(null)"},
		{true, "true"}, {-1, "-1"}, {int8(-8), "-8"}, {int16(16), "16"}, {int32(32), "32"}, {uint8(255), "255"},
		{int64(math.MinInt64), "-9223372036854775808"}, {uint64(math.MaxUint64), "18446744073709551615"},
		{float32(0.1), "0.1"}, {0.1, "0.1"}, {&seven, "7"}, {label("x"), "x"}, {sql.NullString{String: "y", Valid: true}, "y"},
		{"'); DROP VIEW v; --", "'); DROP VIEW v; --"}, {[]byte{0, 255}, `\x00ff`},
		{time.Date(2024, 2, 29, 12, 0, 0, 0, time.FixedZone("", 3600)), "2024-02-29 11:00:00+00"},
		{90 * time.Minute, "01:30:00"}, {arrow.Date32(1), "1970-01-02"}, {arrow.MonthDayNanoInterval{Months: 1, Days: 2}, "1 mon 2 days"},
	} {
		wantAnswer(t, engine, test.want, "SELECT $1::text", test.arg)
	}
	wantAnswer(t, engine, "true 3", "SELECT DATE '2024-01-02' > $1, $more + 1", "2024-01-01", sql.Named("more", 2))
	for _, arg := range []any{[]any{1, true}, struct{}{}, "\xff", time.Unix(1<<60, 0), arrow.Date32(-1 << 31)} {
		_, err := engine.Query(t.Context(), "SELECT $1", arg)
		wantCode(t, err, "22023")
	}
	_, err := engine.Query(t.Context(), "SELECT $2", 1)
	wantCode(t, err, "42P02")
}

func TestAnEmptyResultHasItsSchema(t *testing.T) {
	rows := query(t, open(t, roomy), "SELECT 1.50 AS price, 'a' AS name, now() AS at WHERE false")
	var got []string
	for _, field := range rows.Schema().Fields() {
		got = append(got, fmt.Sprint(field.Name, " ", field.Type))
	}
	if count, err := drain(rows); count != 0 || err != nil || strings.Join(got, "; ") != "price decimal(3, 2); name utf8; at timestamp[us, tz=UTC]" {
		t.Errorf("got %d rows of %q, %v", count, got, err)
	}
}

func TestExecRunsAScriptUpToItsFirstFailure(t *testing.T) {
	engine, path := open(t, roomy), filepath.Join(t.TempDir(), "a.parquet")
	written, err := engine.Exec(t.Context(), "CREATE TEMP VIEW v AS SELECT * FROM generate_series(1, 5); COPY (SELECT * FROM v) TO $1;", path)
	if written != 5 || err != nil {
		t.Errorf("wrote %d rows, %v", written, err)
	}
	wantAnswer(t, engine, "5", "SELECT count(*) FROM read_parquet($1)", path)

	const script = "SELECT 'é';\n-- nothing\nSELECT 'é'; SELECT nothing; DROP VIEW v"
	_, err = engine.Exec(t.Context(), script)
	if failure, ok := errors.AsType[*weir.Error](err); !ok || failure.Position != strings.LastIndex(script, "nothing")+1 {
		t.Errorf("got %#v, want the position in the script", err)
	}
	wantAnswer(t, engine, "5", "SELECT count(*) FROM v")
}

func TestAFailureAfterTheFirstBatchIsReported(t *testing.T) {
	_, err := drain(query(t, open(t, roomy), "SELECT 1 / (1000000 - n) FROM generate_series(1, 2000000) t(n)"))
	wantCode(t, err, "22012")
}

func TestCancelEndsAQuery(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(50*time.Millisecond, cancel)
	_, err := open(t, tight).Exec(ctx, endless+" ORDER BY n DESC")
	if wantCode(t, err, "57014"); !errors.Is(err, context.Canceled) {
		t.Errorf("%v does not hold the context's error", err)
	}
}

func TestCloseEndsQueriesAndKeepsBatches(t *testing.T) {
	engine := open(t, roomy)
	unread := query(t, engine, "SELECT 'a string that is not short, ' || n FROM generate_series(1, 1000000000000) t(n)")
	if !unread.Next() {
		t.Fatal(unread.Err())
	}
	kept := unread.RecordBatch().Column(0)
	busy, ended := query(t, engine, endless), make(chan error)
	go func() {
		_, err := drain(busy)
		ended <- err
	}()
	must(t, engine.Close())
	wantCode(t, <-ended, "57014")
	_, err := drain(unread)
	wantCode(t, err, "57014")
	if got := kept.ValueStr(0); got != "a string that is not short, 1" {
		t.Errorf("a kept batch now holds %q", got)
	}
	wantAnswer(t, engine, "the session is closed", "SELECT 1")
}

// The table is larger than the pool, and comes from a query on the same engine.
func TestARegisteredTableSpillsAndOutlivesItsName(t *testing.T) {
	const count = 500_000
	engine := open(t, tight)
	source := query(t, engine, fmt.Sprintf("SELECT n, repeat('x', 60) || n AS s FROM generate_series(1, %d) t(n) ORDER BY n DESC", count))
	must(t, engine.Register(t.Context(), "big", source))
	wantAnswer(t, engine, fmt.Sprint(count, " 66"), "SELECT count(DISTINCT n), max(length(s)) FROM big")

	started := query(t, engine, "SELECT a.n FROM big a JOIN big b USING (s)")
	must(t, engine.Register(t.Context(), "big", query(t, engine, "SELECT 1 AS n")))
	wantAnswer(t, engine, "1", "SELECT * FROM big")
	must(t, engine.Unregister("big"))
	if got, err := drain(started); got != count || err != nil {
		t.Errorf("a query that had started gave %d rows, %v", got, err)
	}
	_, err := engine.Query(t.Context(), "SELECT * FROM big")
	wantCode(t, err, "42P01")
	wantCode(t, engine.Unregister("big"), "42P01")
}

type panickingReader struct{ array.RecordReader }

func (panickingReader) Next() bool { panic("broken reader") }

func TestAFailedRegisterKeepsTheOldTable(t *testing.T) {
	engine := open(t, roomy)
	must(t, engine.Register(t.Context(), "t", query(t, engine, "SELECT 1")))
	unions, err := array.NewRecordReader(arrow.NewSchema([]arrow.Field{{Name: "l", Type: arrow.SparseUnionOf([]arrow.Field{{Name: "n", Type: arrow.Null}}, []int8{0})}}, nil), nil)
	must(t, err)
	wantCode(t, engine.Register(t.Context(), "t", unions), "0A000")
	wantCode(t, engine.Register(t.Context(), "t", query(t, engine, "SELECT 1 / (90000 - n) FROM generate_series(1, 99999) t(n)")), "58030")
	wantCode(t, engine.Register(t.Context(), "t", panickingReader{query(t, engine, "SELECT 2")}), "XX000")
	wantCode(t, engine.Register(t.Context(), "t", nil), "22023")
	_, err = engine.Exec(t.Context(), "CREATE TEMP VIEW v AS SELECT 1; CREATE TEMP VIEW t AS SELECT 2")
	wantCode(t, err, "42P07")
	wantCode(t, engine.Register(t.Context(), "v", query(t, engine, "SELECT 3")), "42P07")
	wantAnswer(t, engine, "1", "SELECT * FROM t")
}

func TestConcurrentUseOfATightEngine(t *testing.T) {
	engine := open(t, tight)
	var group sync.WaitGroup
	for id := range 8 {
		group.Go(func() {
			for round := range 3 {
				groups := 20_000*id + round + 1
				wantAnswer(t, engine, "", fmt.Sprintf("CREATE OR REPLACE TEMP VIEW v%d AS SELECT DISTINCT n %% %d FROM generate_series(1, 150000) t(n)", id, groups))
				wantAnswer(t, engine, fmt.Sprint(groups), fmt.Sprintf("SELECT count(*) FROM v%d", id))
				wantAnswer(t, engine, "", "SET threads = 2")
				rows, err := engine.Query(t.Context(), "SELECT * FROM generate_series(1, 5000)")
				if err == nil {
					err = engine.Register(t.Context(), "shared", rows)
					rows.Release()
				}
				if err != nil {
					t.Error(err)
				}
				wantAnswer(t, engine, "5000", "SELECT count(*) FROM shared")
			}
		})
	}
	group.Wait()
}

func TestOpenLeavesTheRuntimeAlone(t *testing.T) {
	before := debug.SetMemoryLimit(-1)
	wantAnswer(t, open(t, tight), "1", "SELECT 1")
	if after := debug.SetMemoryLimit(-1); after != before {
		t.Errorf("the soft memory limit went from %d to %d", before, after)
	}
}

func TestOpenRefusesBadOptions(t *testing.T) {
	for _, options := range []weir.Options{{MemoryLimit: -1}, {Threads: -1}, {Threads: 1 << 20}, {SpillLimit: -1}} {
		_, err := weir.Open(options)
		wantCode(t, err, "22023")
	}
}

// A program that looks things up while it walks a result must not wait for itself.
func TestQueriesRunWhileOthersAreUnread(t *testing.T) {
	engine := open(t, tight)
	var unread []array.RecordReader
	for range 3 {
		rows := query(t, engine, "SELECT n, repeat('x', 20) || n FROM generate_series(1, 100000) t(n) ORDER BY 2 DESC")
		unread = append(unread, rows)
		wantAnswer(t, engine, "50000", "SELECT count(DISTINCT n / 2) FROM generate_series(0, 99999) t(n)")
	}
	for _, rows := range unread {
		if count, err := drain(rows); count != 100_000 || err != nil {
			t.Errorf("got %d rows, %v", count, err)
		}
	}
}
