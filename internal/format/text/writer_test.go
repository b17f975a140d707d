package text

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/weirdb/weir/internal/frametest"
	"github.com/weirdb/weir/internal/types"
)

var formats = []string{"csv", "json", "jsonl", "table"}

func write(out io.Writer, format string, columns []types.Column, options Options, rows [][]types.Value) error {
	w, err := NewWriter(out, format, columns, options)
	if err != nil {
		return err
	}
	var columnTypes []types.Type
	for _, column := range columns {
		columnTypes = append(columnTypes, column.Type)
	}
	for i := range rows {
		if err := w.Write(frametest.Frame(columnTypes, rows[i:i+1])); err != nil {
			return err
		}
	}
	return w.Close()
}

func TestFormats(t *testing.T) {
	columns := []types.Column{
		{Name: "a", Type: types.Decimal(20, 2)}, {Name: "a", Type: types.Text}, {Name: "a_1", Type: types.Float64},
		{Name: "x,y", Type: types.Bytes}, {Name: "ok", Type: types.Bool},
	}
	rows := [][]types.Value{
		{types.IntValue(150), types.TextValue("日本"), types.FloatValue(math.NaN()), types.TextValue("\xff"), types.BoolValue(true)},
		{types.Null, types.TextValue(""), types.FloatValue(-1.5), types.Null, types.BoolValue(false)},
		{types.IntValue(-5), types.TextValue("\"\n\x1b"), types.Null, types.TextValue(""), types.Null},
	}
	objects := []string{
		`{"a":1.50,"a_2":"日本","a_1":"NaN","x,y":"\\xff","ok":true}`,
		`{"a":null,"a_2":"","a_1":-1.5,"x,y":null,"ok":false}`,
		`{"a":-0.05,"a_2":"\"\n\u001b","a_1":null,"x,y":"\\x","ok":null}`,
	}
	for _, test := range []struct {
		format  string
		options Options
		rows    int
		want    string
	}{
		{"csv", Options{Header: true}, 3, "a,a,a_1,\"x,y\",ok\n1.50,日本,NaN,\\xff,true\n,\"\",-1.5,,false\n-0.05,\"\"\"\n\x1b\",,\\x,\n"},
		{"csv", Options{Delimiter: '.', Null: "true"}, 2, "\"1.50\".日本.NaN.\"\\xff\".\"true\"\ntrue.\"\".\"-1.5\".true.false\n"},
		{"csv", Options{Header: true}, 0, "a,a,a_1,\"x,y\",ok\n"},
		{"jsonl", Options{}, 3, strings.Join(objects, "\n") + "\n"},
		{"json", Options{}, 3, "[\n" + strings.Join(objects, ",\n") + "\n]\n"},
		{"json", Options{}, 0, "[]\n"},
		{"table", Options{}, 3, `     a | a         |  a_1 | x,y  | ok
-------+-----------+------+------+-------
  1.50 | 日本      |  NaN | \xff | true
  NULL |           | -1.5 | NULL | false
 -0.05 | "\n\u001b | NULL | \x   | NULL
(3 rows)
`},
		{"table", Options{}, 0, " a | a | a_1 | x,y | ok\n---+---+-----+-----+----\n(0 rows)\n"},
	} {
		var out strings.Builder
		if err := write(&out, test.format, columns, test.options, rows[:test.rows]); err != nil || out.String() != test.want {
			t.Errorf("%s %+v gave %v and\n%s\nwant\n%s", test.format, test.options, err, out.String(), test.want)
		}
	}
}

func TestJSONIsAlwaysValid(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.Map(rapid.SliceOfN(rapid.Byte(), 0, 2), func(b []byte) string { return string(b) })
		var columns []types.Column
		var row []types.Value
		for _, columnType := range frametest.Types {
			columns = append(columns, types.Column{Name: name.Draw(t, "name"), Type: columnType})
			if columnType == types.Text {
				columnType = types.Bytes
			}
			row = append(row, frametest.Value(columnType).Draw(t, "value"))
		}
		var out bytes.Buffer
		var parsed []map[string]json.RawMessage
		err := write(&out, "json", columns, Options{}, [][]types.Value{row})
		if err = errors.Join(err, json.Unmarshal(out.Bytes(), &parsed)); err != nil || !utf8.Valid(out.Bytes()) || len(parsed[0]) != len(columns) {
			t.Fatalf("%v in %s", err, out.Bytes())
		}
	})
}

type largestWrite struct {
	bytes.Buffer
	largest int
}

func (w *largestWrite) Write(p []byte) (int, error) {
	w.largest = max(w.largest, len(p))
	return w.Buffer.Write(p)
}

func TestAHugeValuePassesThroughASmallBuffer(t *testing.T) {
	huge := strings.Repeat("€", 500_000)
	for _, format := range formats {
		var out largestWrite
		rows := [][]types.Value{{types.TextValue("short")}, {types.TextValue(huge + strings.Repeat("\x01", 100_000))}}
		err := write(&out, format, []types.Column{{Name: "v", Type: types.Text}}, Options{}, rows)
		if err != nil || out.largest > BufferBytes || !strings.Contains(out.String(), huge) {
			t.Errorf("%s: error %v, a write of %d bytes, %d in all", format, err, out.largest, out.Len())
		}
	}
}

func TestATableStreamsAfterItsFirstRows(t *testing.T) {
	var out strings.Builder
	w, err := NewWriter(&out, "table", []types.Column{{Name: "n", Type: types.Int64}}, Options{})
	for i := 0; i <= sampleRows && err == nil; i++ {
		err = w.Write(frametest.Frame([]types.Type{types.Int64}, [][]types.Value{{types.IntValue(int64(i))}}))
	}
	if err != nil || !strings.Contains(out.String(), "\n   7\n") || !strings.HasSuffix(out.String(), " 999\n 1000\n") {
		t.Errorf("before Close there was error %v and %d bytes", err, out.Len())
	}
}

func TestAWriteErrorComesBackUnchanged(t *testing.T) {
	r, w := io.Pipe()
	_ = r.Close()
	for _, format := range formats {
		err := write(w, format, []types.Column{{Name: "n", Type: types.Int64}}, Options{}, [][]types.Value{{types.IntValue(1)}})
		if !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("%s gave %v", format, err)
		}
	}
}

func TestAmbiguousCSVOptionsAreRefused(t *testing.T) {
	for _, options := range []Options{{Delimiter: '"'}, {Delimiter: '\n'}, {Delimiter: 0xC3}, {Null: "a,b"}, {Null: `"`}} {
		if _, err := NewWriter(io.Discard, "csv", nil, options); err == nil {
			t.Errorf("%+v was accepted", options)
		}
	}
}
