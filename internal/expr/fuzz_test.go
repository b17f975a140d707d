package expr_test

import (
	"encoding/json"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/weirdb/weir/internal/bytesize"
	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/jsontext"
	"github.com/weirdb/weir/internal/nested"
	"github.com/weirdb/weir/internal/regex"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/types"
)

// A textParser is given two strings: a type, template or pattern, and a text to read by it.
type textParser struct {
	check func(t *testing.T, form, text string)
	seeds [][2]string
}

var textParsers = []textParser{
	{checkLiteral, [][2]string{
		{"struct(a int[], b map(text, bytea))", `{"a": {1, NULL}, 'b': {"\ud83d\ude00"=\x00}}`},
		{`struct("A" time, b numeric(4,1))[]`, `[(12:00,), "(,1.5)"]`},
		{"map(text[], timestamp with time zone)", `{[a'b, 'c''d']: 2020-01-01 10:00}`},
		{strings.Repeat("struct(a ", 100), ""},
		{"interval", "1 year -2.5 mons 3 days 04:05:06.7 ago"}, {"interval", "P1Y2M3DT4H5M6.5S"}, {"interval", "1-2 3 4:05"},
		{"timestamptz", "0044-03-15T10:00:00.123456+05:30 BC"}, {"timestamptz", "2024-03-10 02:30 America/New_York"},
		{"timestamp", "Jan 5 2024 10:00 PM"}, {"date", "20240229"}, {"time", "23:59:60.5"}, {"bool", " yes"},
		{"numeric(38,10)", "-1_000.5e-3"}, {"bigint", "-0x8000000000000000"}, {"real", "1e-45"}, {"bytea", `a\001\\`},
	}},
	{checkJSON, [][2]string{{"b", `{"b\n": [1, -0.50, 2e1, true, null], "b": {"\u0061": "\ud83d\ude00"}, "b": []}`}, {"{a,0}", `{"a":[[]]}`}}},
	{checkTemplate, [][2]string{
		{`YYYY-MM-DD"T"HH24:MI:SS.USTZH:TZM`, "2024-02-29T10:00:00.5+05:30"}, {"FMDay, DDth Mon Y,YYY BC HH12 am", "Monday, 1st Jan 2,024 AD 3 pm"},
		{"IYYY IW ID J SSSS Q CC RM OF", "2024 10 3"}, {"%Y-%m-%d %H:%M:%S.%f %z %-j", "2024-01-01 1:2:3.4 +0100 1"},
		{"FMS9G990D99PR", "-1,234.50"}, {"9.99EEEE", "1"}, {"RN", "XII"}, {"99V99MIth L", "12-"}, {"%2$-10s %I %L %*s", "a'b"},
	}},
	{checkPattern, [][2]string{
		{`(?i)^(a|b+?)*\y[[:alpha:]\d]{2,3}$`, "abB cd"}, {`(\w+) (é|\pL)\b`, "an é"}, {`%#"a_#"(b|c)%`, "xaybz"}, {`a\%_%`, `a%b\1\&`},
	}},
	{checkSize, [][2]string{{"", "256MiB"}, {"", " 1.5e3 kb"}}},
	{checkGlob, [][2]string{{"/a/**/[!x-z]?*.csv", "/a/b/c/de.csv"}, {"*/[a-c]", "d/b"}}},
}

// FuzzText holds each small parser of text to its properties. None may panic or blame itself.
func FuzzText(f *testing.F) {
	for i, parser := range textParsers {
		for _, seed := range parser.seeds {
			f.Add(uint8(i), seed[0], seed[1])
		}
	}
	f.Fuzz(func(t *testing.T, parser uint8, form, text string) {
		if utf8.ValidString(form) && utf8.ValidString(text) && len(form) < 1000 && len(text) < 1000 { // SQL has no other text
			textParsers[int(parser)%len(textParsers)].check(t, form, text)
		}
	})
}

// checkLiteral wants a type and a value to print as text that reads back.
func checkLiteral(t *testing.T, name, text string) {
	_, _ = types.ParseZone(text)
	typ, err := types.ParseType(name)
	if err != nil {
		return
	} else if again, err := types.ParseType(typ.String()); again != typ || !typ.IsValid() || typ.Depth() > types.MaxDepth {
		t.Fatalf("%q gave %s, and that %s, %v", name, typ, again, err)
	}
	value, err := nested.Parse(typ, text)
	if err != nil {
		return
	}
	printed := nested.Text(typ, value)
	if again, err := nested.Parse(typ, printed); err != nil || types.Compare(typ, again, value) != 0 {
		t.Fatalf("%q as %s printed as %q, which gave %q, %v", text, typ, printed, nested.Text(typ, again), err)
	}
}

func literal(text string) *expr.Expr { return expr.Const(types.TextValue(text), types.Text) }

// evaluate reports whether a call has a value. Text must be UTF-8, and JSON must be JSON.
func evaluate(t *testing.T, name string, args ...*expr.Expr) (value types.Value, ok bool) {
	e, err := expr.Call(name, args...)
	if err == nil {
		value, err = expr.Eval(e)
	}
	if err != nil {
		if known, ok := errors.AsType[*sqlerr.Error](err); !ok || known.Code == sqlerr.Internal || known.Code == sqlerr.UndefinedFunction {
			t.Fatalf("%s: %#v", name, err)
		}
		return value, false
	} else if e.Type == types.Text && !utf8.ValidString(value.Text) || e.Type.IsJSON() && !value.Null && !json.Valid([]byte(value.Text)) {
		t.Fatalf("%s gave %q", name, value.Text)
	}
	return value, true
}

func checkJSON(t *testing.T, key, text string) {
	err := jsontext.Check([]byte(text))
	if valid := json.Valid([]byte(text)); valid != (err == nil) && !errors.Is(err, jsontext.ErrTooDeep) {
		t.Fatalf("%q: valid is %v, and the error %v", text, valid, err)
	}
	for _, typ := range []types.Type{types.JSON, types.JSONB} {
		checkLiteral(t, typ.String(), text)
		if value, err := types.Parse(typ, text); err == nil {
			for _, name := range []string{"->", "->>", "#>"} {
				evaluate(t, name, expr.Const(value, typ), expr.Const(types.TextValue(key), types.Unknown))
			}
		}
	}
}

func checkTemplate(t *testing.T, template, text string) {
	for _, name := range []string{"to_timestamp", "to_date", "to_number", "strptime"} {
		evaluate(t, name, literal(text), literal(template))
	}
	evaluate(t, "format", literal(template), literal(text), literal("-3"))
	for _, typ := range []types.Type{types.Timestamp, types.Interval, types.Decimal(20, 4), types.Float64} {
		value, err := types.Parse(typ, text)
		if err != nil {
			value = types.IntValue(-123_456_789)
		}
		if evaluate(t, "to_char", expr.Const(value, typ), literal(template)); typ == types.Timestamp {
			evaluate(t, "strftime", expr.Const(value, typ), literal(template))
		}
	}
}

// plainPattern has only syntax that means the same here and in Go.
var plainPattern = regexp.MustCompile(`^([a-zé ^$.|)*+]|\([a-z]|\(\?:|[a-z)*+]\?|\{\d(,\d)?\}|\[\^?[a-z]+\]|\\[wdb])*$`)

func checkPattern(t *testing.T, pattern, text string) {
	evaluate(t, "regexp_replace", literal(text), literal(pattern), literal(text), literal("g"))
	evaluate(t, "regexp_split_to_array", literal(text), literal(pattern))
	evaluate(t, "substring", literal(text), literal(pattern), literal("#"))
	evaluate(t, expr.ILike, literal(text), literal(pattern))
	ours, err := regex.Compile(pattern, regex.Options{Perl: true})
	theirs, theirErr := regexp.Compile("(?s)" + pattern)
	if err != nil || theirErr != nil || !plainPattern.MatchString(pattern) {
		return
	}
	var got []int
	if start, end := ours.Find([]byte(text), 0); start >= 0 {
		got = ours.Capture([]byte(text), start, end)
	}
	if want := theirs.FindStringSubmatchIndex(text); !slices.Equal(got, want) {
		t.Fatalf("%q on %q: %v, want %v", pattern, text, got, want)
	}
}

func checkSize(t *testing.T, _, text string) {
	size, err := bytesize.Parse(text)
	if err != nil {
		return
	}
	again, err := bytesize.Parse(bytesize.Format(size))
	if size < 0 || err != nil && size < 1<<59 || err == nil && (again <= size/2 && size > 0 || again > size+size/10) {
		t.Fatalf("%q is %d, which prints as %s: %v", text, size, bytesize.Format(size), err)
	}
}

// checkGlob holds patterns without **, negated classes or hidden names to path.Match.
func checkGlob(t *testing.T, pattern, name string) {
	var entry storage.Entry
	entry.Path = name
	matched := false
	for _, err := range storage.MatchListing(pattern, func(yield func(storage.Entry, error) bool) { yield(entry, nil) }) {
		matched = err == nil
	}
	isPlain := func(s string) bool {
		return !slices.Contains(strings.Split(s, "/"), "") && !strings.Contains(s, "**") && !strings.ContainsAny(s, `[\.`)
	}
	if want, _ := path.Match(pattern, name); isPlain(pattern) && isPlain(name) && matched != want {
		t.Fatalf("%q on %q gave %v", pattern, name, matched)
	}
}
