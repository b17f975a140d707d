package pgwire

import (
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/syscatalog"
	"github.com/weirdb/weir/internal/types"
)

// samples have the text that PostgreSQL gives for each.
var samples = []struct {
	sqlType, text string
	oid           uint32
}{
	{"boolean", "t", pgtype.BoolOID},
	{"smallint", "-32768", pgtype.Int2OID},
	{"integer", "2147483647", pgtype.Int4OID},
	{"bigint", "-9223372036854775808", pgtype.Int8OID},
	{"real", "1.5", pgtype.Float4OID},
	{"double precision", "-Infinity", pgtype.Float8OID},
	{"numeric(10,2)", "-12345.60", pgtype.NumericOID},
	{"numeric(5,5)", "0.00001", pgtype.NumericOID},
	{"numeric(9,0)", "100000000", pgtype.NumericOID},
	{"numeric(38,10)", "1234567890123456789012345678.0123456789", pgtype.NumericOID},
	{"text", `é "q" \ ,{}`, pgtype.TextOID},
	{"text", "", pgtype.TextOID},
	{"bytea", `\x00ff5c`, pgtype.ByteaOID},
	{"date", "1969-12-31", pgtype.DateOID},
	{"time", "23:59:59.999999", pgtype.TimeOID},
	{"timestamp", "1999-12-31 23:59:59.000001", pgtype.TimestampOID},
	{"timestamptz", "2024-02-29 12:00:00+00", pgtype.TimestamptzOID},
	{"interval", "1 year 2 mons -3 days +04:05:06.7", pgtype.IntervalOID},
	{"json", `{"b":1, "a":[null]}`, pgtype.JSONOID},
	{"jsonb", `{"a": [null], "b": 1}`, pgtype.JSONBOID},
	{"integer[]", "{1,NULL,3}", pgtype.Int4ArrayOID},
	{"integer[]", "{}", pgtype.Int4ArrayOID},
	{"boolean[]", "{t,f}", pgtype.BoolArrayOID},
	{"numeric(4,2)[]", "{1.50,-0.25}", pgtype.NumericArrayOID},
	{"text[]", `{a,"","b c","NULL",NULL,"q\"\\"}`, pgtype.TextArrayOID},
	{"bytea[]", `{"\\x00ff"}`, pgtype.ByteaArrayOID},
	{"timestamp[]", `{"2024-01-02 03:04:05"}`, pgtype.TimestampArrayOID},
}

// pgx's decoders judge the binary form: it must give the same value as the text.
func TestEveryTypeCrossesInTextAndBinary(t *testing.T) {
	c := start(t).connect()
	for _, sample := range samples {
		echo := func(value []byte, in, out int16) []byte {
			result := c.PgConn().ExecParams(c.ctx, "SELECT $1::"+sample.sqlType, [][]byte{value}, []uint32{sample.oid}, []int16{in}, []int16{out}).Read()
			if result.Err != nil || result.FieldDescriptions[0].DataTypeOID != sample.oid {
				t.Fatalf("%s %q: %+v", sample.sqlType, value, result)
			}
			return result.Rows[0][0]
		}
		decoded := func(format int16, data []byte) (value any) {
			must(t, c.TypeMap().Scan(sample.oid, format, data, &value))
			if moment, ok := value.(time.Time); ok {
				return moment.UTC()
			} else if strings.HasPrefix(sample.sqlType, "numeric") {
				text, err := c.TypeMap().Encode(sample.oid, pgx.TextFormatCode, value, nil)
				must(t, err)
				return string(text)
			}
			return value
		}
		binary := echo([]byte(sample.text), 0, 1)
		if back := string(echo(binary, 1, 0)); back != sample.text {
			t.Errorf("%s %q came back as %q", sample.sqlType, sample.text, back)
		}
		if a, b := decoded(0, []byte(sample.text)), decoded(1, binary); !reflect.DeepEqual(a, b) {
			t.Errorf("%s: the text is %v, and the binary form %v", sample.sqlType, a, b)
		}
		if echo(nil, 0, 1) != nil || echo(nil, 1, 0) != nil {
			t.Errorf("%s: NULL came back as a value", sample.sqlType)
		}
	}
}

func TestEveryKindHasItsOwnType(t *testing.T) {
	for kind := types.KindBool; kind < types.KindList; kind++ {
		if shown, _ := syscatalog.TypeOf(types.Type{Kind: kind}); shown.Held.Kind != kind {
			t.Errorf("%s is shown as %s", types.Type{Kind: kind}, shown.Name)
		}
	}
}

func TestOtherNestedValuesAreJSON(t *testing.T) {
	c := start(t).connect()
	const query = "SELECT struct_pack(a := 1, b := ARRAY['x']), map(ARRAY['k'], ARRAY[1.5]), ARRAY[ARRAY[1], ARRAY[2, 3]]"
	var record map[string]any
	var entries map[string]float64
	var lists [][]int
	must(t, c.QueryRow(c.ctx, query).Scan(&record, &entries, &lists))
	got, want := []any{record, entries, lists}, []any{map[string]any{"a": 1.0, "b": []any{"x"}}, map[string]float64{"k": 1.5}, [][]int{{1}, {2, 3}}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
	c.run("CREATE TABLE t (s struct(a int, b text[]), l int[][])")
	_, err := c.Exec(c.ctx, "INSERT INTO t VALUES ($1, $2)", record, lists)
	must(t, err)
	c.want("SELECT (s).b[1], l[2][2] FROM t", "x|3")
}

func TestGoValuesSurviveATableInEveryMode(t *testing.T) {
	c := start(t, func(s *setup) { s.workers = 2 }).connect()
	c.run("CREATE TABLE t (id int PRIMARY KEY, b bool, f float8, n numeric(10,2), s text, y bytea, d date, z timestamptz, l bigint[])")
	type row struct {
		B    bool
		F, N float64
		S    string
		Y    []byte
		D, Z time.Time
		L    []int64
	}
	modes := []pgx.QueryExecMode{pgx.QueryExecModeCacheStatement, pgx.QueryExecModeDescribeExec, pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol}
	for i, mode := range modes {
		want := row{true, math.Pi, -12.5, "'; --", []byte{0, byte(i)}, time.Date(2024, 2, 29, 0, 0, 0, 0, time.UTC), time.UnixMicro(-1).UTC(), []int64{1 << 40, 2}}
		tag, err := c.Exec(c.ctx, "INSERT INTO t VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (id) DO UPDATE SET y = excluded.y",
			mode, 1, want.B, want.F, want.N, want.S, want.Y, want.D, want.Z, want.L)
		must(t, err)
		rows, _ := c.Query(c.ctx, "SELECT b, f, n, s, y, d, z, l FROM t WHERE id = ANY($1) AND n < $2 LIMIT $3", mode, []int32{1, 2}, 0.5, 5)
		got, err := pgx.CollectExactlyOneRow(rows, pgx.RowToStructByPos[row])
		if got.Z = got.Z.UTC(); err != nil || !reflect.DeepEqual(got, want) || tag.String() != "INSERT 0 1" {
			t.Errorf("%s: got %v after %s, %v", mode, got, tag, err)
		}
	}
}

func TestLongValuesAreSentWhole(t *testing.T) {
	c := start(t).connect()
	long := strings.Repeat(`é"`, 300_000)
	for _, mode := range []pgx.QueryExecMode{pgx.QueryExecModeCacheStatement, pgx.QueryExecModeExec} {
		var text string
		var data []byte
		var list []string
		must(t, c.QueryRow(c.ctx, "SELECT $1::text, $2::bytea, ARRAY[$1::text, 'x']", mode, long, []byte(long)).Scan(&text, &data, &list))
		if text != long || string(data) != long || !reflect.DeepEqual(list, []string{long, "x"}) {
			t.Errorf("%s: the values changed", mode)
		}
	}
}

func TestBadParametersAreNamed(t *testing.T) {
	c := start(t).connect()
	for _, bad := range []struct {
		oid    uint32
		format int16
		data   string
		code   sqlerr.Code
	}{
		{pgtype.Int4OID, 0, "x", sqlerr.BadText},
		{pgtype.Int4OID, 1, "\x00\x01", codeBadBinary},
		{pgtype.TextOID, 0, "\xff", codeBadEncoding},
		{pgtype.NumericOID, 1, "\x00\x02\x00\x00\x00\x00\x00\x00", codeBadBinary},
		{pgtype.Int4ArrayOID, 0, "{1,", sqlerr.BadText},
		{pgtype.Int4ArrayOID, 1, "\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x17\x7f\xff\xff\xff\x00\x00\x00\x01", codeBadBinary},
		{pgtype.Int4ArrayOID, 1, "\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x02\xbc\x00\x00\x00\x01\x00\x00\x00\x01\x00\x00\x00\x04real", sqlerr.TypeMismatch},
		{pgtype.PointOID, 1, "12345678", sqlerr.Unsupported},
	} {
		result := c.PgConn().ExecParams(c.ctx, "SELECT $1", [][]byte{[]byte(bad.data)}, []uint32{bad.oid}, []int16{bad.format}, nil).Read()
		_ = wantError(t, result.Err, bad.code, "parameter $1")
	}
}

func TestInstantsAreInTheSessionsZone(t *testing.T) {
	c, err := start(t).dial("timezone=Europe/Berlin")
	must(t, err)
	c.run("CREATE TABLE t (z timestamptz)")
	must(t, c.copyIn("COPY t FROM STDIN", strings.NewReader("2024-01-01 12:00\n")))
	must(t, c.PgConn().ExecParams(c.ctx, "INSERT INTO t VALUES ($1)", [][]byte{[]byte("2024-07-01 12:00")}, []uint32{pgtype.TimestamptzOID}, nil, nil).Read().Err)
	c.want("SELECT min(z), ARRAY[max(z)] FROM t", `2024-01-01 12:00:00+01|{"2024-07-01 12:00:00+02"}`)
	c.want("SET timezone = 'UTC'; SELECT z FROM t ORDER BY z", "2024-01-01 11:00:00+00\n2024-07-01 10:00:00+00")
}
