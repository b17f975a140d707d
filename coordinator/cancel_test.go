package coordinator_test

import (
	"context"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weirdb/weir/internal/sqlerr"
)

func TestACancelInTheMiddleOfSpillingLeavesNothing(t *testing.T) {
	const rows = `(SELECT n, repeat(md5(n::text), 4) AS s FROM generate_series(1, 1000000000000) t(n))`
	const some = `(SELECT n, repeat(md5(n::text), 4) AS s FROM generate_series(1, 100000) t(n))`
	for name, query := range map[string]string{
		"sort":        `SELECT * FROM ` + rows + ` a ORDER BY s`,
		"aggregate":   `SELECT s, count(*) FROM ` + rows + ` a GROUP BY s`,
		"join":        `SELECT max(a.s || b.s) FROM ` + rows + ` a JOIN ` + some + ` b ON a.n % 100000 = b.n`,
		"nested loop": `SELECT max(a.s || b.s) FROM ` + rows + ` a JOIN ` + some + ` b ON a.s < b.s`,
	} {
		t.Run(name, func(t *testing.T) {
			c := newClient(t, 0, 12<<20, 2)
			ctx, cancel := context.WithCancel(t.Context())
			go func() {
				defer cancel()
				for c.Home.Load().SpillWrittenBytes < 32<<20 && ctx.Err() == nil {
					time.Sleep(time.Millisecond)
				}
			}()
			if _, err := c.try(ctx, query); !hasCode(err, sqlerr.Canceled) {
				t.Errorf("got %v", err)
			}
			cancel()
			c.checkIdle()
		})
	}
}

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }
