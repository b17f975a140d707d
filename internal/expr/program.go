package expr

import (
	"cmp"

	"github.com/weirdb/weir/frame"
)

// A Program computes expressions over frames, on one thread.
type Program struct {
	start   *entry
	outputs []value
	out     frame.Frame
}

// Compile takes a program's buffers from b, which must have at least as many rows as any input frame.
func Compile(b *frame.Bundle, exprs []*Expr) (*Program, error) {
	folded := make([]*Expr, len(exprs))
	for i, e := range exprs {
		folded[i] = Fold(e)
	}
	return compile(b, folded)
}

func compile(b *frame.Bundle, exprs []*Expr) (*Program, error) {
	c := newCompiler(b)
	p := &Program{start: c.entry, out: frame.Frame{Columns: make([]*frame.Vector, len(exprs))}}
	for _, e := range c.share(exprs...) {
		if e.Kind == KindColumn {
			p.outputs = append(p.outputs, func() (*frame.Vector, error) { return p.start.root.in.Columns[e.Column], nil })
		} else {
			p.outputs = append(p.outputs, c.value(e))
		}
	}
	return p, c.err
}

// Eval returns a column for each expression, valid until the next Eval and while in is. A plain column
// reference is the input's own vector, still lazy if it was. On frame.ErrFull, try again with fewer rows.
func (p *Program) Eval(in *frame.Frame) (*frame.Frame, error) {
	p.start.begin(in)
	p.out.Len = in.Len
	for i, output := range p.outputs {
		var err error
		if p.out.Columns[i], err = output(); err != nil || p.start.stopped != nil {
			return nil, cmp.Or(err, p.start.stopped)
		}
	}
	return &p.out, nil
}

// A Predicate finds the rows for which a condition is true, on one thread.
type Predicate struct {
	start  *entry
	filter filter
	rows   []int32
}

// CompilePredicate is Compile for one boolean expression.
func CompilePredicate(b *frame.Bundle, e *Expr) (*Predicate, error) {
	e, err := condition("a filter", e)
	if err != nil {
		return nil, err
	}
	c := newCompiler(b)
	p := &Predicate{start: c.entry, rows: c.rowBuffer()}
	p.filter = c.filter(c.share(Fold(e))[0], true)
	return p, c.err
}

// Select returns the rows of in that pass, in ascending order. They are the caller's until the next Select.
// It reads only the columns that the condition uses, and for the later terms of an AND only the rows
// that passed the earlier ones. On frame.ErrFull, try again with fewer rows.
func (p *Predicate) Select(in *frame.Frame) ([]int32, error) {
	if in.Len == 0 {
		return p.rows[:0], nil
	}
	p.start.begin(in)
	rows, err := p.filter(p.rows)
	return rows, cmp.Or(err, p.start.stopped)
}

// entry is what must be set before compiled code runs on a frame.
type entry struct {
	root scope
	heap *frame.Heap // nil if no string is built
	// exprs keeps alive the constants that views point into.
	exprs []*Expr

	bundle *frame.Bundle
	effort
}

func (e *entry) begin(in *frame.Frame) {
	e.root.in, e.root.n, e.effort = in, in.Len, effort{}
	if e.heap != nil {
		e.heap.Reset(in.Len)
	}
}
