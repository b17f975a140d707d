package expr

import (
	"slices"
	"testing"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/types"
)

// form is one of the ways in which a vector may hold its values.
type form int

const (
	flat form = iota
	coded
	compact // constant or narrow, where the values allow it
	lazy
	formCount
)

// vectorOf holds values in a form. Under each NULL it puts junk, which must never show.
func vectorOf(t types.Type, values []types.Value, f form, junk types.Value) *frame.Vector {
	n := len(values)
	b := frame.NewBundle(nil, n+1)
	v, held := frame.NewVector(b, t), slices.Clone(values)
	for i := range held {
		if held[i].Null {
			held[i] = junk
		}
	}
	switch {
	case f == lazy:
		v.SetLazy(&countingLoader{source: vectorOf(t, values, flat, junk)}, n)
		return v
	case f == coded:
		distinct := []types.Value{junk}
		var codes []int32
		for _, value := range held {
			if !slices.Contains(distinct, value) {
				distinct = append(distinct, value)
			}
			codes = append(codes, int32(slices.Index(distinct, value)))
		}
		copy(v.WriteCodes(frame.NewDictionary(t, vectorOf(t, distinct, flat, junk).Data(), len(distinct)), n), codes)
	case f == compact && len(slices.Compact(slices.Clone(values))) == 1:
		v.SetConstant(values[0], n)
	case f == compact && isWide(t) && !slices.ContainsFunc(held, func(v types.Value) bool { return !v.Bits.IsInt64() }):
		for i := range v.WriteNarrow(n) {
			v.Narrow()[i] = held[i].Int()
		}
	default:
		frame.Write[byte](v, n)
		for i, value := range held {
			v.SetValue(i, value)
		}
	}
	for i, value := range values {
		if value.Null && v.Valid == nil {
			v.WriteValid()
		}
		if value.Null {
			v.Valid.Clear(i)
		}
	}
	return v
}

// countingLoader counts the rows that it is asked for.
type countingLoader struct {
	source *frame.Vector
	loaded int
}

func (l *countingLoader) Load(dst *frame.Vector, rows []int32) error {
	if rows == nil {
		rows = frame.Range(0, l.source.Len())
	}
	l.loaded += len(rows)
	return dst.Gather(l.source, rows)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func fn(name string, args ...*Expr) *Expr { return must(Call(name, args...)) }

func lit(t types.Type, text string) *Expr { return Const(must(types.Parse(t, text)), t) }

func quoted(text string) *Expr { return Const(types.TextValue(text), types.Unknown) }

func str(text string) *Expr { return lit(types.Text, text) }

func integer(v int) *Expr { return Const(types.IntValue(int64(v)), types.Int32) }

func dec(text string) *Expr {
	value, t, err := types.ParseDecimal(text)
	return Const(must(value, err), t)
}

func show(e *Expr) string {
	return Format(e, func(column int) string { return string(rune('a' + column)) })
}

func evalOne(e *Expr, in *frame.Frame) (*frame.Vector, error) {
	out, err := must(Compile(frame.NewBundle(nil, max(in.Len, 1)), []*Expr{e})).Eval(in)
	if err != nil {
		return nil, err
	}
	return out.Columns[0], out.Load()
}

func selectRows(t testing.TB, e *Expr, in *frame.Frame) []int32 {
	t.Helper()
	rows, err := must(CompilePredicate(frame.NewBundle(nil, max(in.Len, 1)), e)).Select(in)
	if err != nil {
		t.Fatalf("%s: %v", show(e), err)
	}
	return rows
}
