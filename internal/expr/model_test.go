package expr

import (
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/types"
)

// A modelled expression comes with its meaning for one row, in exact arithmetic. NULL is nil, and booleans are 0 and 1.
// It panics with modelFailure where the row is an error.
type modelled struct {
	*Expr
	of func(row []types.Value) *big.Rat
}

type modelFailure struct{}

func (m modelled) try(row []types.Value) (result *big.Rat, ok bool) {
	defer func() {
		if failure := recover(); failure != nil && failure != (modelFailure{}) {
			panic(failure)
		}
	}()
	return m.of(row), true
}

func ratOf(t types.Type, v types.Value) *big.Rat {
	if v.Null {
		return nil
	}
	unscaled := new(big.Int).Lsh(big.NewInt(v.Bits.Hi), 64)
	return new(big.Rat).SetFrac(unscaled.Add(unscaled, new(big.Int).SetUint64(v.Bits.Lo)), new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(t.Scale)), nil))
}

func within(t types.Type, v *big.Rat) *big.Rat {
	if low, high := exactRange(t); v != nil && (v.Cmp(ratOf(t, types.WideValue(low))) < 0 || v.Cmp(ratOf(t, types.WideValue(high))) > 0) {
		panic(modelFailure{})
	}
	return v
}

func truth(b bool) *big.Rat {
	if b {
		return big.NewRat(1, 1)
	}
	return new(big.Rat)
}

func isTruth(v *big.Rat) bool { return v != nil && v.Sign() != 0 }

type generator struct {
	*rand.Rand
	columns []types.Type
	earlier []modelled // drawn again, to make common subexpressions
	wild    bool       // values reach the ends of their types
}

func (g *generator) exactType() types.Type {
	if k := g.IntN(6); k < 3 {
		return []types.Type{types.Int16, types.Int32, types.Int64}[k]
	}
	precision := []int{1, 5, 15, 18, 19, 30, 38}[g.IntN(7)]
	return types.Decimal(precision, g.IntN([]int{min(precision, 3), precision}[g.IntN(2)]+1))
}

func (g *generator) datum(t types.Type, nulls bool) types.Value {
	low, high := exactRange(t)
	v := types.Int128From(g.Int64N(9) - 3)
	switch k := g.IntN(8); {
	case k == 0 && nulls:
		return types.Null
	case k == 1 && g.wild:
		v = []types.Int128{low, high}[g.IntN(2)]
	case k == 2 && g.wild:
		v = types.Int128{Lo: g.Uint64(), Hi: int64(g.Uint64()) >> 1}
	case k < 5 && g.wild:
		v = types.Int128From(int64(g.Uint64()) >> g.IntN(64))
	case k > 5:
		v, _ = v.Rescale(min(int(t.Scale), 37))
	}
	if v.Less(low) || high.Less(v) {
		_, v = v.QuoRem(high)
	}
	return types.WideValue(v)
}

func (g *generator) leaf() modelled {
	if g.IntN(3) == 0 {
		return g.constant()
	}
	column := g.IntN(len(g.columns))
	t := g.columns[column]
	return modelled{Col(column, t), func(row []types.Value) *big.Rat { return ratOf(t, row[column]) }}
}

func (g *generator) constant() modelled {
	t := g.exactType()
	v := g.datum(t, true)
	return modelled{Const(v, t), func([]types.Value) *big.Rat { return ratOf(t, v) }}
}

func strictly(e *Expr, a, b modelled, f func(x, y *big.Rat) *big.Rat) modelled {
	return modelled{e, func(row []types.Value) *big.Rat {
		if x, y := a.of(row), b.of(row); x != nil && y != nil {
			return f(x, y)
		}
		return nil
	}}
}

func (g *generator) arithmetic(a, b modelled) modelled {
	operator := []string{"+", "-", "*", "%", "/"}[g.IntN(5)]
	e, err := Call(operator, a.Expr, b.Expr)
	if err != nil || e.Type.IsFloat() {
		return a
	}
	return strictly(e, a, b, func(x, y *big.Rat) *big.Rat {
		if operator == "*" {
			return within(e.Type, new(big.Rat).Mul(x, y))
		}
		aligned := types.Decimal(38, int(e.Type.Scale))
		x, y = within(aligned, x), within(aligned, y)
		switch {
		case operator == "+":
			return within(e.Type, new(big.Rat).Add(x, y))
		case operator == "-":
			return within(e.Type, new(big.Rat).Sub(x, y))
		case y.Sign() == 0:
			panic(modelFailure{})
		}
		quotient := new(big.Rat).Quo(x, y)
		quotient.SetInt(new(big.Int).Quo(quotient.Num(), quotient.Denom()))
		if operator == "/" {
			return within(e.Type, quotient)
		}
		return quotient.Sub(x, quotient.Mul(quotient, y))
	})
}

func (g *generator) cast(a modelled) modelled {
	t := g.exactType()
	return strictly(must(Cast(a.Expr, t)), a, a, func(x, _ *big.Rat) *big.Rat {
		rounded, _ := new(big.Rat).SetString(x.FloatString(int(t.Scale)))
		return within(t, rounded)
	})
}

// alignable makes it an error for a row if m cannot take a scale, even where the other operand is NULL.
func alignable(m modelled, scale uint8) modelled {
	return modelled{m.Expr, func(row []types.Value) *big.Rat { return within(types.Decimal(38, int(scale)), m.of(row)) }}
}

func (g *generator) number(depth int) (m modelled) {
	if len(g.earlier) > 0 && g.IntN(4) == 0 {
		return g.earlier[g.IntN(len(g.earlier))]
	}
	if depth == 0 {
		return g.leaf()
	}
	defer func() { g.earlier = append(g.earlier, m) }()
	a, b := g.number(g.IntN(depth)), g.number(depth-1)
	common := must(CommonType(a.Expr, b.Expr))
	switch a, b = alignable(a, common.Scale), alignable(b, common.Scale); g.IntN(8) {
	case 0:
		return g.cast(a)
	case 1, 2:
		when := g.condition(depth - 1)
		return modelled{fn(Case, when.Expr, a.Expr, b.Expr), func(row []types.Value) *big.Rat {
			if isTruth(when.of(row)) {
				return a.of(row)
			}
			return b.of(row)
		}}
	case 3:
		return modelled{fn(Coalesce, a.Expr, b.Expr), func(row []types.Value) *big.Rat {
			if x := a.of(row); x != nil {
				return x
			}
			return b.of(row)
		}}
	case 4:
		return g.choice(a, b)
	default:
		return g.arithmetic(a, b)
	}
}

func (g *generator) choice(a, b modelled) modelled {
	sign := g.IntN(3) - 1
	return modelled{fn([]string{"least", "nullif", "greatest"}[sign+1], a.Expr, b.Expr), func(row []types.Value) *big.Rat {
		switch x, y := a.of(row), b.of(row); {
		case sign == 0 && x != nil && y != nil && x.Cmp(y) == 0:
			return nil
		case sign != 0 && y != nil && (x == nil || y.Cmp(x) == sign):
			return y
		default:
			return x
		}
	}}
}

func comparison(operator string, a, b modelled) modelled {
	signs := map[string][]int{Equal: {0}, NotEqual: {-1, 1}, Less: {-1}, LessEq: {-1, 0}, Greater: {1}, GreaterEq: {0, 1}}[operator]
	return strictly(fn(operator, a.Expr, b.Expr), a, b, func(x, y *big.Rat) *big.Rat { return truth(slices.Contains(signs, x.Cmp(y))) })
}

func junction(e *Expr, decisive bool, terms []modelled) modelled {
	return modelled{e, func(row []types.Value) *big.Rat {
		result := truth(!decisive)
		for _, term := range terms {
			if v := term.of(row); v == nil {
				result = nil
			} else if isTruth(v) == decisive {
				return v
			}
		}
		return result
	}}
}

func (g *generator) condition(depth int) modelled {
	a, operator := g.number(g.IntN(depth+1)), func() string { return []string{Equal, NotEqual, Less, LessEq, Greater, GreaterEq}[g.IntN(6)] }
	switch k := g.IntN(10); {
	case k < 4 && depth > 0:
		x, y, z := g.condition(depth-1), g.condition(depth-1), g.condition(0)
		return junction(fn([]string{And, Or}[k%2], x.Expr, y.Expr, z.Expr), k%2 == 1, []modelled{x, y, z})
	case k == 4 && depth > 0:
		x := g.condition(depth - 1)
		return strictly(fn(Not, x.Expr), x, x, func(v, _ *big.Rat) *big.Rat { return truth(!isTruth(v)) })
	case k == 5:
		return modelled{fn(IsNull, a.Expr), func(row []types.Value) *big.Rat { return truth(a.of(row) == nil) }}
	case k == 6:
		x, y := comparison(operator(), a, g.constant()), comparison(operator(), a, g.constant())
		return junction(fn(And, x.Expr, y.Expr), false, []modelled{x, y})
	case k == 7:
		x, y, z := g.constant(), g.leaf(), g.constant()
		return junction(fn(In, a.Expr, x.Expr, y.Expr, z.Expr), true, []modelled{comparison(Equal, a, x), comparison(Equal, a, y), comparison(Equal, a, z)})
	case k == 8:
		b := g.leaf()
		return modelled{fn(NotDistinct, a.Expr, b.Expr), func(row []types.Value) *big.Rat { return truth(sameRat(a.of(row), b.of(row))) }}
	default:
		return comparison(operator(), a, g.number(0))
	}
}

func sameRat(a, b *big.Rat) bool { return a == b || a != nil && b != nil && a.Cmp(b) == 0 }

func newGenerator(t *rapid.T) *generator {
	g := &generator{Rand: rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), rapid.Uint64().Draw(t, "stream")))}
	g.wild = g.IntN(2) == 0
	for range 1 + g.IntN(3) {
		g.columns = append(g.columns, g.exactType())
	}
	return g
}

// rows draws rows, and sets apart those that are an error for one of the expressions.
func (g *generator) rows(models ...modelled) (good, bad [][]types.Value) {
	nulls := g.IntN(3) > 0
	for range []int{0, 1, 9, 70}[g.IntN(4)] {
		row := make([]types.Value, len(g.columns))
		for i, t := range g.columns {
			row[i] = g.datum(t, nulls)
		}
		if slices.ContainsFunc(models, func(m modelled) bool { _, ok := m.try(row); return !ok }) {
			bad = append(bad, row)
		} else {
			good = append(good, row)
		}
	}
	return good, bad
}

func (g *generator) frame(rows [][]types.Value) *frame.Frame {
	f := &frame.Frame{Len: len(rows)}
	for i, t := range g.columns {
		values := make([]types.Value, len(rows))
		for j, row := range rows {
			values[j] = row[i]
		}
		low, high := exactRange(t)
		junk := types.WideValue([]types.Int128{{}, low, high}[g.IntN(3)])
		f.Columns = append(f.Columns, vectorOf(t, values, form(g.IntN(int(formCount))), junk))
	}
	return f
}

func TestProgramsAgreeWithExactArithmetic(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := newGenerator(t)
		models := []modelled{g.number(3), g.condition(2), g.number(2)}
		program := must(Compile(frame.NewBundle(nil, 70), []*Expr{models[0].Expr, models[1].Expr, models[2].Expr}))
		for range 4 {
			rows, _ := g.rows(models...)
			out, err := program.Eval(g.frame(rows))
			if err != nil || out.Load() != nil {
				t.Fatalf("%s; %s; %s over %v: %v", show(models[0].Expr), show(models[1].Expr), show(models[2].Expr), g.columns, err)
			}
			for k, m := range models {
				for i, row := range rows {
					if got, want := ratOf(m.Type, out.Columns[k].Value(i)), m.of(row); !sameRat(got, want) || out.Columns[k].Type != m.Type {
						t.Fatalf("%s over %v %v is %v, want %v", show(m.Expr), g.columns, row, got, want)
					}
				}
			}
		}
	})
}

func TestPredicatesAgreeWithExactArithmetic(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := newGenerator(t)
		m := g.condition(3)
		predicate := must(CompilePredicate(frame.NewBundle(nil, 70), m.Expr))
		for range 4 {
			rows, _ := g.rows(m)
			var want []int32
			for i, row := range rows {
				if isTruth(m.of(row)) {
					want = append(want, int32(i))
				}
			}
			if got, err := predicate.Select(g.frame(rows)); err != nil || !slices.Equal(got, want) {
				t.Fatalf("%s over %v %v selects %v, %v; want %v", show(m.Expr), g.columns, rows, got, err, want)
			}
		}
	})
}

func TestEveryOverflowIsAnErrorThatCanFailForetold(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := newGenerator(t)
		g.wild = true
		for _, m := range []modelled{g.arithmetic(g.leaf(), g.leaf()), g.cast(g.leaf())} {
			good, bad := g.rows(m)
			for _, row := range bad {
				if _, err := evalOne(m.Expr, g.frame(append(good[:min(len(good), 5):min(len(good), 5)], row))); err == nil || !CanFail(m.Expr) {
					t.Fatalf("%s over %v %v: error %v, CanFail %v", show(m.Expr), g.columns, row, err, CanFail(m.Expr))
				}
			}
		}
	})
}

func TestDecimalQuotientIsTheNearestDouble(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := newGenerator(t)
		g.columns, g.wild = []types.Type{types.DecimalFor(g.exactType()), g.exactType()}, true
		rows, _ := g.rows()
		rows = slices.DeleteFunc(rows, func(row []types.Value) bool { return row[0].Null || row[1].Bits.Sign() == 0 })
		got := must(evalOne(fn("/", Col(0, g.columns[0]), Col(1, g.columns[1])), g.frame(rows)))
		for i, row := range rows {
			exact := new(big.Rat).Quo(ratOf(g.columns[0], row[0]), ratOf(g.columns[1], row[1]))
			want, _ := exact.Float64()
			// A quotient all but halfway between two doubles may go to either.
			miss := func(v float64) float64 {
				difference, _ := new(big.Rat).Sub(new(big.Rat).SetFloat64(v), exact).Float64()
				return max(difference, -difference)
			}
			if miss(got.Value(i).Float()) > miss(want)*(1+1e-9) {
				t.Fatalf("%v of %v is %v, want %v", row, g.columns, got.Value(i).Float(), want)
			}
		}
	})
}
