package sql_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/plan"
	"github.com/weirdb/weir/internal/progress"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/slt"
	"github.com/weirdb/weir/internal/sql"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/stage"
	"github.com/weirdb/weir/internal/syscatalog"
	"github.com/weirdb/weir/internal/types"
)

// sketch is an engine and a warehouse whose tables have no files.
type sketch map[string]*catalog.Table

func (sketch) Connection() syscatalog.Connection           { return syscatalog.Connection{} }
func (sketch) Settings() []syscatalog.Setting              { return nil }
func (sketch) Preview(string, types.Value) (string, error) { return "", nil }
func (sketch) Queries() []progress.Status                  { return nil }
func (sketch) Nodes(context.Context) []protocol.NodeStatus { return nil }

func (sketch) Names(context.Context) (tables, views []string, err error) { return nil, nil, nil }
func (sketch) Summarize(context.Context, string) (catalog.Summary, error) {
	return catalog.Summary{}, nil
}
func (sketch) Snapshots(context.Context, string) ([]catalog.Snapshot, error) { return nil, nil }

func (s sketch) Find(_ context.Context, name string) (*catalog.Table, string, error) {
	return s[name], "", nil
}

func (s sketch) TableAt(_ context.Context, name string, _ catalog.At) (*catalog.Table, error) {
	if s[name] == nil {
		return nil, sqlerr.New(sqlerr.UndefinedTable, "no such table")
	}
	return s[name], nil
}

func (s sketch) create(name string, d *catalog.Definition) {
	s[name] = &catalog.Table{Rows: 1000, Definition: d}
	for _, c := range d.Columns {
		s[name].Columns = append(s[name].Columns, catalog.Column{Name: c.Name, Type: c.Type, Min: types.Null, Max: types.Null})
	}
}

// prepare takes a statement as far as the orders for its phases.
func (s sketch) prepare(ctx context.Context, env *sql.Env, text string) error {
	sql.OutlineOf(text)
	checked, err := sql.Check(text)
	if err != nil {
		return err
	}
	parsed, err := sql.Parse(checked)
	if err != nil {
		return err
	} else if command, err := sql.ParseCommand(parsed); command != nil || err != nil {
		return err
	}
	statement, err := sql.Bind(ctx, parsed, env)
	var tree *plan.Tree
	switch statement := statement.(type) {
	case *sql.CreateView:
		env.Views[statement.Name] = statement.View
	case *sql.Query:
		tree = statement.Tree
	case *sql.Copy:
		tree = statement.Tree
	case *sql.Explain:
		tree = statement.Tree
	case *sql.Write:
		if tree = statement.Tree; statement.Create != nil {
			s.create(statement.Table, statement.Create)
		}
	}
	if tree == nil {
		return err
	}
	root, err := plan.Physical(tree, plan.Options{})
	if err != nil {
		return err
	}
	shapes := stage.Shapes(stage.Setting{Slots: 2, Remote: true, PoolBytes: 64 << 20, Threads: 2})
	for _, phase := range stage.Cut(root, shapes[len(text)%len(shapes)], stage.Facts{}).Phases {
		err = errors.Join(err, (&protocol.Order{Phase: phase, Placement: protocol.Alone()}).Check())
	}
	return err
}

// addStatements seeds with the short statements of the .slt files, each after the definitions of what it names.
func addStatements(f *testing.F) {
	paths, err := filepath.Glob("../../testdata/slt/*.slt")
	if err != nil || len(paths) == 0 {
		f.Fatalf("no seeds: %v", err)
	}
	creates, word := regexp.MustCompile(`^CREATE (?:TEMP VIEW|TABLE) (\w+)`), regexp.MustCompile(`\w+`)
	for _, path := range paths {
		text, readErr := os.ReadFile(path)
		records, err := slt.Parse(path, string(text), "scratch")
		if err := errors.Join(readErr, err); err != nil {
			f.Fatal(err)
		}
		definitions := map[string]string{}
		for _, record := range records {
			script := record.SQL
			for _, name := range word.FindAllString(record.SQL, -1) {
				if !strings.Contains(script, definitions[name]) {
					script = definitions[name] + ";\n" + script
				}
			}
			if found := creates.FindStringSubmatch(record.SQL); found != nil {
				definitions[found[1]] = script
			}
			if len(script) < 1000 {
				f.Add(script)
			}
		}
	}
}

// FuzzScript splits, guards, parses, binds, plans and cuts any text. A statement gives sound orders, or an error
// that is the user's and is placed inside the text.
func FuzzScript(f *testing.F) {
	f.Add("\ufeff-- first\n;; SELECT E'\\';', $a$;$a$ /* ; /* ' */ */, U&'\\0041'; SELECT :p, $1 FROM 'é.csv'")
	addStatements(f)
	f.Fuzz(func(t *testing.T, script string) {
		sources, err := split(strings.NewReader(script))
		if trickled, _ := split(iotest.OneByteReader(strings.NewReader(script))); !errors.Is(err, io.EOF) || !slices.Equal(sources, trickled) {
			t.Fatalf("split into %v, or by the byte into %v: %v", sources, trickled, err)
		}
		ctx, cancel := context.WithTimeoutCause(t.Context(), 2*time.Second, sqlerr.New(sqlerr.Canceled, "too slow"))
		defer cancel()
		env, tables := newEnv(), sketch{}
		env.Engine, env.Warehouse = tables, tables
		env.Params = map[string]sql.Param{"1": {Value: types.IntValue(1), Type: types.Int32}, "p": {Value: types.TextValue("2")}}
		for _, source := range sources {
			if !strings.HasPrefix(script[source.Offset:], source.Text) {
				t.Fatalf("%+v is not where it says", source)
			}
			err := tables.prepare(ctx, env, source.Text)
			placed, ok := errors.AsType[*sqlerr.Error](err)
			if err != nil && (!ok || placed.Code == sqlerr.Internal || placed.Position < 0 || placed.Position > len(source.Text)+1) {
				t.Fatalf("%s: %#v", source.Text, err)
			}
		}
	})
}
