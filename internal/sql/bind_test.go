package sql_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/plan"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/source"
	"github.com/weirdb/weir/internal/sql"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// newEnv has a table t(a, b, tags), whose last column cannot be read. Every path gives the same columns.
func newEnv() *sql.Env {
	files := func(_ context.Context, request source.Request) (*catalog.Table, error) {
		return &catalog.Table{Rows: 1000, Source: protocol.Source{Files: []protocol.File{{Path: request.Patterns[0]}}}, Columns: []catalog.Column{
			{Name: "a", Type: types.Int64, Min: types.Null, Max: types.Null},
			{Name: "b", Type: types.Text, Min: types.Null, Max: types.Null},
			{Name: "tags", Unreadable: "LIST", Min: types.Null, Max: types.Null},
		}}, nil
	}
	table, _ := files(context.Background(), source.Request{Patterns: []string{"t"}})
	return &sql.Env{Files: files, Tables: map[string]*catalog.Table{"t": table}, Views: map[string]*sql.View{}}
}

// bind binds a statement, and stores the view that it creates.
func bind(ctx context.Context, env *sql.Env, text string) (sql.Statement, error) {
	checked, err := sql.Check(text)
	if err != nil {
		return nil, err
	}
	parsed, err := sql.Parse(checked)
	if err != nil {
		return nil, err
	}
	statement, err := sql.Bind(ctx, parsed, env)
	if create, ok := statement.(*sql.CreateView); ok {
		env.Views[create.Name] = create.View
	}
	return statement, err
}

func physical(ctx context.Context, env *sql.Env, text string) (*protocol.Node, error) {
	statement, err := bind(ctx, env, text)
	if err != nil {
		return nil, err
	}
	return plan.Physical(statement.(*sql.Query).Tree, plan.Options{})
}

func mustBind(t *testing.T, env *sql.Env, text string) sql.Statement {
	t.Helper()
	statement, err := bind(t.Context(), env, text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return statement
}

func TestErrorsPointAtTheirCause(t *testing.T) {
	env := newEnv()
	env.Params = map[string]sql.Param{"long_name": {Value: types.IntValue(1), Type: types.Int32}}
	mustBind(t, env, "CREATE TEMP VIEW gone AS SELECT 1")
	mustBind(t, env, "CREATE TEMP VIEW broken AS SELECT * FROM gone")
	delete(env.Views, "gone")
	for _, marked := range []string{
		"SELECT 'é', ^FROM t",
		"SELECT 'é', $long_name, :long_name, ^c FROM 'a/long/path.parquet'",
		"SELECT a ^+ b FROM t",
		"SELECT ^'x'::int",
		"SELECT ^b FROM t GROUP BY a",
		"SELECT a, ^tags FROM t",
		"SELECT * FROM t, ^broken",
		"SELECT 1 FROM t WHERE ^rank() OVER () = 1",
		"SELECT ^$2",
		"SELECT 1;^ SELECT 2",
		"SELECT '^\x00'",
		"SELECT '^\xff'",
		"COPY t (a) TO 'f.csv' (HEADER, ^FREEZE true)",
	} {
		_, err := bind(t.Context(), env, strings.Replace(marked, "^", "", 1))
		if placed, ok := errors.AsType[*sqlerr.Error](err); !ok || placed.Position != strings.Index(marked, "^")+1 {
			t.Errorf("%s: got %#v", marked, err)
		}
	}
}

func TestOutputNames(t *testing.T) {
	query := mustBind(t, newEnv(), `SELECT A, t.b AS "B", a + 1, a::text, 1::int, length(b), CASE WHEN true THEN 1 END,
		coalesce(a, 1), (SELECT max(a) FROM t), EXISTS (SELECT), current_date, extract(year FROM now()) FROM t`).(*sql.Query)
	want := strings.Fields("a B ?column? a int4 length case coalesce max exists current_date extract")
	if !slices.EqualFunc(query.Columns, want, func(c types.Column, name string) bool { return c.Name == name }) {
		t.Errorf("got %v", query.Columns)
	}
}

func TestParametersAreValues(t *testing.T) {
	const awkward = "it's'; DROP VIEW v; --"
	env := newEnv()
	env.Params = map[string]sql.Param{
		"1": {Value: types.TextValue("7"), Type: types.Unknown},
		"p": {Value: types.TextValue(awkward), Type: types.Unknown},
	}
	if got := mustBind(t, env, "COPY (SELECT 1) TO $p").(*sql.Copy).Tree.Copy.Path; got != awkward {
		t.Errorf("COPY writes to %q", got)
	}
	mustBind(t, env, "CREATE TEMP VIEW v AS SELECT a FROM read_parquet(:p) WHERE a = $1 AND b = $p AND b <> ':p'::text")
	env.Params = nil
	node, err := physical(t.Context(), env, "SELECT * FROM v")
	if err != nil {
		t.Fatal(err)
	}
	scan := node.Inputs[0].Op.(*protocol.Scan)
	var got []types.Value
	for _, filter := range scan.Filters {
		got = append(got, filter.Args[1].Value)
	}
	if want := []types.Value{types.IntValue(7), types.TextValue(awkward), types.TextValue(":p")}; scan.Files[0].Path != awkward || !slices.Equal(got, want) {
		t.Errorf("the view reads %v with the constants %v", scan.Files, got)
	}
}

func TestAParameterMayBeNamedLikeAKeyword(t *testing.T) {
	for _, name := range strings.Fields("replace describe qualify ignore exclude rename try_cast table from group order format all") {
		env := newEnv()
		env.Params = map[string]sql.Param{name: {Value: types.IntValue(1), Type: types.Int32}}
		mustBind(t, env, strings.ReplaceAll("SELECT 2 * ? nulls, (?) FROM (VALUES (1)) v(x) WHERE x = ? AND ? = x ORDER BY x + ? NULLS LAST", "?", ":"+name))
		for _, text := range []string{"INSERT OR? INTO t VALUES (1)", "? INTO t VALUES (1)", "? SELECT 1", "SELECT ?(1 AS int)"} {
			text = strings.ReplaceAll(text, "?", ":"+name)
			if _, err := bind(t.Context(), env, text); err == nil || sqlerr.From(err, sqlerr.Internal).Code != sqlerr.Syntax {
				t.Errorf("%s: %v", text, err)
			}
		}
	}
}

func TestAnUnreadableColumnOnlyFailsItsReaders(t *testing.T) {
	env := newEnv()
	mustBind(t, env, "CREATE TEMP VIEW v AS SELECT * FROM t")
	for query, fails := range map[string]bool{
		"SELECT a FROM v": false,
		"WITH w AS MATERIALIZED (SELECT * FROM v UNION ALL SELECT * FROM v) SELECT a FROM w": false,
		"SELECT * FROM v": true,
		"SELECT a FROM (SELECT DISTINCT * FROM v) d": true,
	} {
		if _, err := physical(t.Context(), env, query); fails != (err != nil) || fails && !strings.Contains(err.Error(), `"tags" has the unsupported type LIST`) {
			t.Errorf("%s: got %v", query, err)
		}
	}
}

func TestSettingsAndCopyOptions(t *testing.T) {
	for text, want := range map[string]any{
		"SET Statement_Timeout TO '5s'": &sql.Set{Name: "statement_timeout", Value: "5s"},
		"SET x = a, 2, -1.5":            &sql.Set{Name: "x", Value: "a, 2, -1.5"},
		"SET x TO DEFAULT":              &sql.Reset{Name: "x"},
		"RESET ALL":                     &sql.Reset{Name: "all"},
		"SHOW ALL":                      &sql.Show{Name: "all"},
		"DROP VIEW IF EXISTS v":         &sql.Drop{MissingOK: true},
		"COPY t (a) TO 'f.PARQUET'":     &protocol.Copy{Path: "f.PARQUET", Columns: []string{"a"}, Format: "parquet", Compression: "snappy"},
		"COPY t (b, a) TO 'f.tsv'":      &protocol.Copy{Path: "f.tsv", Columns: []string{"b", "a"}, Format: "csv", Compression: "uncompressed", Header: true, Delimiter: '\t'},
		"COPY t (a) TO 'f.parquet' (FORMAT csv, HEADER false, DELIMITER '|', NULL 'NA')": &protocol.Copy{
			Path: "f.parquet", Columns: []string{"a"}, Format: "csv", Compression: "uncompressed", Delimiter: '|', Null: "NA",
		},
	} {
		var got any = mustBind(t, newEnv(), text)
		if statement, ok := got.(*sql.Copy); ok {
			got = statement.Tree.Copy
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", text, got)
		}
	}
}

func TestViewsCannotExpandWithoutBound(t *testing.T) {
	env := newEnv()
	var reserved int64
	env.Reserve = func(bytes int64) error { reserved += bytes; return nil }
	mustBind(t, env, "CREATE TEMP VIEW v0 AS SELECT 1 AS a WHERE 1 IN ("+strings.Repeat("1, ", 200)+"1)")
	if _, err := bind(t.Context(), env, "CREATE OR REPLACE TEMP VIEW v0 AS SELECT * FROM v0"); err == nil || !strings.Contains(err.Error(), "refers to itself") {
		t.Errorf("a cycle gives %v", err)
	}
	var err error
	for i := 1; i < 30 && err == nil; i++ {
		_, err = bind(t.Context(), env, fmt.Sprintf("CREATE TEMP VIEW v%d AS SELECT * FROM v%d UNION ALL SELECT * FROM v%[2]d", i, i-1))
	}
	if err == nil || !strings.Contains(err.Error(), "too complex") || reserved < 100<<20 {
		t.Errorf("doubling views reserved %d bytes and gave %v", reserved, err)
	}
}

func TestBindingAndPlanningStopOnCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	bound, err := bind(ctx, newEnv(), "SELECT a FROM t")
	if cancel(); err != nil {
		t.Fatal(err)
	}
	if _, err := plan.Physical(bound.(*sql.Query).Tree, plan.Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("planning gives %v", err)
	}
	if _, err := bind(ctx, newEnv(), "SELECT a FROM t"); !errors.Is(err, context.Canceled) {
		t.Errorf("binding gives %v", err)
	}
}
