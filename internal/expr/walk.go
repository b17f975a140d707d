package expr

import (
	"slices"

	"github.com/weirdb/weir/internal/types"
)

// Walk visits e and then, if visit returned true, its arguments.
func (e *Expr) Walk(visit func(*Expr) bool) {
	if visit(e) {
		for _, arg := range e.Args {
			arg.Walk(visit)
		}
	}
}

// Rewrite rebuilds e from the top down. Where replace returns an expression, which must have the same type,
// it stands for that whole subtree; where it returns nil, the arguments are rewritten. What is unchanged is shared.
func Rewrite(e *Expr, replace func(*Expr) *Expr) *Expr {
	if replacement := replace(e); replacement != nil {
		return replacement
	}
	return e.mapArgs(func(arg *Expr) *Expr { return Rewrite(arg, replace) })
}

// Remap renumbers the columns of e.
func Remap(e *Expr, to func(column int) int) *Expr {
	return Rewrite(e, func(e *Expr) *Expr {
		if e.Kind != KindColumn {
			return nil
		}
		return Col(to(e.Column), e.Type)
	})
}

// Columns returns the columns that the expressions use, ascending and once each.
func Columns(exprs ...*Expr) []int {
	var columns []int
	for _, e := range exprs {
		e.Walk(func(e *Expr) bool {
			if e.Kind == KindColumn {
				columns = append(columns, e.Column)
			}
			return true
		})
	}
	slices.Sort(columns)
	return slices.Compact(columns)
}

// Fits reports whether an expression from another process is whole, and reads only the given columns, as they are held.
func (e *Expr) Fits(columns []types.Type) bool {
	if e == nil || e.Kind > KindCall || !e.Type.IsValid() {
		return false
	} else if e.Kind == KindColumn {
		return e.Column >= 0 && e.Column < len(columns) && e.Type.Physical() == columns[e.Column].Physical()
	}
	return !slices.ContainsFunc(e.Args, func(arg *Expr) bool { return !arg.Fits(columns) })
}

// Same reports whether a and b are written alike. Volatile expressions may be the same and still differ in value.
func Same(a, b *Expr) bool {
	if a == b || a == nil || b == nil {
		return a == b
	}
	return a.Kind == b.Kind && a.Type == b.Type && a.Column == b.Column && a.Value == b.Value &&
		a.Func == b.Func && slices.EqualFunc(a.Args, b.Args, Same)
}

func (e *Expr) mapArgs(change func(*Expr) *Expr) *Expr {
	result := e
	for i, arg := range e.Args {
		if changed := change(arg); changed != arg {
			if result == e {
				result = call(e.Func, e.Type, slices.Clone(e.Args)...)
			}
			result.Args[i] = changed
		}
	}
	return result
}

func (e *Expr) contains(found func(*Expr) bool) bool {
	return found(e) || slices.ContainsFunc(e.Args, func(arg *Expr) bool { return arg.contains(found) })
}

func (e *Expr) isConst() bool { return e.Kind == KindConst }

func (e *Expr) isNull() bool { return e.Kind == KindConst && e.Value.Null }

// call builds a call whose arguments already have the types that it needs.
func call(name string, t types.Type, args ...*Expr) *Expr {
	return &Expr{Kind: KindCall, Type: t, Func: name, Args: args, zone: zoneOf(args)}
}
