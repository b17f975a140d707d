package coordinator_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirdb/weir/internal/progress"
	"github.com/weirdb/weir/internal/testcluster"
)

// The feed has each of feedKeys keys twice, and half of them are stored.
const (
	feedKeys   = 60_000
	createWide = "CREATE TABLE t (k bigint PRIMARY KEY, n bigint, note text)"
	fillWide   = "INSERT INTO t SELECT 2 * n, -1, 'stored' FROM generate_series(0, 59999) g(n)"
	feed       = "SELECT n % 60000 AS k, n, repeat(md5(n::text), 10) AS note FROM generate_series(0, 119999) g(n)"
	// tally counts the rows that are as they were stored, the feed's first for their key, and its last.
	tally = `SELECT count(*), count(DISTINCT k), count(*) FILTER (WHERE n = -1), count(*) FILTER (WHERE n = k), count(*) FILTER (WHERE n = k + 60000)
		FROM t WHERE n = -1 OR note = repeat(md5(n::text), 10)`
	lastWon  = "90000|90000|30000|0|60000\n"
	firstWon = "90000|90000|60000|30000|0\n"
)

var spilledDedupJoin = regexp.MustCompile(`DedupJoin.*spilled=[1-9]`)

func TestALargeReplaceSpillsOnlyWhenMemoryIsTight(t *testing.T) {
	t.Parallel()
	for pool, spills := range map[int64]bool{24 << 20: true, 1 << 30: false} {
		c := newClient(t, 0, pool, 2, createWide, fillWide)
		if plan := c.answer("EXPLAIN ANALYZE REPLACE INTO t " + feed); spilledDedupJoin.MatchString(plan) != spills {
			t.Errorf("with a pool of %d:\n%s", pool, plan)
		}
		c.want(tally, lastWon)
	}
}

func TestAClusterCapturesInBothForms(t *testing.T) {
	t.Parallel()
	c := newClient(t, 3, 96<<20, 2, createWide, fillWide)
	for _, test := range []struct {
		rows       int
		broadcasts bool
	}{{100, true}, {feedKeys, false}} {
		upsert := fmt.Sprintf(`INSERT INTO t SELECT 2 * n, n, repeat(md5(n::text), 10) FROM generate_series(0, %d) g(n)
			ON CONFLICT (k) DO UPDATE SET n = t.n + t.k + 1, note = left(t.note || excluded.note, 6)`, test.rows-1)
		if plan := c.answer("EXPLAIN ANALYZE " + upsert); strings.Contains(plan, "DedupJoin capture") != test.broadcasts {
			t.Errorf("for %d rows:\n%s", test.rows, plan)
		}
	}
	c.want("SELECT count(*), count(*) FILTER (WHERE note = 'stored' AND n = CASE WHEN k < 200 THEN 2 * k + 1 ELSE k END) FROM t", "60000|60000\n")
}

func (c client) registerFeed() {
	schema := arrow.NewSchema([]arrow.Field{{Name: "n", Type: arrow.PrimitiveTypes.Int64}}, nil)
	builder := array.NewRecordBuilder(arrowmemory.DefaultAllocator, schema)
	var batches []arrow.RecordBatch
	for n := range int64(2 * feedKeys) {
		if builder.Field(0).(*array.Int64Builder).Append(n); n%5000 == 4999 {
			batches = append(batches, builder.NewRecordBatch())
		}
	}
	records, err := array.NewRecordReader(schema, batches)
	if err == nil {
		err = c.session.Register(c.t.Context(), "registered", records)
	}
	if err != nil {
		c.t.Fatal(err)
	}
}

func TestFirstAndLastDoNotDependOnThreadsOrWorkers(t *testing.T) {
	t.Parallel()
	dir, writer := t.TempDir(), newClient(t, 0, 128<<20, 2)
	for file := range 3 {
		for _, extension := range []string{"parquet", "csv"} {
			writer.answer(fmt.Sprintf("COPY (SELECT n FROM generate_series(%d, %d) g(n)) TO '%s/%d.%s'", file*40_000, file*40_000+39_999, dir, file, extension))
		}
	}
	for _, shape := range []struct{ workers, threads int }{{0, 4}, {3, 2}} {
		if testing.Short() && shape.workers > 0 {
			break
		}
		c := newClient(t, shape.workers, 48<<20, shape.threads, createPairs)
		sources := []string{"'" + dir + "/*.parquet'", "'" + dir + "/*.csv'"}
		if shape.workers == 0 { // only the library registers tables
			c.registerFeed()
			sources, c.keepsTables = append(sources, "registered"), true
		}
		for _, source := range sources {
			// The values are in no order, so that only a row's place can decide.
			rows := " t SELECT n % 7001, n * 7919 % 120011 FROM " + source
			winners := "SELECT count(*) FROM t JOIN (SELECT n %% 7001 k, %s(n) place FROM generate_series(0, 119999) g(n) GROUP BY 1) w USING (k) WHERE n = place * 7919 %% 120011"
			c.answer("INSERT INTO" + rows + " ON CONFLICT DO NOTHING")
			c.want(fmt.Sprintf(winners, "min"), "7001\n")
			c.answer("REPLACE INTO" + rows)
			c.want(fmt.Sprintf(winners, "max"), "7001\n")
			c.answer("TRUNCATE t")
		}
	}
}

func TestAWorkerLostInAWriteLeavesTheRightTable(t *testing.T) {
	t.Parallel()
	for seed := range max(2, *chaosSeeds/4) {
		r, tracker := rand.New(rand.NewPCG(uint64(seed), 0)), &progress.Tracker{ID: "write"}
		c := newClient(t, 3, 64<<20, 2, createWide, fillWide, fmt.Sprint("SET retain_stage_output = ", seed%4 < 2))
		statement, want := "REPLACE INTO t "+feed, lastWon
		if seed%2 == 1 {
			statement, want = "INSERT INTO t "+feed+" ON CONFLICT DO NOTHING", firstWon
		}
		ctx, stop := context.WithCancel(progress.With(t.Context(), tracker))
		var striker sync.WaitGroup
		striker.Go(func() { c.strike(ctx, r, tracker, []string{testcluster.Address(1 + r.IntN(3))}) })
		_, err := c.try(ctx, statement)
		stop()
		if striker.Wait(); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		t.Logf("seed %d: %d retries", seed, c.Coordinator.Retries())
		c.want(tally, want)
	}
}
