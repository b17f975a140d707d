package plan

import (
	"slices"

	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/protocol"
)

// pullUpCorrelation turns a dependent join into a plain one, where all that refers to the left input
// is conditions that can move up into the join. What it cannot handle is left for unnest.
func (t *Tree) pullUpCorrelation() {
	t.rewriteNodes(func(n *Node) *Node {
		join, ok := n.Op.(*Join)
		if !ok || !join.Dependent {
			return n
		}
		right := n.Inputs[1]
		p := puller{Tree: t, outer: outputs(n.Inputs[0])}
		if !p.outer.isReadBelow(right) {
			join.Dependent = false
			return n
		}
		if exploded := explodeInPlace(n, join); exploded != nil {
			return exploded
		}
		whole, ok := right.Op.(*Aggregate)
		scalar := ok && len(whole.Keys) == 0
		if scalar && (join.Kind != Inner || len(join.Conditions) > 0) {
			return n
		}
		pulled, conditions := p.pull(right, scalar)
		if p.failed {
			return n
		}
		join.Dependent, join.Conditions, n.Inputs[1] = false, append(conditions, join.Conditions...), pulled
		if scalar {
			join.Kind = Left
			return Extend(n, t.zeroMissingCounts(pulled.Op.(*Aggregate))...)
		}
		return n
	})
}

// zeroMissingCounts is for an aggregate that got its keys from decorrelation and is then outer-joined.
// A row without a group must count 0, not NULL: the counts get new ids, and these definitions the old ones.
func (t *Tree) zeroMissingCounts(aggregate *Aggregate) (definitions []Definition) {
	for i, c := range aggregate.Calls {
		if c.Func == protocol.Count || c.Func == protocol.CountRows || c.Func == protocol.SumCounts {
			aggregate.Calls[i].Column = t.twin(c.Column)
			count := t.Ref(aggregate.Calls[i].Column)
			definitions = append(definitions, Definition{c.Column, call(expr.Coalesce, count.Type, count, bigint(0))})
		}
	}
	return definitions
}

func (s columnSet) isReadBy(n *Node) (read bool) {
	eachRead(n.Op, func(id int) { read = read || s[id] })
	return read
}

func (s columnSet) isReadBelow(n *Node) bool { return contains(n, s.isReadBy) }

type puller struct {
	*Tree
	outer  columnSet
	failed bool
}

// pull returns a tree that reads no outer column, and the conditions that make it equal to n. It leaves
// n as it was. With scalar, n may be an aggregate without keys, whose empty case the caller restores.
func (p *puller) pull(n *Node, scalar bool) (*Node, []*expr.Expr) {
	if p.failed || !p.outer.isReadBelow(n) {
		return n, nil
	}
	// Without the conditions, the node sees the rows of every outer value at once.
	switch op := n.Op.(type) {
	case *Filter:
		input, pulled := p.pull(n.Inputs[0], false)
		kept, pulled := p.split(op.Conditions, pulled)
		return Where(input, kept...), pulled
	case *Compute:
		input, pulled := p.pull(n.Inputs[0], false)
		p.failed = p.failed || p.outer.isReadBy(n) || anyExpr(op, func(e *expr.Expr) bool { return !isMovable(e) })
		return New(op, input), pulled
	case *Aggregate:
		if len(op.Keys) > 0 || scalar {
			return p.pullThroughAggregate(op, n.Inputs[0])
		}
	case *Join:
		return p.pullThroughJoin(n)
	}
	p.failed = true
	return n, nil
}

// split adds to pulled the conditions that read outer columns, and those that a pulled one may guard.
func (p *puller) split(conditions, pulled []*expr.Expr) (kept, _ []*expr.Expr) {
	for _, e := range conditions {
		if p.outer.touches(e) || len(pulled) > 0 && !isMovable(e) {
			pulled = append(pulled, e)
		} else {
			kept = append(kept, e)
		}
	}
	return kept, pulled
}

func (p *puller) pullThroughJoin(n *Node) (*Node, []*expr.Expr) {
	join := *n.Op.(*Join)
	left, pulled := p.pull(n.Inputs[0], false)
	right := n.Inputs[1]
	if join.Kind == Inner && !join.Dependent {
		var more []*expr.Expr
		right, more = p.pull(right, false)
		join.Conditions, pulled = p.split(join.Conditions, append(pulled, more...))
	} else if join.Kind == Full || p.outer.isReadBy(n) || p.outer.isReadBelow(right) {
		p.failed = true
	}
	return New(&join, left, right), pulled
}

// pullThroughAggregate groups by the inner side of each equality, so that an outer row meets one group of each kind.
func (p *puller) pullThroughAggregate(op *Aggregate, input *Node) (*Node, []*expr.Expr) {
	input, pulled := p.pull(input, false)
	grouped := op.clone().(*Aggregate)
	var definitions []Definition
	for i, e := range pulled {
		inner := slices.DeleteFunc(expr.Columns(e), func(id int) bool { return p.outer[id] })
		if !expr.Volatile(e) && !slices.ContainsFunc(inner, func(id int) bool { return !slices.Contains(op.Keys, id) }) {
			continue
		}
		key := orient(e, p.outer)
		if key == nil || !isEquality(key) || !isMovable(key) {
			p.failed = true
			break
		}
		column := p.materialize(key.Args[1], &definitions)
		pulled[i] = test(key.Func, key.Args[0], p.Ref(column))
		if !slices.Contains(grouped.Keys, column) {
			grouped.Keys = append(grouped.Keys, column)
		}
	}
	// A key must come from the input, not from a query further out.
	input = Extend(input, definitions...)
	p.failed = p.failed || slices.ContainsFunc(grouped.Keys, func(id int) bool { return !input.Gives(id) })
	return New(grouped, input), pulled
}
