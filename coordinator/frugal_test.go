package coordinator_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/weirdb/weir/internal/bytesize"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/testcluster"
	"github.com/weirdb/weir/memory"
	"github.com/weirdb/weir/worker"
)

// onePageColumns writes a Parquet file whose columns c0, c1... each have one page: the numbers below rows, as 100 digits.
func onePageColumns(t *testing.T, columns, rows int) (path string) {
	texts := array.NewStringBuilder(arrowmemory.DefaultAllocator)
	for n := range rows {
		texts.Append(fmt.Sprintf("%0100d", n))
	}
	column, fields, chunks := texts.NewArray(), make([]arrow.Field, columns), make([][]arrow.Array, columns)
	for i := range columns {
		fields[i], chunks[i] = arrow.Field{Name: fmt.Sprint("c", i), Type: column.DataType()}, []arrow.Array{column}
	}
	path = filepath.Join(t.TempDir(), "t.parquet")
	file, err := os.Create(path)
	if err == nil { // WriteTable closes the file
		err = pqarrow.WriteTable(array.NewTableFromSlice(arrow.NewSchema(fields, nil), chunks), file, int64(rows),
			parquet.NewWriterProperties(parquet.WithDictionaryDefault(false), parquet.WithDataPageSize(1<<30)), pqarrow.DefaultWriterProps())
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAPageLargerThanThePoolIsRead(t *testing.T) {
	const pool, rows = 12 << 20, 160_000
	query := fmt.Sprintf("SELECT sum(c0::bigint) FROM '%s'", onePageColumns(t, 1, rows))
	for _, workers := range []int{0, 2} {
		if got, want := newClient(t, workers, pool, 2).answer(query), fmt.Sprintln(rows*(rows-1)/2); got != want {
			t.Errorf("%d workers: got %s, want %s", workers, got, want)
		}
	}
}

func TestARoomyCoordinatorFitsScansToSmallWorkers(t *testing.T) {
	const rows = 10_000
	query := fmt.Sprintf("SELECT count(*) FROM (SELECT DISTINCT * FROM '%s') t", onePageColumns(t, 20, rows))
	cluster := testcluster.Mixed(t, false, nodeConfig(t, 1<<30, 2), []worker.Config{nodeConfig(t, 16<<20, 2)})
	if got := connect(t, cluster).answer(query); got != fmt.Sprintln(rows) {
		t.Errorf("got %s", got)
	}
}

// A scan takes more of a larger pool, which must not make it too large for that pool as well.
func TestAScanRunsAtTheLimitThatItsRefusalNamesAndAbove(t *testing.T) {
	const rows = 5000
	out := filepath.Join(t.TempDir(), "copy.parquet")
	statement := fmt.Sprintf("COPY (SELECT * FROM '%s') TO '%s'", onePageColumns(t, 20, rows), out)
	_, err := newClient(t, 0, 2<<20, 2).try(t.Context(), statement)
	if !hasCode(err, sqlerr.OutOfMemory) {
		t.Fatalf("got %v", err)
	}
	named, err := bytesize.Parse(regexp.MustCompile(`[0-9.]+.iB`).FindString(sqlerr.From(err, sqlerr.Internal).Hint))
	if err != nil {
		t.Fatal(err)
	}
	for _, extra := range []int64{0, 1 << 20, 4 << 20} {
		c := newClient(t, 0, memory.PoolSize(named+extra), 2)
		c.answer(statement)
		if got := c.answer(fmt.Sprintf("SELECT sum(c19::int) FROM '%s'", out)); got != fmt.Sprintln(rows*(rows-1)/2) {
			t.Errorf("got %s", got)
		}
	}
}
