package json

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

type example struct{ name, content, options, want string }

// check wants the whole result, or the start of an error.
func check(t *testing.T, examples []example) {
	h := newHarness(t)
	for _, e := range examples {
		got := h.read(e.options, e.content)
		if got != e.want && (!strings.HasPrefix(e.want, "error: ") || !strings.HasPrefix(got, e.want)) {
			t.Errorf("%s: got\n%.600s\nwant\n%.600s", e.name, got, e.want)
		}
	}
}

func inUTF16(text string, order unicode.Endianness, mark unicode.BOMPolicy) string {
	encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(text)
	return encoded
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

func repeat(n int, separator string, part func(i int) string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = part(i)
	}
	return strings.Join(parts, separator)
}

func TestEveryWayOfSavingGivesTheSameRows(t *testing.T) {
	const one, two = `{"a":1,"b":"é"}`, `{"a":2,"b":"😀"}`
	const lines, pretty = one + "\n" + two + "\n", "{\n  \"a\" : 1,\n  \"b\" : \"é\"\n}\n{\r\n\t\"b\": \"😀\",\r\n\t\"a\": 2\r\n}"
	var examples []example
	for name, content := range map[string]string{
		"lines": lines, "no last break": one + "\n" + two, "CRLF": one + "\r\n" + two + "\r\n", "CR": one + "\r" + two + "\r",
		"blank lines": "\n \n" + one + "\n\n\t\n" + two + "\n\n", "marks": "\ufeff" + one + "\n\ufeff" + two, "one line": one + two,
		"RFC 7464": "\x1e" + one + "\n\x1e" + two + "\n", "pretty": pretty, "array": "\ufeff [\n" + one + " ,\n" + two + "\n]\n",
		"trailing commas": `[{"a":1,"b":"é",},` + two + ",]", "escapes": `{"\u0061":1,"b":"\u00E9"}` + "\n" + `{"a":2,"b":"\ud83d\ude00"}`,
		"UTF-16LE": inUTF16(lines, unicode.LittleEndian, unicode.UseBOM), "UTF-16BE": inUTF16(pretty, unicode.BigEndian, unicode.UseBOM),
		"unmarked LE": inUTF16(lines, unicode.LittleEndian, unicode.IgnoreBOM), "unmarked BE": inUTF16(lines, unicode.BigEndian, unicode.IgnoreBOM),
		"gzip": gzipped(lines), "gzip of an array": gzipped("[" + one + "," + two + "]"),
	} {
		examples = append(examples, example{name, content, "", "a bigint, b text\n1|é\n2|😀"})
	}
	check(t, examples)
}

func TestInference(t *testing.T) {
	column := func(name, want string, values ...string) example {
		return example{name, `{"a":` + strings.Join(values, "}\n"+`{"a":`) + "}", "", "a " + want}
	}
	huge := strings.Repeat("9", 40)
	check(t, []example{
		column("booleans", "boolean\ntrue\nNULL\nfalse", "true", "null", "false"),
		column("bigint", "bigint\n9223372036854775807\n-9223372036854775808", "9223372036854775807", "-9223372036854775808"),
		column("past bigint", "numeric(38,0)\n1\n18446744073709551615", "1", "18446744073709551615"),
		column("past decimal", "text\n1\n"+huge, "1", huge),
		column("doubles", "double precision\n1\n0.1\n1000\nNaN\n-Infinity", "1", "0.1", "1e3", "NaN", "-Infinity"),
		column("a fraction and a long integer", "numeric(38,1)\n0.5\n9007199254740993.0", "0.5", "9007199254740993"),
		column("past double", "text\n1e999\n1e-999", "1e999", "1e-999"),
		column("dates", "date\n1969-12-31", `"1969-12-31"`),
		column("no such date", "text\n2023-02-29", `"2023-02-29"`),
		column("timestamps", "timestamp\n2024-02-29 00:00:00\n2024-01-02 03:04:05.123456", `"2024-02-29"`, `"2024-01-02T03:04:05.1234569"`),
		column("zones", "timestamptz\n2024-01-02 03:04:00+00\n2024-01-01 21:34:05+00", `"2024-01-02 03:04Z"`, `"2024-01-02T03:04:05+05:30"`),
		column("some zones", "text\n2024-01-02 03:04Z\n2024-01-02 03:04", `"2024-01-02 03:04Z"`, `"2024-01-02 03:04"`),
		column("digits in strings", "text\n007\n", `"007"`, `""`),
		column("mixed", "text\n1\n\"1\"\n{\"b\":[1,\"x y\"]}\nNULL", "1", `"1"`, `{ "b": [1, "x y",] }`, "null"),
		column("nothing", "text\nNULL", "null"),
		column("lists", "double precision[][]\n[[1], [], NULL, [2.5, NULL]]\n[]", "[[1],[],null,[2.5,null]]", "[]"),
		column("empty list", "text[]\n[]", "[]"),
		column("empty object", "map(text, text)\n{}", "{}"),
		column("structs", "struct(x bigint, y text)\n{'x': 1, 'y': NULL}\n{'x': 2, 'y': é}", `{"x":1}`, `{"y":"\u00e9","x":2}`),
		{"case", `{"a":1,"A":2,"":3,"column2":4}`, "", "a bigint, A bigint, column2column2 bigint, column2 bigint\n1|2|3|4"},
		{"keys with quotes", `{"a\"":1,"a\\":2}` + "\n" + `{"a\"":3,"a\\":4}`, "", "a\" bigint, a\\ bigint\n1|2\n3|4"},
		{"long keys", `{"a rather long key, one":1}` + "\n" + `{"a rather long key, two":2}`, "", "a rather long key, one bigint, a rather long key, two bigint\n1|NULL\nNULL|2"},
		{"scalars", "1\n2 3\nnull", "", "json bigint\n1\n2\n3\nNULL"},
		{"an array of scalars", `["a","b"]`, "", "json text\na\nb"},
		{"lines of arrays", "[1,2]\n[3]", "", "json bigint[]\n[1, 2]\n[3]"},
		{"several arrays", `[{"a":1}][{"a":2}]`, "format=array", "a bigint\n1\n2"},
		{"a null row", `[{"a":1},null,{}]`, "", "a bigint\n1\nNULL\nNULL"},
		{"not all objects", `[{"a":1},2]`, "", "json text\n{\"a\":1}\n2"},
		{"empty file", "", "", "json text"},
		{"empty array", "[ ]", "", "json text"},
		{"no records", `{"a":1}`, "records=false", "json struct(a bigint)\n{'a': 1}"},
		{"patterns", `{"a":"01/02/2024","b":"2 Mar 2024 1:05 PM","c":"2024-01-02"}`, "dateformat=%d/%m/%Y;timestampformat=%d %b %Y %I:%M %p", "a date, b timestamp, c text\n2024-02-01|2024-03-02 13:05:00|2024-01-02"},
		{"depth", `{"a":{"b":{"c":1}},"d":1}`, "maximum_depth=2", "a struct(b text), d bigint\n{'b': '{\"c\":1}'}|1"},
	})
}

func TestVaryingKeysMakeAMap(t *testing.T) {
	content := repeat(500, "\n", func(i int) string { return fmt.Sprintf(`{"m":{"k%d":{"n":%d,"l":[1]}}}`, i, i) })
	rows := repeat(500, "\n", func(i int) string { return fmt.Sprintf("{k%d={'n': %d, 'l': [1]}}", i, i) })
	check(t, []example{{"map", content, "", "m map(text, struct(n bigint, l bigint[]))\n" + rows}})
}

func TestNothingIsLostUnasked(t *testing.T) {
	const head = `{"a":1,"s":{"l":[{"x":1.5}]},"t":"x"}` + "\n"
	const schema = "a bigint, s struct(l struct(x double precision)[]), t text\n1|{'l': [{'x': 1.5}]}|x\n"
	check(t, []example{
		{"late key", head + `{"a":2,"b":3}`, "sample_size=1", `error: a.json:2:8: key "b" was not in the sample from which the columns were inferred; pass sample_size => -1`},
		{"late inner key", head + `{"s":{"l":[{"y":1}]}}`, "sample_size=1", `error: a.json:2:13: key "s.l[].y" was not in the sample`},
		{"late fraction", head + `{"a":2.5}`, "sample_size=1", `error: a.json:2:6: key "a": 2.5 does not fit the inferred type bigint; pass sample_size => -1`},
		{"late large integer", head + `{"a":9223372036854775808}`, "sample_size=1", `error: a.json:2:6: key "a": 9223372036854775808 does not fit`},
		{"late digits", head + `{"s":{"l":[{"x":9007199254740993}]}}`, "sample_size=1", `error: a.json:2:17: key "s.l[].x": 9007199254740993 does not fit`},
		{"late string", head + `{"a":"2"}`, "sample_size=1", `error: a.json:2:6: key "a": "2" does not fit`},
		{"late number", head + `{"t":2}`, "sample_size=1", `error: a.json:2:6: key "t": 2 does not fit`},
		{"late list", head + `{"s":[]}`, "sample_size=1", `error: a.json:2:6: key "s": [] does not fit`},
		{"late scalar row", head + `7`, "sample_size=1", `error: a.json:2:1: the row 7 is not an object`},
		{"late whole number", head + `{"a":2.0e1}`, "sample_size=1", schema + "20|NULL|NULL"},
		{"late value after NULLs", `{"a":null}{"a":[1]}{"a":"x"}`, "sample_size=1", "a text\nNULL\n[1]\nx"},
		{"ignored", head + `{"a":"x","b":3,"s":{"l":[5]}}` + "\n{\"a\":\n7\n{\"a\":3}", "sample_size=1;ignore_errors=true", schema + "NULL|{'l': [NULL]}|NULL\n3|NULL|NULL"},
		{"bad first line", "{\"a\":1,\n{\"a\":2}\n{\"a\":3}", "ignore_errors=true", "a bigint\n2\n3"},
		{"repeated key", `{"a":1,"a":2}`, "", `error: a.json:1:8: key "a" appears twice`},
		{"repeated alike", `{"a":1,"a":1}`, "", "a bigint\n1"},
		{"the last repeat", `{"a":1,"a":2}`, "ignore_errors=true", "a bigint\n2"},
	})
}

func TestDeclaredColumns(t *testing.T) {
	check(t, []example{
		{"subset", `{"Id":"7","x":1,"Tags":[1,"a"],"p":1.005}`, "columns=id smallint, tags text[], p numeric(5,2), q date", "id smallint, tags text[], p numeric(5,2), q date\n7|[1, a]|1.01|NULL"},
		{"exact case wins", `{"A":1,"a":2}{"a":3,"A":4}`, "columns=a int", "a integer\n2\n3"},
		{"others", `{"b":"\\x01ff","i":"1 day","r":0.5,"m":{"1":true}}`, "columns=b bytea, i interval, r real, m map(int, bool)", "b bytea, i interval, r real, m map(integer, boolean)\n\\x01ff|1 day|0.5|{1=true}"},
		{"values", "1\n2", "columns=n int", "n integer\n1\n2"},
		{"strict", `{"a":1,"x":2}`, "columns=a int;ignore_unknown_keys=false", `error: a.json:1:8: key "x" is not among the columns`},
		{"range", `{"a":32768}`, "columns=a smallint", `error: a.json:1:6: key "a": 32768 does not fit the declared type smallint`},
		{"ambiguous date", `{"a":"01/02/2024"}`, "columns=a date", `error: a.json:1:6: key "a": "01/02/2024" does not fit the declared type date; pass dateformat`},
		{"unknown option", "1", "sample_sise=1", "error: read_json has no option sample_sise; did you mean sample_size?"},
	})
}

func TestBadSyntaxIsPlaced(t *testing.T) {
	bad := func(content, want string) example {
		return example{content[:min(40, len(content))], content, "", "error: a.json:" + want}
	}
	check(t, []example{
		bad("{\"a\":1}\n{\"a\":\n{\"a\":2}", "2:6: invalid JSON: the line ends within a value"),
		bad("{\n \"a\": 1\n \"b\": 2\n}", "3:2: invalid JSON: expected a comma"),
		bad(`[{"a":1},{"a":2}`, "1:17: invalid JSON: the file ends within a value"),
		bad(`[{"a":1}] x`, "1:11: invalid JSON: more follows the top-level array"),
		bad(`[1,,2]`, "1:4: invalid JSON: expected a value"),
		bad(`{'a':1}`, "1:2: invalid JSON: expected a key in double quotes"),
		bad(`{"a":007}`, "1:6: invalid JSON: a number lacks digits or has a leading zero"),
		bad(`2024-01-01`, "1:5: invalid JSON: expected the end of the value"),
		bad("{\"a\":\"caf\xe9\"}", "1:10: invalid JSON: a string is not valid UTF-8"),
		bad(`{"a":"\ud83d!"}`, "1:7: invalid JSON: a string has half of a surrogate pair"),
		bad(`{"a":"c:\dir"}`, "1:9: invalid JSON: a string has an unknown escape"),
		bad("// note\n{}", "1:1: invalid JSON: JSON has no comments"),
		bad(strings.Repeat("[", 1<<20), "1:1002: invalid JSON: arrays and objects are nested more than 1000 deep"),
		{"size", `{"a":"` + strings.Repeat("x", 3<<20) + `"}`, "maximum_object_size=2000000", "error: a.json:1:1: a row is larger than"},
	})
}

func TestLongRowsAndLongArrays(t *testing.T) {
	long := strings.Repeat("x", 5<<20)
	numbers := func(format, separator string) string {
		return repeat(100_000, separator, func(i int) string { return fmt.Sprintf(format, i) })
	}
	check(t, []example{
		{"row", `{"a":["y"]}` + "\n" + `{"a":["` + long + `"]}` + "\n" + `{"a":["z"]}`, "", "a text[]\n[y]\n[" + long + "]\n[z]"},
		{"array", "[" + numbers(`{"n": %d, "o": null}`, ",") + "]", "maximum_object_size=100", "n bigint, o text\n" + numbers("%d|NULL", "\n")},
	})
}

func TestFilesAreSampledTogether(t *testing.T) {
	h := newHarness(t)
	if got := h.read("", `{"a":1}`, "", `[{"a":2.5,"b":true},{"a":3}]`); got != "a double precision, b boolean\n1|NULL\n2.5|true\n3|NULL" {
		t.Errorf("got %s", got)
	}
	if got := h.read("", `{"a":1}`, `{"a":1,"b":null}`); !strings.Contains(got, `schemas differ: b.json has a column "b", but a.json does not`) {
		t.Errorf("got %s", got)
	}
	if got := h.read("", `{"a":1,"b":1}`, `{"a":1}`); !strings.Contains(got, `schemas differ: a.json has a column "b", but b.json does not`) {
		t.Errorf("got %s", got)
	}
}

func TestTheSampleReachesTheEndOfALargeFile(t *testing.T) {
	row := `{"a":"` + strings.Repeat("x", 1000) + "\"}\n"
	scan, err := newHarness(t).plan("", strings.Repeat(row, sampleBytes/1000)+`{"late":1}`)
	if err != nil || len(scan.Columns) != 2 || len(scan.Splits) < 4 {
		t.Fatalf("got %+v, %v", scan, err)
	}
}
