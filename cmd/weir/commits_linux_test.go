package main

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var kills = flag.Int("kills", 4, "how many times to kill a server that is writing")

// A counter owns some rows of a table. Each of its statements takes all of them from one step to the next.
type counter struct {
	owner, acknowledged int
}

const counterRows = 3

func (c *counter) next() string {
	step, rows := c.acknowledged+1, ""
	for k := range counterRows {
		rows += fmt.Sprintf(", (%d, %d, %d)", c.owner, k, step)
	}
	rows = "VALUES " + rows[2:]
	statements := []string{
		fmt.Sprintf("UPDATE t SET step = step + 1, k = (k + 1) %% %d WHERE owner = %d", counterRows, c.owner),
		"REPLACE INTO t " + rows,
		"INSERT INTO t " + rows + " ON CONFLICT (owner, k) DO UPDATE SET step = t.step + 1",
		"MERGE INTO t USING (" + rows + ") s(owner, k, step) ON t.owner = s.owner AND t.k = s.k WHEN MATCHED THEN UPDATE SET step = t.step + 1",
	}
	return statements[step%len(statements)]
}

// resume accepts the last acknowledged step, or the one that was under way.
func (c *counter) resume(s *server) {
	got := s.answer(fmt.Sprint("SELECT count(*), count(DISTINCT k), min(step), max(step) FROM t WHERE owner = ", c.owner))
	for _, step := range []int{c.acknowledged, c.acknowledged + 1} {
		if strings.HasSuffix(got, fmt.Sprintf("\n%d,%[1]d,%d,%[2]d\n", counterRows, step)) {
			c.acknowledged = step
			return
		}
	}
	s.t.Fatalf("step %d of owner %d was acknowledged, and the table has %s", c.acknowledged, c.owner, got)
}

func TestAKilledServerLosesNoAcknowledgedWrite(t *testing.T) {
	t.Parallel()
	warehouse, r := t.TempDir(), rand.New(rand.NewPCG(1, 1))
	serve := func() *server { return startServer(t, "serve", "--memory=256MiB", "--warehouse", warehouse) }
	s, counters := serve(), []*counter{{owner: 0}, {owner: 1}, {owner: 2}}
	s.answer(fmt.Sprintf(`CREATE TABLE t (owner int, k int, step int, PRIMARY KEY (owner, k));
		INSERT INTO t SELECT n / %d, n %% %[1]d, 0 FROM generate_series(0, %d) g(n)`, counterRows, counterRows*len(counters)-1))
	for range *kills {
		var clients sync.WaitGroup
		var writes atomic.Int64
		repeat := func(next func() string, done func()) {
			_, err := s.try(next())
			for ; err == nil; _, err = s.try(next()) {
				done()
			}
			if errors.Is(err, errRefused) {
				t.Error(err)
			}
		}
		for _, c := range counters {
			clients.Go(func() { repeat(c.next, func() { c.acknowledged++; writes.Add(1) }) })
		}
		if upkeep := []string{"", "VACUUM t", "VACUUM FULL t; VACUUM t"}[r.IntN(3)]; upkeep != "" {
			clients.Go(func() { repeat(func() string { return upkeep }, func() {}) })
		}
		s.await("it has written", func() bool { return writes.Load() > 0 || t.Failed() })
		time.Sleep(time.Duration(r.IntN(80_000)) * time.Microsecond)
		s.kill()
		clients.Wait()
		s = serve()
		for _, c := range counters {
			c.resume(s)
		}
	}
	s.answer("UPDATE t SET step = 0; VACUUM FULL t; VACUUM t")
	if files, _ := filepath.Glob(warehouse + "/t-*/data/*"); len(files) != 1 {
		t.Errorf("the vacuum left %q", files)
	}
	s.drain()
}

func TestTwoProcessesNeverDoubleAKey(t *testing.T) {
	t.Parallel()
	const keys, clientsEach = 12, 2
	warehouse := t.TempDir()
	servers := []*server{startServer(t, "serve", "--warehouse", warehouse), startServer(t, "serve", "--warehouse", warehouse)}
	var inserted atomic.Int64
	var clients sync.WaitGroup
	for i := range clientsEach * len(servers) {
		clients.Go(func() {
			s := servers[i%len(servers)]
			_, err := s.try("CREATE TABLE IF NOT EXISTS t (k int PRIMARY KEY, n int)")
			for k := 0; k < keys && err == nil; k++ {
				if _, err = s.try(fmt.Sprintf("INSERT INTO t VALUES (%d, 0)", k)); err == nil {
					inserted.Add(1)
				} else if !strings.Contains(err.Error(), "23505") {
					break
				}
				_, err = s.try(fmt.Sprintf("INSERT INTO t VALUES (%d, 0) ON CONFLICT (k) DO UPDATE SET n = t.n + 1", k))
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	clients.Wait()
	for _, s := range servers {
		want := fmt.Sprintf("n,count\n%d,%d\n", clientsEach*len(servers), keys)
		if got := s.answer("SELECT n, count(*) FROM t GROUP BY n"); got != want || inserted.Load() != keys {
			t.Errorf("%d inserts succeeded, and the table has %q, want %q", inserted.Load(), got, want)
		}
		s.drain()
	}
}
