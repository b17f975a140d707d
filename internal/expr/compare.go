package expr

import (
	"math"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/types"
)

// compileComparison reduces each operator to a range, equality or less-than, perhaps swapped or negated.
func compileComparison(c *compiler, e *Expr) ([]*Expr, test) {
	if e.Is(NotEqual) {
		operands, equal := compileComparison(c, call(Equal, types.Bool, e.Args...))
		return operands, func(c *invocation, out []int32, want bool) ([]int32, error) { return equal(c, out, !want) }
	}
	if low, high, ok := boundsOf(e); ok {
		return e.Args[:1], func(c *invocation, out []int32, want bool) ([]int32, error) {
			return selectRange(out, c.args[0], low, high, want), nil
		}
	}
	compare, left, negated := selectLess, kernel.Bit(e.Is(Greater) || e.Is(LessEq)), e.Is(LessEq) || e.Is(GreaterEq)
	if e.Is(Equal) {
		compare = selectEqual
	}
	return e.Args, func(c *invocation, out []int32, want bool) ([]int32, error) {
		return compare(out, c.args[left], c.args[1-left], want != negated), nil
	}
}

func selectRange(out []int32, v *frame.Vector, low, high types.Int128, want bool) []int32 {
	switch v.Type.Physical() {
	case types.PhysUint8:
		return selectClamped(out, frame.Values[uint8](v), low, high, 0, math.MaxUint8, want)
	case types.PhysInt16:
		return selectClamped(out, frame.Values[int16](v), low, high, math.MinInt16, math.MaxInt16, want)
	case types.PhysInt32:
		return selectClamped(out, frame.Values[int32](v), low, high, math.MinInt32, math.MaxInt32, want)
	}
	if values, ok := narrowValues[int64](v); ok {
		return selectClamped(out, values, low, high, math.MinInt64, math.MaxInt64, want)
	}
	k := 0
	for i, x := range frame.Values[types.Int128](v) {
		out[k] = int32(i)
		k += kernel.Bit((x.Less(low) || high.Less(x)) != want)
	}
	return out[:k]
}

func selectClamped[T kernel.Integer](out []int32, values []T, low, high types.Int128, least, most T, want bool) []int32 {
	if bound := types.Int128From(int64(least)); low.Less(bound) {
		low = bound
	}
	if bound := types.Int128From(int64(most)); bound.Less(high) {
		high = bound
	}
	if high.Less(low) {
		return kernel.SelectRange(out, values, least, most, !want)
	}
	return kernel.SelectRange(out, values, T(low.Lo), T(high.Lo), want)
}

func selectLess(out []int32, a, b *frame.Vector, want bool) []int32 {
	switch a.Type.Physical() {
	case types.PhysUint8:
		return kernel.SelectLess(out, frame.Values[uint8](a), frame.Values[uint8](b), want)
	case types.PhysInt16:
		return kernel.SelectLess(out, frame.Values[int16](a), frame.Values[int16](b), want)
	case types.PhysInt32:
		return kernel.SelectLess(out, frame.Values[int32](a), frame.Values[int32](b), want)
	case types.PhysInt64:
		return kernel.SelectLess(out, frame.Values[int64](a), frame.Values[int64](b), want)
	case types.PhysFloat32:
		return kernel.SelectLessFloats(out, frame.Values[float32](a), frame.Values[float32](b), want)
	case types.PhysFloat64:
		return kernel.SelectLessFloats(out, frame.Values[float64](a), frame.Values[float64](b), want)
	case types.PhysView:
		return selectPairs(out, a, b, want, func(x, y *frame.View) bool { return x.Compare(y) < 0 })
	case types.PhysSpan:
		return selectPairs(out, a, b, want, func(x, y *types.Span) bool { return x.Length().Less(y.Length()) })
	}
	if a.Narrow() != nil && b.Narrow() != nil {
		return kernel.SelectLess(out, a.Narrow(), b.Narrow(), want)
	}
	return selectPairs(out, a, b, want, func(x, y *types.Int128) bool { return x.Less(*y) })
}

func selectEqual(out []int32, a, b *frame.Vector, want bool) []int32 {
	switch a.Type.Physical() {
	case types.PhysUint8:
		return kernel.SelectEqual(out, frame.Values[uint8](a), frame.Values[uint8](b), want)
	case types.PhysInt16:
		return kernel.SelectEqual(out, frame.Values[int16](a), frame.Values[int16](b), want)
	case types.PhysInt32:
		return kernel.SelectEqual(out, frame.Values[int32](a), frame.Values[int32](b), want)
	case types.PhysInt64:
		return kernel.SelectEqual(out, frame.Values[int64](a), frame.Values[int64](b), want)
	case types.PhysFloat32:
		return kernel.SelectEqualFloats(out, frame.Values[float32](a), frame.Values[float32](b), want)
	case types.PhysFloat64:
		return kernel.SelectEqualFloats(out, frame.Values[float64](a), frame.Values[float64](b), want)
	case types.PhysView:
		return selectEqualViews(out, a, b, want)
	case types.PhysSpan:
		return selectPairs(out, a, b, want, func(x, y *types.Span) bool { return x.Length() == y.Length() })
	}
	if a.Narrow() != nil && b.Narrow() != nil {
		return kernel.SelectEqual(out, a.Narrow(), b.Narrow(), want)
	}
	return kernel.SelectEqual(out, frame.Values[types.Int128](a), frame.Values[types.Int128](b), want)
}

func selectPairs[T any](out []int32, a, b *frame.Vector, want bool, holds func(x, y *T) bool) []int32 {
	left, right, k := frame.Values[T](a), frame.Values[T](b), 0
	for i := range left {
		out[k] = int32(i)
		k += kernel.Bit(holds(&left[i], &right[i]) == want)
	}
	return out[:k]
}

func selectEqualViews(out []int32, a, b *frame.Vector, want bool) []int32 {
	left, k := frame.Values[frame.View](a), 0
	if constant := frame.Constant[frame.View]; b.IsConstant() && constant(b).Len() <= frame.MaxInline {
		head, tail := constant(b).Head, constant(b).Tail
		for i := range left {
			*kernel.At(out, k) = int32(i)
			k += kernel.Bit((left[i].Head^head)|(left[i].Tail^tail) == 0) ^ kernel.Bit(!want)
		}
		return out[:k]
	}
	right := frame.Values[frame.View](b)[:len(left)]
	for i := range left {
		out[k] = int32(i)
		k += kernel.Bit(left[i].Equal(&right[i]) == want)
	}
	return out[:k]
}

func prepareNotDistinct(c *compiler, _ *Expr) routine {
	buffer := c.rowBuffer()
	return func(c *invocation) error {
		a, b, out := c.args[0], c.args[1], frame.Write[uint8](c.out, c.n)
		clear(out)
		kernel.PlaceOne(out, 1, selectEqual(buffer, a, b, true))
		for i := 0; i < c.n && (a.Valid != nil || b.Valid != nil); i++ {
			if hasA, hasB := a.Valid.Has(i), b.Valid.Has(i); !hasA || !hasB {
				out[i] = uint8(kernel.Bit(hasA == hasB))
			}
		}
		return nil
	}
}

func prepareSaturate(_ *compiler, e *Expr) routine {
	from := e.Args[0].Type
	if from == types.Date {
		return unary(func(days int32) (int64, error) {
			micros := types.Mul64(int64(days), types.MicrosPerDay)
			if !micros.IsInt64() {
				return math.MaxInt64 ^ micros.Hi>>63, nil
			}
			return int64(micros.Lo), nil
		})
	}
	by := int(e.Type.Scale) - int(from.Scale)
	slowly := each(func(c *invocation, i int) (types.Int128, error) {
		x := c.exact(0, i)
		if scaled, ok := x.Rescale(by); ok && scaled.FitsDigits(types.MaxPrecision) {
			return scaled, nil
		}
		beyond, _ := types.Pow10(types.MaxPrecision).Mul(types.Int128From(int64(x.Sign())))
		return beyond, nil
	})
	return func(c *invocation) error {
		if scaleQuickly(c, by) {
			return nil
		}
		return slowly(c)
	}
}
