package table_test

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirdb/weir"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage/s3/s3test"
	"github.com/weirdb/weir/internal/table"
)

const (
	tableAndView = "CREATE TABLE t AS SELECT 7 AS n; CREATE VIEW v AS SELECT n FROM t"
	asFolder     = " (FORMAT parquet, PARTITION_BY (k), OVERWRITE)"
)

func copyTo(target string) string { return "COPY (SELECT 1 AS k, 2 AS n) TO '" + target + "'" }

func (e engine) keeps(targets ...string) {
	e.t.Helper()
	for _, target := range targets {
		for _, statement := range []string{copyTo(target) + " (FORMAT csv)", copyTo(target) + asFolder} {
			_, err := e.Exec(e.t.Context(), statement)
			if known, ok := errors.AsType[*weir.Error](err); !ok || known.Code != string(sqlerr.Forbidden) {
				e.t.Errorf("%s gave %v", statement, err)
			}
		}
	}
	e.want("SELECT * FROM v", "7")
}

func (e engine) replaces(folder string) {
	e.t.Helper()
	e.run(strings.Repeat(copyTo(folder+".csv")+";"+copyTo(folder)+asFolder+";", 2))
	e.want("SELECT n FROM '"+folder+".csv' UNION ALL SELECT n FROM '"+folder+"/*/*.parquet'", "2", "2")
}

func TestCopyDoesNotReplaceTheWarehousesFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	table.Must(t, errors.Join(os.MkdirAll("lake/w", 0o777), os.Symlink("lake/w", "alias")))
	e := start(t, "alias", "")
	e.run(tableAndView)
	files, err := filepath.Glob("lake/w/t-*/data/*.parquet")
	if err != nil || len(files) != 1 {
		t.Fatal(files, err)
	}
	data := filepath.Dir(files[0])
	table.Must(t, os.Symlink(files[0], "link.parquet"))
	e.keeps("lake", "lake/w/", "alias/../w", "alias/catalog.db", "alias/views", filepath.Dir(data), data, files[0], "link.parquet")
	e.replaces("alias/t")
	e.replaces("lake/w2")
}

func TestCopyReplacesAFolderNamedViewsIfNoViewIsStored(t *testing.T) {
	t.Chdir(t.TempDir())
	start(t, ".", "").replaces("views")
}

func TestCopyDoesNotReplaceAWarehouseInABucket(t *testing.T) {
	bucket, local := s3test.Start(t), t.TempDir()
	e := start(t, s3test.URL+"/lake/w", "sqlite:"+local+"/catalog.db")
	e.run(tableAndView)
	targets := []string{local, s3test.URL + "/lake", s3test.URL + "/lake/w/"}
	for key := range bucket.Objects() {
		targets = append(targets, s3test.URL+"/"+key, s3test.URL+"/"+path.Dir(key))
	}
	e.keeps(targets...)
	e.replaces(s3test.URL + "/lake/w/t")
	e.replaces(s3test.URL + "/lake/w2")
}
