package text

import (
	"math"
	"strings"
	"testing"

	"github.com/weirdb/weir/internal/frametest"
	"github.com/weirdb/weir/internal/types"
)

func csvOf(t *testing.T, options Options, name string, of types.Type, value types.Value) string {
	t.Helper()
	var out strings.Builder
	w, err := NewWriter(&out, "csv", []types.Column{{Name: name, Type: of}}, options)
	if err != nil {
		t.Fatal(err)
	}
	if err := w.Write(frametest.Frame([]types.Type{of}, [][]types.Value{{value}})); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestCSVFields(t *testing.T) {
	safe, forced := Options{EscapeFormulas: true}, Options{ForceQuote: []int{0}}
	for _, c := range []struct {
		options Options
		of      types.Type
		value   types.Value
		want    string
	}{
		{safe, types.Text, types.TextValue(`=A1&"x"`), `"'=A1&""x"""`},
		{safe, types.Text, types.TextValue("+1"), `"'+1"`},
		{safe, types.Text, types.TextValue("-1"), `"'-1"`},
		{safe, types.Text, types.TextValue("  @a"), `"'  @a"`},
		{safe, types.Text, types.TextValue("\ta"), "\"'\ta\""},
		{safe, types.Text, types.TextValue("\ra"), "\"'\ra\""},
		{safe, types.Text, types.TextValue("a;=1"), `"a;=1"`},
		{safe, types.Text, types.TextValue("a-b"), "a-b"},
		{safe, types.Int32, types.IntValue(-1), "-1"},
		{safe, types.Decimal(3, 1), types.IntValue(-15), "-1.5"},
		{safe, types.Float64, types.FloatValue(math.Inf(-1)), `"'-Infinity"`},
		{safe, types.Interval, types.SpanValue(types.Span{Days: -2}), `"'-2 days"`},
		{Options{EscapeFormulas: true, Quote: '\''}, types.Text, types.TextValue("=1"), `'''=1'`},
		{Options{}, types.Text, types.TextValue("=1"), "=1"},
		{forced, types.Int32, types.IntValue(1), `"1"`},
		{forced, types.Text, types.Null, ""},
		{Options{Quote: '\'', Escape: '\\'}, types.Text, types.TextValue(`it's "a\b"`), `'it\'s "a\\b"'`},
		{Options{Escape: '\\'}, types.Bytes, types.TextValue("a"), `"\\x61"`},
		{Options{NewLine: "\r\n"}, types.Int32, types.IntValue(1), "1\r"},
	} {
		if got := csvOf(t, c.options, "", c.of, c.value); got != c.want+"\n" {
			t.Errorf("%+v wrote %q, want %q", c.options, got, c.want)
		}
	}
	if got := csvOf(t, Options{EscapeFormulas: true, Header: true}, "=1", types.Text, types.Null); got != "\"'=1\"\n\n" {
		t.Errorf("the header is %q", got)
	}
}
