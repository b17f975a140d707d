package operators

import (
	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
)

func filter(op *protocol.Filter, columns []types.Type) step {
	return func(env driver.Env, input driver.Stream) (driver.Stream, error) {
		predicate, err := expr.CompilePredicate(env.Bundle, op.Condition)
		if err != nil {
			return nil, err
		}
		selector := frame.NewSelector(env.Bundle, columns)
		return driver.Map(env.Bundle, input, columns, func(f *frame.Frame) (*frame.Frame, error) {
			rows, err := predicate.Select(f)
			if err != nil || len(rows) == f.Len {
				return f, err
			}
			return selector.Select(f.Columns, rows), nil
		}), nil
	}
}

// projectReads says which input columns a projection computes with, or passes on to a reader.
func projectReads(op *protocol.Project, width int, wanted []bool) []bool {
	reads := make([]bool, width)
	for i, e := range op.Exprs {
		if wanted[i] || e.Kind != expr.KindColumn {
			for _, c := range expr.Columns(e) {
				reads[c] = true
			}
		}
	}
	return reads
}

func project(op *protocol.Project, columns []types.Type) step {
	mayOverflow := false
	for _, e := range op.Exprs {
		e.Walk(func(e *expr.Expr) bool {
			mayOverflow = mayOverflow || e.Kind == expr.KindCall && e.Type.Physical() == types.PhysView
			return true
		})
	}
	if !mayOverflow {
		columns = nil
	}
	return func(env driver.Env, input driver.Stream) (driver.Stream, error) {
		program, err := expr.Compile(env.Bundle, op.Exprs)
		if err != nil {
			return nil, err
		}
		return driver.Map(env.Bundle, input, columns, program.Eval), nil
	}
}

// limit counts one thread's rows, so it belongs where only one thread has any.
func limit(op *protocol.Limit, columns []types.Type) step {
	return func(env driver.Env, input driver.Stream) (driver.Stream, error) {
		selector, skip, left := frame.NewSelector(env.Bundle, columns), op.Offset, op.Count
		rest := driver.Map(env.Bundle, input, nil, func(f *frame.Frame) (*frame.Frame, error) {
			start := min(skip, int64(f.Len))
			n := int64(f.Len) - start
			if skip -= start; left >= 0 {
				n = min(n, left)
				left -= n
			}
			if n == int64(f.Len) {
				return f, nil
			}
			return selector.Select(f.Columns, frame.Range(int(start), int(start+n))), nil
		})
		return work.Func[*frame.Frame]{OnClose: rest.Close, OnNext: func(turn *work.Turn) (driver.Step, error) {
			if left == 0 {
				return work.Done[*frame.Frame](), nil
			}
			return rest.Next(turn)
		}}, nil
	}
}
