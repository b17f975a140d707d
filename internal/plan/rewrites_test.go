package plan_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/embedded"
	"github.com/weirdb/weir/internal/plan"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/worker"
)

type engine struct {
	*embedded.Engine
	t *testing.T
}

func openEngine(t *testing.T) engine {
	opened, err := embedded.Open(worker.Config{MemoryLimit: 2 << 30, Threads: 2, SpillDir: t.TempDir(), FS: storage.Local{}}, embedded.Warehouse{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := opened.Close(); err != nil {
			t.Error(err)
		}
	})
	return engine{opened, t}
}

// rows runs a statement, and returns its rows as sorted lines.
func (e engine) rows(statement string) (rows []string, err error) {
	result, err := e.Session.Run(e.t.Context(), statement, nil)
	if err != nil {
		return nil, err
	}
	err = result.Each(func(f *frame.Frame) error {
		if err := f.Load(); err != nil {
			return err
		}
		for i := range f.Len {
			var line []byte
			for _, column := range f.Columns {
				if value := column.Value(i); !value.Null {
					line = types.AppendValue(line, column.Type, value)
				}
				line = append(line, ',')
			}
			rows = append(rows, string(line))
		}
		return nil
	})
	slices.Sort(rows)
	return rows, err
}

func (e engine) exec(format string, args ...any) {
	if _, err := e.rows(fmt.Sprintf(format, args...)); err != nil {
		e.t.Fatal(err)
	}
}

func (e engine) createTables(dir string) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, name := range slices.Sorted(maps.Keys(tableRows)) {
		path := filepath.Join(dir, name+".parquet")
		e.exec("COPY (%s) TO '%s'", tableQuery(r, tableRows[name]), path)
		e.exec("CREATE TEMP VIEW %s AS SELECT * FROM '%s'", name, path)
	}
}

func TestRewritesKeepTheAnswer(t *testing.T) {
	e := openEngine(t)
	e.createTables(t.TempDir())
	e.exec("SET statement_timeout = '1min'")
	rapid.Check(t, func(t *rapid.T) {
		query := randomQuery(rapid.Uint64().Draw(t, "seed"))
		some := rapid.SliceOf(rapid.SampledFrom(plan.Rewrites())).Draw(t, "disabled")
		var want []string
		for i, disabled := range [][]string{plan.Rewrites(), some, nil} {
			e.exec("SET disabled_rewrites = '%s'", strings.Join(disabled, ","))
			got, err := e.rows(query)
			if i == 0 {
				want = got
			}
			if err != nil || !slices.Equal(got, want) {
				t.Fatalf("%s\nwithout %v gives %v, %v\nwithout any rewrite it gives %v", query, disabled, got, err, want)
			}
		}
	})
}
