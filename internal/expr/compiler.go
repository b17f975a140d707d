package expr

import (
	"hash/maphash"
	"slices"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// A value computes an expression for the rows of its scope, and returns a loaded vector.
type value func() (*frame.Vector, error)

// A filter writes to out the ascending positions in its scope at which a condition has the wanted outcome, which is never NULL.
type filter func(out []int32) ([]int32, error)

// maxPins bounds the vectors that are set aside for common subexpressions. Past it they are computed again.
const maxPins = 32

// bytesPerStep is what the closures of one value or filter take on the Go heap.
const bytesPerStep = 256

// A longer list of constants is not searched for equal parts, and is charged for the items that it keeps alive.
const (
	maxSharedSet    = 512
	bytesPerSetItem = 128
)

// A compiler turns expressions into closures. Code runs in the order in which it is compiled,
// so buffers are handed out as from a stack: an expression needs them for its depth, not its size.
type compiler struct {
	bundle *frame.Bundle
	entry  *entry
	scope  *scope
	err    error

	uses map[*Expr]int
	pins int

	held, free         []*frame.Vector
	heldRows, freeRows [][]int32
	// valid and marks are for one step at a time: nothing in them outlasts a call of other compiled code.
	valid frame.Bitmap
	marks []uint8

	codeTableBytes int
	perCode        bool // compiling a condition whose outcomes are kept per code
	codeValues     int
	inCodeValue    bool // compiling a value that is kept per code
}

func newCompiler(b *frame.Bundle) *compiler {
	c := &compiler{bundle: b, entry: &entry{bundle: b}, uses: map[*Expr]int{}}
	c.scope = &c.entry.root
	return c
}

// share returns the expressions with equal parts made one pointer, and counts the uses of each.
func (c *compiler) share(exprs ...*Expr) []*Expr {
	type identity struct {
		kind   Kind
		t      types.Type
		column int
		value  types.Value
		name   string
	}
	type argument struct {
		after uint64
		arg   *Expr
	}
	known, seed := map[uint64]*Expr{}, maphash.MakeSeed() // by hash, since a large expression would need far more for whole keys
	var intern func(e *Expr) *Expr
	intern = func(e *Expr) *Expr {
		if e = flattenJoins(lowerIn(e)); e.Is(inSet) && len(e.Args) > maxSharedSet {
			c.bundle.Charge(int64(len(e.Args)) * bytesPerSetItem)
			e = call(inSet, e.Type, slices.Concat([]*Expr{intern(e.Args[0])}, e.Args[1:])...)
			c.uses[e.Args[0]]++
			return e
		}
		e = e.mapArgs(intern)
		key := maphash.Comparable(seed, identity{e.Kind, e.Type, e.Column, e.Value, e.Func})
		for _, arg := range e.Args {
			key = maphash.Comparable(seed, argument{key, arg})
		}
		if e.Kind == KindCall && overloadOf(e).has(volatile) {
			e = call(e.Func, e.Type, e.Args...) // each mention is a call of its own
		} else if first := known[key]; first != nil && Same(first, e) {
			return first
		}
		known[key] = e
		for _, arg := range e.Args {
			c.uses[arg]++
		}
		return e
	}
	for _, e := range exprs {
		e = intern(e)
		c.uses[e]++
		c.entry.exprs = append(c.entry.exprs, e)
	}
	return c.entry.exprs
}

// A slot is a vector in which one expression's result is put. Others use it earlier and later, with their own types.
type slot struct {
	vector *frame.Vector
	t      types.Type
}

func (s slot) open() *frame.Vector {
	s.vector.Type = s.t
	return s.vector
}

func (c *compiler) slot(t types.Type) slot {
	i := slices.IndexFunc(c.free, func(v *frame.Vector) bool { return v.Type.Width() == t.Width() && isWide(v.Type) == isWide(t) })
	if i < 0 {
		i, c.free = len(c.free), append(c.free, frame.NewVector(c.bundle, t))
	}
	v := c.free[i]
	c.free, c.held = slices.Delete(c.free, i, i+1), append(c.held, v)
	return slot{vector: v, t: t}
}

func isWide(t types.Type) bool { return t.Physical() == types.PhysInt128 }

func (c *compiler) rowBuffer() []int32 {
	if len(c.freeRows) == 0 {
		c.freeRows = append(c.freeRows, frame.Scratch[int32](c.bundle, c.bundle.Rows()))
	}
	last := len(c.freeRows) - 1
	rows := c.freeRows[last]
	c.freeRows, c.heldRows = c.freeRows[:last], append(c.heldRows, rows)
	return rows
}

func (c *compiler) markBuffer() []uint8 {
	if c.marks == nil {
		c.marks = frame.Scratch[uint8](c.bundle, c.bundle.Rows())
	}
	return c.marks
}

type mark struct{ vectors, rows int }

func (c *compiler) mark() mark { return mark{len(c.held), len(c.heldRows)} }

// release frees the buffers taken since m.
func (c *compiler) release(m mark) {
	c.free, c.held = append(c.free, c.held[m.vectors:]...), c.held[:m.vectors]
	c.freeRows, c.heldRows = append(c.freeRows, c.heldRows[m.rows:]...), c.heldRows[:m.rows]
}

// value compiles e. Its result stays until the caller releases it.
func (c *compiler) value(e *Expr) value {
	c.bundle.Charge(bytesPerStep)
	s := c.scope
	if result := s.shared[e]; result != nil {
		return func() (*frame.Vector, error) { return *result, nil }
	}
	if e.Kind == KindColumn && s == &c.entry.root {
		return func() (*frame.Vector, error) { return s.in.Columns[e.Column], s.in.Columns[e.Column].Load() }
	}
	m := c.mark()
	compute, out := c.compute(e)
	c.release(m)
	c.free = slices.DeleteFunc(c.free, func(v *frame.Vector) bool { return v == out.vector })
	if c.uses[e] < 2 || e.isConst() || c.pins == maxPins {
		c.held = append(c.held, out.vector)
		return compute
	}
	if s.shared == nil {
		s.shared = map[*Expr]**frame.Vector{}
	}
	result := new(*frame.Vector)
	s.shared[e], s.pinned = result, append(s.pinned, out.vector)
	c.pins++
	return func() (_ *frame.Vector, err error) {
		*result, err = compute()
		return *result, err
	}
}

func (c *compiler) compute(e *Expr) (value, slot) {
	s := c.scope
	if s.parent != nil && s.parent.shared[e] != nil {
		whole, out := s.parent.shared[e], c.slot(e.Type)
		return func() (*frame.Vector, error) { return gather(out, *whole, s.positions) }, out
	}
	switch e.Kind {
	case KindColumn:
		out := c.slot(e.Type)
		return func() (*frame.Vector, error) { return gather(out, s.in.Columns[e.Column], s.rows) }, out
	case KindConst:
		out := c.slot(e.Type)
		return func() (*frame.Vector, error) {
			out.open().SetConstant(e.Value, s.n)
			return out.vector, nil
		}, out
	}
	if compute, out := c.valuePerCode(e); compute != nil {
		return compute, out
	}
	f := overloadOf(e)
	if f.control != nil {
		out := c.slot(e.Type)
		return f.control(c, e, out), out
	}
	if f.run == nil && f.prepare == nil && f.test == nil {
		c.err = sqlerr.New(sqlerr.Internal, "a call of %s was not bound by Call", e.Func)
	}
	return c.invoke(f, e)
}

func gather(out slot, source *frame.Vector, rows []int32) (*frame.Vector, error) {
	if rows == nil {
		return source, source.Load()
	}
	return out.vector, out.open().Gather(source, rows)
}
