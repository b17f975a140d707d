package expr

import (
	"strings"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

func init() {
	register(
		function{name: And + " " + Or, params: signature{anyType}, traits: variadic | seesNulls, bind: bindLogic, control: compileJunction},
		function{name: Not, params: signature{anyType}, bind: bindLogic, run: negate},
		function{name: IsNull, params: signature{anyType}, result: types.Bool, traits: seesNulls, run: testNull(1)},
		function{name: IsNotNull, params: signature{anyType}, result: types.Bool, traits: seesNulls, run: testNull(0)},
	)
}

func bindLogic(name string, args []*Expr) (_ *Expr, err error) {
	for i, arg := range args {
		if args[i], err = condition(strings.ToUpper(name), arg); err != nil {
			return nil, err
		}
	}
	return call(name, types.Bool, args...), nil
}

func condition(construct string, e *Expr) (*Expr, error) {
	if e.Type != types.Bool && e.Type != types.Unknown {
		return nil, sqlerr.New(sqlerr.TypeMismatch, "argument of %s must be type boolean, not type %s", construct, e.Type)
	}
	return Cast(e, types.Bool)
}

func negate(c *invocation) error {
	out := frame.Write[uint8](c.out, c.n)
	for i, v := range frame.Values[uint8](c.args[0]) {
		out[i] = v ^ 1
	}
	return nil
}

func testNull(ifNull uint8) routine {
	return func(c *invocation) error {
		valid := c.args[0].Valid
		if valid == nil {
			c.out.SetConstant(types.BoolValue(ifNull == 0), c.n)
			return nil
		}
		out := frame.Write[uint8](c.out, c.n)
		for i := range out {
			out[i] = uint8(valid[i>>6]>>(i&63)&1) ^ ifNull
		}
		return nil
	}
}

// compileJunction computes AND or OR with its NULLs. Each term sees only the rows that the earlier ones left undecided.
func compileJunction(c *compiler, e *Expr, out slot) value {
	s, buffer, decisive := c.scope, c.rowBuffer(), uint8(kernel.Bit(e.Is(Or)))
	terms := make([]part, len(e.Args))
	for i, term := range e.Args {
		terms[i] = c.valuePart(term, i == 0)
	}
	return func() (*frame.Vector, error) {
		result := out.open()
		values := frame.Write[uint8](result, s.n)
		undecided := append(buffer[:0], s.all()...)
		for i := 0; i < len(terms) && (i == 0 || len(undecided) > 0); i++ {
			term, err := terms[i].on(undecided).value()
			if err != nil {
				return nil, err
			}
			undecided = decide(result, values, term, undecided, decisive)
		}
		return result, nil
	}
}

// decide merges a term's values at the undecided rows into the result, and returns the rows that stay undecided.
func decide(result *frame.Vector, values []uint8, term *frame.Vector, undecided []int32, decisive uint8) []int32 {
	if term.Valid != nil && result.Valid == nil {
		result.WriteValid()
	}
	k := 0
	for i, v := range frame.Values[uint8](term) {
		row := undecided[i]
		if !term.Valid.Has(i) {
			v = decisive ^ 1
			result.Valid.Clear(int(row))
		} else if result.Valid != nil && v == decisive {
			result.Valid.Set(int(row))
		}
		values[row], undecided[k] = v, row
		k += kernel.Bit(v != decisive)
	}
	return undecided[:k]
}
