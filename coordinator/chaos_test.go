package coordinator_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/progress"
	"github.com/weirdb/weir/internal/testcluster"
	"github.com/weirdb/weir/worker"
)

var chaosSeeds = flag.Int("chaos", 8, "how many random clusters to try")

// A composer writes random queries whose answers do not depend on the order of rows.
// Every relation has the columns k, v and s, and no more rows than a small multiple of facts.
type composer struct {
	*rand.Rand
	shared []string
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (c *composer) source() string {
	if len(c.shared) > 0 && c.IntN(2) == 0 {
		return fmt.Sprintf("SELECT * FROM w%d", c.IntN(len(c.shared)))
	}
	keep := pick(c.Rand, "id % 3 = 0", "id % 5 = 1", "id < 30000", "id % 1000 = 7", "id * 0 = 0 AND id + 0 < 50000 AND id % 1 = 0", "id + 0 < 0")
	return pick(c.Rand,
		"SELECT ref k, id v, note s FROM facts WHERE "+keep,
		"SELECT id k, grade v, name s FROM things WHERE "+keep,
		"SELECT id k, id % 11 v, md5(id::text) s FROM generate_series(1, 90000) t(id) WHERE "+keep,
	)
}

func (c *composer) relation(depth int) string {
	if depth == 0 {
		return c.source()
	}
	a := "(" + c.relation(depth-1) + ") a"
	switch c.IntN(10) {
	case 0:
		return "SELECT k, count(*) v, max(s) s FROM " + a + " GROUP BY k"
	case 1:
		return fmt.Sprintf("SELECT * FROM %s ORDER BY s, v, k %s", a, pick(c.Rand, "LIMIT 0", "LIMIT 5", "LIMIT 20000", "OFFSET 10"))
	case 2:
		return fmt.Sprintf("SELECT count(*) k, 1::bigint v, 'x' s FROM (SELECT * FROM %s LIMIT %d) l", a, pick(c.Rand, 1, 3000))
	}
	b := "(" + c.relation(c.IntN(depth)) + ") b"
	match := pick(c.Rand, "a.k = b.k", "a.k = b.k + 3", "a.k = b.k AND a.s <= b.s")
	switch c.IntN(7) {
	case 0:
		return fmt.Sprintf("SELECT * FROM %s %s SELECT * FROM %s", a, pick(c.Rand, "UNION ALL", "UNION ALL", "UNION"), b)
	case 1:
		return fmt.Sprintf("SELECT * FROM %s WHERE %s EXISTS (SELECT FROM %s WHERE %s)", a, pick(c.Rand, "", "NOT", "v = 3 OR"), b, match)
	case 2:
		return fmt.Sprintf("SELECT * FROM %s WHERE k %s IN (SELECT k FROM %s)", a, pick(c.Rand, "", "NOT"), b)
	}
	return fmt.Sprintf("SELECT coalesce(a.k, b.k) k, coalesce(a.v, 1) + coalesce(b.v, 2) v, greatest(a.s, b.s) s FROM %s %s JOIN %s ON %s",
		a, pick(c.Rand, "INNER", "INNER", "LEFT", "RIGHT", "FULL"), b, match)
}

func randomQuery(r *rand.Rand) string {
	c := &composer{Rand: r}
	for i := range r.IntN(3) {
		c.shared = append(c.shared, fmt.Sprintf("w%d AS MATERIALIZED (%s)", i, c.relation(r.IntN(2))))
	}
	query := fmt.Sprintf(pick(r,
		"SELECT count(*), count(k), sum(k), sum(v), sum(ascii(s)), max(s) FROM (%s) r",
		"SELECT * FROM (%s) r ORDER BY v, k, s",
	), c.relation(1+r.IntN(3)))
	if c.shared == nil {
		return query
	}
	return "WITH " + strings.Join(c.shared, ", ") + " " + query
}

// strike kills each victim soon after a random further number of stages has begun, unless ctx ends first.
func (c client) strike(ctx context.Context, r *rand.Rand, tracker *progress.Tracker, victims []string) {
	begun := func() (n int) {
		for _, s := range tracker.Snapshot().Stages {
			n += min(s.Runs, 1)
		}
		return n
	}
	for _, victim := range victims {
		for due := begun() + r.IntN(5); begun() < due; time.Sleep(100 * time.Microsecond) {
			if ctx.Err() != nil {
				return
			}
		}
		time.Sleep(time.Duration(r.IntN(1<<r.IntN(16))) * time.Microsecond)
		c.Network.Kill(victim)
	}
}

func TestRandomQueriesOnRandomClustersThatLoseWorkers(t *testing.T) {
	views := tables(t)
	embedded := newClient(t, 0, 256<<20, 2, views...)
	for seed := range *chaosSeeds {
		if testing.Short() && seed == 3 {
			break
		}
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(uint64(seed), 0))
			node := func() worker.Config { return nodeConfig(t, pick[int64](r, 16<<20, 24<<20, 128<<20), 1+r.IntN(3)) }
			var workers []worker.Config
			var victims []string
			for n := range 1 + r.IntN(5) {
				if workers = append(workers, node()); n > 0 && r.IntN(2) == 0 {
					victims = append(victims, testcluster.Address(n))
				}
			}
			c := connect(t, testcluster.Mixed(t, r.IntN(2) == 0, node(), workers), views...)
			for _, victims := range [][]string{nil, victims} {
				query, tracker := randomQuery(r), &progress.Tracker{ID: fmt.Sprint("chaos", len(victims))}
				want := embedded.answer(query)
				c.answer(fmt.Sprint("SET retain_stage_output = ", r.IntN(4) < 1+2*len(victims)))
				ctx, stop := context.WithTimeout(progress.With(t.Context(), tracker), time.Minute)
				var striker sync.WaitGroup
				striker.Go(func() { c.strike(ctx, r, tracker, victims) })
				got, err := c.try(ctx, query)
				stop()
				striker.Wait()
				if err != nil || got != want {
					t.Errorf("%s\ngave %.200s, %v\nwant %.200s", query, got, err, want)
				}
				t.Logf("%d workers, %d retries", len(workers), c.Coordinator.Retries())
				c.checkIdle()
			}
		})
	}
}
