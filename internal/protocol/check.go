package protocol

import (
	"cmp"
	"slices"

	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// Bounds, far above what a coordinator asks for, on the numbers of an order from which a worker sizes its lists.
const (
	maxBits   = 12
	maxDepth  = 1 << 10
	maxWindow = 1 << 30
)

func malformed(format string, args ...any) error {
	return sqlerr.New(sqlerr.Internal, "the work order is malformed: "+format, args...)
}

func require(holds bool, what string) error {
	if !holds {
		return malformed("%s", what)
	}
	return nil
}

// Check refuses an order that lacks a part, refers to a slot, a stage or a column that is not there, or takes
// a column's values for those of another representation. Operators follow all of these on trust.
func (o *Order) Check() error {
	p := o.Phase
	if p == nil {
		return malformed("it has no phase")
	} else if len(p.Stages) == 0 {
		return require(len(p.Edges)+len(o.Slots) == 0, "it has no stages")
	}
	isSlot := func(slot int) bool { return slot >= 0 && slot < len(o.Placement.Addresses) }
	err := cmp.Or(
		require(all(o.Slots, isSlot) && all(o.Placement.Working, isSlot), "a slot has no address"),
		require(len(o.Placement.Working) > 0 && len(o.Placement.Weights) == len(o.Placement.Working), "the slots' weights are missing"),
		require(p.Threads > 0 && p.Depth > 0 && p.Depth <= maxDepth && p.Window >= 0 && p.Window <= maxWindow, "its threads or queues are out of range"),
		checkStages(p.Stages),
	)
	if err != nil {
		return err
	}
	isStage := func(number int) bool {
		return slices.ContainsFunc(p.Stages, func(s *Stage) bool { return s.Output.Stage == number })
	}
	return require(all(p.Edges, func(e Edge) bool { return isStage(e.From) && (e.To == 0 || isStage(e.To)) }), "an edge has no stage")
}

// Check refuses a pull that no consumer would make.
func (p *Pull) Check() error {
	return require(p.Window >= 0 && p.Window <= maxWindow && all(p.Parts, func(part int) bool { return part >= 0 }), "a pull is out of range")
}

func all[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}

// heldAlike reports whether the values of one list of columns can be read as those of another.
func heldAlike(a, b []types.Type) bool {
	return slices.EqualFunc(a, b, func(a, b types.Type) bool { return a.IsValid() && b.IsValid() && a.Physical() == b.Physical() })
}

// picked returns the types of some columns. One that is not there has a type that is not valid.
func picked(from []types.Type, columns ...int) []types.Type {
	picks := make([]types.Type, len(columns))
	for i, c := range columns {
		if picks[i] = (types.Type{Kind: types.KindList}); c >= 0 && c < len(from) {
			picks[i] = from[c]
		}
	}
	return picks
}

func hasColumns(from []types.Type, columns ...int) bool {
	return all(columns, func(c int) bool { return c >= 0 && c < len(from) })
}

func hasKeys(from []types.Type, keys []SortKey) bool {
	return all(keys, func(key SortKey) bool { return hasColumns(from, key.Column) })
}

func (x *Exchange) isSound() bool {
	return x.Kind <= Keep && x.Bits >= 0 && x.Bits <= maxBits && all(x.Types, types.Type.IsValid) && hasColumns(x.Types, x.Keys...) &&
		(x.Sort == nil || hasKeys(x.Types, x.Sort.Keys))
}

func checkStages(stages []*Stage) error {
	for _, s := range stages {
		if s == nil {
			return malformed("a stage is missing")
		} else if err := checkNode(s.Root); err != nil {
			return err
		}
		isSource := func(f FilterSource) bool { return f.From.isSound() && f.Key >= 0 && f.Key < len(f.From.Keys) }
		if !s.Output.isSound() || !heldAlike(s.Output.Types, s.Root.Types) || !all(s.Filters, isSource) {
			return malformed("stage %d does not fit its exchanges", s.Output.Stage)
		}
	}
	return nil
}

func checkNode(n *Node) error {
	if n == nil || n.Op == nil {
		return malformed("an operator is missing")
	}
	for _, input := range n.Inputs {
		if err := checkNode(input); err != nil {
			return err
		}
	}
	if !all(n.Types, types.Type.IsValid) || !n.fits() {
		return malformed("operator %d, a %T, does not fit its columns", n.ID, n.Op)
	}
	if op, ok := n.Op.(*Recurse); ok {
		return checkStages(slices.Concat(op.Loop.Step, op.Loop.Sift))
	}
	return nil
}

func (n *Node) fits() bool {
	switch op := n.Op.(type) {
	case *Scan:
		return len(n.Inputs) == 0 && op.gives(n.Types)
	case *Values:
		return len(n.Inputs) == 0 && all(op.Rows, func(row []types.Value) bool { return len(row) >= len(n.Types) })
	case *Series:
		return len(n.Inputs) == 0 && op.Step != 0 && heldAlike(n.Types, []types.Type{types.Int64})
	case *Stored:
		return len(n.Inputs) == 0 && len(op.Columns) == len(n.Types)
	case *Read:
		return len(n.Inputs) == 0 && op.From.isSound() && heldAlike(n.Types, op.From.Types)
	case *Union:
		return all(n.Inputs, func(input *Node) bool { return heldAlike(n.Types, input.Types) })
	case *Recurse:
		return len(n.Inputs) > 0 && heldAlike(n.Types, n.Inputs[0].Types) &&
			op.Loop != nil && op.Loop.Working.isSound() && op.Loop.Doubtful.isSound() && op.Loop.Old.isSound()
	case *Join:
		return len(n.Inputs) == 2 && op.gives(n.Types, n.Inputs[0].Types, n.Inputs[1].Types)
	case *DedupJoin:
		return len(n.Inputs) == 2 && hasColumns(n.Inputs[0].Types, op.ProbeKeys...) && hasColumns(n.Inputs[1].Types, op.BuildKeys...) &&
			hasKeys(n.Inputs[1].Types, op.Order)
	}
	return len(n.Inputs) == 1 && fitsOver(n.Op, n.Types, n.Inputs[0].Types)
}

// fitsOver is fits for the operators that have one input.
func fitsOver(op Op, out, in []types.Type) bool {
	startsWith := func(columns []types.Type) bool {
		return len(out) >= len(columns) && heldAlike(out[:len(columns)], columns)
	}
	switch op := op.(type) {
	case *Filter:
		return heldAlike(out, in) && computes([]*expr.Expr{op.Condition}, []types.Type{types.Bool}, in)
	case *Project:
		return computes(op.Exprs, out, in)
	case *Expand:
		return all(op.Copies, func(exprs []*expr.Expr) bool { return computes(exprs, out, in) })
	case *Limit, *Thin:
		return heldAlike(out, in)
	case *Sort:
		return heldAlike(out, in) && hasKeys(in, op.Keys)
	case *PartitionSort:
		return heldAlike(out, in) && hasKeys(in, op.Keys)
	case *Shortlist:
		return heldAlike(out, in) && hasKeys(in, op.Keys)
	case *Repeat:
		return heldAlike(picked(in, op.Count), []types.Type{types.Int64})
	case *Aggregate:
		return len(out) == len(op.Keys)+len(op.Calls) && startsWith(picked(in, op.Keys...)) &&
			all(op.Calls, func(c AggCall) bool { return c.Func == CountRows || c.Func <= Quantiles && hasColumns(in, c.Arg) })
	case *Window:
		return len(out) == len(op.Passed)+len(op.Calls) && startsWith(picked(in, op.Passed...)) && hasColumns(in, op.Partition...) &&
			hasKeys(in, op.Order) && all(op.Calls, func(c WindowCall) bool { return c.Func <= Fold && hasColumns(in, c.Args...) })
	case *Unnest:
		return startsWith(in) && all(picked(in, op.Lists...), func(t types.Type) bool { return t.IsValid() && t.IsNested() })
	case *Invoke:
		return startsWith(in) && hasColumns(in, op.Args...)
	case *Write:
		return hasColumns(in, op.Values...)
	}
	return true
}

// computes reports whether expressions over the columns in give the columns out.
func computes(exprs []*expr.Expr, out, in []types.Type) bool {
	return slices.EqualFunc(exprs, out, func(e *expr.Expr, t types.Type) bool { return e.Fits(in) && e.Type.Physical() == t.Physical() })
}

func (s *Scan) gives(out []types.Type) bool {
	return slices.EqualFunc(s.Columns, out, func(c types.Column, t types.Type) bool { return c.Type.IsValid() && c.Type.Physical() == t.Physical() }) &&
		(s.Origins == nil || len(s.Origins) == len(out)) &&
		all(s.Filters, func(e *expr.Expr) bool { return e.Fits(out) }) &&
		all(s.KeyFilters, func(f KeyFilter) bool { return hasColumns(out, f.Column) }) &&
		all(s.Splits, func(split Split) bool { return split.File >= 0 && int(split.File) < len(s.Files) }) &&
		all(s.DeleteSplits, func(split Split) bool { return split.File >= 0 && int(split.File) < len(s.Deletes) })
}

func (j *Join) gives(out, probe, build []types.Type) bool {
	both := slices.Concat(probe, build)
	given := both
	switch j.Kind {
	case SemiJoin, AntiJoin:
		given = probe
	case MarkJoin:
		given = append(slices.Clip(probe), types.Bool)
	case RightSemiJoin, RightAntiJoin:
		given = build
	}
	return j.Kind <= RightAntiJoin && heldAlike(out, given) && len(j.NullsMatch) == len(j.ProbeKeys) &&
		heldAlike(picked(probe, j.ProbeKeys...), picked(build, j.BuildKeys...)) && (j.Residual == nil || j.Residual.Fits(both))
}
