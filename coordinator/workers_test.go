package coordinator_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirdb/weir/internal/testcluster"
)

func TestADeadWorkerDoesNotUseUpTheRetriesWhileAllAreSuspect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newClient(t, 2, 32<<20, 1)
		c.Network.Kill(testcluster.Address(1))
		c.Network.Kill(testcluster.Address(2))
		time.AfterFunc(time.Second, func() { c.Network.Heal(testcluster.Address(2)) })
		if got := c.answer("SELECT count(*) FROM generate_series(1, 100000)"); got != "100000\n" || c.Coordinator.Retries() == 0 {
			t.Errorf("got %q after %d retries", got, c.Coordinator.Retries())
		}
	})
}
