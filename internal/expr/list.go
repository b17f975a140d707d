package expr

import (
	"bytes"

	"github.com/weirdb/weir/internal/nested"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// The functions that read lists and make new ones.
func init() {
	list, number, text := anyList, types.Int64, types.Text
	register(
		function{
			name: "cardinality len length array_length", params: signature{list}, result: types.Int32, run: countItems(1),
			doc: "The number of a list's elements; cardinality also counts a map's entries, and length characters or bytes.",
		},
		function{name: "len", params: signature{text}, result: types.Int32, run: countChars},
		function{name: "array_length", params: signature{list, number}, result: types.Int32, bind: bindDimension},
		function{
			name: "list_extract", params: signature{list, number}, traits: builds, run: picking(element),
			doc: "The element at a place counted from 1, or NULL, as list[i].",
			bind: func(name string, args []*Expr) (*Expr, error) {
				return call(name, args[0].Type.Elem().Settled(), args...), nil
			},
		},
		function{
			name: "list_slice", params: signature{list, number, number}, result: list, traits: builds, bind: bindLikeFirst, run: building(slice),
			doc: "The elements from one place through another, as list[i:j].",
		},
		function{
			name: "list_concat array_cat", params: signature{list, list}, result: list, traits: builds | seesNulls, bind: bindConcat, run: concatLists,
			doc: "Joins two lists. A NULL list counts as empty.",
		},
		function{name: "list_append array_append", params: signature{list, anyType}, result: list, bind: bindExtend(1), doc: "Adds a last element."},
		function{name: "list_prepend array_prepend", params: signature{anyType, list}, result: list, bind: bindExtend(0), doc: "Adds a first element."},
		function{name: "||", params: signature{list, list}, result: list, bind: bindConcat},
		function{name: "||", params: signature{list, anyType}, result: list, bind: bindExtend(1)},
		function{name: "||", params: signature{anyType, list}, result: list, bind: bindExtend(0)},
		function{
			name: "array_to_string", params: signature{list, text}, result: text, traits: builds, bind: bindJoinElements, run: building(joinElements),
			doc: "Joins the elements as text with a separator, leaving out NULLs.",
		},
		function{
			name: "string_to_array string_split", params: signature{text, text}, result: types.List(text), traits: builds, run: building(splitText),
			doc: "The parts of a text between its separators. An empty text has none.",
		},
	)
}

func countItems(perElement int) routine {
	return each(func(c *invocation, i int) (int32, error) { return int32(c.items(0, i).Count() / perElement), nil })
}

// bindDimension follows PostgreSQL, where an empty array has no dimensions.
func bindDimension(name string, args []*Expr) (*Expr, error) {
	if !args[1].isConst() || args[1].Value != types.IntValue(1) {
		return nil, sqlerr.New(sqlerr.Unsupported, "array_length supports only the dimension 1").WithHint("take the length of an element")
	}
	return Call("nullif", simplify(call(name, types.Int32, args[0])), Const(types.IntValue(0), types.Int32))
}

func element(c *invocation, i int) nested.Value {
	items, place := c.items(0, i), countArg(c, i)
	if items.Skip(place - 1); place == 0 || !items.More() {
		return nil
	}
	return items.Next()
}

func slice(c *invocation, i int, b *nested.Builder) {
	from, first := c.items(0, i), max(countArg(c, i), 1)
	from.Skip(first - 1)
	after := from
	after.Skip(int(max(arg[int64](c, 2, i), 0)) - first + 1)
	b.Open()
	b.Encoded(from[:len(from)-len(after)])
	b.End()
}

func bindConcat(name string, args []*Expr) (*Expr, error) {
	if args[0].Type.Depth() != args[1].Type.Depth() { // one is an element of the other, unless it has no type yet
		for k, arg := range args {
			if other := args[1-k].Type.Elem(); other.Kind == types.KindList && other.Depth() == arg.Type.Depth() && arg.Type.Elem() != types.Unknown {
				return bindExtend(k)(name, args)
			}
		}
	}
	t, err := unify(name, args)
	return call("list_concat", t, args...), err
}

// bindExtend joins a list with a list of just argument k.
func bindExtend(k int) func(string, []*Expr) (*Expr, error) {
	return func(name string, args []*Expr) (_ *Expr, err error) {
		if args[1-k], args[k], err = withSingleton(name, args[1-k], args[k]); err != nil {
			return nil, err
		}
		return call("list_concat", args[0].Type, args...), nil
	}
}

var joinLists = building(func(c *invocation, i int, b *nested.Builder) {
	b.Open()
	for k, list := range c.args {
		if list.Valid.Has(i) {
			b.Encoded(c.items(k, i))
		}
	}
	b.End()
})

func concatLists(c *invocation) error {
	if err := joinLists(c); err != nil || c.args[0].Valid == nil || c.args[1].Valid == nil {
		return err
	}
	for w := range c.out.WriteValid() {
		c.out.Valid[w] = c.args[0].Valid[w] | c.args[1].Valid[w]
	}
	return nil
}

func bindJoinElements(name string, args []*Expr) (*Expr, error) {
	return call(name, types.Text, convert(args[0], types.List(types.Text)), args[1]), nil
}

func joinElements(c *invocation, i int, b *nested.Builder) {
	var separator []byte
	for items := c.items(0, i); items.More() && !b.Failed(); {
		item := items.Next()
		if item.IsNull() {
			continue
		}
		text, plain := item.Plain()
		if !plain {
			if text = b.Scratch(len(text)); !b.Failed() {
				text = item.AppendUnescaped(text)
			}
		}
		b.Encoded(separator)
		b.Encoded(text)
		separator = c.text(1, i)
	}
}

func splitText(c *invocation, i int, b *nested.Builder) {
	text, separator := c.text(0, i), c.text(1, i)
	b.Open()
	for more := len(text) > 0; more && !b.Failed(); {
		part := text
		if more = len(separator) > 0; more {
			part, text, more = bytes.Cut(text, separator)
		}
		b.String(part)
	}
	b.End()
}
