package csv

import (
	stdcsv "encoding/csv"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/frametest"
	"github.com/weirdb/weir/internal/nested"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/testtool"
	"github.com/weirdb/weir/internal/types"
)

func soup(random *rand.Rand, most int, pieces ...string) string {
	var text strings.Builder
	for range random.IntN(most + 1) {
		text.WriteString(pieces[random.IntN(len(pieces))])
	}
	return text.String()
}

func TestAnySplitsGiveTheRowsThatWereWritten(t *testing.T) {
	b := newBench(t)
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 0))
		alphabets := [][]string{{`"`, ",", "\n", "a"}, {"\n"}, {",", "\n"}, {`"`}, {"plain text ", "é"}, {"a,b\n", `"a","b"` + "\n"}}
		alphabet, longest := alphabets[seed%6], 1+random.IntN(40)
		var text strings.Builder
		w := stdcsv.NewWriter(&text)
		want := make([][]string, 1+random.IntN(60))
		for i := range want {
			want[i] = []string{"x" + soup(random, longest, alphabet...), soup(random, longest, alphabet...) + alphabet[0]}
			if seed%2 == 0 {
				want[i][0] = alphabet[0] + want[i][0][1:]
			}
		}
		must(t, w.WriteAll(want))
		// A low bound on rows lets a short look back settle the state.
		table, err := b.describe(fmt.Sprint("auto_detect=false & skip_empty_rows=false & max_line_size=", 30*longest+20), text.String())
		must(t, err)
		for readers := range 3 {
			size := 1 + random.Int64N(int64(text.Len())/4+1) + int64(text.Len()/100)
			if got, err := b.rows(table, size, readers); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d, splits of %d, %d readers: %v\n got %q\nwant %q", seed, size, readers, err, got, want)
			}
		}
	}
}

// sameForAnySplits also wants the same error.
func sameForAnySplits(t *testing.T, b *bench, options, text string, size int64) {
	table, err := b.describe(options, text)
	if err != nil {
		return
	}
	want, wantErr := b.rows(table, 0, 1)
	for _, readers := range []int{0, 2} {
		got, err := b.rows(table, size, readers)
		if (err == nil) != (wantErr == nil) || err == nil && !reflect.DeepEqual(got, want) {
			t.Fatalf("%q with %s in splits of %d:\n got %q, %v\nwant %q, %v", text, options, size, got, err, want, wantErr)
		}
	}
}

var oddOptions = []string{
	"", "ignore_errors=true & null_padding=true", `ignore_errors=true & escape=\ & comment=#`, "quote= & ignore_errors=true",
	"ignore_errors=true & max_line_size=60 & skip_empty_rows=false", "columns=a text & header=false & ignore_errors=true & skip_empty_rows=false",
	"encoding=latin1 & null_padding=true & types=numeric(9,2) + timestamptz & ignore_errors=true",
}

func TestAnySplitsOfMalformedText(t *testing.T) {
	b := newBench(t)
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 1))
		text := "a,b\n" + soup(random, 200, `"`, `""`, ",", ",", "\n", "\r\n", "\r", "x", "12", " ", `\`, "#", "\xe9", "a,b\n") + "\"\n"[seed%2:]
		sameForAnySplits(t, b, oddOptions[seed%uint64(len(oddOptions))], text, 1+random.Int64N(70))
	}
}

func FuzzRead(f *testing.F) {
	for i, text := range []string{
		"a,b\n1,\"x\n\"\"y\"\n", "Title here\r\n\r\nd;n\r\n31.01.2024 10:00;1.234,5\r\n", "\xff\xfea\x00\t\x00b\x00\n\x00", "sep=|\n'a'|b\n\xe9|NA",
		"a, b\n1/2/24, \"x\\\"\"\n", "\x1f\x8b\x08", "1e5,Jan 5 2024,12345678901234567890.5,2024-01-01T00:00:00Z\n",
	} {
		f.Add(text, uint8(0), uint8(3))
		f.Add(text, uint8(i), uint8(7))
	}
	b := newBench(f)
	f.Fuzz(func(t *testing.T, text string, options, size uint8) {
		sameForAnySplits(t, b, oddOptions[int(options)%len(oddOptions)], text, 1+int64(size)+int64(len(text)/50))
	})
}

func TestMasksAgreeWithTheStateMachine(t *testing.T) {
	fast := newSyntax(protocol.CSVDialect{Delimiter: ',', Quote: '"'})
	slow := *fast
	slow.plain = false
	newIndex := func() *index { return &index{ends: make([]uint32, 0, maxEnds), lines: make([]uint32, 0, maxLines)} }
	got, want := newIndex(), newIndex()
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 2))
		pieces := []string{`"a,b",`, "\"x\n\"\"\"\n", "plain,", "\r\n", `"",`, "é\x00,", `"`, " "}
		text := append(make([]byte, 0, 2000), soup(random, 100, pieces[:6+seed%3]...)...)
		got.build(fast, text, 0, frame.MaxRows)
		want.build(&slow, text, 0, frame.MaxRows)
		if !reflect.DeepEqual(got, want) || fast.advance(walk{}, text, 0) != slow.advanceBytes(walk{}, text, 0) {
			t.Fatalf("%q:\n got %v\nwant %v", text, got, want)
		}
		var blocks, twins [4]block
		classify(blocks[:], text[:256], ',', '"')
		if classifyGo(twins[:], text[:256], ',', '"'); blocks != twins {
			t.Fatalf("%q: got masks %x, want %x", text, blocks, twins)
		}
	}
}

func TestValuesReadBackFromTheirText(t *testing.T) {
	b := newBench(t)
	all := []types.Type{
		types.Bool, types.Int16, types.Int32, types.Int64, types.Float32, types.Float64, types.Decimal(9, 2), types.Decimal(18, 18),
		types.Decimal(38, 5), types.Date, types.Time, types.Timestamp, types.TimestampTZ, types.Bytes,
	}
	rapid.Check(t, func(t *rapid.T) {
		typ := rapid.SampledFrom(all).Draw(t, "type")
		var text string
		var want [][]string
		for _, value := range rapid.SliceOfN(frametest.Value(typ), 1, 30).Draw(t, "values") {
			if value.Null {
				text, want = text+"\n", append(want, []string{"NULL"})
			} else if _, err := types.Parse(typ, nested.Text(typ, value)); err == nil {
				text, want = text+nested.Text(typ, value)+"\n", append(want, []string{nested.Text(typ, value)})
			}
		}
		table, err := b.describe("columns=v "+typ.String(), "v\n"+text)
		must(t, err)
		if got, err := b.rows(table, 0, 1); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%v\n got %q\nwant %q", err, got, want)
		}
	})
}

func TestBadRows(t *testing.T) {
	const before = "a,b\r\n\"two\nlines\",1\r\n\r\n"
	newBench(t).check(t, []example{
		{"short", before + "x\r\ny,2\r\n", "", `error: 0.csv:5: column "b": the row has 1 field, not 2; pass null_padding...`},
		{"long", before + "x,1,\r\ny,2\r\n", "", "error: 0.csv:5: the row has 3 fields, not 2;..."},
		{"long, in gzip", gzipped(t, before+strings.Repeat("x,1\r\n", 300_000)+"x,1,2"), "", "error: 0.csv:300005: the row has 3 fields..."},
		{"stray text", before + "x,\"1\"2\r\n", "", `error: 0.csv:5: column "b": text follows a closing quote;...`},
		{"open quote", before + "\"x,1\r\ny,2\r\n", "ignore_errors=true", "error: 0.csv:5: a quote is not closed..."},
		{"open quote in the header", "\"a,b\n1,2\n", "", "error: 0.csv:1: a quote is not closed..."},
		{"past the bound", before + strings.Repeat("x", 200) + ",1\r\n", "max_line_size=100", "error: 0.csv:5: the row is longer than 100...max_line_size..."},
		{"one endless line", strings.Repeat("x", 3<<20), "max_line_size=2000000", "error: 0.csv:1: the row is longer than..."},
		{"too wide", strings.Repeat("x,", 200_000) + "\n", "", "error: 0.csv:1: the row has more than 65536 columns..."},
		{"too wide later", before + "y,2\r\n" + strings.Repeat("x,", 200_000) + "\n", "", "error: 0.csv:6: the row has more than 65536 fields..."},
	})
}

func TestRejectsFile(t *testing.T) {
	b := newBench(t)
	path := filepath.Join(b.dir, "rejects.csv")
	const text = "a,b\n\"x\ny\",1\nshort\né,\"oo\"\"ps\"\n\xff,2\né,3\n"
	for range 2 {
		b.check(t, []example{{"kept", text, "types=b int & rejects_file=" + path, "a text,b integer; x\ny|1; é|3"}})
	}
	got, err := os.ReadFile(path)
	must(t, err)
	want := rejectsHeader + `"0.csv",4,"b","the row has 1 field, not 2","short"
"0.csv",5,"b","""oo\""ps"" does not fit the type integer","é,""oo""""ps"""
"0.csv",6,"a","the byte 0xFF is not UTF-8","\xFF,2"
`
	if got := strings.ReplaceAll(string(got), b.dir+"/", ""); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	b.check(t, []example{{"over the input", text, "rejects_file=" + filepath.Join(b.dir, "0.csv"), "error: 0.csv: rejects_file would replace..."}})
}

func TestOnlyLoadedRowsAreConverted(t *testing.T) {
	b := newBench(t)
	table, err := b.describe("types=a int", "a,b\n1,\"p\"\"q\"\noops,r\n3,s\n")
	must(t, err)
	scan, err := b.plan(table, 0)
	must(t, err)
	picked := frame.New(frame.NewBundle(nil, 64), []types.Type{types.Int32, types.Text}).Columns
	err = b.each(scan, 1, func(_ format.Reader, f *frame.Frame) error {
		must(t, picked[0].Gather(f.Columns[0], []int32{2, 0}))
		must(t, picked[1].Gather(f.Columns[1], []int32{0, 0}))
		if a, b := picked[0].Value(0).Int(), picked[1].Value(1).Text; a != 3 || b != `p"q` {
			t.Errorf("got %d and %s", a, b)
		}
		return picked[0].Gather(f.Columns[0], []int32{2, 1})
	})
	if err == nil || !strings.Contains(err.Error(), `0.csv:3: column "a": "oops"`) {
		t.Errorf("got %v", err)
	}
}

func TestLongFieldsAndWideRows(t *testing.T) {
	b := newBench(t)
	long := strings.Repeat("7,looks like a row\n", 200_000)
	table, err := b.describe("", "a,b\n1,x\n2,\""+long+"\"\n3,y\n")
	must(t, err)
	if got, err := b.rows(table, 1<<20, 0); err != nil || !reflect.DeepEqual(got, [][]string{{"1", "x"}, {"2", long}, {"3", "y"}}) {
		t.Errorf("got %d rows, %v", len(got), err)
	}
	const columns = 5000
	table, err = b.describe("", strings.Repeat("c,", columns-1)+"c\n"+strings.Repeat(strings.Repeat("1,", columns-1)+"2\n", 40))
	must(t, err)
	if got, err := b.rows(table, 100_000, 1); err != nil || len(got) != 40 || got[39][columns-1] != "2" {
		t.Errorf("got %d rows, %v", len(got), err)
	}
}

// A split that starts in a row past the bound cannot know its state. Whatever it then finds, it must blame that row.
func TestLaterSplitsBlameALongRow(t *testing.T) {
	b := newBench(t)
	table, err := b.describe("", "a,b\n1,x\n2,\""+strings.Repeat("short\n", 500_000)+"\"\n")
	must(t, err)
	table.CSV.MaxLineBytes = 1000
	scan, err := b.plan(table, 2<<20)
	must(t, err)
	scan.Splits = scan.Splits[1:]
	if err = b.each(scan, 1, nil); err == nil || !strings.Contains(err.Error(), "0.csv:3: the row is longer") {
		t.Errorf("got %v", err)
	}
}

func TestSpectrum(t *testing.T) {
	b := newBench(t)
	for _, path := range testtool.DataFiles(t, "csv-spectrum/*.csv") {
		answer, err := os.ReadFile(strings.TrimSuffix(path, "csv") + "json")
		must(t, err)
		var got, want []map[string]string
		must(t, json.Unmarshal(answer, &want))
		table, err := b.describePaths("all_varchar=true", path)
		must(t, err)
		rows, err := b.rows(table, 5, 2)
		must(t, err)
		for i, row := range rows {
			got = append(got, map[string]string{})
			for j, value := range row {
				got[i][table.Columns[j].Name] = value
			}
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %q\nwant %q", path, got, want)
		}
	}
}

func TestRealFiles(t *testing.T) {
	b := newBench(t)
	for _, path := range testtool.DataFiles(t, "real/*.csv") {
		text, err := os.ReadFile(path)
		must(t, err)
		want, err := stdcsv.NewReader(strings.NewReader(string(text))).ReadAll()
		must(t, err)
		table, err := b.describePaths("", path)
		must(t, err)
		got, err := b.rows(table, 10_000, 2)
		if err != nil || len(got) != len(want)-1 {
			t.Fatalf("%s: got %d rows, %v", path, len(got), err)
		}
		for i, row := range got {
			for j, value := range row {
				if table.Columns[j].Type == types.Float64 {
					value, want[i+1][j] = fmt.Sprint(strconv.ParseFloat(value, 64)), fmt.Sprint(strconv.ParseFloat(want[i+1][j], 64))
				}
				if value != want[i+1][j] {
					t.Fatalf("%s: got %q, want %q", path, row, want[i+1])
				}
			}
		}
	}
}

func BenchmarkRead(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 3))
	var text strings.Builder
	text.WriteString("id,quantity,price,day,flag,note\n")
	for id := 0; text.Len() < 32<<20; id++ {
		fmt.Fprintf(&text, "%d,%d,%.2f,2024-%02d-%02d,%c,\"%s\"\n", id, random.IntN(50), random.Float64()*1e5,
			1+random.IntN(12), 1+random.IntN(28), 'A'+random.IntN(3), soup(random, 10, "some ", "words, ", "of text "))
	}
	files := newBench(b)
	table, err := files.describe("", text.String())
	must(b, err)
	scan, err := files.plan(table, 0)
	must(b, err)
	for name, visit := range map[string]func(*frame.Frame) error{"count": func(*frame.Frame) error { return nil }, "all columns": (*frame.Frame).Load} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(text.Len()))
			for b.Loop() {
				must(b, files.each(scan, 2, func(_ format.Reader, f *frame.Frame) error { return visit(f) }))
			}
		})
	}
}
