package weir_test

import (
	"regexp"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
)

func TestSlicesAndTimesAsArguments(t *testing.T) {
	engine := open(t, roomy)
	wantAnswer(t, engine, `[[1,2],[]] ["a",null] 00:00:01 true (null)`, "SELECT $1, $2, $3::text, 2 = ANY($4), $5::int[]",
		[][]int{{1, 2}, {}}, []any{"a", nil}, arrow.Time64(1e6), []int32{1, 2}, []int(nil))
	endless := []any{nil}
	endless[0] = endless
	_, err := engine.Query(t.Context(), "SELECT $1", endless)
	wantCode(t, err, "22023")
}

// Each query's answer is known from how its rows are made: 24,000 rows of 1.5 KB, in 12,000 pairs of equal values.
func TestNestedValuesSurviveSpills(t *testing.T) {
	const with = `WITH t AS (SELECT i, struct_pack(k := i % 12000, l := ARRAY[repeat(md5((i % 12000)::text), 45), NULL, chr(1)]) AS s
		FROM generate_series(0, 23999) g(i)) `
	const intact = "count(*) FILTER (WHERE s.l = ARRAY[repeat(md5(s.k::text), 45), NULL, chr(1)])"
	engine := open(t, tight)
	for query, want := range map[string]string{
		"SELECT " + intact + " FROM (SELECT s FROM t GROUP BY s HAVING count(*) = 2) u":    "12000",
		"SELECT " + intact + " FROM t a JOIN t b USING (s) WHERE a.i < b.i":                "12000",
		"SELECT " + intact + ", min(s.k) FROM (SELECT s FROM t ORDER BY s OFFSET 23000) u": "1000 11500",
	} {
		wantAnswer(t, engine, want, with+query)
		if report := answer(engine, "EXPLAIN ANALYZE "+with+query); !regexp.MustCompile(`spilled=[1-9]`).MatchString(report) {
			t.Errorf("%s did not spill: %s", query, report)
		}
	}
}

func TestUnnestOfLongListsAndLongElements(t *testing.T) {
	engine := open(t, tight)
	wantAnswer(t, engine, "10002 25015002", `SELECT count(*), sum(n)
		FROM generate_series(1, 2) i, unnest(string_to_array(repeat('a,', 5000) || i, ',')) WITH ORDINALITY u(x, n)`)
	// These strings have escapes, so they are copied, and fill a frame's heap.
	wantAnswer(t, engine, "9 3000003", `SELECT count(*), sum(length(x))
		FROM generate_series(1, 3) i, unnest(ARRAY[repeat(chr(1), 300000 * i), 'a', repeat(chr(1), 400000)]) x`)
}

func TestNestedResultsCanBeRegistered(t *testing.T) {
	const rows = "SELECT i, map(ARRAY[i], ARRAY[ROW(string_to_array(repeat('a,', i % 500), ','), time '12:00')]) AS m FROM generate_series(1, 3000) i"
	engine := open(t, roomy)
	must(t, engine.Register(t.Context(), "t", query(t, open(t, roomy), rows)))
	wantAnswer(t, engine, "3000", "SELECT count(*) FROM t JOIN ("+rows+") u USING (i, m)")
}
