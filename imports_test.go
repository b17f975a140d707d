package weir_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/weirdb/weir"

// layers lists every package, lowest first. A package may import only those of the layers before its own.
var layers = []string{
	"internal/bytesize internal/invariants internal/lobby internal/sqlerr internal/work",
	"memory internal/kernel internal/regex",
	"internal/jsontext",
	"internal/types",
	"internal/cache internal/nested internal/progress internal/server/quota",
	"frame internal/aggstate",
	"internal/row",
	"internal/expr internal/format/text",
	"internal/keyset",
	"internal/protocol",
	"internal/catalog internal/format/parquet/writer internal/deadlock internal/ranges internal/storage internal/transport",
	"internal/format internal/spill internal/machine internal/membership internal/remote internal/metrics",
	"internal/format/parquet internal/format/csv internal/format/arrow internal/storage/s3",
	"internal/format/json internal/prune",
	"internal/source internal/syscatalog internal/table",
	"internal/exchange internal/spool",
	"internal/driver",
	"internal/external",
	"operators/internal/aggregate operators/internal/copyto operators/internal/join operators/internal/program operators/internal/scan operators/internal/sorter",
	"dedupjoin operators/internal/tablewrite operators/internal/seen operators/internal/unnest operators/internal/window",
	"operators",
	"worker",
	"internal/plan internal/stage", // a worker runs plans, and never makes them
	"internal/sql",
	"coordinator",
	"internal/server/web internal/stream",
	"internal/embedded internal/server/httpapi internal/server/pgwire",
	". internal/cli internal/node",
	"internal/shell",
	"cmd/weir scripts/notices",
	"internal/external/childtest internal/frametest internal/oracle internal/simulation internal/slt internal/sqlgen internal/storage/faultfs internal/table/resttest internal/storage/s3/s3test internal/testcluster internal/testtool internal/typecheck", // for tests alone
}

// confined names the only packages that may import a library.
var confined = map[string]string{
	"github.com/alecthomas/kong":        "cmd/weir",
	"github.com/reeflective/readline":   "internal/shell",
	"github.com/pganalyze/pg_query_go":  "internal/sql",
	"github.com/apache/arrow-go":        ". coordinator frame internal/external/childtest internal/format/arrow internal/transport internal/server/httpapi",
	"github.com/apache/iceberg-go":      "internal/table internal/table/resttest",
	"github.com/twmb/avro":              "internal/table",
	"github.com/mattn/go-sqlite3":       "internal/stream internal/table",
	"github.com/minio/minio-go":         "internal/storage/s3",
	"github.com/johannesboyne/gofakes3": "internal/storage/s3/s3test",
	"github.com/dgraph-io/ristretto":    "internal/cache",
	"github.com/prometheus":             "internal/metrics",
	"github.com/jackc/pgx":              "internal/oracle internal/server/pgwire",
	"github.com/hashicorp/memberlist":   "internal/membership",
	"google.golang.org/grpc":            "internal/transport",
	"github.com/duckdb":                 "",
}

func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(layer string) bool { return slices.Contains(strings.Fields(layer), pkg) })
}

func TestImportsPointOneWay(t *testing.T) {
	must(t, filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		if entry.IsDir() {
			if _, err := os.Stat(filepath.Join(path, "go.mod")); err == nil || entry.Name() == "testdata" || entry.Name()[0] == '.' {
				return fs.SkipDir
			}
		} else if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			checkImports(t, path)
		}
		return nil
	}))
}

func checkImports(t *testing.T, path string) {
	file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
	must(t, err)
	pkg := filepath.ToSlash(filepath.Dir(path))
	if layerOf(pkg) < 0 {
		t.Errorf("%s has no layer", pkg)
		return
	}
	for _, spec := range file.Imports {
		imported := strings.Trim(spec.Path.Value, `"`)
		if rest, own := strings.CutPrefix(imported, module); own && layerOf(filepath.Join(".", rest)) >= layerOf(pkg) {
			t.Errorf("%s imports %s, which is not below it", path, imported)
		}
		for library, allowed := range confined {
			if strings.HasPrefix(imported, library) && !slices.Contains(strings.Fields(allowed), pkg) {
				t.Errorf("%s imports %s, which only %q may", path, imported, allowed)
			}
		}
	}
}
