package expr

import (
	"slices"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/nested"
	"github.com/weirdb/weir/internal/types"
)

// nestedCast is castRoutine where either type is nested.
func nestedCast(from, to types.Type) routine {
	switch {
	case isText(from):
		parser := nested.NewParser(to)
		return building(func(c *invocation, i int, b *nested.Builder) { parser.Append(b, stringOf(c.text(0, i))) })
	case to == types.Text:
		return printValues(false)
	case from.Kind != to.Kind:
		return nil
	case from.Settled() == to:
		return copyValues
	}
	convert := itemCastOf(from, to)
	if convert == nil {
		return nil
	}
	return building(func(c *invocation, i int, _ *nested.Builder) { convert(c, c.text(0, i)) })
}

func printValues(json bool) routine {
	printer := &nested.Printer{JSON: json}
	var out *nested.Builder
	write := func(piece []byte) { out.Encoded(piece) }
	return building(func(c *invocation, i int, b *nested.Builder) {
		out = b
		if t := c.args[0].Type; t.IsNested() {
			printer.Print(t, c.text(0, i), write)
			return
		}
		c.args[0].AppendTo(b, i)
		if item, err := b.Finish(); err == nil {
			printer.Print(c.args[0].Type, item, write)
		}
	})
}

// An itemCast appends an item, converted, to the invocation's builder.
type itemCast func(c *invocation, item nested.Value)

// itemCastOf returns nil where there is no cast.
func itemCastOf(from, to types.Type) itemCast {
	var convert itemCast
	switch {
	case from.Settled() == to.Settled():
		return func(c *invocation, item nested.Value) { c.builder.Encoded(item) }
	case from.Kind == types.KindStruct && to.Kind == types.KindStruct:
		convert = fieldsCast(from.Children(), to.Children())
	case from.IsNested() && from.Kind == to.Kind:
		convert = repeatedCast(from.Children(), to.Children())
	default:
		convert = scalarCast(from, to)
	}
	if convert == nil {
		return nil
	}
	return func(c *invocation, item nested.Value) {
		if item.IsNull() {
			c.builder.Null()
		} else {
			convert(c, item)
		}
	}
}

// repeatedCast converts a list, or a map, whose items take its children's types in turn.
func repeatedCast(from, to []types.Column) itemCast {
	casts := make([]itemCast, len(from))
	for i := range casts {
		if casts[i] = itemCastOf(from[i].Type, to[i].Type); casts[i] == nil {
			return nil
		}
	}
	return func(c *invocation, whole nested.Value) {
		c.builder.Open()
		for items := whole.Items(); items.More() && !c.builder.Failed(); {
			for _, convert := range casts {
				convert(c, items.Next())
			}
		}
		c.builder.End()
	}
}

// fieldsCast converts a struct by its fields' names. A field that it lacks is NULL, but none of its own may be lost.
func fieldsCast(from, to []types.Column) itemCast {
	places, casts := types.MatchChildren(to, from), make([]itemCast, len(to))
	for i, place := range places {
		if place < 0 {
			continue
		}
		if casts[i] = itemCastOf(from[place].Type, to[i].Type); casts[i] == nil {
			return nil
		}
	}
	if slices.Contains(types.MatchChildren(from, to), -1) {
		return nil
	}
	fields := make([]nested.Value, len(from))
	return func(c *invocation, whole nested.Value) {
		items := whole.Items()
		for i := range fields {
			fields[i] = items.Next()
		}
		c.builder.Open()
		for i, place := range places {
			if place < 0 {
				c.builder.Null()
			} else {
				casts[i](c, fields[place])
			}
		}
		c.builder.End()
	}
}

// scalarCast runs the types' ordinary cast on a batch of one row.
func scalarCast(from, to types.Type) itemCast {
	run := castRoutine(from, to)
	if run == nil {
		return nil
	}
	var one *invocation
	return func(c *invocation, item nested.Value) {
		if one == nil {
			row := frame.New(frame.NewBundle(nil, 1), []types.Type{from, to}).Columns
			one = &invocation{n: 1, args: row[:1], out: row[1], entry: c.entry}
		}
		frame.Write[byte](one.args[0], 1)
		err := one.args[0].SetItem(0, item, c.entry.heap)
		if err == nil {
			err = run(one)
		}
		if c.builder.Fail(err); err == nil {
			one.out.AppendTo(&c.builder, 0)
		}
	}
}
