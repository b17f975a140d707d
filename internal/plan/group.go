package plan

import (
	"slices"

	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

// Measure is an aggregate as a query writes it.
type Measure struct {
	Column int
	Func   protocol.AggFunc
	// Arg is ignored by CountRows.
	Arg      *expr.Expr
	Distinct bool
}

// Group aggregates input. DISTINCT measures first group by their argument as well, and the other measures
// are then computed in two steps. Several distinct arguments each get a copy of the input, told apart by a tag.
func (t *Tree) Group(input *Node, keys []int, measures []Measure) *Node {
	var distinct []*expr.Expr
	for _, m := range measures {
		if m.Distinct && indexOf(distinct, m.Arg) < 0 {
			distinct = append(distinct, m.Arg)
		}
	}
	args := argumentList{Tree: t, given: outputs(input)}
	if len(distinct) == 0 {
		group := &Aggregate{Keys: slices.Clone(keys)}
		for _, m := range measures {
			group.Calls = append(group.Calls, args.call(m.Column, m.Func, m.Arg))
		}
		return New(group, Extend(input, args.definitions...))
	}
	input, inCopy := t.copies(input, len(distinct))
	first, second := &Aggregate{Keys: slices.Clone(keys)}, &Aggregate{Keys: slices.Clone(keys)}
	var narrowed []Definition
	for _, m := range measures {
		if m.Distinct {
			c := args.call(m.Column, m.Func, inCopy(indexOf(distinct, m.Arg), m.Arg))
			if second.Calls = append(second.Calls, c); !slices.Contains(first.Keys, c.Arg) {
				first.Keys = append(first.Keys, c.Arg)
			}
			continue
		}
		if m.Func == protocol.CountRows && len(distinct) > 1 {
			m.Func, m.Arg = protocol.Count, trueConst
		}
		partial := args.call(t.twin(m.Column), m.Func, inCopy(0, m.Arg))
		first.Calls, second.Calls = append(first.Calls, partial), append(second.Calls, t.total(partial, m.Column, &narrowed))
	}
	return Extend(New(second, New(first, Extend(input, args.definitions...))), narrowed...)
}

// total returns the call that combines the results of a partial one into column. A sum of sums has a
// wider type than the sum; the definition that narrows it again is added to a list.
func (t *Tree) total(partial Call, column int, narrowed *[]Definition) Call {
	total := Call{column, partial.Func, partial.Column}
	switch want := t.columns[column].typ; partial.Func {
	case protocol.Count, protocol.CountRows:
		total.Func = protocol.SumCounts
	case protocol.Sum:
		if wide, _ := protocol.SumType(want); wide != want {
			total.Column = t.NewColumn(t.columns[column].name, wide)
			*narrowed = append(*narrowed, Definition{column, call(expr.CastFunc, want, t.Ref(total.Column))})
		}
	}
	return total
}

// copies repeats each row of input, and returns a function that makes an expression NULL in all copies but one.
func (t *Tree) copies(input *Node, count int) (*Node, func(which int, e *expr.Expr) *expr.Expr) {
	if count == 1 {
		return input, func(_ int, e *expr.Expr) *expr.Expr { return e }
	}
	tags := &Values{Columns: []int{t.NewColumn("copy", types.Int64)}}
	for i := range count {
		tags.Rows = append(tags.Rows, []types.Value{types.IntValue(int64(i))})
	}
	tag := t.Ref(tags.Columns[0])
	return New(&Join{}, input, New(tags)), func(which int, e *expr.Expr) *expr.Expr {
		return call(expr.Case, e.Type, test(expr.Equal, tag, bigint(int64(which))), e, null(e.Type))
	}
}

// argumentList gives each different argument of some aggregates one column.
type argumentList struct {
	*Tree
	given       columnSet
	definitions []Definition
}

func (l *argumentList) call(column int, f protocol.AggFunc, arg *expr.Expr) Call {
	if f == protocol.CountRows {
		return Call{Column: column, Func: f}
	}
	if isColumn(arg) && l.given[arg.Column] {
		return Call{column, f, arg.Column}
	}
	for _, d := range l.definitions {
		if expr.Same(d.Expr, arg) {
			return Call{column, f, d.Column}
		}
	}
	d := l.Define("", arg)
	l.definitions = append(l.definitions, d)
	return Call{column, f, d.Column}
}
