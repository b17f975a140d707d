package protocol

import (
	"github.com/weirdb/weir/internal/aggstate"
	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/types"
)

// AggFunc is an aggregate of one argument. The binder builds all others from these.
type AggFunc uint8

// The aggregates. All but CountRows skip NULLs; all but the counts give NULL if no value is left.
const (
	CountRows AggFunc = iota // bigint; Arg is unused
	Count                    // bigint
	Sum                      // of the type SumType gives
	Min                      // of any type, as for Max
	Max
	SumCounts // adds up partial counts, and gives 0 for none
	BitAnd    // of any integer type, as for BitOr and BitXor
	BitOr
	BitXor
	Moments // merges the moments of package aggstate

	// The rest collect the items of package aggstate, any number of which may be in one argument.

	Items     // gives them as they are
	Concat    // gives their values in order, as a string or a list; a partial step gives the items
	Quantiles // gives a list of the values at the call's Ranks
)

func (f AggFunc) String() string {
	return [...]string{"count", "count", "sum", "min", "max", "sum", "bit_and", "bit_or", "bit_xor", "moments", "items", "concat", "quantiles"}[f]
}

// Collects reports whether f's state grows with its rows.
func (f AggFunc) Collects() bool { return f >= Items }

// Steps returns the aggregates of a partial step, and of the step that combines its results.
func (f AggFunc) Steps() (partial, final AggFunc) {
	switch f {
	case Count, CountRows:
		return f, SumCounts
	case Quantiles:
		return Items, f
	}
	return f, f
}

// SumType returns the type of a sum of t. It reports false for a type that has no sum.
func SumType(t types.Type) (types.Type, bool) {
	switch {
	case t == types.Int16 || t == types.Int32:
		return types.Int64, true
	case t == types.Int64 || t.Kind == types.KindDecimal:
		return types.Decimal(types.MaxPrecision, int(t.Scale)), true
	case t.IsFloat():
		return types.Float64, true
	default:
		return t, t == types.Interval
	}
}

// AggCall applies an aggregate to an input column.
type AggCall struct {
	Func  AggFunc
	Arg   int
	Ranks []aggstate.Rank
}

// Aggregate gives the Keys columns and then one column for each call. NULL keys form a group.
// Without keys it gives exactly one row; without calls it is DISTINCT.
type Aggregate struct {
	Keys  []int
	Calls []AggCall
	// Partial, set when the plan is cut into stages, allows a group to appear more than once.
	Partial bool
}

// Name implements Op.
func (a *Aggregate) Name() string {
	if a.Partial {
		return "PartialAggregate"
	}
	return "Aggregate"
}

// Expand gives each row once for each of Copies, which has a column or a constant for each output.
type Expand struct{ Copies [][]*expr.Expr }

// Name implements Op.
func (*Expand) Name() string { return "Expand" }
