package expr

import (
	"github.com/weirdb/weir/internal/nested"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

func init() {
	one, keyed := signature{anyMap}, signature{anyMap, anyType}
	register(
		function{
			name: "map", params: signature{anyList, anyList}, result: anyMap, traits: builds | fails, bind: bindMap, run: building(pairUp),
			doc: "A map of a list of keys and a list of values.",
		},
		function{name: "cardinality", params: one, result: types.Int32, run: countItems(2)},
		function{name: "map_keys", params: one, result: anyList, traits: builds, bind: bindSide(0), run: side(0), doc: "A map's keys, in order."},
		function{name: "map_values", params: one, result: anyList, traits: builds, bind: bindSide(1), run: side(1), doc: "A map's values, in order."},
		function{
			name: "map_entries", params: one, result: anyList, traits: builds, run: building(entries), doc: "A struct of key and value for each entry.",
			bind: func(name string, args []*Expr) (*Expr, error) {
				t := types.List(types.Struct(args[0].Type.Children()))
				return call(name, t, args...), checkShape(t)
			},
		},
		function{
			name: "map_extract_value", params: keyed, traits: builds, bind: bindLookUp, run: picking(lookUp),
			doc: "The value of the last entry with a key, or NULL, as map[key].",
		},
		function{
			name: "map_contains", params: keyed, result: types.Bool, doc: "Whether a map has a key.",
			bind: func(_ string, args []*Expr) (*Expr, error) {
				keys, _ := bindSide(0)("map_keys", args[:1])
				return Call("list_contains", simplify(keys), args[1])
			},
		},
	)
}

func bindMap(name string, args []*Expr) (*Expr, error) {
	t := types.Map(args[0].Type.Elem(), args[1].Type.Elem())
	return call(name, t, args...), checkShape(t)
}

func pairUp(c *invocation, i int, b *nested.Builder) {
	keys, values := c.items(0, i), c.items(1, i)
	b.Open()
	for keys.More() && values.More() && !b.Failed() {
		key := keys.Next()
		if key.IsNull() {
			b.Fail(sqlerr.New(sqlerr.BadParameter, "a map's key cannot be NULL"))
		}
		b.Encoded(key)
		b.Encoded(values.Next())
	}
	if b.End(); keys.More() || values.More() {
		b.Fail(sqlerr.New(sqlerr.BadParameter, "a map needs as many keys as values"))
	}
}

func bindSide(k int) func(string, []*Expr) (*Expr, error) {
	return func(name string, args []*Expr) (*Expr, error) {
		return call(name, types.List(args[0].Type.Children()[k].Type), args...), nil
	}
}

func side(k int) routine {
	return building(func(c *invocation, i int, b *nested.Builder) {
		b.Open()
		for items := c.items(0, i); items.More(); {
			entry := [2]nested.Value{items.Next(), items.Next()}
			b.Encoded(entry[k])
		}
		b.End()
	})
}

func entries(c *invocation, i int, b *nested.Builder) {
	b.Open()
	for items := c.items(0, i); items.More(); {
		b.Open()
		b.Encoded(items.Next())
		b.Encoded(items.Next())
		b.End()
	}
	b.End()
}

func bindLookUp(name string, args []*Expr) (*Expr, error) {
	key, value := args[0].Type.KeyValue()
	keys, singleton, err := withSingleton("map key", Const(types.Null, types.List(key)), args[1])
	if err != nil {
		return nil, err
	}
	entries, err := Cast(args[0], types.Map(keys.Type.Elem(), value))
	return call(name, value.Settled(), entries, singleton), err
}

// lookUp lets the last of equal keys count, as Parquet prescribes.
func lookUp(c *invocation, i int) (found nested.Value) {
	sought := c.sought(i)
	for items := c.items(0, i); items.More() && !sought.IsNull(); {
		if key, value := items.Next(), items.Next(); sought.Compare(key) == 0 {
			found = value
		}
	}
	return found
}
