package source_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	parquetgo "github.com/parquet-go/parquet-go"

	"github.com/weirdb/weir/internal/cache"
	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/source"
	"github.com/weirdb/weir/internal/spill"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/memory"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("the error is %v, and should say %q", err, want)
	}
}

func newFormats(t *testing.T) *source.Formats {
	pool, err := memory.NewPool(32 << 20)
	must(t, err)
	footers := cache.New(pool)
	formats := source.New(storage.Local{}, pool, footers)
	t.Cleanup(func() {
		formats.Close()
		footers.Close()
		must(t, pool.Close())
	})
	return formats
}

type row struct {
	ID    int64 `parquet:"id"`
	Month int32 `parquet:"Month"`
}

func parquetOf(t *testing.T, rows int) []byte {
	var data bytes.Buffer
	must(t, parquetgo.Write(&data, make([]row, rows)))
	return data.Bytes()
}

// folderOf returns a folder with a Parquet file at each of the paths.
func folderOf(t *testing.T, paths ...string) string {
	dir, data := filepath.Join(t.TempDir(), "a[1]"), parquetOf(t, 1)
	for _, path := range paths {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, path)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, path), data, 0o600))
	}
	return dir
}

func describe(t *testing.T, formats *source.Formats, patterns ...string) (*catalog.Table, error) {
	return formats.Describe(t.Context(), source.Request{Patterns: patterns})
}

func TestOnlyDataIsTakenFromAFolder(t *testing.T) {
	dir := folderOf(t, "000000_0", "README.md", "_SUCCESS", "_common_metadata", "_own.parquet", ".a.parquet.crc", ".hidden/x.parquet",
		"_temporary/0/x.parquet", "a.parquet", "deep/er/b.parquet", "deep_$folder$")
	glob := strings.Replace(dir, "[", "[[]", 1)
	for pattern, want := range map[string]string{
		dir:                              "000000_0 a.parquet b.parquet",
		glob + "/**/*.parquet":           "_own.parquet a.parquet b.parquet",
		glob + "/*":                      "000000_0 README.md _own.parquet a.parquet",
		glob + "/_temporary/*/*.parquet": "x.parquet",
		dir + "/_common_metadata":        "_common_metadata",
	} {
		table, err := describe(t, newFormats(t), pattern)
		must(t, err)
		var names []string
		for _, file := range table.Files {
			names = append(names, filepath.Base(file.Path))
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%s gives %s, not %s", pattern, got, want)
		}
	}
	_, err := describe(t, newFormats(t), folderOf(t, "_SUCCESS"))
	wantError(t, err, "apart from markers")
	_, err = describe(t, newFormats(t), folderOf(t, "a.parquet", "_delta_log/0.json"))
	wantError(t, err, "holds a Delta or Iceberg table")
}

func TestFoldersGiveTypedValues(t *testing.T) {
	for folders, want := range map[string]string{
		"k=1 k=-20 k=NULL":                          "k bigint [1 -20 <nil>]",
		"k=01 k=10":                                 "k text [01 10]",
		"k=1 k=99999999999999999999":                "k text [1 99999999999999999999]",
		"k=2024-02-29 k=__HIVE_DEFAULT_PARTITION__": "k date [2024-02-29 <nil>]",
		"k=2023-02-29":                              "k text [2023-02-29]",
		"k=2024-02-29%2010%3A00%3A00":               "k timestamp [2024-02-29 10:00:00]",
		"a%3Db=%C3%A9+%2F a%3Db=100% a%3Db=":        "a=b text [é+/ 100% ]",
		"k=NULL k=x":                                "k text [NULL x]",
		"month=01 month=10":                         "Month integer [1 10]",
		"month=May":                                 "Month text [May]",
	} {
		var paths []string
		for folder := range strings.FieldsSeq(folders) {
			paths = append(paths, filepath.Join(folderOf(t, folder+"/x.parquet"), folder, "x.parquet"))
		}
		table, err := describe(t, newFormats(t), paths...)
		must(t, err)
		column := table.Columns[len(table.Columns)-1]
		values := make([]any, len(paths))
		for i, constants := range table.Constants {
			if value := constants[column.Origin.Index]; !value.Null {
				values[i] = string(types.AppendValue(nil, column.Type, value))
			}
		}
		if got := fmt.Sprint(column.Name, " ", column.Type, " ", values); got != want {
			t.Errorf("%s gives %s, not %s", folders, got, want)
		}
	}
	_, err := describe(t, newFormats(t), folderOf(t, "k=%FF/x.parquet"))
	wantError(t, err, "not named in UTF-8")
}

func TestOnlyThePartitionsThatAreReadAreOpened(t *testing.T) {
	dir := folderOf(t, "k=1/x.parquet", "k=2/x.parquet", "k=3/x.parquet", "k=4/x.parquet")
	must(t, os.WriteFile(dir+"/k=2/x.parquet", []byte("not what its name says"), 0o600))
	must(t, parquetgo.WriteFile(dir+"/k=4/x.parquet", []struct{ Other int64 }{{1}}))
	table, err := describe(t, newFormats(t), dir)
	must(t, err)
	must(t, table.Check([]int{2}))
	wantError(t, table.Check([]int{1}), "k=2/x.parquet")
	wantError(t, table.Check([]int{3}), "schemas differ")
}

func TestTheListOfFilesIsPaidFor(t *testing.T) {
	refusal := errors.New("no room")
	request := source.Request{Patterns: []string{folderOf(t, "a.parquet")}, Reserve: func(int64) error { return refusal }}
	if _, err := newFormats(t).Describe(t.Context(), request); !errors.Is(err, refusal) {
		t.Error(err)
	}
}

func TestAStreamIsCopiedOnceWithinTheSpillLimit(t *testing.T) {
	const rows = 50_000
	data := parquetOf(t, rows)
	streams := map[string]io.Reader{
		source.Stdin: iotest.HalfReader(bytes.NewReader(data)),
		"large":      bytes.NewReader(slices.Repeat(data, 3)),
		"cut":        io.MultiReader(bytes.NewReader(data), iotest.ErrReader(errors.New("broken"))),
	}
	formats, disk := newFormats(t), spill.NewDir(storage.Local{}, t.TempDir(), int64(len(data))*5/2)
	formats.AllowStreams(func(_ context.Context, path string) (io.ReadCloser, error) { return io.NopCloser(streams[path]), nil }, disk)
	for _, name := range []string{"-", "/dev/fd/0"} {
		if table, err := describe(t, formats, name); err != nil || table.Rows != rows {
			t.Fatalf("%s gives %v: %v", name, table, err)
		}
		_, err := describe(t, formats, "large")
		wantError(t, err, "--spill-limit")
		_, err = describe(t, formats, "cut")
		wantError(t, err, "cannot copy cut to the spill folder: broken")
	}
	if formats.Close(); disk.Used() != 0 {
		t.Errorf("%d bytes are left", disk.Used())
	}
}
