package expr

import (
	"cmp"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/nested"
	"github.com/weirdb/weir/internal/types"
)

// An invocation is a function's view of one batch of rows.
type invocation struct {
	n    int
	args []*frame.Vector
	// valid marks the rows in which no argument is NULL; the others must raise no error, and become NULL
	// whatever is written for them. It is nil for a function that sees NULLs.
	valid frame.Bitmap
	out   *frame.Vector

	entry    *entry
	scope    *scope
	operands []value
	strict   bool
	merged   frame.Bitmap // room for valid
	writer   kernel.Writer
	inSpare  bool // writer is on bytes that the heap has not handed out
	builder  nested.Builder
	item     [nested.MaxFixedSize]byte // room for one encoded result
}

// A routine writes c.out.
type routine func(c *invocation) error

// A test is a routine for a boolean, in the manner of the kernel package's Select functions.
type test func(c *invocation, out []int32, want bool) ([]int32, error)

func (c *compiler) invocation(operands []*Expr, traits trait) *invocation {
	inv := &invocation{entry: c.entry, scope: c.scope, args: make([]*frame.Vector, len(operands))}
	for _, operand := range operands {
		inv.operands = append(inv.operands, c.value(operand))
	}
	if traits&builds != 0 {
		c.needHeap()
	}
	if c.valid == nil {
		c.valid = frame.Scratch[uint64](c.bundle, (c.bundle.Rows()+63)/64)
	}
	inv.strict, inv.merged = traits&seesNulls == 0, c.valid
	return inv
}

func (c *compiler) needHeap() {
	if c.entry.heap == nil {
		c.entry.heap = frame.NewHeap(c.bundle)
	}
}

// load computes the arguments.
func (c *invocation) load() (err error) {
	for i, operand := range c.operands {
		if c.args[i], err = operand(); err != nil {
			return err
		}
	}
	c.n, c.valid, c.entry.current = c.scope.n, nil, rowOfCall{call: c}
	for _, arg := range c.args {
		switch {
		case arg.Valid == nil || !c.strict:
		case c.valid == nil:
			c.valid = c.merged[:(c.n+63)/64]
			copy(c.valid, arg.Valid)
		default:
			for w := range c.valid {
				c.valid[w] &= arg.Valid[w]
			}
		}
	}
	return nil
}

// setNull makes row i of the result NULL.
func (c *invocation) setNull(i int) {
	if c.valid == nil {
		c.valid = c.merged[:(c.n+63)/64]
		kernel.Fill(c.valid, ^uint64(0))
	}
	c.valid.Clear(i)
}

// requireValue gives NULL wherever argument k is NULL. It is for a function that sees NULLs.
func (c *invocation) requireValue(k int) {
	for i := 0; i < c.n && c.args[k].Valid != nil; i++ {
		if !c.args[k].Valid.Has(i) {
			c.setNull(i)
		}
	}
}

// requiring makes a routine that sees NULLs give NULL wherever one of the listed arguments is.
func requiring(run routine, args ...int) routine {
	return func(c *invocation) error {
		for _, k := range args {
			c.requireValue(k)
		}
		return run(c)
	}
}

func (c *compiler) invoke(f *function, e *Expr) (value, slot) {
	operands, run := e.Args, f.run
	var t test
	if f.test != nil {
		operands, t = f.test(c, e)
	}
	inv := c.invocation(operands, f.traits)
	if t != nil {
		run = testRoutine(t, c.rowBuffer())
	} else if f.prepare != nil {
		run = f.prepare(c, e)
	}
	out := c.slot(e.Type)
	return func() (*frame.Vector, error) {
		if err := inv.load(); err != nil {
			return nil, err
		}
		inv.out = out.open()
		if err := cmp.Or(run(inv), inv.entry.stopped); err != nil {
			return nil, err
		}
		if inv.valid != nil {
			copy(inv.out.WriteValid(), inv.valid)
		}
		return inv.out, nil
	}, out
}

func testRoutine(t test, buffer []int32) routine {
	return func(c *invocation) error {
		rows, err := t(c, buffer, true)
		out := frame.Write[uint8](c.out, c.n)
		clear(out)
		kernel.PlaceOne(out, 1, rows)
		return err
	}
}

// each makes a routine of a function of one row. It costs a call for each, so the hot functions have loops of their own.
func each[R any](f func(c *invocation, i int) (R, error)) routine {
	return func(c *invocation) (err error) {
		out := frame.Write[R](c.out, c.n)
		if c.valid != nil {
			clear(out)
		}
		for i := 0; i < len(out) && err == nil; i++ {
			if c.valid.Has(i) {
				c.entry.current.row = i
				out[i], err = f(c, i)
			}
		}
		return err
	}
}

// unary is each for one argument of fixed width.
func unary[A, R any](f func(A) (R, error)) routine {
	return each(func(c *invocation, i int) (R, error) { return f(arg[A](c, 0, i)) })
}

// pairwise is each for two arguments of fixed width.
func pairwise[A, B, R any](f func(A, B) (R, error)) routine {
	return each(func(c *invocation, i int) (R, error) { return f(arg[A](c, 0, i), arg[B](c, 1, i)) })
}

// eachExact is each for a result of any integer or decimal type. f reports whether it could compute the result,
// and one that does not fit the type is an error too.
func eachExact(c *invocation, f func(i int) (types.Int128, bool)) error {
	t := c.out.Type
	data, width := frame.Write[byte](c.out, c.n), t.Width()
	low, high := exactRange(t)
	for i := range c.n {
		var v types.Int128
		if c.valid.Has(i) {
			var ok bool
			if v, ok = f(i); !ok || v.Less(low) || high.Less(v) {
				return outOfRange(t)
			}
		}
		switch width {
		case 2:
			kernel.As[int16](data)[i] = int16(v.Lo)
		case 4:
			kernel.As[int32](data)[i] = int32(v.Lo)
		case 8:
			kernel.As[int64](data)[i] = int64(v.Lo)
		default:
			kernel.As[types.Int128](data)[i] = v
		}
	}
	return nil
}

// selectEach makes a test's result from a function of one row, which is not called for NULLs.
func selectEach(c *invocation, out []int32, want bool, f func(i int) bool) []int32 {
	k := 0
	for i := range c.n {
		if c.valid.Has(i) {
			out[k], c.entry.current.row = int32(i), i
			k += kernel.Bit(f(i) == want)
		}
	}
	return out[:k]
}

func arg[T any](c *invocation, k, i int) T { return frame.Values[T](c.args[k])[i] }

func (c *invocation) text(k, i int) []byte { return frame.Values[frame.View](c.args[k])[i].Bytes() }

// number returns row i of a bigint argument, or absent if the call has no such argument.
func (c *invocation) number(k, i int, absent int64) int64 {
	if k < len(c.args) {
		return arg[int64](c, k, i)
	}
	return absent
}

// exact returns row i of an argument of any integer or decimal type.
func (c *invocation) exact(k, i int) types.Int128 {
	switch v := c.args[k]; v.Type.Physical() {
	case types.PhysInt128:
		return frame.Values[types.Int128](v)[i]
	case types.PhysInt64:
		return types.Int128From(frame.Values[int64](v)[i])
	default:
		return v.Value(i).Bits
	}
}

// build returns a string of n bytes that fill writes, by appending to the empty slice that it is given.
func (c *invocation) build(n int, fill func(dst []byte) []byte) (frame.View, error) {
	dst, err := c.entry.heap.Alloc(n)
	if err != nil {
		return frame.View{}, err
	}
	return frame.MakeView(fill(dst[:0])), nil
}

// A filler writes row i of a result. It must write the same again if it is called again.
type filler func(c *invocation, i int, w *kernel.Writer) error

// writing makes a routine for strings whose size is not known beforehand. A string is written where the heap has room
// left; one that needs more has only been measured by then, and is written again once it has been allocated.
func writing(fill filler) routine {
	return each(func(c *invocation, i int) (frame.View, error) { return c.write(i, fill) })
}

func (c *invocation) write(i int, fill filler) (frame.View, error) {
	w, heap := &c.writer, c.entry.heap
	spare := heap.Spare()
	w.Reset(spare)
	c.inSpare = true
	err := cmp.Or(fill(c, i, w), c.entry.stopped)
	whole := c.inSpare && w.Size() <= len(spare)
	if c.inSpare = false; err != nil {
		return frame.View{}, err
	}
	text, err := heap.Alloc(w.Size())
	if err == nil && !whole {
		w.Reset(text)
		err = fill(c, i, w)
	}
	return frame.MakeView(text), err
}

// scratch returns n bytes of the heap. A filler must get them here, which leaves the rest of its text to be only measured.
func (c *invocation) scratch(n int) ([]byte, error) {
	if size := c.writer.Size(); c.inSpare {
		c.writer.Reset(nil)
		c.writer.Repeat(0, size)
		c.inSpare = false
	}
	return c.entry.heap.Alloc(n)
}

// keep returns a view of text that outlasts it.
func (c *invocation) keep(text []byte) (frame.View, error) {
	if len(text) <= frame.MaxInline {
		return frame.MakeView(text), nil
	}
	return c.build(len(text), func(dst []byte) []byte { return append(dst, text...) })
}

// narrowValues returns a vector's values as T, or false for a wide decimal that is not known to fit in int64.
// A wide constant needs narrowConstant.
func narrowValues[T kernel.Integer](v *frame.Vector) ([]T, bool) {
	if isWide(v.Type) {
		return kernel.As[T](kernel.Bytes(v.Narrow())), v.Narrow() != nil
	}
	return frame.Values[T](v), true
}

// narrowConstant returns a constant vector's value as T, if it is constant and fits.
func narrowConstant[T kernel.Integer](v *frame.Vector) (T, bool) {
	if !v.IsConstant() {
		return 0, false
	}
	if isWide(v.Type) {
		wide := frame.Constant[types.Int128](v)
		return T(wide.Lo), wide.IsInt64()
	}
	return *frame.Constant[T](v), true
}

// writeNarrow is frame.Write for a result that, if it is a wide decimal, fits in int64.
func writeNarrow[T kernel.Integer](v *frame.Vector, n int) []T {
	if isWide(v.Type) {
		return kernel.As[T](kernel.Bytes(v.WriteNarrow(n)))
	}
	return frame.Write[T](v, n)
}
