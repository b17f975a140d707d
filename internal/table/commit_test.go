package table

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/storage/faultfs"
	"github.com/weirdb/weir/internal/table/resttest"
	"github.com/weirdb/weir/internal/types"
)

func TestRandomStatementsMatchAMap(t *testing.T) {
	config, random := Config{Warehouse: t.TempDir()}, rand.New(rand.NewPCG(4, 5))
	catalogs, model := []*Catalog{open(t, config), open(t, config)}, rows{}
	create(t, catalogs[0], "t", nil)
	for i := range 32 {
		c := catalogs[random.IntN(2)]
		must(t, commit(c, "t", func(change *Change) error {
			for range 1 + random.IntN(3) {
				if random.IntN(40) == 0 {
					must(t, change.Truncate())
					clear(model)
				}
				content := rows{random.Int64N(30): fmt.Sprint(i), random.Int64N(30): "x", random.Int64N(30): ""}
				must(t, replace(t, change, content))
				apply(model, content)
			}
			compact(t, change, random.IntN(20) == 0)
			return nil
		}))
		if random.IntN(15) == 0 {
			must(t, c.Vacuum(ctx, "t"))
		}
		wantRows(t, catalogs[random.IntN(2)], "t", model)
		if i%8 == 7 {
			if got := scanWithIceberg(t, loadWithIceberg(t, config.Warehouse, "t").Metadata()); !maps.Equal(got, model) {
				t.Fatalf("iceberg-go reads %v, want %v", got, model)
			}
		}
	}
}

func TestEveryFailingCallLeavesOldOrNew(t *testing.T) {
	before, after := rows{1: "a", 2: "b"}, rows{1: "c", 2: "b"}
	for name, work := range map[string]struct {
		run           func(*testing.T, *Catalog) error
		before, after rows
	}{
		"create": {func(t *testing.T, c *Catalog) error { return tryCreate(t, c, pairs("t"), after) }, nil, after},
		"replace": {func(t *testing.T, c *Catalog) error {
			return commit(c, "t", func(change *Change) error { return replace(t, change, rows{1: "c"}) })
		}, before, after},
		"vacuum": {func(_ *testing.T, c *Catalog) error { return c.Vacuum(ctx, "t") }, before, before},
		"drop":   {func(_ *testing.T, c *Catalog) error { return c.Drop(ctx, "t") }, before, nil},
	} {
		t.Run(name, func(t *testing.T) {
			warehouse, faults := t.TempDir(), faultfs.New(unsynced{})
			sound := open(t, Config{Warehouse: warehouse})
			for n, failed := 1, true; failed; n++ {
				if work.before != nil {
					create(t, sound, "t", rows{1: "a"})
					put(t, sound, "t", rows{2: "b"})
				}
				faults.FailAt(n, sqlerr.New(sqlerr.IO, "injected"))
				want := work.after
				if err := work.run(t, open(t, Config{Warehouse: warehouse, FS: faults})); err != nil {
					wantError(t, err, sqlerr.IO, "injected")
					want = work.before
				}
				if failed = faults.Failed(); want != nil {
					wantRows(t, sound, "t", want)
					must(t, sound.Drop(ctx, "t"))
				}
				wantError(t, sound.Drop(ctx, "t"), sqlerr.UndefinedTable, `"t"`)
				must(t, sound.Vacuum(ctx, ""))
				if wantFiles(t, warehouse, ".parquet", 0); faults.OpenFiles() > 0 {
					t.Fatalf("call %d leaves a file open", n)
				}
			}
		})
	}
}

func TestWritersOfALocalTableTakeTurns(t *testing.T) {
	config := Config{Warehouse: t.TempDir()}
	var writers sync.WaitGroup
	for range 3 {
		c := open(t, config)
		writers.Go(func() {
			if err := tryCreate(t, c, pairs("t"), nil); err != nil && !hasCode(err, sqlerr.Duplicate) {
				t.Error(err)
			}
			for range 3 {
				if err := commit(c, "t", func(change *Change) error {
					seen, _ := scan(t, change.Table().Table)
					return replace(t, change, rows{1: seen[1] + "x"})
				}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	c := open(t, config)
	wantRows(t, c, "t", rows{1: "xxxxxxxxx"})

	holder, err := c.Begin(ctx, "t")
	must(t, err)
	defer holder.Close()
	impatient, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
	defer cancel()
	if _, err := open(t, config).Begin(impatient, "t"); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v", err)
	}
}

func TestWritersWithoutLocksConflict(t *testing.T) {
	for name, url := range map[string]string{"sqlite": "sqlite:" + t.TempDir() + "/new/catalog.db", "rest": resttest.Start(t).URL} {
		t.Run(name, func(t *testing.T) {
			config := Config{Warehouse: "s3://bucket" + t.TempDir(), CatalogURL: url, FS: bucket{}}
			a, b := open(t, config), open(t, config)
			create(t, a, "t", nil)
			for _, first := range []func(){
				func() { put(t, b, "t", rows{1: "first"}) },
				func() { must(t, commit(b, "t", func(change *Change) error { return change.RenameColumn("v", "w") })) },
				func() { must(t, b.Drop(ctx, "t")); create(t, b, "t", rows{1: "first"}) },
			} {
				err := commit(a, "t", func(change *Change) error { first(); return replace(t, change, rows{1: "second"}) })
				if !errors.Is(err, ErrConflict) {
					t.Fatalf("got %v", err)
				}
				wantRows(t, a, "t", rows{1: "first"})
				wantFiles(t, current(t, a, "t").folder(), ".parquet", 1)
			}
		})
	}
}

func TestUnansweredCommitsAreLookedFor(t *testing.T) {
	server := resttest.Start(t)
	c := open(t, Config{Warehouse: t.TempDir(), CatalogURL: server.URL})
	create(t, c, "t", nil)
	// try commits while the server fails some requests, and applies the first of them or does not.
	try := func(value string, failures int, applied bool) error {
		defer server.Intercept(nil)
		return commit(c, "t", func(change *Change) error {
			server.Intercept(func(_ *http.Request, serve func()) int {
				if failures--; failures < 0 || applied {
					serve()
				}
				if applied = false; failures < 0 {
					return 0
				}
				return http.StatusGatewayTimeout
			})
			return replace(t, change, rows{1: value})
		})
	}
	for i, applied := range []bool{true, false, true, false} {
		must(t, try(fmt.Sprint(i), 1+i/2, applied))
		wantRows(t, c, "t", rows{1: fmt.Sprint(i)})
	}
	wantError(t, try("kept", 100, true), sqlerr.OutcomeUnknown, "may or may not")
	wantRows(t, c, "t", rows{1: "kept"})
}

func TestFailedChangesLeaveNoFiles(t *testing.T) {
	warehouse := t.TempDir()
	c := open(t, Config{Warehouse: warehouse})
	create(t, c, "t", rows{1: "a"})
	before := len(filesIn(t, warehouse, ""))
	change, err := c.Begin(ctx, "t")
	must(t, err)
	must(t, replace(t, change, rows{2: "b"}))
	failed, err := change.Target(ctx)
	must(t, err)
	writeData(t, failed, rows{3: "c"})
	change.Discard(ctx, failed)
	wantFiles(t, warehouse, ".parquet", 2)
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	if err := change.Commit(cancelled); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	change.Close()
	wantFiles(t, warehouse, "", before)
	wantRows(t, c, "t", rows{1: "a"})
}

// describe stages files that do not exist: one of rows, and one that deletes rows of the data file at a place, if that is not negative.
func describe(t testing.TB, change *Change, size, rows int64, place int, deleted int64) {
	target, err := change.Target(ctx)
	must(t, err)
	stats := []protocol.ColumnStats{{Min: types.IntValue(0), Max: types.IntValue(rows)}, {Min: types.TextValue("a"), Max: types.TextValue("z")}}
	files := []protocol.WrittenFile{{Path: target.Prefix + "data", Size: size, Rows: rows, Columns: stats}}
	if place >= 0 {
		files = append(files, protocol.WrittenFile{Path: target.Prefix + "deletes", Size: 500 + deleted, Rows: deleted, Deletes: true, Names: []int32{int32(place)}})
	}
	must(t, change.Add(target, files))
}

// pretendCompaction stages what is due with files that do not exist, and returns the bytes of data that it would rewrite.
func pretendCompaction(t testing.TB, change *Change) (rewritten int64) {
	for c := change.Compaction(false); c != nil; c = change.Compaction(false) {
		target, err := change.Target(ctx)
		must(t, err)
		file := protocol.WrittenFile{Path: target.Prefix + "merged", Size: 500}
		if c.Input == nil {
			file.Deletes, file.Rows, file.Size, file.Names = true, c.Deletes.Rows, 500+c.Deletes.Rows, []int32{0}
		} else {
			for _, input := range c.Input.Files {
				file.Size += input.Size - 500
			}
			file.Rows, rewritten = c.Input.Rows, rewritten+file.Size
		}
		must(t, change.Replace(c, target, []protocol.WrittenFile{file}))
	}
	return rewritten
}

// BenchmarkCommit is the catalog's share of a one-row REPLACE, with the syncs and without.
func BenchmarkCommit(b *testing.B) {
	for name, fs := range map[string]storage.FS{"synced": storage.Local{}, "unsynced": unsynced{}} {
		b.Run(name, func(b *testing.B) {
			c := open(b, Config{Warehouse: b.TempDir(), FS: fs})
			create(b, c, "t", nil)
			must(b, commit(c, "t", func(change *Change) error { describe(b, change, FileBytes, 1e7, -1, 0); return nil }))
			var ends []time.Time
			for b.Loop() {
				must(b, commit(c, "t", func(change *Change) error {
					pretendCompaction(b, change)
					describe(b, change, 520, 1, 0, 1)
					return nil
				}))
				ends = append(ends, time.Now())
			}
			if n := len(ends) / 10; n > 0 {
				b.ReportMetric(ends[n].Sub(ends[0]).Seconds()/ends[len(ends)-1].Sub(ends[len(ends)-1-n]).Seconds(), "last/first-rate")
			}
		})
	}
}
