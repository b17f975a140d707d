package expr

import (
	"errors"
	"slices"
	"strconv"
	"testing"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/types"
)

func TestBindingAndFolding(t *testing.T) {
	price, day, n, flag := Col(0, types.Decimal(15, 2)), Col(1, types.Date), Col(2, types.Int32), Col(3, types.Bool)
	for want, e := range map[string]*Expr{
		"a < 24.00":                         fn(Less, price, integer(24)),
		"a::numeric(16,3) < 0.065":          fn(Less, price, dec("0.065")),
		"a >= 0.05":                         fn(LessEq, fn("-", dec("0.06"), dec("0.01")), price),
		"a > 0.25":                          fn(Greater, price, fn("/", integer(1), dec("4.0"))),
		"b <= date '1998-09-02'":            fn(LessEq, day, fn("-", date("1998-12-01"), span("90 days"))),
		"c = 7":                             fn(Equal, n, lit(types.Int64, "7")),
		"c::bigint = 7000000000":            fn(Equal, n, lit(types.Int64, "7000000000")),
		"c IN (1, NULL, 3)":                 fn(In, n, dec("1.0"), null(types.Unknown), quoted("3")),
		"c <> 1":                            fn(Not, fn(In, n, integer(1))),
		"d AND (c IS NOT NULL)":             fn(And, boolean(true), fn(Not, fn(Not, flag)), fn(Not, fn(IsNull, n))),
		"true":                              fn(Or, flag, quoted("t")),
		"coalesce(c, 1)":                    fn(Coalesce, null(types.Unknown), n, integer(1), n),
		"random() < 0.5":                    fn(Less, fn("random"), dec("0.5")),
		"1.23":                              fn("round", dec("1.2345"), integer(2)),
		"1.500":                             fn("round", dec("1.5"), integer(3)),
		"CASE WHEN d THEN 1 / 0 ELSE c END": fn(Case, boolean(false), n, flag, fn("/", integer(1), integer(0)), n),
	} {
		if got := show(Fold(e)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func sequence(n int, value func(i int) types.Value) []types.Value {
	values := make([]types.Value, n)
	for i := range values {
		values[i] = value(i)
	}
	return values
}

func counting(n int) *frame.Vector {
	return vectorOf(types.Int32, sequence(n, func(i int) types.Value { return types.IntValue(int64(i)) }), flat, types.Value{})
}

func lazyCounting(n, columns int) (*frame.Frame, []countingLoader) {
	in, loaders := frame.New(frame.NewBundle(nil, n), slices.Repeat([]types.Type{types.Int32}, columns)), make([]countingLoader, columns)
	in.Len = n
	for i, column := range in.Columns {
		loaders[i].source = counting(n)
		column.SetLazy(&loaders[i], n)
	}
	return in, loaders
}

func TestOnlyNeededRowsAreLoaded(t *testing.T) {
	a, b, c := Col(0, types.Int32), Col(1, types.Int32), Col(2, types.Int32)
	in, loaders := lazyCounting(100, 3)
	rows := selectRows(t, fn(And, fn(Less, a, integer(10)), fn(Greater, b, integer(7))), in)
	if !slices.Equal(rows, []int32{8, 9}) || loaders[0].loaded != 100 || loaders[1].loaded != 10 || loaders[2].loaded != 0 {
		t.Errorf("selected %v after loading %+v", rows, loaders)
	}
	in, loaders = lazyCounting(100, 3)
	out := must(must(Compile(frame.NewBundle(nil, 100), []*Expr{c, fn(Case, fn(Less, a, integer(5)), b, a)})).Eval(in))
	if out.Columns[0] != in.Columns[2] || loaders[1].loaded != 5 || loaders[2].loaded != 0 {
		t.Errorf("loaded %+v", loaders)
	}
}

// counted is the identity, and counts the rows that it is computed for.
func counted(t *testing.T, e *Expr) (*Expr, *int) {
	rows := new(int)
	register(function{name: "counted", params: signature{anyType}, bind: bindLikeFirst, run: func(c *invocation) error {
		*rows += c.n
		return copyValues(c)
	}})
	t.Cleanup(func() { delete(registry, "counted") })
	return fn("counted", e), rows
}

func TestCommonSubexpressionsAreComputedOnce(t *testing.T) {
	e, rows := counted(t, Col(0, types.Int32))
	again := Remap(e, func(column int) int { return column })
	program := must(Compile(frame.NewBundle(nil, 50), []*Expr{fn("+", e, again), fn(Case, fn(Less, e, integer(9)), again, integer(0))}))
	out := must(program.Eval(&frame.Frame{Len: 50, Columns: []*frame.Vector{counting(50)}}))
	if *rows != 50 || out.Columns[0].Value(20).Int() != 40 || out.Columns[1].Value(8).Int() != 8 {
		t.Errorf("computed %d rows", *rows)
	}
}

func TestEachMentionOfRandomDiffers(t *testing.T) {
	r := fn("random")
	if rows := selectRows(t, fn(Equal, r, r), &frame.Frame{Len: 100}); len(rows) > 0 {
		t.Errorf("random() = random() in rows %v", rows)
	}
}

func TestEachDictionaryCodeIsTestedOnceAndOnlyIfUsed(t *testing.T) {
	e, tested := counted(t, Col(0, types.Text))
	predicate := must(CompilePredicate(frame.NewBundle(nil, 90), fn(Equal, must(Cast(e, types.Int32)), integer(1))))
	for first := range 2 {
		values := sequence(90, func(i int) types.Value { return types.TextValue(strconv.Itoa((i + first) % 3)) })
		in := &frame.Frame{Len: 90, Columns: []*frame.Vector{vectorOf(types.Text, values, coded, types.TextValue("no number"))}}
		for range 2 {
			if rows := must(predicate.Select(in)); len(rows) != 30 || int(rows[0]) != 1-first || *tested != 3*(first+1) {
				t.Fatalf("selected %v after %d tests", rows, *tested)
			}
		}
	}
}

func TestLongExpressionsTakeFewBuffers(t *testing.T) {
	const items = 3000
	a := Col(0, types.Int32)
	list, arms, sum := []*Expr{a}, []*Expr{}, a
	for i := range items {
		list, arms = append(list, integer(i*1000)), append(arms, fn(Equal, a, integer(i)), str(strconv.Itoa(i)))
		if i < 500 {
			sum = fn("+", sum, integer(1))
		}
	}
	exprs := []*Expr{fn(In, list...), fn(Case, append(arms, str("none"))...), sum}
	measuring := frame.MeasuringBundle(frame.MaxRows)
	// Most of it is the charge for closures: a vector for each item would take 24 MiB.
	if must(Compile(measuring, exprs)); measuring.Size() < 2<<20 || measuring.Size() > 4<<20 {
		t.Errorf("the program needs %d bytes", measuring.Size())
	}
	out := must(must(Compile(frame.NewBundle(nil, frame.MaxRows), exprs)).Eval(&frame.Frame{Len: 2000, Columns: []*frame.Vector{counting(2000)}}))
	if !out.Columns[0].Value(1000).Bool() || out.Columns[0].Value(1001).Bool() || out.Columns[1].Value(1999).Text != "1999" || out.Columns[2].Value(1).Int() != 501 {
		t.Error("a long expression gave a wrong value")
	}
}

func TestTooManyStringBytesAskForFewerRows(t *testing.T) {
	e := fn("repeat", str("abcdefghij"), Col(0, types.Int32))
	if _, err := evalOne(e, &frame.Frame{Len: 1000, Columns: []*frame.Vector{counting(1000)}}); !errors.Is(err, frame.ErrFull) {
		t.Errorf("got %v, want ErrFull", err)
	}
}
