package simulation

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"runtime/pprof"
	"testing"
	"testing/synctest"
	"time"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed to simulate")
	seeds     = flag.Uint64("seeds", 0, "how many seeds to simulate, if not 8, or 3 with -short")
)

const (
	// longRun is the number of seeds from which each fault and operation must have taken effect.
	longRun = 200
	// realPatience ends a seed that spins, or whose clock stands still, on however busy a machine.
	realPatience = 4 * time.Minute
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func replay(seed uint64) string {
	return fmt.Sprintf("go test ./internal/simulation -run TestSeeds -seed %d -seeds 1", seed)
}

func TestSeeds(t *testing.T) {
	writeData(t)
	defer debug.SetGCPercent(debug.SetGCPercent(400)) // the heap is small, and collecting it at the default pace takes an eighth of the time
	t.Setenv("GODEBUG", os.Getenv("GODEBUG")+",tracebacklabels=1")
	usual := uint64(8)
	if testing.Short() {
		usual = 3
	}
	for seed := *firstSeed; seed < *firstSeed+cmp.Or(*seeds, usual); seed++ {
		// The label puts the command into the stacks of a panic, whichever goroutine it is on.
		pprof.Do(t.Context(), pprof.Labels("replay", replay(seed)), func(context.Context) {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { simulate(t, seed) })
		})
	}
	t.Logf("what took effect:\n%v", &coverage)
	if missing := coverage.missing(); *seeds >= longRun && len(missing) > 0 && !t.Failed() {
		t.Errorf("%d seeds never exercised: %q", *seeds, missing)
	}
}

// simulate leaves it to synctest to find goroutines that outlive the cluster.
func simulate(t *testing.T, seed uint64) {
	dir, open := t.TempDir(), openDescriptors(t)
	defer func() {
		if t.Failed() {
			t.Logf("%s\nseed %d failed; replay it with: %s", current.Load().story(), seed, replay(seed))
		}
	}()
	defer time.AfterFunc(realPatience, func() { abandon(current.Load(), fmt.Sprint("a seed has not ended in ", realPatience, " of real time")) }).Stop()
	synctest.Test(t, func(t *testing.T) { newWorld(t, seed, dir).run() })
	if now := openDescriptors(t); now > open {
		t.Errorf("%d file descriptors have leaked", now-open)
	}
}

func openDescriptors(t *testing.T) int {
	open, err := os.ReadDir("/dev/fd")
	must(t, err)
	return len(open)
}

// abandon ends the process with every goroutine's stack, since what hangs cannot be stopped.
func abandon(w *world, why string) {
	debug.SetTraceback("all")
	panic(fmt.Sprintf("%s\n%s\nreplay it with: %s", why, w.story(), replay(w.seed)))
}

func TestASeedAlwaysGivesTheSameScript(t *testing.T) {
	first, again, other := newScript(1).String(), newScript(1).String(), newScript(2).String()
	if first != again || first == other {
		t.Errorf("seed 1 gave\n%s\nand\n%s\nand seed 2\n%s", first, again, other)
	}
}
