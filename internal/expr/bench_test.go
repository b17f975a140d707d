package expr

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/types"
)

func BenchmarkExpressions(b *testing.B) {
	random, money := rand.New(rand.NewPCG(1, 2)), types.Decimal(15, 2)
	in := &frame.Frame{Len: frame.MaxRows}
	column := func(t types.Type, f form, value func() types.Value) *Expr {
		values := sequence(in.Len, func(int) types.Value { return value() })
		b.Cleanup(func() { clear(values) }) // the views point into them
		in.Columns = append(in.Columns, vectorOf(t, values, f, values[0]))
		return Col(len(in.Columns)-1, t)
	}
	below := func(n int64) func() types.Value {
		return func() types.Value { return types.IntValue(random.Int64N(n)) }
	}
	words := strings.Fields("carefully final deposits sleep quickly among the ironic pending accounts regular requests blithely express packages even bold special green")
	phrase := func(n int) func() types.Value {
		return func() types.Value {
			parts := make([]string, n)
			for i := range parts {
				parts[i] = words[random.IntN(len(words))]
			}
			return types.TextValue(strings.Join(parts, " "))
		}
	}
	price, discount, tax, day := column(money, flat, below(1e7)), column(money, flat, below(11)), column(money, flat, below(9)), column(types.Date, flat, below(2500))
	comment, mode, word := column(types.Text, flat, phrase(7)), column(types.Text, coded, phrase(1)), column(types.Text, flat, phrase(1))
	net := fn("*", price, fn("-", integer(1), discount))
	dateRange := fn(And, fn(GreaterEq, day, date("1972-01-01")), fn(Less, day, date("1973-01-01")))
	for _, c := range []struct {
		name string
		e    *Expr
	}{
		{"product", fn("*", net, fn("+", integer(1), tax))},
		{"case", fn(Case, fn(Like, mode, str("e%")), net, integer(0))},
		{"quotient", fn("/", price, dec("7.0"))},
		{"year", fn("extract", str("year"), day)},
		{"substr", fn("substr", comment, integer(1), integer(2))},
		{"range", dateRange},
		{"conjunction", fn(And, dateRange, fn(GreaterEq, discount, dec("0.05")), fn(LessEq, discount, dec("0.07")), fn(Less, tax, dec("0.04")))},
		{"less", fn(Less, discount, tax)},
		{"in_coded", fn(In, mode, str("bold"), str("even"))},
		{"in_flat", fn(In, word, str("bold"), str("even"), str("the"))},
		{"contains", fn(Like, comment, str("%green%"))},
		{"contains_two", fn(Not, fn(Like, comment, str("%special%requests%")))},
		{"contains_none", fn(Like, comment, str("%absent%"))},
		{"prefix", fn(Like, comment, str("green%"))},
	} {
		b.Run(c.name, func(b *testing.B) {
			bundle := frame.NewBundle(nil, in.Len)
			program := must(Compile(bundle, []*Expr{c.e}))
			run := func() { must(program.Eval(in)) }
			if c.e.Type == types.Bool {
				predicate := must(CompilePredicate(bundle, c.e))
				run = func() { must(predicate.Select(in)) }
			}
			b.ReportAllocs()
			for b.Loop() {
				run()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*in.Len), "ns/row")
		})
	}
}
