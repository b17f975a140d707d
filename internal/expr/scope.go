package expr

import (
	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
)

// A scope is the rows that a piece of compiled code runs on: a whole frame, or those that reach
// a branch or a later term. Its vectors have just those rows, and its positions count them from zero.
type scope struct {
	in *frame.Frame
	n  int
	// rows are the scope's rows in the frame, and positions the same in the parent. Nil is all of them.
	rows, positions []int32

	parent   *scope
	composed []int32
	// shared is what is certain to have been computed, at the point that compiling has reached.
	shared map[*Expr]**frame.Vector
	pinned []*frame.Vector
}

// narrow sets the scope to ascending positions of its parent, which must stay unchanged while it runs.
func (s *scope) narrow(positions []int32) {
	s.in, s.n = s.parent.in, len(positions)
	switch {
	case s.n == s.parent.n:
		s.rows, s.positions = s.parent.rows, nil
	case s.parent.rows == nil:
		s.rows, s.positions = positions, positions
	default:
		kernel.Gather(s.composed, s.parent.rows, positions)
		s.rows, s.positions = s.composed[:s.n], positions
	}
}

func (s *scope) all() []int32 { return frame.Range(0, s.n) }

// within compiles code that runs on part of the current scope, or not at all, and returns its scope.
// Its buffers are free again afterwards, so its result must be used before other code runs.
func (c *compiler) within(compile func()) *scope {
	defer c.release(c.mark())
	inner := &scope{parent: c.scope}
	if c.scope != &c.entry.root {
		inner.composed = c.rowBuffer()
	}
	c.enter(inner, compile)
	return inner
}

func (c *compiler) enter(inner *scope, compile func()) {
	outer := c.scope
	c.scope = inner
	compile()
	c.scope = outer
	c.free = append(c.free, inner.pinned...)
	c.pins -= len(inner.pinned)
	inner.shared, inner.pinned = nil, nil
}

// A part is a value or a filter that runs on chosen positions of the scope that it was compiled in.
type part struct {
	scope  *scope // nil if it always runs on all of them
	value  value
	filter filter
}

// valuePart compiles e. If always is set, the part must run, and on all positions.
func (c *compiler) valuePart(e *Expr, always bool) part {
	return c.part(always, func(p *part) { p.value = c.value(e) })
}

func (c *compiler) filterPart(e *Expr, want, always bool) part {
	return c.part(always, func(p *part) { p.filter = c.filter(e, want) })
}

func (c *compiler) part(always bool, compile func(*part)) (p part) {
	if always {
		defer c.release(c.mark())
		compile(&p)
	} else {
		p.scope = c.within(func() { compile(&p) })
	}
	return p
}

func (p *part) on(positions []int32) *part {
	if p.scope != nil {
		p.scope.narrow(positions)
	}
	return p
}
