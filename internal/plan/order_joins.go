package plan

import (
	"math"
	"slices"

	"github.com/weirdb/weir/internal/expr"
)

// orderJoins rebuilds each run of joins in the order that costs least.
func (t *Tree) orderJoins() { t.rewriteRoots(t.ordered) }

func (t *Tree) ordered(n *Node) *Node {
	if isReorderable(n) {
		r := region{joinGraph: joinGraph{Tree: t, owner: map[int]relationSet{}}, read: columnSet{}, room: maxRelations - 1}
		r.collect(n)
		return r.rebuild()
	}
	for i, input := range n.Inputs {
		n.Inputs[i] = t.ordered(input)
	}
	return t.estimated(n)
}

// isReorderable reports whether n is a join that may change places with others, or filters one.
func isReorderable(n *Node) bool {
	switch op := n.Op.(type) {
	case *Join:
		if op.Kind == Inner {
			return !anyExpr(op, expr.Volatile)
		}
		return op.Kind != Full && !slices.ContainsFunc(op.Conditions, func(e *expr.Expr) bool { return !isMovable(e) })
	case *Filter:
		return !anyExpr(op, expr.Volatile) && isReorderable(n.Inputs[0])
	}
	return false
}

// region is a run of joins that has been taken apart.
type region struct {
	joinGraph
	room       int
	conditions []*expr.Expr
	// read holds the columns that the conditions so far read.
	read columnSet
	// lifted holds the Computes that stood between joins and now go on top, lowest first.
	lifted []Op
}

func (r *region) collect(n *Node) {
	if r.canLift(n) {
		r.collect(n.Inputs[0])
		r.lifted = append(r.lifted, n.Op)
		return
	}
	if r.room == 0 || !isReorderable(n) {
		r.addRelation(r.ordered(n))
		return
	}
	eachRead(n.Op, func(id int) { r.read[id] = true })
	join, isJoin := n.Op.(*Join)
	if isJoin {
		r.room--
	}
	r.collect(n.Inputs[0])
	if isJoin && join.Kind != Inner {
		r.attach(join, r.ordered(n.Inputs[1]))
		return
	}
	if isJoin {
		r.collect(n.Inputs[1])
	}
	r.conditions = append(r.conditions, *conditionsOf(n)...)
}

func (r *region) canLift(n *Node) bool {
	compute, ok := n.Op.(*Compute)
	return ok && (isReorderable(n.Inputs[0]) || r.canLift(n.Inputs[0])) &&
		!slices.ContainsFunc(compute.Definitions, func(d Definition) bool { return r.read[d.Column] || expr.Volatile(d.Expr) })
}

func (r *region) attach(join *Join, right *Node) {
	self := r.addRelation(right)
	if join.Kind == Mark {
		r.owner[join.Marker], r.columns[join.Marker].stats = self, columnStats{distinct: 2}
	}
	rel := &r.relations[self.first()]
	rel.attached, rel.needs = join, r.relationsOf(join.Conditions...)&^self
	matches, given := right.rows, outputs(right)
	keyShare := 1.0
	for _, e := range join.Conditions {
		if share := r.selectivity(e, right.rows); isEquality(e) && orient(e, given) != nil {
			rel.keyed, keyShare = true, min(keyShare, share)
		} else {
			matches *= share
		}
	}
	rel.logRows = math.Log(yield(join.Kind, max(leastShare, matches*keyShare)))
}

// rebuild joins the relations anew. Conditions that need a guard wait until all are joined, except for
// equalities without which there would be a product.
func (r *region) rebuild() *Node {
	early, late := partition(r.conditions, func(e *expr.Expr) bool { return !needsGuard(e) && r.relationsOf(e) != 0 })
	r.addConditions(early)
	late = slices.DeleteFunc(late, func(e *expr.Expr) bool {
		if !isEquality(e) {
			return false
		}
		a, b := r.relationsOf(e.Args[0]), r.relationsOf(e.Args[1])
		if a == 0 || b == 0 || r.component(a)&b != 0 {
			return false
		}
		r.addPredicate(e)
		return true
	})
	search := r.greedy
	if len(r.relations) <= maxExhaustive {
		search = r.exhaustive
	}
	n := r.build(search())
	if len(late) > 0 {
		n = r.estimated(Where(n, late...))
	}
	for _, op := range r.lifted {
		n = r.estimated(New(op, n))
	}
	return n
}

// component returns the relations that hash joins connect to a set.
func (r *region) component(set relationSet) relationSet {
	for grew := true; grew; {
		grew = false
		for i := range r.relations {
			if next := relationSet(1) << i; next&set == 0 && (r.link(set, next) == hashed || r.relations[i].needs&set != 0) {
				set, grew = set|next, true
			}
		}
	}
	return set
}

// build makes the nodes of an order, with each condition at the first place where it can be tested.
func (r *region) build(o *order) *Node {
	var conditions []*expr.Expr
	for _, c := range r.classes {
		conditions = append(conditions, r.equalities(c, o)...)
	}
	for _, p := range r.predicates {
		if p.relations.within(o.set) && !o.left.applies(p) && !o.right.applies(p) {
			conditions = append(conditions, p.condition)
		}
	}
	var n *Node
	switch {
	case o.left == nil:
		n = r.relations[o.set.first()].node
	case o.right.attached != nil:
		n = New(o.right.attached.attached, r.build(o.left), o.right.attached.node)
	default:
		n, conditions = New(&Join{Conditions: conditions}, r.build(o.left), r.build(o.right)), nil
	}
	n.rows = o.rows
	n = Where(n, conditions...)
	n.rows = o.rows
	return n
}

func (o *order) applies(p predicate) bool {
	return o != nil && o.attached == nil && p.relations.within(o.set)
}

// equalities returns what makes the members of a class equal in o, given that they are in each of its halves.
func (r *region) equalities(c class, o *order) (conditions []*expr.Expr) {
	equate := func(a, b member) { conditions = append(conditions, test(expr.Equal, r.Ref(a.column), r.Ref(b.column))) }
	if o.left != nil {
		if c.relations&o.left.set != 0 && c.relations&o.right.set != 0 {
			equate(c.in(o.left.set), c.in(o.right.set))
		}
		return conditions
	}
	for _, m := range c.members {
		if m.relation == o.set && m != c.in(o.set) {
			equate(c.in(o.set), m)
		}
	}
	return conditions
}
