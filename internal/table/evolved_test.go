package table_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	icecatalog "github.com/apache/iceberg-go/catalog"
	icetable "github.com/apache/iceberg-go/table"

	"github.com/weirdb/weir/internal/table"
)

// evolve commits one change of iceberg-go's to table t.
func evolve(t *testing.T, warehouse string, change func(*icetable.Transaction) error) *icetable.Table {
	t.Helper()
	transaction := table.LoadWithIceberg(t, warehouse, "t").NewTransaction()
	table.Must(t, change(transaction))
	changed, err := transaction.Commit(t.Context())
	table.Must(t, err)
	return changed
}

func TestFilesWithoutFieldIDsAreReadByTheNameMapping(t *testing.T) {
	alterAroundAFileWithoutIDs(t, "w", `[{"field-id":1,"names":["k"]},{"field-id":2,"names":["v","w"]}]`)
}

func TestFilesWithoutFieldIDsOrAMappingOutlastARename(t *testing.T) {
	alterAroundAFileWithoutIDs(t, "v", "")
}

// alterAroundAFileWithoutIDs has the file give another name to the column v, if the mapping has one.
func alterAroundAFileWithoutIDs(t *testing.T, name, mapping string) {
	warehouse, plain := t.TempDir(), t.TempDir()+"/plain.parquet"
	table.CreateWithIceberg(t, warehouse, icecatalog.WithProperties(iceberg.Properties{"write.metadata.compression-codec": "gzip"}))
	e := start(t, warehouse, "")
	e.run("COPY (SELECT 'a' AS " + name + ", 1::bigint AS k) TO '" + plain + "'")
	if mapping != "" {
		evolve(t, warehouse, func(x *icetable.Transaction) error {
			return x.SetProperties(iceberg.Properties{"schema.name-mapping.default": mapping})
		})
	}
	spec := *iceberg.UnpartitionedSpec
	size, err := os.Stat(plain)
	table.Must(t, err)
	file, err := iceberg.NewDataFileBuilder(spec, iceberg.EntryContentData, plain, iceberg.ParquetFile, nil, nil, nil, 1, size.Size())
	table.Must(t, err)
	added := table.AddWithIceberg(t, table.LoadWithIceberg(t, warehouse, "t"), []iceberg.DataFile{file.Build()}, nil)
	if !strings.HasSuffix(added.MetadataLocation(), ".gz.metadata.json") {
		t.Fatalf("%s is not gzipped", added.MetadataLocation())
	}
	e.want("SELECT * FROM t", "1|a")
	e.run("ALTER TABLE t RENAME v TO w; ALTER TABLE t ADD v text; INSERT INTO t VALUES (2, 'b', 'c')")
	e.want("SELECT * FROM t", "1|a|(null)", "2|b|c")
	e.want("SELECT k FROM t WHERE w = 'a' AND v IS NULL", "1")
	e.run("UPDATE t SET v = w WHERE k = 1")
	e.want("SELECT * FROM t", "1|a|a", "2|b|c")

	e.run("ALTER TABLE t RENAME k TO id; ALTER TABLE t ADD n int")
	var names []string
	for _, field := range table.LoadWithIceberg(t, warehouse, "t").NameMapping() {
		names = append(names, fmt.Sprint(field.ID(), field.Names))
	}
	if got, want := strings.Join(names, ", "), "1 [k id], 2 [v w], 4 [n]"; got != want {
		t.Errorf("the mapping is %s, want %s", got, want)
	}
}

func TestSchemasAndPartitionSpecsThatChangedAreRead(t *testing.T) {
	warehouse := t.TempDir()
	table.AppendWithIceberg(t, table.CreateWithIceberg(t, warehouse), `[{"k":1,"v":"a"}]`)
	foreign := evolve(t, warehouse, func(x *icetable.Transaction) error {
		return x.UpdateSchema(true, false).AddColumn([]string{"n"}, iceberg.PrimitiveTypes.Int32, "", false, nil).Commit()
	})
	table.AppendWithIceberg(t, foreign, `[{"k":2,"v":"b","n":-7}]`)
	foreign = evolve(t, warehouse, func(x *icetable.Transaction) error { return x.UpdateSpec(true).AddIdentity("n").Commit() })
	table.AppendWithIceberg(t, foreign, `[{"k":3,"v":"c","n":-7},{"k":4,"v":"d"}]`)
	evolve(t, warehouse, func(x *icetable.Transaction) error {
		wider := icetable.ColumnUpdate{FieldType: iceberg.Optional[iceberg.Type]{Val: iceberg.PrimitiveTypes.Int64, Valid: true}}
		return x.UpdateSchema(true, false).UpdateColumn([]string{"n"}, wider).RenameColumn([]string{"v"}, "w").Commit()
	})
	foreign = evolve(t, warehouse, func(x *icetable.Transaction) error {
		return x.UpdateSpec(true).RemoveField("n").AddField("k", iceberg.BucketTransform{NumBuckets: 2}, "bucket").Commit()
	})
	table.AppendWithIceberg(t, foreign, `[{"k":5,"w":"e","n":5000000000}]`)
	e := start(t, warehouse, "")
	e.want("SELECT * FROM t", "1|a|(null)", "2|b|-7", "3|c|-7", "4|d|(null)", "5|e|5000000000")
	e.want("SELECT w FROM t WHERE n = -7", "b", "c")
	e.want("SELECT w FROM t WHERE n IS NULL", "a", "d")
	e.want("SELECT w FROM t WHERE k = 5", "e")
}
