package expr

import (
	"bytes"
	"strconv"

	"github.com/weirdb/weir/internal/jsontext"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/nested"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// The functions that change a jsonb. Each writes json, in which a key may come twice and in any order, and casts that.
func init() {
	jsonb, texts := types.JSONB, types.List(types.Text)
	draft := asJSONB(func(name string, args []*Expr) (*Expr, error) { return call(name, types.JSON, args...), nil })
	placed := signature{jsonb, texts, jsonb, types.Bool}
	for _, f := range []function{
		{name: "||", params: signature{jsonb, jsonb}, run: writing(joinJSON)},
		{name: "-", params: signature{jsonb, types.Text}, traits: typed, run: writing(removeMembers)},
		{name: "-", params: signature{jsonb, types.Int64}, traits: typed, run: writing(removeMembers)},
		{name: "-", params: signature{jsonb, texts}, traits: typed, run: writing(removeMembers)},
		{name: "#-", params: signature{jsonb, texts}, run: editing(removeAt), doc: "The value without what a path leads to. The operator - removes keys or an element at the top."},
		{name: "jsonb_set", params: placed, optional: 1, run: editing(setAt), doc: "(target, path, new, create): puts a value at a path. Unless create is false, its last step may be new."},
		{name: "jsonb_insert", params: placed, optional: 1, run: editing(insertAt), doc: "(target, path, new, after): adds a key, or an element before or after a place."},
		{name: "jsonb_strip_nulls", params: signature{jsonb}, run: writing(stripNulls), doc: "The value without the fields that are null."},
	} {
		f.result, f.traits, f.bind = jsonb, f.traits|builds|fails, draft
		register(f)
	}
	register(function{name: "json_strip_nulls", params: signature{types.JSON}, result: types.JSON, traits: builds | fails, run: writing(stripNulls), doc: "The value without the fields that are null."})
}

// joinJSON merges two objects. Anything else is joined as arrays.
func joinJSON(c *invocation, i int, w *kernel.Writer) error {
	sides, kind, brackets := [2]jsontext.Value{c.json(0, i), c.json(1, i)}, jsontext.Array, "[]"
	if sides[0].Kind() == jsontext.Object && sides[1].Kind() == jsontext.Object {
		kind, brackets = jsontext.Object, "{}"
	}
	for k, side := range sides {
		if side.Kind() == kind {
			sides[k] = jsontext.Value(side.Items())
		}
	}
	w.PutByte(brackets[0])
	w.Put(sides[0])
	w.Repeat(',', min(len(sides[0]), len(sides[1]), 1))
	w.Put(sides[1])
	w.PutByte(brackets[1])
	return nil
}

// putMembers writes an array or an object, with the members that keep wants, each by put. An element is its own key.
func putMembers(w *kernel.Writer, v jsontext.Value, keep func(key, value jsontext.Value) bool, put func(value jsontext.Value)) {
	w.PutByte(v[0])
	for items, commas := v.Items(), 0; items.More(); {
		key := items.Next()
		value := key
		if v.Kind() == jsontext.Object {
			value = items.Next()
		}
		if !keep(key, value) {
			continue
		}
		if w.Repeat(',', commas); v.Kind() == jsontext.Object {
			w.Put(key)
			w.PutByte(':')
		}
		put(value)
		commas = 1
	}
	w.PutByte(v[len(v)-1])
}

func isSame(a, b jsontext.Value) bool { return len(a) > 0 && len(b) > 0 && &a[0] == &b[0] }

func putWithout(w *kernel.Writer, parent, member jsontext.Value) {
	putMembers(w, parent, func(_, value jsontext.Value) bool { return !isSame(value, member) }, func(value jsontext.Value) { w.Put(value) })
}

func removeMembers(c *invocation, i int, w *kernel.Writer) (err error) {
	const stepsPerName = 8
	v, by := c.json(0, i), c.args[1].Type
	switch {
	case v.Kind() < jsontext.Array:
		return sqlerr.New(sqlerr.BadParameter, "cannot delete from scalar")
	case by == types.Int64 && v.Kind() == jsontext.Object:
		return sqlerr.New(sqlerr.BadParameter, "cannot delete from object using integer index")
	case by == types.Int64:
		putWithout(w, v, v.Element(arg[int64](c, 1, i)))
		return nil
	}
	putMembers(w, v, func(key, _ jsontext.Value) bool {
		if by == types.Text {
			return !key.Is(c.text(1, i))
		}
		for names := c.items(1, i); err == nil && names.More() && c.entry.proceed(stepsPerName); {
			if item := names.Next(); !item.IsNull() {
				var name []byte
				if name, err = c.textOf(item); key.Is(name) {
					return false
				}
			}
		}
		return true
	}, func(value jsontext.Value) { w.Put(value) })
	return err
}

// An edit writes in place of the array or object in which the last step of a path is taken.
type edit func(c *invocation, i int, w *kernel.Writer, parent jsontext.Value, step []byte) error

func editing(change edit) routine {
	return writing(func(c *invocation, i int, w *kernel.Writer) error {
		whole, path := c.json(0, i), c.items(1, i)
		if whole.Kind() < jsontext.Array {
			return sqlerr.New(sqlerr.BadParameter, "cannot change a path in a scalar")
		}
		var last nested.Value
		for steps := path; steps.More(); {
			if last = steps.Next(); last.IsNull() {
				return sqlerr.New(sqlerr.BadParameter, "a path element is null")
			}
		}
		parent, err := c.follow(whole, path[:len(path)-len(last)])
		if err != nil || last == nil || parent.Kind() < jsontext.Array {
			w.Put(whole)
			return err
		}
		step, err := c.textOf(last)
		if _, notNumber := strconv.ParseInt(stringOf(step), 10, 32); err == nil && notNumber != nil && parent.Kind() == jsontext.Array {
			err = sqlerr.New(sqlerr.BadText, "the last path element is not an integer: %.80q", step)
		}
		if err != nil {
			return err
		}
		before, after := around(whole, parent)
		w.Put(before)
		err = change(c, i, w, parent, step)
		w.Put(after)
		return err
	})
}

// around returns what comes before and after a part of whole.
func around(whole, part jsontext.Value) (before, after []byte) {
	start := cap(whole) - cap(part)
	return whole[:start], whole[start+len(part):]
}

func removeAt(_ *invocation, _ int, w *kernel.Writer, parent jsontext.Value, step []byte) error {
	putWithout(w, parent, child(parent, step))
	return nil
}

func setAt(c *invocation, i int, w *kernel.Writer, parent jsontext.Value, step []byte) error {
	switch old := child(parent, step); {
	case old != nil:
		before, after := around(parent, old)
		w.Put(before)
		w.Put(c.text(2, i))
		w.Put(after)
	case len(c.args) == 4 && arg[uint8](c, 3, i) == 0:
		w.Put(parent)
	default:
		putWithNew(w, parent, step, c.text(2, i))
	}
	return nil
}

func insertAt(c *invocation, i int, w *kernel.Writer, parent jsontext.Value, step []byte) error {
	switch old := child(parent, step); {
	case old == nil:
		putWithNew(w, parent, step, c.text(2, i))
	case parent.Kind() == jsontext.Object:
		return sqlerr.New(sqlerr.BadParameter, "cannot replace existing key").WithHint("use jsonb_set")
	default:
		first, second := c.text(2, i), []byte(old)
		if len(c.args) == 4 && arg[uint8](c, 3, i) == 1 {
			first, second = second, first
		}
		before, after := around(parent, old)
		for _, piece := range [...][]byte{before, first, {','}, second, after} {
			w.Put(piece)
		}
	}
	return nil
}

// putWithNew adds a key to an object, or an element to the end of an array that a place lies beyond.
func putWithNew(w *kernel.Writer, parent jsontext.Value, step, value []byte) {
	first, second := []byte(parent.Items()), value
	if parent.Kind() == jsontext.Object || bytes.HasPrefix(step, []byte("-")) {
		first, second = second, first
	}
	if w.PutByte(parent[0]); parent.Kind() == jsontext.Object {
		jsontext.Quote(w, step)
		w.PutByte(':')
	}
	w.Put(first)
	w.Repeat(',', min(len(first), len(second), 1))
	w.Put(second)
	w.PutByte(parent[len(parent)-1])
}

func stripNulls(c *invocation, i int, w *kernel.Writer) (err error) {
	var put func(v jsontext.Value, depth int)
	put = func(v jsontext.Value, depth int) {
		switch {
		case v.Kind() < jsontext.Array:
			w.Put(v)
		case depth == jsontext.MaxDepth:
			err = types.JSONError(jsontext.ErrTooDeep)
		case c.entry.proceed(len(v)):
			keep := func(_, value jsontext.Value) bool { return v.Kind() == jsontext.Array || value.Kind() != jsontext.Null }
			putMembers(w, v, keep, func(value jsontext.Value) { put(value, depth+1) })
		}
	}
	put(c.json(0, i), 0)
	return err
}
