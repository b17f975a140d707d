package json

import (
	"bytes"
	"math"

	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/nested"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// A converter makes values of the tokens in an input's window. Its methods report false for a NULL, which is
// also what they make of a misfit. Unless errors are ignored, that fails the builder as well.
type converter struct {
	*input
	moments moments
	store   store
	builder nested.Builder
	bits    [1]types.Int128
}

func (c *converter) isNull(t token) bool { return t.sizeAndFlags == 0 || c.at(int(t.start)) == 'n' }

// misfit reports a value that the decoder's type cannot hold.
func (c *converter) misfit(d *decoder, t token) bool {
	if c.options.IgnoreErrors || c.builder.Failed() {
		return false
	}
	origin, hint := "inferred", "pass sample_size => -1 to infer from every row, columns => '...' to give the types, or"
	if c.options.Declared {
		origin, hint = "declared", "change the type, or pass"
	}
	if c.options.Declared && d.t.Kind >= types.KindDate && d.t.Kind <= types.KindTimestampTZ {
		hint = "pass dateformat or timestampformat to say how it is written, or"
	}
	c.builder.Fail(c.errorAt(int(t.start), sqlerr.BadData, "key %q: %s does not fit the %s type %.200s", d.path(), excerpt(c.bytes(t)), origin, d.t.String()).
		WithHint("%s ignore_errors => true to read it as NULL", hint))
	return false
}

// scratch returns room for n bytes that last as long as the frame.
func (c *converter) scratch(n int) ([]byte, bool) {
	room, err := c.store.alloc(n)
	if err != nil {
		c.builder.Fail(err)
	}
	return room[:0], err == nil
}

// characters returns a string's content.
func (c *converter) characters(t token) ([]byte, bool) {
	body := c.text[t.start+1 : t.end()-1]
	if t.sizeAndFlags&hasEscapes == 0 {
		return body, true
	}
	room, ok := c.scratch(len(body))
	if ok {
		room = appendUnescaped(room, body)
	}
	return room, ok
}

// flat converts to text or bytea.
func (c *converter) flat(d *decoder, t token) ([]byte, bool) {
	text := c.bytes(t)
	switch isString := text[0] == '"'; {
	case isString && d.t.Kind == types.KindBytes:
		return c.bytea(d, t)
	case isString && d.text != protocol.JSONVerbatim:
		return c.characters(t)
	case d.t.Kind == types.KindBytes || d.text == protocol.JSONStrings:
		return nil, c.misfit(d, t)
	case text[0]|0x20 != '{' || !bytes.ContainsAny(text, " \t\r\n,"):
		return text, true
	}
	room, ok := c.scratch(len(text))
	if ok {
		room = c.appendCompact(room, int(t.start), t.end())
	}
	return room, ok
}

func (c *converter) bytea(d *decoder, t token) ([]byte, bool) {
	text, _ := c.characters(t)
	room, ok := c.scratch(len(text))
	if !ok {
		return nil, false
	}
	decoded, err := types.DecodeBytea(room, asString(text))
	return decoded, err == nil || c.misfit(d, t)
}

// fixed converts to a type of fixed width, whose value is the first bytes of the result.
func (c *converter) fixed(d *decoder, t token) (bits types.Int128, ok bool) {
	switch text := c.bytes(t); text[0] {
	case '"':
		if text, ok = c.characters(t); ok {
			bits, ok = c.fromString(d.t, text)
		}
	case 't', 'f':
		bits.Lo, ok = uint64(kernel.Bit(text[0] == 't')), d.t.Kind == types.KindBool
	case '[', '{':
	default:
		bits, ok = c.fromNumber(&d.t, text)
	}
	return bits, ok || c.misfit(d, t)
}

func (c *converter) fromNumber(t *types.Type, text []byte) (types.Int128, bool) {
	switch t.Kind {
	case types.KindFloat64:
		if v, ok := parseDouble(text); ok {
			return types.Int128{Lo: math.Float64bits(v)}, true
		}
	case types.KindInt64:
		v, ok := parseScaled(text, 0)
		return v, ok && v.IsInt64()
	case types.KindInt16, types.KindInt32:
		v, ok := parseScaled(text, 0)
		above := int64(v.Lo) >> (8*t.Width() - 1)
		return v, ok && v.IsInt64() && (above == 0 || above == -1)
	case types.KindDecimal:
		if v, ok := parseScaled(text, int(t.Scale)); ok {
			return v, v.FitsDigits(int(t.Precision))
		}
	case types.KindFloat32, types.KindBool:
	default:
		return types.Int128{}, false
	}
	return c.cast(*t, text)
}

func (c *converter) fromString(t types.Type, text []byte) (types.Int128, bool) {
	if t.Kind != types.KindDate && t.Kind != types.KindTimestamp && t.Kind != types.KindTimestampTZ {
		return c.cast(t, text)
	}
	switch micros, kind := c.moments.parse(text); {
	case t.Kind == types.KindDate && kind == dates:
		return types.Int128From(micros / types.MicrosPerDay), true
	case t.Kind == types.KindTimestamp && kind&(dates|timestamps) != 0,
		t.Kind == types.KindTimestampTZ && (kind == zonedTimestamps || kind != otherStrings && c.options.Declared):
		return types.Int128From(micros), true
	case !c.moments.mayCast(text):
		return types.Int128{}, false
	}
	return c.cast(t, text)
}

// cast reads text as SQL does, which may round, and so is only for types that the user chose.
func (c *converter) cast(t types.Type, text []byte) (types.Int128, bool) {
	if !c.options.Declared {
		return types.Int128{}, false
	}
	v, err := types.Parse(t, asString(text))
	if t.Kind == types.KindFloat32 {
		v.Bits.Lo = uint64(math.Float32bits(float32(v.Float())))
	}
	return v.Bits, err == nil
}

// view converts to a type that is held as a view.
func (c *converter) view(d *decoder, t token) ([]byte, bool) {
	if d.children == nil {
		return c.flat(d, t)
	}
	c.store.expected = len(c.bytes(t))
	c.item(d, t)
	value, err := c.builder.Finish()
	return value, err == nil && !value.IsNull()
}

// item appends a value of any type to the builder.
func (c *converter) item(d *decoder, t token) {
	ok := !c.isNull(t)
	switch {
	case !ok:
	case d.children != nil:
		ok = c.container(d, t)
	case d.physical == types.PhysView:
		var text []byte
		if text, ok = c.flat(d, t); ok {
			c.builder.String(text)
		}
	default:
		if c.bits[0], ok = c.fixed(d, t); ok {
			c.builder.Fixed(d.physical, kernel.Bytes(c.bits[:]), 0)
		}
	}
	if !ok {
		c.builder.Null()
	}
}

func (c *converter) container(d *decoder, t token) bool {
	opener := byte('{')
	if d.t.Kind == types.KindList {
		opener = '['
	}
	if c.at(int(t.start)) != opener {
		return c.misfit(d, t)
	}
	c.builder.Open()
	if d.keys != nil {
		c.fields(d, int(t.start))
	} else {
		c.members(d, int(t.start), opener+2)
	}
	c.builder.End()
	return true
}

func (c *converter) fields(d *decoder, i int) {
	if c.object(i, d.keys, d.slots); d.keys.problem != 0 && !c.builder.Failed() {
		c.builder.Fail(c.keyError(d.keys, d.path()+"."))
	}
	for i, child := range d.children {
		c.item(child, d.slots[i])
	}
}

// members appends a list's elements, or a map's keys and values.
func (c *converter) members(d *decoder, i int, closer byte) {
	for i = c.space(i + 1); c.at(i) != closer && !c.builder.Failed(); i = c.comma(i, closer) {
		if closer == '}' {
			key := c.nextToken(i)
			if i = c.colon(key.end()); !c.fitsKey(d.children[0], key) {
				i = c.value(i, 0)
				continue
			}
			c.item(d.children[0], key)
		}
		value := c.nextToken(i)
		c.item(d.children[len(d.children)-1], value)
		i = value.end()
	}
}

// fitsKey reports whether a map's key has a value, since it may not be NULL.
func (c *converter) fitsKey(d *decoder, key token) (ok bool) {
	switch {
	case d.children != nil:
		return c.misfit(d, key)
	case d.physical != types.PhysView:
		_, ok = c.fixed(d, key)
	case d.t.Kind == types.KindBytes:
		_, ok = c.bytea(d, key)
	default:
		return true
	}
	return ok
}

func (c *converter) nextToken(i int) token {
	c.escaped = false
	end := c.value(i, 0)
	return c.token(i, end)
}
