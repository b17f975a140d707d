package pgwire

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/weirdb/weir/internal/sqlerr"
)

// exchange sends messages and a Sync, and describes the answers.
func (c *client) exchange(want string, messages ...pgproto3.FrontendMessage) {
	c.t.Helper()
	frontend := c.PgConn().Frontend()
	for _, message := range append(messages, &pgproto3.Sync{}) {
		frontend.Send(message)
	}
	must(c.t, frontend.Flush())
	var got []string
	for ready := false; !ready; {
		answer, err := c.PgConn().ReceiveMessage(c.ctx)
		must(c.t, err)
		word := strings.TrimPrefix(fmt.Sprintf("%T", answer), "*pgproto3.")
		switch answer := answer.(type) {
		case *pgproto3.DataRow:
			word = rowsText([][][]byte{answer.Values})
		case *pgproto3.CommandComplete:
			word = string(answer.CommandTag)
		case *pgproto3.ErrorResponse:
			word = answer.Code
		case *pgproto3.ReadyForQuery:
			word, ready = string(rune(answer.TxStatus)), true
		}
		got = append(got, word)
	}
	if strings.Join(got, ", ") != want {
		c.t.Errorf("got  %s\nwant %s", strings.Join(got, ", "), want)
	}
}

func TestParametersTakeTheirTypesFromTheirUse(t *testing.T) {
	c := start(t).connect()
	c.run("CREATE TABLE t (id int PRIMARY KEY, n numeric(10,2), d date, s text)")
	const int4, bigint, numeric, date, text = pgtype.Int4OID, pgtype.Int8OID, pgtype.NumericOID, pgtype.DateOID, pgtype.TextOID
	for query, want := range map[string][]uint32{
		"SELECT $1, $2::date, $3 + 1":                                        {text, date, int4},
		"SELECT * FROM t WHERE n > $1 AND d BETWEEN $2 AND $3 AND s LIKE $4": {numeric, date, date, text},
		"SELECT * FROM t WHERE id IN ($1, $2) OR id = ANY($3)":               {int4, int4, pgtype.Int4ArrayOID},
		"SELECT * FROM t WHERE $1 IS NULL OR d = $1 LIMIT $2 OFFSET $3":      {date, bigint, bigint},
		"SELECT n * $1, coalesce(d, $2), CASE WHEN $3 THEN 1 END FROM t":     {numeric, date, pgtype.BoolOID},
		"INSERT INTO t VALUES ($1, $2, $3, $4), ($5, 1, NULL, '')":           {int4, numeric, date, text, int4},
		"INSERT INTO t (id, d) SELECT $1, $2":                                {int4, date},
		"REPLACE INTO t (d, id) VALUES ($1, $2)":                             {date, int4},
		"UPDATE t SET d = $1, n = n + $2 WHERE id = $3":                      {date, numeric, int4},
		"SELECT * FROM generate_series($1, $2)":                              {bigint, bigint},
		"SELECT date_trunc($1, now()), round(n, $2), left(s, $3) FROM t":     {text, bigint, bigint},
		"SELECT $1::oid[] AS a, $2 :: UUID b, $3::oid::text":                 {pgtype.OIDArrayOID, pgtype.UUIDOID, pgtype.OIDOID},
		"INSERT INTO t SELECT * FROM read_csv($1)":                           {text},
		"COPY t TO $1":                      {text},
		"SELECT count(*) FROM read_csv($1)": nil,
	} {
		described, err := c.Prepare(c.ctx, query, query)
		if want == nil && err == nil {
			t.Errorf("%s was described without its file", query)
		} else if want != nil && (err != nil || !slices.Equal(described.ParamOIDs, want)) {
			t.Errorf("%s: got %+v, %v, want %v", query, described, err, want)
		}
	}
}

func TestAParameterCanNameAFile(t *testing.T) {
	c, path := start(t).connect(), filepath.Join(t.TempDir(), "f.parquet")
	_, err := c.Exec(c.ctx, "COPY (SELECT 7 AS n) TO $1", path)
	must(t, err)
	var n int
	if err := c.QueryRow(c.ctx, "SELECT n FROM read_parquet($1)", pgx.QueryExecModeExec, path).Scan(&n); err != nil || n != 7 {
		t.Errorf("got %d, %v", n, err)
	}
}

func TestARowLimitSuspendsAPortalUntilItsTransactionEnds(t *testing.T) {
	n := start(t)
	c := n.connect()
	c.run("BEGIN")
	c.exchange("ParseComplete, BindComplete, RowDescription, 1, 2, PortalSuspended, T",
		&pgproto3.Parse{Query: "SELECT * FROM generate_series(1, 3)"}, &pgproto3.Bind{DestinationPortal: "p"},
		&pgproto3.Describe{ObjectType: 'P', Name: "p"}, &pgproto3.Execute{Portal: "p", MaxRows: 2})
	c.want("SELECT 'between'", "between")
	c.exchange("3, SELECT 1, SELECT 0, T", &pgproto3.Execute{Portal: "p", MaxRows: 2}, &pgproto3.Execute{Portal: "p"})
	c.exchange("ParseComplete, BindComplete, 1, PortalSuspended, T",
		&pgproto3.Parse{Query: "SELECT * FROM generate_series(1, 1000000000000)"}, &pgproto3.Bind{DestinationPortal: "q"},
		&pgproto3.Execute{Portal: "q", MaxRows: 1})
	c.run("COMMIT")
	n.awaitNoQueries()
	c.exchange("34000, I", &pgproto3.Execute{Portal: "q"})
}

func TestAnEmptyPortalRunsAgainAndAnUnstartedOneCloses(t *testing.T) {
	c := start(t).connect()
	c.run("BEGIN")
	c.exchange("ParseComplete, BindComplete, EmptyQueryResponse, EmptyQueryResponse, T", &pgproto3.Parse{}, &pgproto3.Bind{}, &pgproto3.Execute{}, &pgproto3.Execute{})
	c.exchange("ParseComplete, BindComplete, T", &pgproto3.Parse{Query: "SELECT 1"}, &pgproto3.Bind{DestinationPortal: "p"})
	c.run("CLOSE p")
	c.exchange("34000, T", &pgproto3.Execute{Portal: "p"})
}

func TestAViewOutlastsTheDatabaseNameThatMadeIt(t *testing.T) {
	n := start(t)
	maker, err := n.dial("dbname=first")
	must(t, err)
	maker.run("CREATE TABLE t AS SELECT 1 AS a; CREATE VIEW v AS SELECT first.public.t.a FROM first.public.t")
	n.connect().want("TABLE v", "1")
}

func TestAnErrorSkipsToTheNextSync(t *testing.T) {
	c := start(t).connect()
	c.run("CREATE TABLE t (n int)")
	c.exchange("ParseComplete, BindComplete, 22012, I",
		&pgproto3.Parse{Query: "SELECT 1 / 0"}, &pgproto3.Bind{}, &pgproto3.Execute{},
		&pgproto3.Parse{Query: "INSERT INTO t VALUES (1)"}, &pgproto3.Bind{}, &pgproto3.Execute{})
	c.want("SELECT count(*) FROM t", "0")
	c.exchange("42601, I", &pgproto3.Parse{Query: "SELECT 1; SELECT 2"})
	c.exchange("26000, I", &pgproto3.Bind{PreparedStatement: "absent"})
	c.exchange("ParseComplete, 08P01, I", &pgproto3.Parse{Query: "SELECT $1"}, &pgproto3.Bind{})
	c.exchange("ParseComplete, 42P05, I", &pgproto3.Parse{Name: "s", Query: "SELECT 1"}, &pgproto3.Parse{Name: "s", Query: "SELECT 2"})
	c.exchange("ParseComplete, BindComplete, NoData, EmptyQueryResponse, I",
		&pgproto3.Parse{Query: " -- nothing"}, &pgproto3.Bind{}, &pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{})
}

func TestErrorsHaveACodeAndAPositionInCharacters(t *testing.T) {
	c := start(t).connect()
	if got := c.refuses("SELECT 'é'; SELECT 'ü', nope", sqlerr.UndefinedColumn, "nope"); got.Position != 25 {
		t.Errorf("the position is %d", got.Position)
	}
	_, err := c.Exec(c.ctx, "/* é */ SELECT $1::int FROM FROM", 1)
	if got := wantError(t, err, sqlerr.Syntax, "FROM"); got.Position != 29 {
		t.Errorf("the position is %d", got.Position)
	}
	_ = c.refuses("SELECT 1 / (100000 - n) FROM generate_series(1, 100000) t(n)", sqlerr.DivisionByZero, "division by zero")
	c.want("SELECT 1", "1")
}

func TestAPreparedStatementNeverChangesItsColumnsUnannounced(t *testing.T) {
	c := start(t).connect()
	c.run("CREATE TABLE t AS SELECT 1 AS a")
	read := func() error {
		rows, _ := c.Query(c.ctx, "SELECT * FROM t")
		_, err := pgx.CollectRows(rows, pgx.RowToMap)
		return err
	}
	must(t, read())
	c.run("ALTER TABLE t ADD COLUMN b text")
	_ = wantError(t, read(), sqlerr.Unsupported, "cached plan must not change result type")
	must(t, read())
}

func TestStatementsReportPostgreSQLsTags(t *testing.T) {
	c := start(t).connect()
	for _, step := range [][2]string{
		{"CREATE TABLE t (id int PRIMARY KEY, n int)", "CREATE TABLE"},
		{"INSERT INTO t VALUES (1, 1), (2, 2)", "INSERT 0 2"},
		{"WITH s AS (SELECT 3, 3) INSERT INTO t SELECT * FROM s", "INSERT 0 1"},
		{"REPLACE INTO t VALUES (1, 5)", "INSERT 0 1"},
		{"UPDATE t SET n = 0 WHERE id > 1", "UPDATE 2"},
		{"DELETE FROM t WHERE id = 3 RETURNING id", "3"},
		{"SELECT FROM t WHERE false", "SELECT 0"},
		{"CREATE OR REPLACE VIEW v AS SELECT 1", "CREATE VIEW"},
		{"SET statement_timeout = 0", "SET"},
		{"TRUNCATE t", "TRUNCATE TABLE"},
	} {
		c.want(step[0], step[1])
	}
}

func TestPrepareAndCursorsInSQL(t *testing.T) {
	c := start(t).connect()
	c.want("PREPARE p (int) AS SELECT $1 + 1, $2::text; EXECUTE p(1 + 1, 'a')", "3|a")
	c.want("SELECT name FROM pg_prepared_statements", "p")
	_ = c.refuses("DEALLOCATE p; EXECUTE p(1, 'a')", codeNoStatement, `"p"`)
	_ = c.refuses("DECLARE c CURSOR FOR SELECT 1", codeNoTransaction, "transaction")
	c.want("BEGIN; DECLARE c CURSOR FOR SELECT * FROM generate_series(1, 5); FETCH 2 FROM c", "1\n2")
	c.want("DECLARE h CURSOR WITH HOLD FOR SELECT 'held'; MOVE 1 IN c; FETCH ALL FROM c", "4\n5")
	_ = c.refuses("FETCH BACKWARD 1 FROM c", sqlerr.Unsupported, "forward")
	c.want("COMMIT; SELECT name FROM pg_cursors", "h")
	c.want("FETCH h", "held")
	c.want("CREATE TEMP VIEW v AS SELECT 1; SET application_name = 'x'; DISCARD ALL; SHOW application_name", "")
	_ = c.refuses("TABLE v", sqlerr.UndefinedTable, `"v"`)
}
