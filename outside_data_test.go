package weir_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/weirdb/weir/coordinator"
	"github.com/weirdb/weir/internal/embedded"
	"github.com/weirdb/weir/internal/slt"
	"github.com/weirdb/weir/internal/testtool"
	"github.com/weirdb/weir/worker"
)

// outsideFiles returns a session within 256 MiB, and the outside files that match the patterns.
func outsideFiles(t *testing.T, patterns ...string) (session *coordinator.Session, paths []string) {
	for _, pattern := range patterns {
		paths = append(paths, testtool.DataFiles(t, pattern)...)
	}
	engine, err := embedded.Open(worker.Config{MemoryLimit: 256 << 20, Threads: 2, SpillDir: t.TempDir()}, embedded.Warehouse{})
	must(t, err)
	t.Cleanup(func() { must(t, engine.Close()) })
	return engine.Session, paths
}

func rowsOf(t *testing.T, session *coordinator.Session, format string, args ...any) [][]string {
	t.Helper()
	_, rows, err := textRows(t, session, fmt.Sprintf(format, args...))
	must(t, err)
	return rows
}

func wantSameRows(t *testing.T, got, want [][]string) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %d rows, want %d", len(got), len(want))
	}
	for i := range got {
		if !slices.Equal(got[i], want[i]) {
			t.Fatalf("row %d is\n%.200q\nwant\n%.200q", i, got[i], want[i])
		}
	}
}

func TestOutsideFilesSurviveACopyToParquet(t *testing.T) {
	session, paths := outsideFiles(t, "parquet-testing/*.parquet", "parquet-testing/*.csv", "csv-spectrum/*", "real/*", "writers/*")
	copied := filepath.Join(t.TempDir(), "copy.parquet")
	schema := func(t *testing.T, path string) any {
		result, err := session.Run(t.Context(), "SELECT * FROM '"+path+"' LIMIT 0", nil)
		must(t, err)
		defer result.Close()
		return result.Columns
	}
	for _, path := range paths {
		t.Run(filepath.Join(filepath.Base(filepath.Dir(path)), filepath.Base(path)), func(t *testing.T) {
			original := rowsOf(t, session, "SELECT * FROM '%s'", path)
			rowsOf(t, session, "COPY (SELECT * FROM '%s') TO '%s'", path, copied)
			wantSameRows(t, rowsOf(t, session, "SELECT * FROM '%s'", copied), original)
			wantSameRows(t, rowsOf(t, session, "SELECT count(*) FROM '%s'", path), [][]string{{fmt.Sprint(len(original))}})
			if got, want := schema(t, copied), schema(t, path); !reflect.DeepEqual(got, want) {
				t.Errorf("the copy has the columns %v, want %v", got, want)
			}
		})
	}
}

func TestParquetFilesMatchTheirExpectedCSV(t *testing.T) {
	session, paths := outsideFiles(t, "parquet-testing/*_expect.csv")
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			wantSameRows(t, rowsOf(t, session, "SELECT * FROM '%s.parquet'", strings.TrimSuffix(path, "_expect.csv")),
				rowsOf(t, session, "SELECT * FROM read_csv('%s', all_varchar => true, header => true)", path))
		})
	}
}

func TestCSVSpectrumMatchesItsJSON(t *testing.T) {
	session, paths := outsideFiles(t, "csv-spectrum/*.csv")
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			text, err := os.ReadFile(strings.TrimSuffix(path, ".csv") + ".json")
			must(t, err)
			var records []map[string]string
			must(t, json.Unmarshal(text, &records))
			for name := range records[0] {
				var want [][]string
				for _, record := range records {
					want = append(want, []string{cmp.Or(record[name], slt.Empty)})
				}
				wantSameRows(t, rowsOf(t, session, "SELECT coalesce(%q, '') FROM read_csv('%s', all_varchar => true)", name, path), want)
			}
		})
	}
}

func TestOtherWritersFilesMatchTheExpectedJSON(t *testing.T) {
	const columns = `id::bigint, tiny::bigint, unsigned::bigint, ratio::float8, price::numeric(20,2), huge::numeric(38,3), flag, "Full Name",
		category, day::date, seen::timestamp, seen_utc::timestamptz, tags::bigint[], (point).x::bigint, (point).label, point IS NULL`
	session, paths := outsideFiles(t, "writers/p*")
	want := rowsOf(t, session, "SELECT %s FROM '%s/writers/expected.jsonl'", columns, testtool.DataFolder(t))
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			wantSameRows(t, rowsOf(t, session, "SELECT %s FROM '%s'", columns, path), want)
		})
	}
}
