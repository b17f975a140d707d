package table

import (
	"context"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/weirdb/weir/internal/cache"
	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/table/resttest"
)

// bucket stands in for an object store, which has neither folders nor locks.
type bucket struct{ unsynced }

func (bucket) MakeFolder(context.Context, string) error { return nil }

func (b bucket) Remove(ctx context.Context, path string) error {
	return b.unsynced.Remove(ctx, local(path))
}

func (b bucket) Stat(ctx context.Context, path string) (protocol.File, error) {
	return b.unsynced.Stat(ctx, local(path))
}

func (b bucket) Open(ctx context.Context, file protocol.File) (storage.Reader, error) {
	file.Path = local(file.Path)
	return b.unsynced.Open(ctx, file)
}

func (b bucket) Create(ctx context.Context, path string) (storage.Writer, error) {
	if err := os.MkdirAll(filepath.Dir(local(path)), 0o777); err != nil {
		return nil, err
	}
	return b.unsynced.Create(ctx, local(path))
}

func (b bucket) List(ctx context.Context, folder string) iter.Seq2[storage.Entry, error] {
	return func(yield func(storage.Entry, error) bool) {
		for entry, err := range b.unsynced.List(ctx, local(folder)) {
			if entry.Path = "s3://bucket" + entry.Path; !yield(entry, err) {
				return
			}
		}
	}
}

// age makes files older than the grace period, and keeps their order.
func age(t *testing.T, paths ...string) {
	for _, path := range paths {
		info, err := os.Stat(path)
		must(t, err)
		must(t, os.Chtimes(path, time.Time{}, info.ModTime().Add(-2*gracePeriod)))
	}
}

func TestVacuumSparesWhatAnotherProcessReads(t *testing.T) {
	eachCatalog(t, func(t *testing.T, config Config) {
		c := open(t, config)
		create(t, c, "t", rows{1: "a", 2: "b"})
		put(t, c, "t", rows{1: "c"})
		reader := load(t, open(t, config), "t")
		put(t, c, "t", rows{2: "d"})
		rewrite(t, c, "t")
		for range 2 {
			must(t, c.Vacuum(ctx, "t"))
			wantScan(t, reader, rows{1: "c", 2: "b"})
			wantFiles(t, config.Warehouse, ".parquet", 4)
		}
		reader.Release()
		must(t, c.Vacuum(ctx, "t"))
		wantFiles(t, config.Warehouse, ".parquet", 1)
		wantRows(t, open(t, config), "t", rows{1: "c", 2: "d"})
		if all, err := c.Snapshots(ctx, "t"); len(all) != 1 {
			t.Fatalf("got %v, %v", all, err)
		}
	})
}

func TestVacuumRemovesWhatKilledWritersLeft(t *testing.T) {
	warehouse := t.TempDir()
	c := open(t, Config{Warehouse: warehouse})
	create(t, c, "t", rows{1: "a"})
	kill := func(change *Change, err error) {
		must(t, err)
		must(t, replace(t, change, rows{2: "b"}))
		change.keepFiles = true
		change.Close()
	}
	kill(c.Begin(ctx, "t"))
	kill(c.Create(ctx, pairs("killed")))
	running, err := c.Create(ctx, pairs("running"))
	must(t, err)
	defer running.Close()
	must(t, replace(t, running, rows{3: "c"}))
	other := open(t, Config{Warehouse: warehouse, CatalogURL: resttest.Start(t).URL})
	create(t, other, "t", rows{4: "d"})
	// These might be of another engine's running write.
	young, old := current(t, c, "t").folder()+"/data/young.other", current(t, c, "t").folder()+"/data/old.other"
	must(t, os.WriteFile(young, nil, 0o666))
	must(t, os.WriteFile(old, nil, 0o666))
	age(t, old)

	must(t, c.Vacuum(ctx, "t"))
	must(t, running.Commit(ctx))
	wantFiles(t, warehouse, ".parquet", 3)
	wantFiles(t, warehouse, "young.other", 1)
	wantFiles(t, warehouse, "old.other", 0)
	wantRows(t, c, "running", rows{3: "c"})
	wantRows(t, other, "t", rows{4: "d"})
}

func TestDropSparesAReadersFiles(t *testing.T) {
	eachCatalog(t, func(t *testing.T, config Config) {
		c := open(t, config)
		create(t, c, "t", rows{1: "a"})
		folder, reader := current(t, c, "t").folder(), load(t, open(t, config), "t")
		must(t, c.Drop(ctx, "t"))
		create(t, c, "t", rows{2: "b"})
		must(t, c.Vacuum(ctx, "t"))
		wantScan(t, reader, rows{1: "a"})
		reader.Release()
		must(t, c.Vacuum(ctx, "t"))
		if _, err := os.Stat(folder); err == nil {
			t.Fatal("the dropped table's folder is left")
		}
		wantRows(t, c, "t", rows{2: "b"})
	})
}

func TestASweepTakesWhatADropHadToSpare(t *testing.T) {
	c := open(t, Config{Warehouse: t.TempDir()})
	create(t, c, "kept", rows{1: "a"})
	create(t, c, "dropped", rows{1: "a"})
	folder, reader := current(t, c, "dropped").folder(), load(t, c, "dropped")
	must(t, c.Drop(ctx, "dropped"))
	sweep := func() {
		c.sweepLater(current(t, c, "kept"))
		c.sweeps.Wait()
	}
	sweep()
	wantScan(t, reader, rows{1: "a"})
	reader.Release()
	sweep()
	if _, err := os.Stat(folder); err == nil {
		t.Error("the dropped table's folder is left")
	}
}

func TestObjectStoreKeepsFilesForTheGracePeriod(t *testing.T) {
	warehouse := "s3://bucket" + t.TempDir()
	c := open(t, Config{Warehouse: warehouse, CatalogURL: "sqlite:" + t.TempDir() + "/catalog.db", FS: bucket{}})
	create(t, c, "t", rows{1: "a"})
	age(t, filesIn(t, warehouse, "")...)
	reader := load(t, c, "t")
	put(t, c, "t", rows{1: "b"})
	rewrite(t, c, "t")
	create(t, c, "dropped", rows{1: "a"})
	must(t, c.Drop(ctx, "dropped"))
	for range 2 {
		must(t, c.Vacuum(ctx, "t"))
		wantScan(t, reader, rows{1: "a"})
		wantFiles(t, warehouse, ".parquet", 5)
	}
	age(t, filesIn(t, warehouse, "")...)
	must(t, c.Vacuum(ctx, "t"))
	wantFiles(t, warehouse, ".parquet", 1)
	wantRows(t, c, "t", rows{1: "b"})
}

func TestTableDoesNotGrowWithAge(t *testing.T) {
	config := Config{Warehouse: t.TempDir()}
	c, model := open(t, config), rows{0: "first"}
	create(t, c, "t", model)
	reader := load(t, c, "t")
	for i := range int64(keptSnapshots + expiryBatch + 5) {
		must(t, commit(c, "t", func(change *Change) error {
			if i%4 == 0 {
				must(t, change.Truncate())
				clear(model)
			}
			target, err := change.Target(ctx)
			must(t, err)
			return change.Add(target, writeData(t, target, rows{i: "x"}))
		}))
		model[i] = "x"
	}
	c.sweeps.Wait()
	wantScan(t, reader, rows{0: "first"})
	all, err := c.Snapshots(ctx, "t")
	must(t, err)
	if len(all) > keptSnapshots+10 || len(filesIn(t, config.Warehouse, ".parquet")) > len(all)+5 || len(filesIn(t, config.Warehouse, ".json")) > keptMetadataFiles+10 {
		t.Fatalf("%d snapshots have %d files", len(all), len(filesIn(t, config.Warehouse, "")))
	}
	cold := open(t, config)
	for _, s := range []catalog.Snapshot{all[0], all[1], all[len(all)/2]} {
		table, err := cold.LoadAt(ctx, "t", catalog.At{Snapshot: s.ID})
		must(t, err)
		if got, _ := scan(t, table.Table); int64(len(got)) != s.Rows {
			t.Errorf("got %v for %+v", got, s)
		}
		table.Release()
	}
	wantRows(t, cold, "t", model)
}

func TestCommitsRereadNothingAndKeepFewManifests(t *testing.T) {
	c := open(t, Config{Warehouse: t.TempDir()})
	create(t, c, "t", nil)
	const commits = 40
	for range commits {
		must(t, commit(c, "t", func(change *Change) error {
			if n := len(change.found.manifests); n > 5 {
				t.Errorf("there are %d manifests", n)
			}
			for range 5 {
				describe(t, change, FileBytes, 1, -1, 0)
			}
			return nil
		}))
	}
	// Each commit puts its list and its manifest in the cache, which counts as a miss.
	if _, misses := c.cache.Counts(cache.Manifest); misses != 2*commits {
		t.Errorf("the cache has missed %d times", misses)
	}
}

func TestCompactionKeepsFilesFewAtLogarithmicCost(t *testing.T) {
	c := open(t, Config{Warehouse: t.TempDir()})
	change, err := c.Create(ctx, pairs("t"))
	must(t, err)
	defer change.Close()
	describe(t, change, FileBytes, 1e7, -1, 0)
	const statements, size = 2000, 10 << 10
	var rewritten int64
	for range statements {
		describe(t, change, size, 100, 0, 100)
		rewritten += pretendCompaction(t, change)
		clear(change.rewritten) // as in a new change
		if table := change.Table(); len(table.Files) > 20 || len(table.Deletes) > 20 {
			t.Fatalf("there are %d data files and %d delete files", len(table.Files), len(table.Deletes))
		}
	}
	if times := rewritten / (statements * size); times > 11 {
		t.Errorf("each row was rewritten %d times", times)
	}
}

func TestLargelyDeletedFileIsRewrittenOneWriteLater(t *testing.T) {
	c := open(t, Config{Warehouse: t.TempDir()})
	create(t, c, "t", nil)
	step := func(wantDue int, stage func(*Change)) {
		t.Helper()
		must(t, commit(c, "t", func(change *Change) error { stage(change); return nil }))
		must(t, commit(c, "t", func(change *Change) error {
			if due := change.Compaction(false); due == nil && wantDue > 0 || due != nil && len(due.Input.Files) != wantDue {
				t.Errorf("got %+v, want %d files", due, wantDue)
			}
			return nil
		}))
	}
	step(0, func(change *Change) {
		target, err := change.Target(ctx)
		must(t, err)
		var files []protocol.WrittenFile
		for _, name := range "abcdefghijklmnop" {
			files = append(files, protocol.WrittenFile{Path: target.Prefix + string(name), Size: 4 << 20, Rows: 1000})
		}
		must(t, change.Add(target, files))
	})
	step(0, func(change *Change) { describe(t, change, 4<<20, 900, 3, 900) })
	step(1, func(change *Change) { describe(t, change, 600, 1, 4, 1) })
}

func TestEarlierVersionsLeaveMemory(t *testing.T) {
	c := open(t, Config{Warehouse: t.TempDir()})
	create(t, c, "t", rows{0: "a"})
	version, first := weak.Make(current(t, c, "t")), weak.Make(current(t, c, "t").current())
	put(t, c, "t", rows{1: "b"})
	if runtime.GC(); version.Value() != nil {
		t.Error("replaced metadata is still held")
	}
	must(t, c.Vacuum(ctx, "t"))
	if runtime.GC(); first.Value() != nil {
		t.Error("an expired snapshot is still held")
	}
}
