package table

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/table/resttest"
	"github.com/weirdb/weir/internal/types"
)

func TestReadingMakesNoWarehouse(t *testing.T) {
	warehouse := t.TempDir() + "/absent"
	c := open(t, Config{Warehouse: warehouse})
	tables, views, err := c.Names(ctx)
	must(t, err)
	table, err := c.Load(ctx, "t")
	must(t, err)
	wantError(t, c.Drop(ctx, "t"), sqlerr.UndefinedTable, `"t"`)
	wantError(t, c.DropView(ctx, "v"), sqlerr.UndefinedTable, `"v"`)
	must(t, c.Vacuum(ctx, ""))
	if _, err := os.Stat(warehouse); err == nil || table != nil || len(tables)+len(views) > 0 {
		t.Fatal("something was found or made")
	}
}

func TestUnworkableConfigsAreRefused(t *testing.T) {
	for text, config := range map[string]Config{
		"sqlite:PATH for a local file": {Warehouse: "s3://bucket/w"},
		"neither a folder":             {Warehouse: "gs://bucket/w"},
		"neither an http":              {Warehouse: "w", CatalogURL: "thrift://host"},
	} {
		_, err := open(t, config).Load(ctx, "t")
		wantError(t, err, sqlerr.BadParameter, text)
	}
}

func TestAnyNameStaysInTheWarehouse(t *testing.T) {
	eachCatalog(t, func(t *testing.T, config Config) {
		c := open(t, config)
		names := []string{"../../up", "/abs", "T", "a b+c?d#e%2F;", "t", "x'; --", strings.Repeat("é", 120)}
		for i, name := range names {
			create(t, c, name, rows{int64(i): name})
		}
		for i, name := range names {
			wantRows(t, c, name, rows{int64(i): name})
			if folder := current(t, c, name).folder(); filepath.Dir(folder) != config.Warehouse {
				t.Errorf("%q is in %s", name, folder)
			}
		}
		if got, _, err := c.Names(ctx); err != nil || !slices.Equal(got, names) {
			t.Errorf("got %q, %v", got, err)
		}
		wantError(t, tryCreate(t, c, pairs(".."), nil), sqlerr.BadDefinition, "cannot be the name")
		wantError(t, tryCreate(t, c, pairs(strings.Repeat("x", 256)), nil), sqlerr.LimitExceeded, "255")
	})
}

func TestTablesAndViewsShareNames(t *testing.T) {
	eachCatalog(t, func(t *testing.T, config Config) {
		c, columns := open(t, config), []types.Column{{Name: "a", Type: types.Interval}}
		must(t, c.CreateView(ctx, "v", "SELECT 1", columns, false))
		create(t, c, "t", nil)
		wantError(t, c.CreateView(ctx, "v", "SELECT 2", columns, false), sqlerr.Duplicate, `"v"`)
		wantError(t, c.CreateView(ctx, "t", "SELECT 2", columns, true), sqlerr.Duplicate, `"t"`)
		wantError(t, tryCreate(t, c, pairs("v"), nil), sqlerr.Duplicate, `"v"`)
		wantError(t, c.Drop(ctx, "v"), sqlerr.WrongObjectType, "is a view")
		wantError(t, c.DropView(ctx, "t"), sqlerr.WrongObjectType, "is a table")
		must(t, c.CreateView(ctx, "v", "SELECT 3", columns, true))
		if query, _, err := open(t, config).View(ctx, "v"); err != nil || query != "SELECT 3" {
			t.Fatalf("got %q, %v", query, err)
		}
		must(t, c.DropView(ctx, "v"))
		if _, views, err := c.Names(ctx); err != nil || len(views) > 0 {
			t.Fatalf("got %q, %v", views, err)
		}
	})
}

func TestDefinitionsAreKept(t *testing.T) {
	eachCatalog(t, func(t *testing.T, config Config) {
		d := catalog.Definition{Name: "t", Key: []int{2, 1}, Columns: []catalog.ColumnDefinition{
			{Name: "nest", Type: types.List(types.Struct([]types.Column{{Name: "m", Type: types.Map(types.Text, types.Time)}}))},
			{Name: "a.b", Type: types.Decimal(30, 4), NotNull: true, Default: "1.5"},
			{Name: "small", Type: types.Int16},
			{Name: "gone", Type: types.TimestampTZ, Default: "now()"},
		}}
		c := open(t, config)
		must(t, tryCreate(t, c, d, nil))
		added := catalog.ColumnDefinition{Name: "gone", Type: types.List(types.Bytes)}
		must(t, commit(c, "t", func(change *Change) error {
			wantError(t, change.DropColumn("small"), sqlerr.BadDefinition, "primary key")
			wantError(t, change.RenameColumn("small", "nest"), sqlerr.DuplicateColumn, `"nest"`)
			wantError(t, change.DropColumn("none"), sqlerr.UndefinedColumn, `"none"`)
			must(t, change.DropColumn("gone"))
			must(t, change.AddColumn(added))
			change.SetProperty("batch", "7")
			return change.RenameColumn("a.b", "price")
		}))
		d.Columns[1].Name, d.Columns[2].Type, d.Columns[2].NotNull, d.Columns[3] = "price", types.Int32, true, added
		if got := load(t, open(t, config), "t").Definition; !reflect.DeepEqual(*got, d) || current(t, c, "t").Properties["batch"] != "7" {
			t.Fatalf("got %v, want %v", *got, d)
		}
	})
}

func TestWhatIcebergLacksIsRefused(t *testing.T) {
	c, d := open(t, Config{Warehouse: t.TempDir()}), pairs("t")
	d.Columns[0].Type = types.Float64
	wantError(t, tryCreate(t, c, d, nil), sqlerr.Unsupported, "double precision")
	d.Columns[0].Type = types.List(types.Interval)
	wantError(t, tryCreate(t, c, d, nil), sqlerr.Unsupported, "interval")
}

func TestNewRequiredColumnNeedsNoRows(t *testing.T) {
	c := open(t, Config{Warehouse: t.TempDir()})
	create(t, c, "t", rows{1: "a"})
	add := func(change *Change) error {
		return change.AddColumn(catalog.ColumnDefinition{Name: "n", Type: types.Int32, NotNull: true})
	}
	wantError(t, commit(c, "t", add), sqlerr.NotNull, `"n"`)
	put(t, c, "t", rows{1: ""})
	must(t, commit(c, "t", add))
	if files := load(t, c, "t").Files; len(files) > 0 {
		t.Fatalf("%v lack the column", files)
	}
}

func TestEarlierSnapshotsCanBeRead(t *testing.T) {
	eachCatalog(t, func(t *testing.T, config Config) {
		c := open(t, config)
		create(t, c, "t", rows{1: "a", 2: "b"})
		time.Sleep(2 * time.Millisecond) // snapshots are timed in milliseconds
		must(t, commit(c, "t", func(change *Change) error { return change.RenameColumn("v", "w") }))
		put(t, c, "t", rows{1: "c"})
		put(t, c, "t", rows{2: ""})
		rewrite(t, c, "t")
		must(t, commit(c, "t", (*Change).Truncate))
		all, err := c.Snapshots(ctx, "t")
		must(t, err)
		var operations []string
		for i, want := range []rows{{1: "a", 2: "b"}, {1: "c", 2: "b"}, {1: "c"}, {1: "c"}, {}} {
			table, err := c.LoadAt(ctx, "t", catalog.At{Snapshot: all[i].ID})
			must(t, err)
			wantScan(t, table, want)
			table.Release()
			operations = append(operations, all[i].Operation)
		}
		if got := strings.Join(operations, " "); got != "append overwrite delete replace delete" || all[1].Rows != 2 || all[1].Parent != all[0].ID {
			t.Errorf("got %+v", all)
		}
		first, err := c.LoadAt(ctx, "t", catalog.At{Time: all[0].Time})
		must(t, err)
		defer first.Release()
		if wantScan(t, first, rows{1: "a", 2: "b"}); first.Columns[1].Name != "v" {
			t.Error("the columns are not those of the time")
		}
		_, err = c.LoadAt(ctx, "t", catalog.At{Time: all[0].Time.Add(-time.Second)})
		wantError(t, err, sqlerr.UndefinedObject, "as old as")
	})
}

func TestCopyOfWarehouseLeavesOriginalAlone(t *testing.T) {
	original, copied := t.TempDir()+"/w", t.TempDir()+"/elsewhere"
	c := open(t, Config{Warehouse: original})
	create(t, c, "t", rows{1: "a", 2: "b"})
	create(t, c, "dropped", rows{1: "a"})
	put(t, c, "t", rows{1: "c"})
	must(t, c.CreateView(ctx, "v", "SELECT 1", nil, false))
	must(t, c.Close())
	must(t, os.CopyFS(copied, os.DirFS(original)))
	before := filesIn(t, original, "")

	c = open(t, Config{Warehouse: copied})
	put(t, c, "t", rows{2: "d", 3: "e"})
	wantRows(t, open(t, Config{Warehouse: copied}), "t", rows{1: "c", 2: "d", 3: "e"})
	rewrite(t, c, "t")
	must(t, c.Vacuum(ctx, "t"))
	must(t, c.Drop(ctx, "dropped"))
	must(t, c.CreateView(ctx, "v", "SELECT 2", nil, true))
	if wantFiles(t, copied, ".parquet", 1); !slices.Equal(filesIn(t, original, ""), before) {
		t.Fatal("the original has changed")
	}
	must(t, c.Close())

	must(t, os.RemoveAll(original))
	must(t, os.Rename(copied, copied+"2"))
	c = open(t, Config{Warehouse: copied + "2"})
	put(t, c, "t", rows{3: ""})
	wantRows(t, c, "t", rows{1: "c", 2: "d"})
	if query, _, err := c.View(ctx, "v"); query != "SELECT 2" {
		t.Fatalf("got %q, %v", query, err)
	}
}

func TestWhatIsNewerIsRefusedByName(t *testing.T) {
	config := Config{Warehouse: t.TempDir()}
	c := open(t, config)
	create(t, c, "t", rows{1: "a"})
	path := current(t, c, "t").file
	document, err := os.ReadFile(path)
	must(t, err)
	edited := func(old, replacement string) *Catalog {
		must(t, os.WriteFile(path, bytes.Replace(document, []byte(old), []byte(replacement), 1), 0o666))
		return open(t, config)
	}
	for text, edit := range map[string][2]string{
		"Iceberg format version 4": {`"format-version":2`, `"format-version":4`},
		"stored format 2":          {`"weir.format-version":"1"`, `"weir.format-version":"2"`},
		"encryption":               {`"properties":{`, `"properties":{"encryption.key-id":"k",`},
	} {
		_, err := edited(edit[0], edit[1]).Load(ctx, "t")
		wantError(t, err, sqlerr.Unsupported, text)
	}
	for text, replacement := range map[string]string{"variant": `"variant"`, "tensor": `"tensor"`, "initial default": `"string","initial-default":"x"`} {
		c := edited(`"string"`, replacement)
		if columns := load(t, c, "t").Columns; columns[0].Unreadable != "" || !strings.Contains(columns[1].Unreadable, text) {
			t.Errorf("got %+v, want %s", columns, text)
		}
		wantError(t, commit(c, "t", func(change *Change) error { return replace(t, change, nil) }), sqlerr.Unsupported, text)
	}
	_, err = edited(`"snapshots"`, `snapshots`).Load(ctx, "t")
	wantError(t, err, sqlerr.Corrupt, path)
}

func TestRESTCatalogTakesTokenAndPlacesTables(t *testing.T) {
	server := resttest.Start(t)
	server.RequireToken("secret")
	_, err := open(t, Config{CatalogURL: server.URL}).Load(ctx, "t")
	wantError(t, err, sqlerr.Forbidden, TokenVariable)
	t.Setenv(TokenVariable, "secret")
	c := open(t, Config{CatalogURL: server.URL + "/v1/"})
	create(t, c, "t", rows{1: "a", 2: "b"})
	put(t, c, "t", rows{1: "c"})
	if got := scanWithIceberg(t, server.Metadata("t")); !maps.Equal(got, rows{1: "c", 2: "b"}) {
		t.Fatalf("got %v", got)
	}
}

func FuzzMetadata(f *testing.F) {
	c := open(f, Config{Warehouse: f.TempDir()})
	create(f, c, "t", rows{1: "a"})
	document, err := os.ReadFile(current(f, c, "t").file)
	must(f, err)
	f.Add(document)
	f.Fuzz(func(t *testing.T, document []byte) {
		m, err := parseMetadata("t", document)
		if err != nil || m.Format == 1 {
			return
		}
		encoded, err := m.draft().encode()
		must(t, err)
		again, err := parseMetadata("t", encoded)
		if must(t, err); again.currentID() != m.currentID() || !reflect.DeepEqual(again.definition(again.schema), m.definition(m.schema)) {
			t.Fatalf("%s came back as %s", document, encoded)
		}
	})
}
