package sql_test

import (
	"context"
	"strings"
	"testing"

	"github.com/weirdb/weir/internal/progress"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sql"
	"github.com/weirdb/weir/internal/syscatalog"
	"github.com/weirdb/weir/internal/types"
)

type idleEngine struct{}

func (idleEngine) Connection() syscatalog.Connection           { return syscatalog.Connection{} }
func (idleEngine) Settings() []syscatalog.Setting              { return nil }
func (idleEngine) Preview(string, types.Value) (string, error) { return "", nil }
func (idleEngine) Queries() []progress.Status                  { return nil }
func (idleEngine) Nodes(context.Context) []protocol.NodeStatus { return nil }

// The definitions are text, so the compiler does not check them.
func TestEveryDefinitionOfTheCatalogBinds(t *testing.T) {
	var queries []string
	for _, schema := range []string{syscatalog.CatalogSchema, syscatalog.InformationSchema, syscatalog.SystemSchema} {
		for _, name := range syscatalog.Names(schema) {
			queries = append(queries, "TABLE "+schema+"."+name)
		}
	}
	for _, name := range syscatalog.FunctionNames() {
		for _, f := range syscatalog.Overloads(name) {
			queries = append(queries, `SELECT "`+strings.ReplaceAll(name, ".", `"."`)+`"(`+strings.TrimSuffix(strings.Repeat("NULL,", f.Args), ",")+")")
		}
	}
	if len(queries) < 100 {
		t.Errorf("only %d definitions were found", len(queries))
	}
	for _, query := range queries {
		checked, err := sql.Check(query)
		if err != nil {
			t.Fatal(err)
		}
		parsed, err := sql.Parse(checked)
		if err == nil {
			_, err = sql.Bind(t.Context(), parsed, &sql.Env{Engine: idleEngine{}})
		}
		if err != nil {
			t.Errorf("%s: %v", query, err)
		}
	}
}
