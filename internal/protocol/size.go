package protocol

import (
	"reflect"

	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/types"
)

// What the parts of a plan take on the Go heap while it is cut into stages, measured and run.
const (
	bytesPerNode  = 2000
	bytesPerExpr  = 700
	bytesPerValue = 100
	// bytesPerColumn is for a column that is only passed on, whose expression is shared.
	bytesPerColumn = 40
)

// HeapBytes estimates what the plan under n takes of the Go heap until its query ends, without its lists of files.
// An expression or a constant counts once for each use, since that is how it is compiled and sent.
func (n *Node) HeapBytes() int64 {
	seen := map[*Node]bool{}
	var sum func(*Node) int64
	sum = func(n *Node) int64 {
		if seen[n] {
			return 0
		}
		seen[n] = true
		bytes := bytesPerNode + int64(len(n.Detail)+len(n.Types)*bytesPerColumn) + operandBytes(reflect.ValueOf(n.Op))
		for _, input := range n.Inputs {
			bytes += sum(input)
		}
		return bytes
	}
	return sum(n)
}

// operandBytes adds up the expressions and rows of values in an operator.
func operandBytes(v reflect.Value) (bytes int64) {
	switch v.Type() {
	case reflect.TypeFor[Source]():
		return 0
	case reflect.TypeFor[*expr.Expr]():
		return exprBytes(v.Interface().(*expr.Expr))
	case reflect.TypeFor[[]types.Value]():
		for _, value := range v.Interface().([]types.Value) {
			bytes += bytesPerValue + int64(len(value.Text))
		}
		return bytes
	}
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			return operandBytes(v.Elem())
		}
	case reflect.Slice:
		for i := range v.Len() {
			bytes += operandBytes(v.Index(i))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); field.CanInterface() {
				bytes += operandBytes(field)
			}
		}
	}
	return bytes
}

func exprBytes(e *expr.Expr) int64 {
	switch {
	case e == nil:
		return 0
	case e.Kind == expr.KindColumn:
		return bytesPerColumn
	}
	bytes := bytesPerExpr + int64(len(e.Value.Text))
	for _, arg := range e.Args {
		if e.Is(expr.In) && arg.Kind == expr.KindConst { // a set's items are not compiled
			bytes += 2*bytesPerValue + int64(len(arg.Value.Text))
		} else {
			bytes += exprBytes(arg)
		}
	}
	return bytes
}
