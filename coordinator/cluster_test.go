package coordinator_test

import (
	"context"
	"fmt"
	"hash/fnv"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirdb/weir/coordinator"
	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/progress"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/testcluster"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/memory"
	"github.com/weirdb/weir/worker"
)

// A client is a session on a cluster that must hold nothing after each statement.
type client struct {
	*testcluster.Cluster
	t       *testing.T
	session *coordinator.Session
	// keepsTables excuses the memory of registered tables.
	keepsTables bool
}

func newClient(t *testing.T, workers int, pool int64, threads int, statements ...string) client {
	return connect(t, testcluster.New(t, workers, nodeConfig(t, pool, threads)), statements...)
}

func nodeConfig(t *testing.T, pool int64, threads int) worker.Config {
	return worker.Config{MemoryLimit: memory.LimitFor(pool), Threads: threads, SpillDir: t.TempDir(), FS: storage.Local{}}
}

func connect(t *testing.T, cluster *testcluster.Cluster, statements ...string) client {
	c := client{Cluster: cluster, t: t}
	c.session = c.Coordinator.NewSession()
	t.Cleanup(c.session.Close)
	for _, statement := range statements {
		c.answer(statement)
	}
	return c
}

// try returns a short result as text, and a long one as its length and a hash that depends on its order.
func (c client) try(ctx context.Context, statement string) (string, error) {
	const short = 1 << 14
	result, err := c.session.Run(ctx, statement, nil)
	if err != nil {
		return "", err
	}
	var text []byte
	hash, size := fnv.New64(), 0
	err = result.Each(func(f *frame.Frame) error {
		if err := f.Load(); err != nil {
			return err
		}
		for i := range f.Len {
			start := len(text)
			for _, v := range f.Columns {
				if value := v.Value(i); !value.Null {
					text = types.AppendValue(text, v.Type, value)
				}
				text = append(text, '|')
			}
			text[len(text)-1] = '\n'
			_, _ = hash.Write(text[start:])
			if size += len(text) - start; size > short {
				text = text[:0]
			}
		}
		return nil
	})
	if size > short {
		return fmt.Sprintf("%d bytes, hash %x", size, hash.Sum64()), err
	}
	return string(text), err
}

func (c client) answer(statement string) string {
	c.t.Helper()
	text, err := c.try(c.t.Context(), statement)
	if err != nil {
		c.t.Fatalf("%s: %v", statement, err)
	}
	c.checkIdle()
	return text
}

func (c client) checkIdle() {
	c.t.Helper()
	if c.keepsTables {
		return
	}
	if held := c.Settle(); held != 0 {
		c.t.Fatalf("the nodes still hold %d bytes", held)
	}
}

// tables writes two Parquet tables of several files each, and returns the statements that name them.
func tables(t *testing.T) (views []string) {
	dir, writer := t.TempDir(), newClient(t, 0, 256<<20, 2)
	for file := range 6 {
		rows := fmt.Sprintf("generate_series(%d, %d) t(n)", file*40_000, file*40_000+39_999)
		writer.answer(fmt.Sprintf(`COPY (SELECT n AS id, nullif(n * 7919 %% 90001, 5) AS ref, n %% 7 AS kind, repeat(md5(n::text), 3) AS note
			FROM %s) TO '%s/facts%d.parquet'`, rows, dir, file))
		writer.answer(fmt.Sprintf(`COPY (SELECT n / 2 AS id, n %% 1000 AS grade, repeat(md5((-n)::text), 4) AS name
			FROM %s WHERE n %% 2 = 0) TO '%s/things%d.parquet'`, rows, dir, file))
	}
	for _, name := range []string{"facts", "things"} {
		views = append(views, fmt.Sprintf("CREATE TEMP VIEW %s AS SELECT * FROM read_parquet('%s')", name, filepath.Join(dir, name+"*.parquet")))
	}
	return views
}

const bigJoin = `SELECT grade, count(*), max(note || name) FROM facts f JOIN things t ON t.id = f.ref GROUP BY 1 ORDER BY 1`

var clusterQueries = []string{
	bigJoin,
	`SELECT id, note FROM facts WHERE kind = 3`,
	`SELECT id FROM facts LIMIT 7 OFFSET 100000`,
	`SELECT ref, note FROM facts ORDER BY ref DESC, note`,
	`SELECT id, note FROM facts ORDER BY note LIMIT 50 OFFSET 20`,
	`SELECT count(*), sum(n), min(m) FROM (SELECT count(*) n, max(note) m FROM facts GROUP BY ref, kind) g`,
	`SELECT count(*), count(note), count(name), max(note || name) FROM facts f FULL JOIN things t ON t.id = f.ref + 50000`,
	`SELECT count(*), max(name) FROM things t WHERE grade < 100 AND NOT EXISTS (SELECT FROM facts WHERE ref = t.id AND kind = 1)`,
	`SELECT count(*), max(a.note || b.note || name) FROM facts a JOIN facts b ON b.id = a.ref JOIN things t ON t.id = b.ref WHERE grade < 20`,
	`SELECT count(*), count(x) FROM (SELECT id FROM things WHERE id < 40) t FULL JOIN (VALUES (-1), (30), (99)) v(x) ON x > id AND x < 50`,
	`SELECT count(*), sum(ref) FROM (SELECT id FROM things ORDER BY name LIMIT 3000) t LEFT JOIN facts f ON f.id = t.id`,
	`SELECT count(*) FROM (SELECT f.id FROM facts f JOIN things t ON t.id = f.ref AND note <> name LIMIT 10) s`,
	`SELECT count(*), max(note || name) FROM facts f JOIN things t ON t.id = f.ref WHERE name = 'none'`,
	`WITH s AS MATERIALIZED (SELECT ref, id, note FROM facts) SELECT count(*), max(note) FROM s JOIN (SELECT ref, max(id) top FROM s GROUP BY 1) m USING (ref) WHERE id = top`,
	`SELECT count(*) FROM things WHERE id NOT IN (SELECT ref FROM facts WHERE ref > 10)`,
	`SELECT kind, count(*) FROM (SELECT kind FROM facts UNION ALL SELECT grade % 9 FROM things t JOIN facts f ON f.ref = t.id AND note < name) u GROUP BY 1 ORDER BY 1`,
}

func TestEveryClusterGivesTheEmbeddedAnswers(t *testing.T) {
	views := tables(t)
	embedded := newClient(t, 0, 256<<20, 2, views...)
	var want []string
	for _, query := range clusterQueries {
		want = append(want, embedded.answer(query))
	}
	for _, shape := range []struct {
		workers, threads int
		pool             int64
		retain           bool
	}{{3, 2, 12 << 20, false}, {3, 1, 12 << 20, true}, {1, 2, 256 << 20, false}, {2, 2, 256 << 20, false}} {
		t.Run(fmt.Sprintf("%+v", shape), func(t *testing.T) {
			c := newClient(t, shape.workers, shape.pool, shape.threads, append(views, fmt.Sprint("SET retain_stage_output = ", shape.retain))...)
			for i, query := range clusterQueries {
				if got := c.answer(query); got != want[i] {
					t.Errorf("%s\ngave %.200s\nwant %.200s", query, got, want[i])
				}
			}
			if spilled := c.Total(func(l protocol.Load) int64 { return l.SpillWrittenBytes }); (spilled > 0) != (shape.pool < 100<<20) {
				t.Errorf("spilled %d bytes", spilled)
			}
			if c.Coordinator.Retries() > 0 {
				t.Error("a healthy cluster retried")
			}
		})
		if testing.Short() {
			break
		}
	}
}

func TestThirtyTwoWorkersWithSmallPools(t *testing.T) {
	if testing.Short() {
		t.Skip("too slow under the race detector")
	}
	views := tables(t)
	embedded, c := newClient(t, 0, 256<<20, 2, views...), newClient(t, 32, 16<<20, 1, views...)
	for _, query := range []string{bigJoin, clusterQueries[3], clusterQueries[5], clusterQueries[6]} {
		if got, want := c.answer(query), embedded.answer(query); got != want {
			t.Errorf("%s\ngave %.200s\nwant %.200s", query, got, want)
		}
	}
}

func TestConcurrentQueriesShareSmallWorkers(t *testing.T) {
	views := tables(t)
	embedded, c := newClient(t, 0, 256<<20, 2, views...), newClient(t, 2, 24<<20, 2, views...)
	var clients sync.WaitGroup
	for _, query := range clusterQueries[:9] {
		want := embedded.answer(query)
		clients.Go(func() {
			if got, err := c.try(t.Context(), query); err != nil || got != want {
				t.Errorf("%s\ngave %.200s, %v\nwant %.200s", query, got, err, want)
			}
		})
	}
	clients.Wait()
	c.checkIdle()
}

func TestABroadcastThatOutgrowsItsBudgetBecomesAPartitionedJoin(t *testing.T) {
	c := newClient(t, 3, 12<<20, 1, tables(t)...)
	// The planner expects these filters to leave few rows, but they leave all.
	const query = `SELECT max(note || name) FROM facts f JOIN things t ON t.id = f.ref
		WHERE length(name) = 128 AND grade * 0 = 0 AND t.id * 0 = 0`
	if planned := c.answer("EXPLAIN " + query); !strings.Contains(planned, "broadcast") {
		t.Errorf("no broadcast was planned:\n%s", planned)
	}
	if ran := c.answer("EXPLAIN ANALYZE " + query); strings.Contains(ran, "broadcast") || !strings.Contains(ran, "hash x") {
		t.Errorf("the join was not partitioned:\n%s", ran)
	}
}

func TestALimitEndsAScanThoughSomeWorkersFindNothing(t *testing.T) {
	c := newClient(t, 3, 32<<20, 2)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	got, err := c.try(ctx, `SELECT n FROM generate_series(1, 1000000000000000) t(n) WHERE n % 1000000000000000 IN (100000, 900000) LIMIT 2`)
	if err != nil || got != "100000\n900000\n" {
		t.Errorf("got %q, %v", got, err)
	}
	c.checkIdle()
}

func TestOutputIsRetainedOnlyIfARerunRoutesRowsAlike(t *testing.T) {
	c := newClient(t, 2, 32<<20, 1, "SET retain_stage_output = on")
	// Both sides of the full join are partitioned, and the probe side streams unless it is retained.
	const sums = `WITH g AS (SELECT a % 900 k, sum(b::float8) f, sum(b) exact
		FROM generate_series(1, 99999) x(a) FULL JOIN generate_series(1, 99999) y(b) ON a = b GROUP BY 1) `
	for query, want := range map[string]bool{
		"SELECT * FROM g ORDER BY exact":                                true,
		"SELECT * FROM g ORDER BY f LIMIT 3":                            true,
		"SELECT * FROM g ORDER BY f":                                    false,
		"SELECT (f / 2)::text, count(*) FROM g GROUP BY 1":              false,
		"SELECT k FROM g JOIN generate_series(1, 9) t(n) ON n = f::int": false,
		"SELECT k, random() FROM g":                                     false,
	} {
		plan := c.answer("EXPLAIN " + sums + query)
		if streams := regexp.MustCompile(`hash x\d+, streamed`).MatchString(plan); streams == want {
			t.Errorf("%s: want retained = %t\n%s", query, want, plan)
		}
	}
}

// slowJoin has a first phase that ends early, and a second that takes long enough to be interrupted.
const slowJoin = `SELECT count(*), sum(n), sum(length(md5(md5(n::text)) || tag)) FROM generate_series(1, 3000000) a(n)
	JOIN (SELECT k % 50000 AS k, max(k)::text AS tag FROM generate_series(1, 200000) b(k) GROUP BY 1) g ON g.k = n % 50000`

// interrupted runs slowJoin, and calls fault once its join is under way.
func (c client) interrupted(ctx context.Context, fault func()) (string, progress.Snapshot, error) {
	tracker, ended := &progress.Tracker{ID: "interrupted"}, make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for {
			now := tracker.Snapshot()
			for _, s := range now.Stages {
				if s.State == "running" && now.WaitingFor == "" && strings.Contains(fmt.Sprint(s.Operators), "HashJoin") {
					fault()
					return
				}
			}
			select {
			case <-ended:
				c.t.Error("the query ended before the fault")
				return
			case <-time.After(time.Millisecond):
			}
		}
	})
	text, err := c.try(progress.With(ctx, tracker), slowJoin)
	close(ended)
	watcher.Wait()
	return text, tracker.Snapshot(), err
}

func TestALostWorkerCostsTimeAndNotTheAnswer(t *testing.T) {
	want, victim := newClient(t, 0, 256<<20, 2).answer(slowJoin), testcluster.Address(2)
	for _, retain := range []bool{false, true} {
		for _, fault := range []string{"killed", "frozen", "cut off"} {
			t.Run(fmt.Sprintf("%s, retain %t", fault, retain), func(t *testing.T) {
				if testing.Short() && fault != "killed" {
					t.Skip("waits for a time-out")
				}
				t.Parallel()
				c := newClient(t, 3, 32<<20, 1, fmt.Sprint("SET retain_stage_output = ", retain))
				strike := map[string]func(string){"killed": c.Network.Kill, "frozen": c.Network.Freeze, "cut off": c.Network.CutOff}[fault]
				got, seen, err := c.interrupted(t.Context(), func() { strike(victim) })
				if err != nil || got != want || seen.Retries != 1 {
					t.Errorf("gave %q, %v after %d retries; want %q", got, err, seen.Retries, want)
				}
				// A restart runs the first stage on two workers. Redoing runs it on three, and once more.
				if runs := seen.Stages[0].Runs; runs != map[bool]int{false: 2, true: 4}[retain] {
					t.Errorf("the first stage ran %d times", runs)
				}
				c.Network.Heal(victim)
				c.checkIdle()
			})
		}
	}
}

func TestACancelFreesEveryWorker(t *testing.T) {
	c := newClient(t, 3, 32<<20, 1)
	ctx, cancel := context.WithCancel(t.Context())
	if _, _, err := c.interrupted(ctx, cancel); !hasCode(err, sqlerr.Canceled) {
		t.Errorf("got %v", err)
	}
	c.checkIdle()
}

func TestAWorkersErrorIsTheQuerysAndIsNotRetried(t *testing.T) {
	c := newClient(t, 3, 32<<20, 1, tables(t)...)
	_, err := c.try(t.Context(), `SELECT max(note || name), sum(1 / (f.id - 200001)) FROM facts f FULL JOIN things t ON t.id = f.ref`)
	if !hasCode(err, sqlerr.DivisionByZero) || c.Coordinator.Retries() != 0 {
		t.Errorf("got %v after %d retries", err, c.Coordinator.Retries())
	}
	c.checkIdle()
}

func TestAQueryWaitsForItsFirstWorkerAndRetriesAreBounded(t *testing.T) {
	c := newClient(t, 1, 32<<20, 1)
	c.Network.Kill(testcluster.Address(1))
	ended := make(chan error, 1)
	go func() {
		_, err := c.try(t.Context(), "SELECT 1")
		ended <- err
	}()
	for joined := 2; ; joined++ { // each new worker is dead on arrival
		for c.Coordinator.Retries() < int64(joined-1) {
			select {
			case err := <-ended:
				if !hasCode(err, sqlerr.NoWorker) || !strings.Contains(err.Error(), "lost a worker 6 times") {
					t.Errorf("got %v", err)
				}
				return
			case <-time.After(time.Millisecond):
			}
		}
		c.Join(c.Network.Kill)
	}
}

func TestASessionCanOnlyLowerTheOperatorsCaps(t *testing.T) {
	c := newClient(t, 2, 12<<20, 2, tables(t)...)
	if c.answer("SET threads = 64"); c.answer("SHOW threads") != "2\n" {
		t.Error("threads rose past the cap")
	}
	c.answer("SET spill_limit = '1MiB'")
	if _, err := c.try(t.Context(), clusterQueries[3]); !hasCode(err, sqlerr.DiskFull) || !strings.Contains(err.Error(), "spill_limit") {
		t.Errorf("got %v", err)
	}
	c.checkIdle()
}
