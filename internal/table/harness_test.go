package table

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/weirdb/weir/internal/cache"
	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/table/resttest"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/memory"
)

// The tests play the workers' part: they read and write the Parquet files of a table of keys and values.

type pair struct {
	K int64  `parquet:"k,id(1)"`
	V string `parquet:"v,optional,id(2)"`
}

type position struct {
	Path string `parquet:"file_path,id(2147483546)"`
	Pos  int64  `parquet:"pos,id(2147483545)"`
}

type rows = map[int64]string

var ctx = context.Background()

func pairs(name string) catalog.Definition {
	return catalog.Definition{Name: name, Key: []int{0}, Columns: []catalog.ColumnDefinition{{Name: "k", Type: types.Int64}, {Name: "v", Type: types.Text}}}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, code sqlerr.Code, text string) {
	t.Helper()
	if !hasCode(err, code) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want code %s and %q", err, code, text)
	}
}

// unsynced spares the tests the time of syncs, which they could not observe.
type unsynced struct{ storage.Local }

type unsyncedFile struct {
	path    string
	content []byte
}

func (unsynced) MakeFolder(_ context.Context, path string) error { return os.MkdirAll(path, 0o777) }

func (unsynced) Create(_ context.Context, path string) (storage.Writer, error) {
	return &unsyncedFile{path: path}, nil
}

func (f *unsyncedFile) Write(p []byte) (int, error) {
	f.content = append(f.content, p...)
	return len(p), nil
}
func (f *unsyncedFile) Commit() error { return os.WriteFile(f.path, f.content, 0o666) }
func (f *unsyncedFile) Close() error  { return nil }

// open returns a catalog with a pool and a cache of its own, as another process has. All memory must come back.
func open(t testing.TB, config Config) *Catalog {
	pool, err := memory.NewPool(64 << 20)
	must(t, err)
	if config.Pool, config.Cache = pool, cache.New(pool); config.FS == nil {
		config.FS = unsynced{}
	}
	c := Open(config)
	t.Cleanup(func() {
		must(t, c.Close())
		config.Cache.Close()
		if err := pool.Close(); err != nil && !t.Failed() {
			t.Error(err)
		}
	})
	return c
}

func eachCatalog(t *testing.T, test func(t *testing.T, config Config)) {
	t.Run("sqlite", func(t *testing.T) { test(t, Config{Warehouse: t.TempDir() + "/ware house?#%41"}) })
	t.Run("rest", func(t *testing.T) { test(t, Config{Warehouse: t.TempDir(), CatalogURL: resttest.Start(t).URL}) })
}

// local returns where the tests' stand-in for an object store keeps a file.
func local(path string) string { return strings.TrimPrefix(path, "s3://bucket") }

func writeFile[T any](t testing.TB, path string, content []T) protocol.WrittenFile {
	must(t, os.MkdirAll(filepath.Dir(local(path)), 0o777))
	must(t, parquet.WriteFile(local(path), content, parquet.PageBufferSize(1<<10), parquet.WriteBufferSize(0)))
	info, err := os.Stat(local(path))
	must(t, err)
	return protocol.WrittenFile{Path: path, Size: info.Size(), Rows: int64(len(content))}
}

func writeData(t testing.TB, target protocol.Target, content rows) []protocol.WrittenFile {
	if len(content) == 0 {
		return nil
	}
	var all []pair
	for _, k := range slices.Sorted(maps.Keys(content)) {
		all = append(all, pair{k, content[k]})
	}
	file := writeFile(t, target.Prefix+"data.parquet", all)
	file.Columns = []protocol.ColumnStats{{Min: types.IntValue(all[0].K), Max: types.IntValue(all[len(all)-1].K)}, {Min: types.Null, Max: types.Null}}
	return []protocol.WrittenFile{file}
}

func writeDeletes(t testing.TB, target protocol.Target, all []position) []protocol.WrittenFile {
	all = slices.DeleteFunc(all, func(p position) bool { return !slices.Contains(target.Paths, p.Path) })
	if len(all) == 0 {
		return nil
	}
	slices.SortFunc(all, func(a, b position) int {
		return strings.Compare(fmt.Sprintf("%s %09d", a.Path, a.Pos), fmt.Sprintf("%s %09d", b.Path, b.Pos))
	})
	file := writeFile(t, target.Prefix+"deletes.parquet", all)
	file.Deletes = true
	for _, p := range all {
		file.Names = append(file.Names, int32(slices.Index(target.Paths, p.Path)))
	}
	return []protocol.WrittenFile{file}
}

func readFile[T any](t testing.TB, file protocol.File) []T {
	t.Helper()
	content, err := parquet.ReadFile[T](local(file.Path))
	must(t, err)
	return content
}

// scan returns a table's rows, and where each is.
func scan(t testing.TB, table *catalog.Table) (rows, map[int64]position) {
	t.Helper()
	found, places := rows{}, map[int64]position{}
	deletes := make([][]position, len(table.Deletes))
	for i, file := range table.Deletes {
		deletes[i] = readFile[position](t, file)
	}
	for i, file := range table.Files {
		path := file.Path
		if table.RecordedPaths != nil {
			path = table.RecordedPaths[i]
		}
		for pos, row := range readFile[pair](t, file) {
			place := position{path, int64(pos)}
			if len(deletes) > 0 && slices.ContainsFunc(table.DeletesOf[i], func(d int32) bool { return slices.Contains(deletes[d], place) }) {
				continue
			}
			if _, twice := found[row.K]; twice {
				t.Fatalf("key %d is doubled", row.K)
			}
			found[row.K], places[row.K] = row.V, place
		}
	}
	return found, places
}

// replace stages one statement. An empty value deletes its key.
func replace(t testing.TB, change *Change, content rows) error {
	t.Helper()
	target, err := change.Target(ctx)
	if err != nil {
		return err
	}
	_, places := scan(t, change.Table().Table)
	var gone []position
	for k := range content {
		if place, found := places[k]; found {
			gone = append(gone, place)
		}
	}
	return change.Add(target, slices.Concat(writeData(t, target, apply(rows{}, content)), writeDeletes(t, target, gone)))
}

func apply(to, content rows) rows {
	maps.Copy(to, content)
	maps.DeleteFunc(to, func(_ int64, v string) bool { return v == "" })
	return to
}

func compact(t testing.TB, change *Change, full bool) {
	for c := change.Compaction(full); c != nil; c = change.Compaction(full) {
		target, err := change.Target(ctx)
		must(t, err)
		if c.Input != nil {
			content, _ := scan(t, c.Input)
			must(t, change.Replace(c, target, writeData(t, target, content)))
			continue
		}
		var all []position
		for _, file := range c.Deletes.Files {
			all = append(all, readFile[position](t, file)...)
		}
		must(t, change.Replace(c, target, writeDeletes(t, target, all)))
	}
}

func commit(c *Catalog, name string, stage func(*Change) error) error {
	change, err := c.Begin(ctx, name)
	if err != nil {
		return err
	}
	defer change.Close()
	if err := stage(change); err != nil {
		return err
	}
	return change.Commit(ctx)
}

func put(t testing.TB, c *Catalog, name string, content rows) {
	t.Helper()
	must(t, commit(c, name, func(change *Change) error { return replace(t, change, content) }))
}

func rewrite(t testing.TB, c *Catalog, name string) {
	t.Helper()
	must(t, commit(c, name, func(change *Change) error { compact(t, change, true); return nil }))
}

func tryCreate(t testing.TB, c *Catalog, d catalog.Definition, content rows) error {
	change, err := c.Create(ctx, d)
	if err != nil {
		return err
	}
	defer change.Close()
	if err := replace(t, change, content); err != nil {
		return err
	}
	return change.Commit(ctx)
}

func create(t testing.TB, c *Catalog, name string, content rows) {
	t.Helper()
	must(t, tryCreate(t, c, pairs(name), content))
}

func load(t testing.TB, c *Catalog, name string) *Table {
	t.Helper()
	table, err := c.Load(ctx, name)
	if must(t, err); table == nil {
		t.Fatalf("there is no table %q", name)
	}
	t.Cleanup(table.Release)
	return table
}

func wantScan(t testing.TB, table *Table, want rows) {
	t.Helper()
	if got, _ := scan(t, table.Table); !maps.Equal(got, want) || table.Rows != int64(len(want)) {
		t.Fatalf("got %v, counted as %d, want %v", got, table.Rows, want)
	}
}

func wantRows(t testing.TB, c *Catalog, name string, want rows) {
	t.Helper()
	table := load(t, c, name)
	defer table.Release()
	wantScan(t, table, want)
}

// filesIn returns the paths under a folder that end in suffix.
func filesIn(t testing.TB, folder, suffix string) (paths []string) {
	must(t, filepath.WalkDir(local(folder), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.HasSuffix(path, suffix) {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func wantFiles(t testing.TB, folder, suffix string, want int) {
	t.Helper()
	if got := filesIn(t, folder, suffix); len(got) != want {
		t.Fatalf("want %d files of %s, got %d: %v", want, suffix, len(got), got)
	}
}

func current(t testing.TB, c *Catalog, name string) *metadata {
	t.Helper()
	m, err := c.find(ctx, name)
	must(t, err)
	return m
}
