package coordinator_test

import (
	"context"
	"os"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/testcluster"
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

// cancelingSync cancels as a folder is synced, by when a COPY's target is in place.
type cancelingSync context.CancelFunc

func (cancel cancelingSync) Sync(f *os.File) error {
	info, err := f.Stat()
	if err == nil && info.IsDir() {
		cancel()
	}
	return err
}

func TestACopyThatIsCanceledTooLateSucceeds(t *testing.T) {
	for _, workers := range []int{0, 2} {
		ctx, cancel := context.WithCancel(t.Context())
		config := nodeConfig(t, 32<<20, 1)
		config.FS = storage.Local{Syncer: cancelingSync(cancel)}
		c, target := connect(t, testcluster.New(t, workers, config)), t.TempDir()+"/out.csv"
		result, err := c.session.Run(ctx, "COPY (SELECT * FROM generate_series(1, 7)) TO '"+target+"'", nil)
		if err != nil || result.Written != 7 || ctx.Err() == nil {
			t.Fatalf("got %+v, %v", result, err)
		}
		if got := c.answer("SELECT count(*) FROM '" + target + "'"); got != "7\n" {
			t.Errorf("the file has %s rows", got)
		}
	}
}

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }
