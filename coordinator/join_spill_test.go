package coordinator_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/weirdb/weir/frame"
)

func manyJoins(joins, rows int) string {
	var query, lengths strings.Builder
	for i := range joins {
		fmt.Fprintf(&lengths, " + length(t%d.s)", i)
		fmt.Fprintf(&query, " JOIN (SELECT k, repeat('x', 30) || k %% 10 AS s FROM generate_series(1, %d) g(k)) t%d ON t%[2]d.k = n", rows, i)
	}
	return fmt.Sprintf("SELECT sum(0%s) FROM generate_series(1, %d) a(n)%s", &lengths, rows, &query)
}

// Each query holds more than a tight pool can, in a way that partitioning by key does not help with.
func TestAwkwardJoinsAndRecursionsSpill(t *testing.T) {
	const nullKeys = `(SELECT CASE WHEN n % 100 = 0 THEN n END AS k, repeat('x', 200) || n AS s FROM generate_series(1, 100000) g(n))`
	const growing = `WITH RECURSIVE t(n, round, s) AS (SELECT n, 0, repeat('x', 200) || n FROM generate_series(1, 80000) g(n) %s
		SELECT n, %s, s FROM t WHERE round < 2) SELECT count(*), count(DISTINCT n), min(length(s)) FROM t`
	spilled := regexp.MustCompile(`spilled=[1-9]`)
	for name, test := range map[string]struct{ query, want string }{
		"null keys":      {"SELECT count(*), count(a.s), count(a.s || b.s) FROM " + nullKeys + " a FULL JOIN " + nullKeys + " b USING (k)", "199000|100000|1000\n"},
		"many joins":     {manyJoins(30, 20000), "18600000\n"},
		"working set":    {fmt.Sprintf(growing, "UNION ALL", "round + 1"), "240000|80000|201\n"},
		"rows given yet": {fmt.Sprintf(growing, "UNION", "1 - round"), "160000|80000|201\n"},
	} {
		t.Run(name, func(t *testing.T) {
			for pool, spills := range map[int64]bool{14 << 20: true, 1 << 30: false} {
				c := newClient(t, 0, pool, 2)
				c.want(test.query, test.want)
				result, err := c.session.Run(t.Context(), "EXPLAIN ANALYZE "+test.query, nil)
				if err != nil {
					t.Fatal(err)
				}
				found := false
				err = result.Each(func(f *frame.Frame) error {
					err := f.Load()
					for i := 0; i < f.Len && err == nil; i++ {
						found = found || spilled.MatchString(f.Columns[0].Value(i).Text)
					}
					return err
				})
				if err != nil || found != spills {
					t.Errorf("with a pool of %d: spilled is %v, error %v", pool, found, err)
				}
			}
			newClient(t, 3, 24<<20, 2).want(test.query, test.want)
		})
	}
}
