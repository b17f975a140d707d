package pgwire

import (
	"bytes"
	"encoding/binary"

	"github.com/weirdb/weir/internal/nested"
	"github.com/weirdb/weir/internal/sql"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/syscatalog"
	"github.com/weirdb/weir/internal/types"
)

// maxDimensions is PostgreSQL's.
const maxDimensions = 6

// An arrayWalk visits the parts of an array in order.
type arrayWalk struct {
	// elem gets nil for NULL, and the elements' type if the array states it.
	elem       func(oid syscatalog.OID, data []byte) error
	open, shut func()
}

func isArrayText(data []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(data), openBrace) }

// array reads an array as a list, of lists if it has several dimensions. With fit, numerics keep their own digits.
func (d decoder) array(t types.Type, fit, isBinary bool, data []byte) (list sql.Param, err error) {
	walk := arrayWalk.text
	if isBinary {
		walk = arrayWalk.binary
	}
	wanted, _ := syscatalog.TypeOf(t)
	if fit && t.Kind == types.KindDecimal {
		t = types.Decimal(1, 0)
		if _, err := walk(arrayWalk{open: func() {}, shut: func() {}, elem: func(_ syscatalog.OID, data []byte) (err error) {
			if data != nil {
				t, err = fitDigits(t, isBinary, data)
			}
			return err
		}}, data); err != nil {
			return list, err
		}
	}
	var encoded []byte
	if len(data) > readBytes {
		size := listBytes(t, walk, data)
		if err := d.lists.Grow(d.ctx, 2*int64(size)); err != nil { // it is copied into a string
			return list, err
		}
		encoded = make([]byte, 0, size)
	}
	dimensions, err := walk(arrayWalk{
		open: func() { encoded = nested.AppendOpen(encoded) },
		shut: func() { encoded = nested.AppendEnd(encoded) },
		elem: func(oid syscatalog.OID, data []byte) (err error) {
			value := types.Null
			if sent, _ := syscatalog.TypeByOID(oid); oid != 0 && sent.Held.Settled().Kind != wanted.Held.Kind {
				return sqlerr.New(sqlerr.TypeMismatch, "the array's elements have the type with OID %d, not %s", oid, wanted.Display)
			} else if data != nil {
				value, err = d.value(oid, t, isBinary, data)
			}
			if err == nil {
				encoded = nested.AppendValue(encoded, t, value)
			}
			return err
		},
	}, data)
	list = sql.Param{Value: types.TextValue(string(encoded)), Type: t}
	for range dimensions {
		list.Type = types.List(list.Type)
	}
	return list, err
}

// listBytes returns about what an array takes as a list.
func listBytes(t types.Type, walk func(arrayWalk, []byte) (int, error), data []byte) (size int) {
	const stringMarks = 3
	mark := func() { size++ }
	_, _ = walk(arrayWalk{open: mark, shut: mark, elem: func(_ syscatalog.OID, data []byte) error { // reading it finds any fault
		if t.Physical() == types.PhysView {
			size += len(data) + stringMarks
		} else {
			size += 1 + t.Width()
		}
		return nil
	}}, data)
	return size
}

// cutInt32 takes a number off the front of data, which it makes nil if there is none.
func cutInt32(data *[]byte) int {
	if len(*data) < lengthBytes {
		*data = nil
		return 0
	}
	n := int32(binary.BigEndian.Uint32(*data))
	*data = (*data)[lengthBytes:]
	return int(n)
}

func (w arrayWalk) binary(data []byte) (dimensions int, err error) {
	dimensions, _, oid := cutInt32(&data), cutInt32(&data), cutInt32(&data)
	if dimensions < 0 || dimensions > maxDimensions {
		return 0, errBadBinary("array")
	}
	lengths := make([]int, max(dimensions, 1))
	for i := range dimensions {
		lengths[i], _ = cutInt32(&data), cutInt32(&data)
		if lengths[i] < 0 || lengths[i] == 0 && i > 0 { // which would make many lists of few bytes
			return 0, errBadBinary("array")
		}
	}
	var visit func(lengths []int) error
	visit = func(lengths []int) (err error) {
		if len(lengths) > 0 {
			w.open()
			for i := 0; i < lengths[0] && err == nil; i++ {
				err = visit(lengths[1:])
			}
			w.shut()
			return err
		}
		size := cutInt32(&data)
		if data == nil || size < -1 || size > len(data) {
			return errBadBinary("array")
		} else if size == -1 {
			return w.elem(syscatalog.OID(oid), nil)
		}
		value := data[:size]
		data = data[size:]
		return w.elem(syscatalog.OID(oid), value)
	}
	if err = visit(lengths); err == nil && (data == nil || len(data) > 0) {
		err = errBadBinary("array")
	}
	return len(lengths), err
}

const arraySpace = " \t\n\r\v\f"

func (w arrayWalk) text(whole []byte) (dimensions int, err error) {
	malformed := func() (int, error) { return 0, sqlerr.New(sqlerr.BadText, "malformed array literal: %.80q", whole) }
	data, depth, deepest := whole, 0, 0
	for last := byte(','); ; { // the last mark, or 'e' after an element
		if data = bytes.TrimLeft(data, arraySpace); len(data) == 0 || depth == 0 && last == '}' {
			break
		}
		switch c, mayStart := data[0], last == ',' || last == '{'; {
		case c == '{' && mayStart && depth < maxDimensions:
			w.open()
			depth, deepest, last, data = depth+1, max(deepest, depth+1), c, data[1:]
		case c == '}' && last != ',':
			w.shut()
			depth, last, data = depth-1, c, data[1:]
		case c == ',' && !mayStart:
			last, data = c, data[1:]
		case !mayStart || depth == 0 || dimensions != 0 && dimensions != depth:
			return malformed()
		default:
			var value []byte
			var ok bool
			if value, data, ok = cutElement(data); !ok {
				return malformed()
			} else if err := w.elem(0, value); err != nil {
				return 0, err
			}
			dimensions, last = depth, 'e'
		}
	}
	if depth != 0 || len(data) > 0 || dimensions != 0 && dimensions != deepest {
		return malformed()
	}
	return deepest, nil
}

// cutElement returns the element that data starts with, or nil for NULL.
func cutElement(data []byte) (value, rest []byte, ok bool) {
	quoted, escaped := data[0] == '"', 0
	if value = []byte{}; quoted {
		data = data[1:]
	}
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '\\' && i+1 < len(data):
			i++
			value, escaped = append(value, data[i]), len(value)+1
		case quoted && c == '"':
			return value, data[i+1:], true
		case !quoted && (c == '"' || c == '{'):
			return nil, nil, false
		case !quoted && (c == ',' || c == '}'):
			value = value[:max(escaped, len(bytes.TrimRight(value, arraySpace)))]
			if escaped == 0 && bytes.EqualFold(value, nullText) {
				return nil, data[i:], true
			}
			return value, data[i:], len(value) > 0
		default:
			value = append(value, c)
		}
	}
	return nil, nil, false
}
