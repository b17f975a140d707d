package table

import (
	"bytes"
	"database/sql"
	"fmt"
	"maps"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/iceberg-go"
	icecatalog "github.com/apache/iceberg-go/catalog"
	icesql "github.com/apache/iceberg-go/catalog/sql"
	iceio "github.com/apache/iceberg-go/io"
	icetable "github.com/apache/iceberg-go/table"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

func icebergCatalog(t *testing.T, warehouse string) *icesql.Catalog {
	db, err := sql.Open("sqlite3", warehouse+"/catalog.db")
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	c, err := icesql.NewCatalog(catalogName, db, icesql.SQLite, iceberg.Properties{"warehouse": "file://" + warehouse})
	must(t, err)
	return c
}

func loadWithIceberg(t *testing.T, warehouse, name string) *icetable.Table {
	table, err := icebergCatalog(t, warehouse).LoadTable(ctx, []string{namespace, name})
	must(t, err)
	return table
}

func scanWithIceberg(t *testing.T, m icetable.Metadata) rows {
	_, batches, err := icetable.New([]string{"t"}, m, "", iceio.LoadFSFunc(nil, m.Location()), nil).Scan().ToArrowRecords(ctx)
	must(t, err)
	found := rows{}
	for batch, err := range batches {
		must(t, err)
		for i, k := range batch.Column(0).(*array.Int64).Int64Values() {
			found[k] += batch.Column(1).ValueStr(i) // a doubled key shows
		}
		batch.Release()
	}
	return found
}

func createWithIceberg(t *testing.T, warehouse string, options ...icecatalog.CreateTableOpt) *icetable.Table {
	c := icebergCatalog(t, warehouse)
	must(t, c.CreateNamespace(ctx, []string{namespace}, nil))
	columns, err := newSchema(pairs("t"))
	must(t, err)
	table, err := c.CreateTable(ctx, []string{namespace, "t"}, columns, options...)
	must(t, err)
	return table
}

func appendWithIceberg(t *testing.T, table *icetable.Table, content string) *icetable.Table {
	columns, err := icetable.SchemaToArrowSchema(table.Schema(), nil, false, false)
	must(t, err)
	added, err := array.TableFromJSON(arrowmemory.DefaultAllocator, columns, []string{content})
	must(t, err)
	table, err = table.AppendTable(ctx, added, 100, nil)
	must(t, err)
	return table
}

func byValue() (iceberg.PartitionSpec, icecatalog.CreateTableOpt) {
	spec := iceberg.NewPartitionSpec(iceberg.PartitionField{SourceIDs: []int{2}, FieldID: 1000, Name: "v", Transform: iceberg.IdentityTransform{}})
	return spec, icecatalog.WithPartitionSpec(&spec)
}

func TestWeirAndIcebergGoWriteOneTable(t *testing.T) {
	warehouse := t.TempDir()
	table := createWithIceberg(t, warehouse, icecatalog.WithProperties(iceberg.Properties{"write.delete.mode": "merge-on-read"}))
	table = appendWithIceberg(t, table, `[{"k":1,"v":"a"},{"k":2,"v":"b"},{"k":3,"v":"c"}]`)
	_, err := table.Delete(ctx, iceberg.EqualTo(iceberg.Reference("k"), int64(2)), nil)
	must(t, err)
	c := open(t, Config{Warehouse: warehouse})
	read := load(t, c, "t")
	wantScan(t, read, rows{1: "a", 3: "c"})
	if b := read.FileBounds(0, 0); len(read.Deletes) != 1 || len(read.Definition.Key) != 1 || b != (protocol.Bounds{Min: types.IntValue(1), Max: types.IntValue(3), Values: true}) {
		t.Fatalf("got %+v with %+v", read.Table, b)
	}
	read.Release()
	put(t, c, "t", rows{3: "d"})
	appendWithIceberg(t, loadWithIceberg(t, warehouse, "t"), `[{"k":4,"v":"e"}]`)
	want := rows{1: "a", 3: "d", 4: "e"}
	wantRows(t, c, "t", want)

	// Another table might share this folder, so only what is known to be this one's goes.
	stranger := current(t, c, "t").folder() + "/data/stranger"
	must(t, os.WriteFile(stranger, nil, 0o666))
	age(t, stranger)
	rewrite(t, c, "t")
	must(t, c.Vacuum(ctx, "t"))
	wantFiles(t, warehouse, ".parquet", 1)
	wantFiles(t, warehouse, "stranger", 1)
	if got := scanWithIceberg(t, loadWithIceberg(t, warehouse, "t").Metadata()); !maps.Equal(got, want) {
		t.Fatalf("iceberg-go reads %v", got)
	}
	must(t, c.CreateView(ctx, "v", "SELECT 1", []types.Column{{Name: "a", Type: types.Int32}}, false))
	_, err = icebergCatalog(t, warehouse).LoadView(ctx, []string{namespace, "v"})
	must(t, err)
}

func TestManifestsCarryFieldIDsAndBounds(t *testing.T) {
	config := Config{Warehouse: t.TempDir()}
	c := open(t, config)
	create(t, c, "t", rows{-5: "a", 2: "b"})
	put(t, c, "t", rows{10: "c", 20: "d"})
	for _, path := range filesIn(t, config.Warehouse, ".avro") {
		if content, err := os.ReadFile(path); err != nil || !strings.Contains(string(content), `"field-id":`) {
			t.Errorf("%s has no field ids: %v", path, err)
		}
	}
	tasks, err := loadWithIceberg(t, config.Warehouse, "t").Scan(icetable.WithRowFilter(iceberg.EqualTo(iceberg.Reference("k"), int64(15)))).PlanFiles(ctx)
	if err != nil || len(tasks) != 1 || tasks[0].File.SortOrderID() != nil || len(tasks[0].File.KeyMetadata()) > 0 {
		t.Errorf("iceberg-go plans %v, %v", tasks, err)
	}
	read := load(t, open(t, config), "t")
	if k := read.Columns[0]; k.Min.Int() != -5 || k.Max.Int() != 20 || k.Distinct != 4 || read.FileBounds(1, 0).Min.Int() != 10 || !read.FileBounds(1, 1).Min.Null {
		t.Errorf("got %+v", read.Columns)
	}
}

func TestDamagedManifestIsAnError(t *testing.T) {
	config := Config{Warehouse: t.TempDir()}
	create(t, open(t, config), "t", rows{1: "a"})
	c := open(t, config)
	for _, path := range filesIn(t, config.Warehouse, ".avro") {
		content, err := os.ReadFile(path)
		must(t, err)
		// The header ends in the marker that also ends each block.
		header := bytes.Index(content, content[len(content)-16:]) + 16
		for _, length := range []int{0, 10, header, header + 1, len(content) - 1} {
			must(t, os.WriteFile(path, content[:length], 0o666))
			_, err := open(t, config).Load(ctx, "t")
			wantError(t, err, sqlerr.Corrupt, path)
			wantError(t, open(t, config).Vacuum(ctx, "t"), sqlerr.Corrupt, path)
		}
		must(t, os.WriteFile(path, content, 0o666))
	}
	wantRows(t, c, "t", rows{1: "a"})
}

func TestForeignWarehouseOfEachVersionOpensAfterAMove(t *testing.T) {
	for _, version := range []string{"1", "2", "3"} {
		warehouse, moved := t.TempDir(), t.TempDir()+"/moved"
		_, partitioned := byValue()
		table := createWithIceberg(t, warehouse, partitioned, icecatalog.WithProperties(iceberg.Properties{"format-version": version}))
		appendWithIceberg(t, table, `[{"k":1,"v":"a b/c"},{"k":2,"v":null}]`)
		must(t, os.Rename(warehouse, moved))
		c := open(t, Config{Warehouse: moved})
		wantRows(t, c, "t", rows{1: "a b/c", 2: ""})
		reason := "version " + version
		if version == "2" {
			reason = "partitioned"
		}
		wantError(t, commit(c, "t", func(change *Change) error { return replace(t, change, nil) }), sqlerr.Unsupported, reason)
	}
}

// entry describes a file that does not exist.
func entry(t *testing.T, spec iceberg.PartitionSpec, content iceberg.ManifestEntryContent, format iceberg.FileFormat, path, partition string) *iceberg.DataFileBuilder {
	b, err := iceberg.NewDataFileBuilder(spec, content, path, format, map[int]any{1000: partition}, nil, nil, 10, 100)
	must(t, err)
	return b
}

func addWithIceberg(t *testing.T, table *icetable.Table, data, deletes []iceberg.DataFile) *icetable.Table {
	transaction := table.NewTransaction()
	must(t, transaction.NewRowDelta(nil).AddRows(data...).AddDeletes(deletes...).Commit(ctx))
	table, err := transaction.Commit(ctx)
	must(t, err)
	return table
}

func TestDeletesMatchByPartitionSequenceAndPath(t *testing.T) {
	warehouse := t.TempDir()
	spec, partitioned := byValue()
	data := func(path, partition string) iceberg.DataFile {
		return entry(t, spec, iceberg.EntryContentData, iceberg.ParquetFile, path, partition).Build()
	}
	deletes := func(path, partition string) *iceberg.DataFileBuilder {
		return entry(t, spec, iceberg.EntryContentPosDeletes, iceberg.ParquetFile, path, partition)
	}
	files := []iceberg.DataFile{data("/a", "x"), data("/b", "x"), data("/c", "x")}
	for i := range 1000 {
		files = append(files, data(fmt.Sprintf("/p%04d", i), fmt.Sprint(i)))
	}
	table := addWithIceberg(t, createWithIceberg(t, warehouse, partitioned), files, nil)
	table = addWithIceberg(t, table, []iceberg.DataFile{data("/same-commit", "x")}, []iceberg.DataFile{
		deletes("/all", "x").Build(), deletes("/dangling", "none").Build(), deletes("/other", "7").Build(),
		deletes("/range", "x").LowerBoundValues(map[int][]byte{pathField: []byte("/b")}).UpperBoundValues(map[int][]byte{pathField: []byte("/d")}).Build(),
	})
	addWithIceberg(t, table, []iceberg.DataFile{data("/bb-later", "x")}, nil)

	c := open(t, Config{Warehouse: warehouse})
	read := load(t, c, "t")
	var got []string
	for i, file := range read.Files {
		for _, d := range read.DeletesOf[i] {
			got = append(got, file.Path+read.Deletes[d].Path)
		}
	}
	if want := "/a/all /b/all /b/range /c/all /c/range /p0007/other /same-commit/all"; strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
	// The files have no statistics of v, so they may lack it.
	if x := types.TextValue("x"); read.FileBounds(0, 1).Max != x || read.Columns[1].Origin.Kind != protocol.PerFile || read.Constants[0][0] != x {
		t.Errorf("got %+v, %+v", read.FileBounds(0, 1), read.Columns[1])
	}
	if used := c.pool.Reserved(); used < 100<<10 || used > 1<<20 {
		t.Errorf("1,000 partitions are charged %d bytes", used)
	}
}

func TestFilesThatWeirWouldMisreadAreRefused(t *testing.T) {
	spec, partitioned := byValue()
	for text, b := range map[string]*iceberg.DataFileBuilder{
		"equality deletes": entry(t, spec, iceberg.EntryContentEqDeletes, iceberg.ParquetFile, "/f", "x").EqualityFieldIDs([]int{1}),
		"ORC files":        entry(t, spec, iceberg.EntryContentData, iceberg.OrcFile, "/f", "x"),
		"encryption":       entry(t, spec, iceberg.EntryContentData, iceberg.ParquetFile, "/f", "x").KeyMetadata([]byte("key")),
		"deletion vectors": entry(t, spec, iceberg.EntryContentPosDeletes, iceberg.PuffinFile, "/f", "x").ReferencedDataFile("/d").ContentOffset(4).ContentSizeInBytes(8),
	} {
		warehouse, version := t.TempDir(), "2"
		if text == "deletion vectors" {
			version = "3"
		}
		table := createWithIceberg(t, warehouse, partitioned, icecatalog.WithProperties(iceberg.Properties{"format-version": version}))
		if files := []iceberg.DataFile{b.Build()}; files[0].ContentType() == iceberg.EntryContentData {
			addWithIceberg(t, table, files, nil)
		} else {
			addWithIceberg(t, table, []iceberg.DataFile{entry(t, spec, iceberg.EntryContentData, iceberg.ParquetFile, "/d", "x").Build()}, files)
		}
		c := open(t, Config{Warehouse: warehouse})
		_, err := c.Load(ctx, "t")
		wantError(t, err, sqlerr.Unsupported, text)
		must(t, c.Drop(ctx, "t"))
	}
}

func TestBoundsAreIcebergsOwn(t *testing.T) {
	for _, test := range []struct {
		written, read types.Type
		value         types.Value
		text          string
	}{
		{types.Bool, types.Bool, types.BoolValue(true), "true"},
		{types.Int32, types.Int64, types.IntValue(math.MinInt32), "-2147483648"},
		{types.Int64, types.Int64, types.IntValue(-5), "-5"},
		{types.Float32, types.Float64, types.FloatValue(-1.5), "-1.5"},
		{types.Float64, types.Float64, types.FloatValue(0.1), "0.1"},
		{types.Date, types.Date, types.IntValue(-1), "1969-12-31"},
		{types.Decimal(9, 2), types.Decimal(20, 2), types.IntValue(128), "1.28"},
		{types.Decimal(9, 2), types.Decimal(9, 2), types.IntValue(-129), "-1.29"},
		{types.Decimal(38, 0), types.Decimal(38, 0), types.WideValue(types.Pow10(30).Neg()), "-1" + strings.Repeat("0", 30)},
	} {
		raw, _ := encodeBound(test.written, test.value)
		stored, _ := storedType(test.written, nil)
		literal, err := iceberg.LiteralFromBytes(stored, []byte(raw))
		must(t, err)
		if got := (&column{sqlType: test.read}).decodeBound(raw); got != test.value || literal.String() != test.text {
			t.Errorf("%s came back as %v, and iceberg-go reads %s", test.text, got, literal)
		}
	}
}
