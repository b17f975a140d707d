package plan

import (
	"errors"
	"fmt"
	"maps"

	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/types"
)

// verify checks that every column is defined once, is in reach where it is read, and keeps its type.
func (t *Tree) verify() error {
	v := verifier{Tree: t}
	t.rewriteRoots(func(root *Node) *Node {
		v.defined = columnSet{}
		v.check(root, nil)
		return root
	})
	v.expect(outputs(t.Root), t.Root, t.Output...)
	return v.err
}

type verifier struct {
	*Tree
	defined columnSet
	err     error
}

func (v *verifier) fail(n *Node, id int, problem string) {
	v.err = errors.Join(v.err, fmt.Errorf("%T: column %d (%s) %s", n.Op, id, v.columns[id].name, problem))
}

func (v *verifier) expect(reach columnSet, n *Node, ids ...int) {
	for _, id := range ids {
		if !reach[id] {
			v.fail(n, id, "is out of reach")
		}
	}
}

func (v *verifier) check(n *Node, outer columnSet) {
	reach := columnSet{}
	maps.Copy(reach, outer)
	for i, input := range n.Inputs {
		if join, ok := n.Op.(*Join); ok && join.Dependent {
			v.check(input, reach)
		} else {
			v.check(input, outer)
		}
		given := outputs(input)
		if union, ok := n.Op.(*Union); ok {
			v.expect(given, n, union.Sources[i]...)
		}
		maps.Copy(reach, given)
	}
	switch op := n.Op.(type) {
	case *Scan:
		reach.add(op.Columns...)
	case *reader:
		v.expect(outputs(op.common.Root), n, op.sources...)
	}
	eachRead(n.Op, func(id int) { v.expect(reach, n, id) })
	visit(n.Op, visitor{
		defines: func(id *int) {
			if v.defined[*id] {
				v.fail(n, *id, "is defined twice")
			}
			v.defined[*id] = true
		},
		evaluates: func(e **expr.Expr) { v.checkTypes(n, *e) },
	})
}

func (v *verifier) checkTypes(n *Node, e *expr.Expr) {
	e.Walk(func(e *expr.Expr) bool {
		if isColumn(e) && e.Type != v.columns[e.Column].typ {
			v.fail(n, e.Column, "is read as "+e.Type.String())
		}
		if e.Type == types.Unknown {
			v.err = errors.Join(v.err, fmt.Errorf("%T: %s has no type", n.Op, v.format(e)))
		}
		return true
	})
}
