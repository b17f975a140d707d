package coordinator_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weirdb/weir/coordinator"
	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/embedded"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/worker"
)

const endlessRows = "SELECT n FROM generate_series(1, 1000000000000000) t(n)"

func openSession(t *testing.T) *embedded.Engine {
	engine, err := embedded.Open(worker.Config{MemoryLimit: 256 << 20, Threads: 2, SpillDir: t.TempDir()}, embedded.Warehouse{Folder: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := engine.Close(); err != nil {
			t.Error(err)
		}
	})
	return engine
}

func hasCode(err error, code sqlerr.Code) bool {
	known, ok := errors.AsType[*sqlerr.Error](err)
	return ok && known.Code == code
}

// firstBatch starts an endless query and reads from it. A timeout that comes before that, on a busy machine, is doubled.
func firstBatch(ctx context.Context, t *testing.T, session *coordinator.Session, timeout time.Duration) *coordinator.Result {
	_, err := session.Run(ctx, fmt.Sprintf("SET statement_timeout = %d", timeout.Milliseconds()), nil)
	var result *coordinator.Result
	if err == nil {
		result, err = session.Run(ctx, endlessRows, nil)
	}
	if err == nil {
		_, err = result.NextBatch()
	}
	if hasCode(err, sqlerr.Canceled) && 0 < timeout && timeout < time.Minute {
		return firstBatch(ctx, t, session, 2*timeout)
	} else if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestAResultThatNobodyReadsIsFreed(t *testing.T) {
	for _, timeout := range []time.Duration{0, 300 * time.Millisecond} {
		engine := openSession(t)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		result := firstBatch(ctx, t, engine.Session, timeout)
		if timeout == 0 {
			cancel()
		}
		for deadline := time.Now().Add(time.Minute); engine.Pool.Reserved() > 0; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("with timeout %s, %d bytes stay reserved", timeout, engine.Pool.Reserved())
			}
		}
		if _, err := result.NextBatch(); !hasCode(err, sqlerr.Canceled) {
			t.Errorf("with timeout %s, the next read gave %v", timeout, err)
		}
	}
}

func TestAPanicFailsOnlyItsStatement(t *testing.T) {
	engine := openSession(t)
	result, err := engine.Session.Run(t.Context(), endlessRows, nil)
	if err != nil {
		t.Fatal(err)
	}
	err = result.Each(func(*frame.Frame) error { panic("in a frame") })
	if !hasCode(err, sqlerr.Internal) || engine.Pool.Reserved() != 0 {
		t.Errorf("got %v, with %d bytes reserved", err, engine.Pool.Reserved())
	}
}

func TestViewDefinitionsAreBoundedInAll(t *testing.T) {
	session := openSession(t).Session
	create := func(n int) error {
		_, err := session.Run(t.Context(), fmt.Sprintf("CREATE OR REPLACE TEMP VIEW v%d AS SELECT '%s'", n, strings.Repeat("x", 3<<20)), nil)
		return err
	}
	if err := errors.Join(create(1), create(2), create(2)); err != nil {
		t.Fatal(err)
	}
	if err := create(3); !hasCode(err, sqlerr.LimitExceeded) {
		t.Fatalf("a view past the bound gave %v", err)
	}
	if _, err := session.Run(t.Context(), "DROP VIEW v1", nil); err != nil || create(3) != nil {
		t.Errorf("dropping a view made no room: %v", err)
	}
}
