package plan

import (
	"slices"

	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/protocol"
)

// Function is an external function, which expressions call by name.
type Function struct {
	protocol.Program
	// Strict says that a NULL argument gives NULL, without the program being asked.
	Strict bool
}

// invoke adds a column that a program computes, for the rows whose guard is true. There is one guard or none.
type invoke struct {
	name        string
	program     protocol.Program
	args, guard []int
	column      int
}

func (i *invoke) visit(v visitor) {
	each(i.args, v.reads)
	each(i.guard, v.reads)
	v.defines(&i.column)
}
func (i *invoke) clone() Op {
	return &invoke{i.name, i.program, slices.Clone(i.args), slices.Clone(i.guard), i.column}
}

// Transform sends the columns Args of its input through a program, and gives only the Columns that come back.
type Transform struct {
	Program       protocol.Program
	Args, Columns []int
}

func (t *Transform) visit(v visitor) { each(t.Args, v.reads); each(t.Columns, v.defines) }
func (t *Transform) clone() Op {
	return &Transform{t.Program, slices.Clone(t.Args), slices.Clone(t.Columns)}
}

// sinkBelowInvoke spares the program the rows that are dropped whatever it says.
func sinkBelowInvoke(n *Node, op *invoke, conditions []*expr.Expr) (stuck []*expr.Expr) {
	conditions, stuck = sift(conditions, func(e *expr.Expr) *expr.Expr {
		if setOf(op.column).touches(e) {
			return nil
		}
		return e
	})
	n.Inputs[0] = sink(n.Inputs[0], conditions)
	return stuck
}

func (l *lowerer) lowerInvoke(n *Node, op *invoke, input lowered) lowered {
	at := positions(input.ids)
	physical := &protocol.Invoke{Program: op.program, Args: mapped(op.args, at), Guard: protocol.NoGuard}
	for _, guard := range op.guard {
		physical.Guard = at(guard)
	}
	detail := clauses("", op.name+"("+l.names(op.args)+")", "where ", l.names(op.guard), "by ", op.program.Path)
	return l.physical(physical, append(slices.Clone(input.ids), op.column), n.rows, detail, input)
}

func (l *lowerer) lowerTransform(n *Node, op *Transform, input lowered) lowered {
	detail := clauses("", l.names(op.Args), "by ", op.Program.Path)
	return l.physical(&protocol.Transform{Program: op.Program}, op.Columns, n.rows, detail, l.pick(input, op.Args))
}
