package json

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/nested"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

// drawKind returns a generator of values that share a type, or are null.
func drawKind(t *rapid.T, depth int) *rapid.Generator[any] {
	var values *rapid.Generator[any]
	switch kind := rapid.IntRange(0, 3+2*min(depth, 1)).Draw(t, "kind"); kind {
	case 0:
		values = rapid.Bool().AsAny()
	case 1:
		values = rapid.Int64().AsAny()
	case 2:
		values = rapid.OneOf(rapid.Float64Range(-1e15, 1e15), rapid.Map(rapid.Int64Range(-1e17, 1e17), func(n int64) float64 { return float64(n) / 1000 })).AsAny()
	case 3:
		values = rapid.String().AsAny()
	case 4:
		values = rapid.SliceOfN(drawKind(t, depth-1), 0, 4).AsAny()
	default:
		values = drawObjects(t, depth-1)
	}
	return rapid.OneOf(values, values, values, rapid.Just[any](nil))
}

func drawObjects(t *rapid.T, depth int) *rapid.Generator[any] {
	fields := map[string]*rapid.Generator[any]{}
	for _, key := range rapid.SliceOfN(rapid.StringN(1, 20, -1), 1, 4).Draw(t, "keys") {
		fields[key] = drawKind(t, depth)
	}
	return rapid.Custom(func(t *rapid.T) any {
		object := map[string]any{}
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			if rapid.IntRange(0, 4).Draw(t, "present") > 0 {
				object[key] = fields[key].Draw(t, "value")
			}
		}
		return object
	})
}

// normal decodes JSON, without the keys whose value is null, and with numbers in one spelling.
func normal(t *rapid.T, text []byte) any {
	decoder := json.NewDecoder(strings.NewReader(string(text)))
	decoder.UseNumber()
	var decoded any
	if err := decoder.Decode(&decoded); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return tidy(decoded)
}

func tidy(value any) any {
	switch v := value.(type) {
	case json.Number:
		if n, err := v.Int64(); err == nil && (n > 1<<53 || n < -1<<53) {
			return n
		}
		f, _ := v.Float64()
		return f
	case []any:
		for i := range v {
			v[i] = tidy(v[i])
		}
	case map[string]any:
		for key := range v {
			if v[key] = tidy(v[key]); v[key] == nil {
				delete(v, key)
			}
		}
	}
	return value
}

func TestValuesAgreeWithEncodingJSON(t *testing.T) {
	h := newHarness(t)
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(drawObjects(t, 3), 1, 8).Draw(t, "rows")
		indent := rapid.SampledFrom([]string{"", " ", "\t"}).Draw(t, "indent")
		var content strings.Builder
		encoder := json.NewEncoder(&content)
		encoder.SetIndent("", indent)
		for _, row := range want {
			_ = encoder.Encode(row)
		}
		scan, err := h.plan("", content.String())
		if err != nil {
			t.Fatal(err)
		}
		got, err := h.rows(scan)
		if err != nil || len(got) != len(want) {
			t.Fatalf("%d rows, %v", len(got), err)
		}
		for i := range got {
			if expected, _ := json.Marshal(want[i]); !reflect.DeepEqual(normal(t, asJSON(scan, got[i])), normal(t, expected)) {
				t.Fatalf("got %s, want %s", asJSON(scan, got[i]), expected)
			}
		}
	})
}

func asJSON(scan *protocol.Scan, row []types.Value) (text []byte) {
	t, encoded := types.Struct(scan.Columns), nested.AppendOpen(nil)
	for c, value := range row {
		encoded = nested.AppendValue(encoded, scan.Columns[c].Type, value)
	}
	if encoded = nested.AppendEnd(encoded); !scan.JSON.Records {
		t, encoded = scan.Columns[0].Type, []byte(row[0].Text)
	}
	(&nested.Printer{JSON: true}).Print(t, encoded, func(piece []byte) { text = append(text, piece...) })
	return text
}

func TestAnySplitSizeGivesTheSerialResult(t *testing.T) {
	h := newHarness(t)
	pieces := []string{
		`{"a":1}`, `{"a":22,"b":"x\ny"}`, `{"b":"` + strings.Repeat("é", overrunBytes) + `"}`, "\n", "\n", "\n", "\n", "\r\n", "  ", "\ufeff", `{"a":`, "null",
	}
	rapid.Check(t, func(t *rapid.T) {
		content := "{\"a\":0,\"b\":\"\"}\n" + strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 20).Draw(t, "pieces"), "")
		given := "format=nd;sample_size=1;ignore_errors=" + fmt.Sprint(rapid.Bool().Draw(t, "ignore"))
		h.splitBytes = defaultSplitBytes
		serial := h.read(given, content)
		h.splitBytes = int64(max(len(content)/100, rapid.IntRange(1, 40).Draw(t, "split")))
		if split := h.read(given, content); !sameOutcome(split, serial) {
			t.Fatalf("got\n%.300s\nwant\n%.300s", split, serial)
		}
	})
}

// sameOutcome allows errors to quote more or less of what follows their place.
func sameOutcome(a, b string) bool {
	if strings.HasPrefix(a, "error: ") {
		a, _, _ = strings.Cut(a, ", at ")
		b, _, _ = strings.Cut(b, ", at ")
	}
	return a == b
}

func TestPositionsGrowAcrossSplits(t *testing.T) {
	h := newHarness(t)
	h.splitBytes = 16
	scan, err := h.plan("", strings.Repeat(strings.Repeat("1 ", 40)+"\n2\n", 3))
	if err != nil {
		t.Fatal(err)
	}
	var next int64
	if err := h.frames(scan, func(f *frame.Frame, position int64) {
		if position < next {
			t.Errorf("position %d follows %d", position, next)
		}
		next = position + int64(f.Len)
	}); err != nil || next == 0 {
		t.Fatal(next, err)
	}
}

var seeds = []string{
	`{"a":1,"b":[1.5,null,{"c":"\u00e9\n"}],"d":"2024-01-02T03:04:05.6+01:00"}` + "\n" + `{"a":18446744073709551616,"b":[]}`,
	"[\n{\"a\":{\"b\":true}},\n{\"a\":{}},]", `"\ud83d\ude00" -0.0e-1 NaN`, "\xff\xfe1\x00",
}

// checkScanner holds the scanner to encoding/json, apart from what either allows beyond the other.
func checkScanner(t *testing.T, text []byte) {
	var s scanner
	s.setText(append(slices.Clone(text), make([]byte, padding)...), len(text))
	start := s.space(0)
	end := s.value(start, 0)
	switch {
	case end < 0 && s.fault != loneSurrogate && s.fault != tooDeep && utf8.Valid(text) && json.Valid(text):
		t.Fatalf("refused at %d: %s", s.faultAt, faults[s.fault].cause)
	case end >= 0:
		compact := strings.NewReplacer("NaN", "0", "Infinity", "0").Replace(string(s.appendCompact(nil, start, end)))
		if !json.Valid([]byte(compact)) || !utf8.Valid(text[:end]) {
			t.Fatalf("accepted %s", compact)
		}
	}
}

// FuzzRead reads any bytes in a small pool. Once all rows have been sampled, every one of them fits.
func FuzzRead(f *testing.F) {
	for _, seed := range seeds {
		f.Add(seed, uint8(0))
	}
	h := newHarness(f)
	settings := []string{"", "ignore_errors=true", "sample_size=1", "map_inference_threshold=1", "format=nd;maximum_depth=2", "columns=a int, b struct(c bytea, d date)[], d map(real, time)"}
	f.Fuzz(func(t *testing.T, content string, choice uint8) {
		checkScanner(t, []byte(content))
		h.splitBytes = int64(max(len(content)/8, 1))
		got := h.read(settings[int(choice)%len(settings)], content)
		if strings.HasPrefix(got, "error: ") && !strings.Contains(got, "a.json") {
			t.Fatalf("the file is not named: %s", got)
		}
		if choice == 0 && strings.HasPrefix(got, "error: ") && (strings.Contains(got, "does not fit the inferred") || strings.Contains(got, "not in the sample")) {
			t.Fatal(got)
		}
	})
}

func BenchmarkLines(b *testing.B) {
	content := repeat(50_000, "\n", func(i int) string {
		return fmt.Sprintf(`{"order_key":%d,"part_key":%d,"line_number":%d,"quantity":%d.0,"extended_price":%d.%02d,"return_flag":"%c",`+
			`"ship_date":"1996-%02d-13","commit_date":"1996-02-12","ship_instructions":"DELIVER IN PERSON","comment":"%s"}`,
			i, i*7919%200_000, i%7, i%50, i*31%100_000, i%100, 'A'+i%3, 1+i%12, strings.Repeat("word ", i%9))
	})
	for name, wanted := range map[string][2]int{"count": {0, 0}, "four columns": {3, 7}, "all columns": {0, 10}} {
		b.Run(name, func(b *testing.B) {
			h := newHarness(b)
			scan, err := h.plan("", content)
			if err != nil {
				b.Fatal(err)
			}
			scan.Columns = scan.Columns[wanted[0]:wanted[1]]
			b.SetBytes(int64(len(content)))
			for b.Loop() {
				if err := h.frames(scan, func(*frame.Frame, int64) {}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
