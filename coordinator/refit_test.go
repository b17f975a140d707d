package coordinator_test

import (
	"fmt"
	"testing"

	"github.com/weirdb/weir/internal/testcluster"
)

func TestAnHeirTooSmallForTheLostSlotsCausesARestart(t *testing.T) {
	want := newClient(t, 0, 256<<20, 2).answer(slowJoin)
	for pool := int64(7 << 20); pool <= 13<<20; pool += 2 << 20 {
		c := newClient(t, 5, pool, 1, "SET retain_stage_output = on")
		got, _, err := c.interrupted(t.Context(), func() {
			for n := range 4 {
				c.Network.Kill(testcluster.Address(n + 1))
			}
		})
		if err != nil || got != want {
			t.Errorf("%d MiB: gave %q, %v; want %q", pool>>20, got, err, want)
		}
		if c.checkIdle(); testing.Short() {
			break
		}
	}
}

func TestJoinsThatAllOutgrowTheirEstimatesStillFit(t *testing.T) {
	query := "SELECT count(*) FROM generate_series(1, 200000) a(n)"
	for i := range 10 {
		query += fmt.Sprintf(` LEFT JOIN (SELECT k, md5(k::text) s FROM generate_series(1, 40000) b(k) WHERE k * 0 = 0 AND k %% 1 = 0 AND k - k = 0) t%d
			ON t%[1]d.k = n + %[1]d AND t%[1]d.s <> n::text`, i)
	}
	for _, pool := range []int64{12 << 20, 32 << 20} {
		c := newClient(t, 6, pool, 1)
		if got, err := c.try(t.Context(), query); got != "200000\n" {
			t.Errorf("%d MiB: got %q, %v", pool>>20, got, err)
		}
		c.checkIdle()
	}
}
