package coordinator_test

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/embedded"
	"github.com/weirdb/weir/internal/progress"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/storage/faultfs"
	"github.com/weirdb/weir/internal/testcluster"
)

const (
	createPairs = "CREATE TABLE t (k bigint PRIMARY KEY, n bigint NOT NULL)"
	readPairs   = "SELECT k, n FROM t ORDER BY k"
	// endlessWrite starts a file, and adds to it only rarely.
	endlessWrite = "INSERT INTO t SELECT -n, n FROM generate_series(1, 1000000000000) g(n) WHERE n % 1000000 = 1"
)

// A warehouse is a client that knows where its tables are.
type warehouse struct {
	client
	folder string
}

func newWarehouse(t *testing.T, fs storage.FS, statements ...string) warehouse {
	folder, config := t.TempDir(), nodeConfig(t, 128<<20, 2)
	config.FS = fs
	return warehouse{connect(t, testcluster.At(t, embedded.Warehouse{Folder: folder}, 0, config), statements...), folder}
}

func (w warehouse) dataFiles() int {
	files, _ := filepath.Glob(w.folder + "/*/data/*")
	return len(files)
}

func (c client) want(statement, want string) {
	c.t.Helper()
	if got := c.answer(statement); got != want {
		c.t.Errorf("%s gave %q, want %q", statement, got, want)
	}
}

func (c client) wantCode(err error, code sqlerr.Code) {
	c.t.Helper()
	if err == nil || sqlerr.From(err, sqlerr.Internal).Code != code {
		c.t.Errorf("got %v, want code %s", err, code)
	}
}

// begin starts a statement in a session of its own, and returns once its progress is as awaited.
func (c client) begin(statement string, awaited func(progress.Snapshot) bool) (outcome func() error, cancel func()) {
	other, tracker, done := connect(c.t, c.Cluster), &progress.Tracker{ID: fmt.Sprint(time.Now().UnixNano())}, make(chan error, 1)
	ctx, cancel := context.WithCancel(progress.With(c.t.Context(), tracker))
	go func() {
		_, err := other.try(ctx, statement)
		done <- err
	}()
	for len(done) == 0 && !awaited(tracker.Snapshot()) {
		time.Sleep(200 * time.Microsecond)
	}
	return func() error { return <-done }, cancel
}

func queued(s progress.Snapshot) bool  { return s.WaitingFor == "earlier writes" }
func running(s progress.Snapshot) bool { return len(s.Stages) > 0 }

// queueUp runs statements that all wait for their table, in order, before the first starts.
func (c client) queueUp(statements ...string) (failures []error) {
	blocked, unblock := c.begin(endlessWrite, running)
	var outcomes []func() error
	for _, statement := range statements {
		outcome, _ := c.begin(statement, queued)
		outcomes = append(outcomes, outcome)
	}
	unblock()
	c.wantCode(blocked(), sqlerr.Canceled)
	for _, outcome := range outcomes {
		failures = append(failures, outcome())
	}
	return failures
}

func TestWaitingWritesShareCommitsAndFailAlone(t *testing.T) {
	t.Parallel()
	w := newWarehouse(t, storage.Local{}, createPairs)
	statements, codes := []string{
		"INSERT INTO t VALUES (1, 1)", "INSERT INTO t VALUES (2, 2), (1, 2)", "INSERT INTO t VALUES (3, 3)",
		"UPDATE t SET n = n / (k - 3)", "UPDATE t SET n = n + 10",
		"REPLACE INTO t VALUES (4, 4)", "REPLACE INTO t VALUES (4, 5)", "DELETE FROM t WHERE k = 1 RETURNING n / (k - 1)",
		"REPLACE INTO t VALUES (5, NULL)", "REPLACE INTO t VALUES (6, 6)",
	}, map[int]sqlerr.Code{1: sqlerr.DuplicateKey, 3: sqlerr.DivisionByZero, 7: sqlerr.DivisionByZero, 8: sqlerr.NotNull}
	for i, err := range w.queueUp(statements...) {
		if codes[i] != "" {
			w.wantCode(err, codes[i])
		} else if err != nil {
			t.Errorf("%s: %v", statements[i], err)
		}
	}
	w.want(readPairs, "1|11\n3|13\n4|5\n6|6\n")
	w.want(fmt.Sprintf("SELECT count(*) < %d FROM snapshots('t')", len(statements)-len(codes)), "true\n")
}

func TestASlowWriteDoesNotHoldUpTheCommitOfThoseBeforeIt(t *testing.T) {
	t.Parallel()
	w := newWarehouse(t, storage.Local{}, createPairs)
	_, unblock := w.begin(endlessWrite, running)
	quick, _ := w.begin("INSERT INTO t VALUES (1, 1)", queued)
	slow, cancel := w.begin(endlessWrite, queued)
	unblock()
	if err := quick(); err != nil {
		t.Error(err)
	}
	cancel()
	w.wantCode(slow(), sqlerr.Canceled)
	w.want(readPairs, "1|1\n")
}

func TestCancelledWritesLeaveNothing(t *testing.T) {
	t.Parallel()
	w := newWarehouse(t, storage.Local{}, createPairs, "INSERT INTO t VALUES (1, 1)")
	impatient := connect(t, w.Cluster, "SET statement_timeout = '30ms'")
	endless, stop := w.begin(endlessWrite, running)
	waiting, withdraw := w.begin("DELETE FROM t", queued)
	withdraw()
	w.wantCode(waiting(), sqlerr.Canceled)
	for _, statement := range []string{"REPLACE INTO t VALUES (1, 2)", "VACUUM t", "DROP TABLE t"} {
		_, err := impatient.try(t.Context(), statement)
		w.wantCode(err, sqlerr.Canceled)
	}
	stop()
	w.wantCode(endless(), sqlerr.Canceled)
	for _, statement := range []string{endlessWrite, strings.Replace(endlessWrite, "INSERT INTO t", "CREATE TABLE u (a, b) AS", 1)} {
		_, err := impatient.try(t.Context(), statement)
		w.wantCode(err, sqlerr.Canceled)
	}
	_, err := w.try(t.Context(), "INSERT INTO t SELECT n, n FROM generate_series(1, 5000) g(n)")
	w.wantCode(err, sqlerr.DuplicateKey)
	if w.want(readPairs, "1|1\n"); w.dataFiles() != 1 {
		t.Errorf("%d files are left", w.dataFiles())
	}
}

func TestADropGivesTheDiskBackAtOnce(t *testing.T) {
	w := newWarehouse(t, storage.Local{}, createPairs, "INSERT INTO t VALUES (1, 1)", "CREATE TABLE u AS SELECT * FROM t")
	before := w.dataFiles()
	if w.answer("DROP TABLE t, u"); before != 2 || w.dataFiles() != 0 {
		t.Errorf("%d of %d files are left", w.dataFiles(), before)
	}
}

func TestRowsLostAfterACommitAreNotTakenForAFailedWrite(t *testing.T) {
	w := newWarehouse(t, storage.Local{}, createPairs)
	ctx, cancel := context.WithCancel(t.Context())
	result, err := w.session.Run(ctx, "INSERT INTO t VALUES (1, 1) RETURNING k", nil)
	if cancel(); err != nil {
		t.Fatal(err)
	}
	if _, err := result.NextBatch(); err == nil || !strings.Contains(err.Error(), "was committed") {
		t.Errorf("got %v", err)
	}
	w.want(readPairs, "1|1\n")
}

// Every write adds one to two counters, so a reader that sees one snapshot finds an even sum.
func TestNoUpdateIsLostAndReadersSeeOneSnapshot(t *testing.T) {
	t.Parallel()
	const writers = 6
	for workers, writes := range map[int]int{0: 6, 2: 2} {
		if testing.Short() && workers > 0 {
			continue
		}
		c := newClient(t, workers, 128<<20, 2, createPairs)
		var writing, watching sync.WaitGroup
		var ended atomic.Bool
		run := func(session client, statement string) string {
			got, err := session.try(t.Context(), statement)
			if err != nil {
				t.Errorf("%s: %v", statement, err)
			}
			return strings.TrimSpace(got)
		}
		for writer := range writers {
			session := connect(t, c.Cluster)
			writing.Go(func() {
				for i := range writes {
					run(session, fmt.Sprintf("INSERT INTO t VALUES (%d, 1), (%d, 1) ON CONFLICT (k) DO UPDATE SET n = t.n + 1", i%2, 2+writer))
				}
			})
		}
		watching.Go(func() {
			for i := 0; !ended.Load(); i++ {
				run(c, []string{"VACUUM t", "VACUUM t", "VACUUM FULL t"}[i%3])
			}
		})
		watching.Go(func() {
			for last := 0; !ended.Load(); {
				sum, _ := strconv.Atoi(run(c, "SELECT sum(n) FROM t"))
				if sum%2 != 0 || sum < last {
					t.Errorf("a reader found %d after %d", sum, last)
				}
				last = sum
			}
		})
		writing.Wait()
		ended.Store(true)
		watching.Wait()
		c.want("SELECT count(*), sum(n) FROM t", fmt.Sprintf("%d|%d\n", 2+writers, 2*writers*writes))
	}
}

func TestEveryFailingCallLeavesATableOldOrNew(t *testing.T) {
	const old = "1|1\n2|2\n"
	for _, test := range []struct{ statement, changed string }{
		{"REPLACE INTO t VALUES (2, 5), (3, 3)", "1|1\n2|5\n3|3\n"},
		{"UPDATE t SET k = k + 1 RETURNING old.k", "2|1\n3|2\n"},
		{"MERGE INTO t USING (VALUES (1), (4)) s(k) ON t.k = s.k WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (s.k, 0)", "2|2\n4|0\n"},
		{"TRUNCATE t", ""}, {"VACUUM FULL t", old}, {"VACUUM t", old},
	} {
		t.Run(strings.Fields(test.statement)[0], func(t *testing.T) {
			t.Parallel()
			fs := faultfs.New(storage.Local{})
			w := newWarehouse(t, fs, createPairs)
			for n, failed, changed := 1, true, true; failed; n++ {
				if changed {
					w.answer("TRUNCATE t")
					w.answer("INSERT INTO t VALUES (1, 1), (2, 2), (9, 9)")
					w.answer("DELETE FROM t WHERE k = 9")
				}
				fs.FailAt(n, syscall.EIO)
				_, err := w.try(t.Context(), test.statement)
				failed, changed = fs.Failed(), err == nil
				if fs.FailAt(0, nil); !failed && (err != nil || n < 3) {
					t.Fatalf("it ended with %v before call %d", err, n)
				}
				if w.want(readPairs, map[bool]string{false: old, true: test.changed}[changed]); t.Failed() {
					t.Fatalf("call %d failed, and the statement gave %v", n, err)
				}
			}
			for _, statement := range []string{"INSERT INTO t VALUES (7, 7)", "VACUUM FULL t", "VACUUM t"} {
				w.answer(statement)
			}
			if w.want(readPairs, test.changed+"7|7\n"); w.dataFiles() != 1 || fs.OpenFiles() != 0 {
				t.Errorf("%d files are left, and %d are open", w.dataFiles(), fs.OpenFiles())
			}
		})
	}
}
