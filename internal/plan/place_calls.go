package plan

import (
	"slices"

	"github.com/weirdb/weir/internal/expr"
)

// placeCalls turns each call of an external function into an operator below the node that makes it.
// It comes first, so no rewrite can repeat a call, or move it to where it would see more rows.
func (t *Tree) placeCalls() (err error) {
	if len(t.Functions) == 0 {
		return nil
	}
	t.rewriteNodes(func(n *Node) *Node {
		if err != nil || !anyExpr(n.Op, callsProgram) {
			return n
		}
		switch op := n.Op.(type) {
		case *Filter:
			n, err = t.placeInFilter(n.Inputs[0], flatten(expr.And, op.Conditions...))
		case *Join:
			n, err = t.placeInJoin(n, op)
		default:
			p := placer{Tree: t, node: n.Inputs[0]}
			visit(op, visitor{evaluates: func(e **expr.Expr) {
				if len(n.Inputs) > 1 && callsProgram(*e) {
					err = expr.Misplaced(expr.FindExternal(*e), "in this part of the statement")
				}
				*e = p.place(*e, nil)
			}})
			n.Inputs[0] = p.node
		}
		return n
	})
	return err
}

func callsProgram(e *expr.Expr) bool { return expr.FindExternal(e) != "" }

func (t *Tree) placeInFilter(input *Node, conditions []*expr.Expr) (*Node, error) {
	if join, ok := input.Op.(*Join); ok && join.Kind == Inner && slices.ContainsFunc(conditions, keyWithCall(input)) {
		join.Conditions = slices.Concat(join.Conditions, conditions)
		return t.placeInJoin(input, join)
	}
	p := placer{Tree: t, node: input}
	var waiting []*expr.Expr
	for _, e := range conditions {
		if callsProgram(e) {
			p.node, waiting = Where(p.node, waiting...), nil
		}
		waiting = append(waiting, p.place(e, nil))
	}
	return Where(p.node, waiting...), nil
}

// keyWithCall tests for a condition that a join could hash on, if its calls were made beforehand.
func keyWithCall(join *Node) func(*expr.Expr) bool {
	left := outputs(join.Inputs[0])
	return func(e *expr.Expr) bool { return isEquality(e) && callsProgram(e) && orient(e, left) != nil }
}

// placeInJoin makes a call on the input that its arguments come from. An inner join does so only for a key,
// and leaves any other condition with a call, and those that it guards, to a filter on its matches.
func (t *Tree) placeInJoin(n *Node, join *Join) (_ *Node, err error) {
	var sides [2]placer
	var given [2]columnSet
	var guards [2]*guard
	for i, input := range n.Inputs {
		sides[i], given[i] = placer{Tree: t, node: input}, outputs(input)
	}
	sideOf := func(e *expr.Expr) int { return slices.Index([]bool{!given[1].touches(e), !given[0].touches(e)}, true) }
	onOneSide := func(e *expr.Expr) *expr.Expr {
		switch _, isCall := e.ExternalName(); {
		case !callsProgram(e):
			return e
		case sideOf(e) >= 0:
			return sides[sideOf(e)].place(e, guards[sideOf(e)])
		case isCall || e.Is(expr.Case) || e.Is(expr.Coalesce):
			err = expr.Misplaced(expr.FindExternal(e), "on both sides of an outer join or a subquery's test at once")
		}
		return nil
	}
	var kept, later []*expr.Expr
	isKey := keyWithCall(n)
	for _, e := range flatten(expr.And, join.Conditions...) {
		if join.Kind == Inner && !isKey(e) && (callsProgram(e) || len(later) > 0 && needsGuard(e)) {
			later = append(later, e)
			continue
		}
		side := sideOf(e)
		if e = expr.Rewrite(e, onOneSide); side >= 0 && !expr.Volatile(e) {
			guards[side] = &guard{outer: guards[side], condition: e}
		}
		kept = append(kept, e)
	}
	if join.Conditions = kept; join.Test != nil {
		join.Test = expr.Rewrite(join.Test, onOneSide)
	}
	if n.Inputs[0], n.Inputs[1] = sides[0].node, sides[1].node; err != nil {
		return n, err
	}
	return t.placeInFilter(n, later)
}

// A guard is the rows for which an expression is evaluated: those of outer that meet the condition. Nil is all rows.
type guard struct {
	outer     *guard
	condition *expr.Expr
	// column holds the answer, once it has been needed.
	column *expr.Expr
}

func (g *guard) within(other *guard) bool { return g == other || g != nil && g.outer.within(other) }

// A placer stacks calls, and the columns that they need, on a node.
type placer struct {
	*Tree
	node   *Node
	placed []placedCall
}

type placedCall struct {
	call, result *expr.Expr
	under        *guard
}

// place returns e without its calls. For the rows outside the guard its value is of no use.
func (p *placer) place(e *expr.Expr, under *guard) *expr.Expr {
	if name, isCall := e.ExternalName(); isCall {
		return p.placeCall(name, e, under)
	} else if !callsProgram(e) {
		return e
	}
	args, rest := slices.Clone(e.Args), under
	for i := 0; i < len(args); i++ {
		args[i] = p.place(args[i], rest)
		decides := e.Is(expr.Case) || e.Is(expr.Coalesce) || e.Is(expr.And) || e.Is(expr.Or)
		if !decides || !slices.ContainsFunc(args[i+1:], callsProgram) {
			continue
		}
		args[i] = p.compute(args[i], rest) // once, so that the guard and the expression agree
		goesOn := test(expr.Not, test(expr.NotDistinct, args[i], trueConst))
		switch e.Func {
		case expr.Case:
			args[i+1] = p.place(args[i+1], &guard{outer: rest, condition: args[i]})
			i++
		case expr.Coalesce:
			goesOn = test(expr.IsNull, args[i])
		case expr.And:
			goesOn = test(expr.Not, test(expr.NotDistinct, args[i], falseConst))
		}
		rest = &guard{outer: rest, condition: goesOn}
	}
	return call(e.Func, e.Type, args...)
}

func (p *placer) placeCall(name string, e *expr.Expr, under *guard) *expr.Expr {
	function := p.Functions[name]
	for _, earlier := range p.placed {
		// BETWEEN and the like use one call twice.
		if under.within(earlier.under) && (earlier.call == e || !function.Volatile && !expr.Volatile(e) && expr.Same(earlier.call, e)) {
			return earlier.result
		}
	}
	op, sent := &invoke{name: name, program: function.Program, column: p.NewColumn(name, e.Type)}, under
	for _, arg := range e.Args {
		arg = p.compute(p.place(arg, under), under)
		if op.args = append(op.args, arg.Column); function.Strict {
			sent = &guard{outer: sent, condition: test(expr.IsNotNull, arg)}
		}
	}
	if sent != nil {
		op.guard = []int{p.columnOf(sent).Column}
	}
	p.node, p.placed = New(op, p.node), append(p.placed, placedCall{e, p.Ref(op.column), under})
	return p.Ref(op.column)
}

// compute returns a column that holds e for the rows of the guard. e is not evaluated for the others.
func (p *placer) compute(e *expr.Expr, under *guard) *expr.Expr {
	if isColumn(e) {
		return e
	}
	name := p.format(e)
	if under != nil {
		e = call(expr.Case, e.Type, p.columnOf(under), e, null(e.Type))
	}
	return p.define(name, e)
}

func (p *placer) columnOf(g *guard) *expr.Expr {
	switch {
	case g.column != nil:
	case g.outer == nil:
		g.column = p.compute(g.condition, nil)
	default:
		g.column = p.define("guard", call(expr.Case, g.condition.Type, p.columnOf(g.outer), g.condition, falseConst))
	}
	return g.column
}

func (p *placer) define(name string, e *expr.Expr) *expr.Expr {
	d := p.Define(name, e)
	p.node = Extend(p.node, d)
	return p.Ref(d.Column)
}
