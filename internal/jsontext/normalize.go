package jsontext

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/weirdb/weir/internal/kernel"
)

// maxExponent bounds a number that is written out in full.
const maxExponent = 16383

// ErrExponent is the error for a number whose exponent is past the bound.
var ErrExponent = fmt.Errorf("a number in jsonb may have an exponent of at most %d", maxExponent)

// A Normalizer writes values as PostgreSQL prints jsonb: each key once, with its last value, in order of length and then
// of bytes; one space after a comma or a colon; numbers without exponents; and only the escapes that are needed.
type Normalizer struct {
	// Alloc, if set, returns n bytes that last until Write returns. It is for objects with many keys.
	Alloc func(n int) ([]byte, error)
	// Proceed, if set, hears of each array or object, with its size. An error ends the Write.
	Proceed func(bytes int) error
	// Indent puts each item on a line of its own.
	Indent bool

	out     *kernel.Writer
	members []member // of the objects that are open
	few     [64]member
}

// A member is where a key, and its value, lie in their object.
type member struct{ key, keyEnd, value, valueEnd int32 }

// Write writes v to w.
func (n *Normalizer) Write(w *kernel.Writer, v Value) error {
	n.out, n.members = w, n.few[:0]
	return n.value(v, 0)
}

func (n *Normalizer) value(v Value, depth int) error {
	kind := v.Kind()
	if kind >= Array && depth == MaxDepth {
		return ErrTooDeep
	}
	if kind >= Array && n.Proceed != nil {
		if err := n.Proceed(len(v)); err != nil {
			return err
		}
	}
	switch kind {
	case Object:
		return n.object(v, depth)
	case Array:
		return n.array(v, depth)
	case Number:
		return writeNumber(n.out, v)
	case String:
		n.text(v)
	default:
		n.out.Put(v)
	}
	return nil
}

func (n *Normalizer) text(v Value) {
	n.out.PutByte('"')
	v.decode(n.out, escape)
	n.out.PutByte('"')
}

// space comes before an item, or before the closing bracket.
func (n *Normalizer) space(afterItem bool, depth int) {
	if afterItem {
		n.out.PutByte(',')
	}
	if n.Indent {
		n.out.PutByte('\n')
		n.out.Repeat(' ', 4*depth)
	} else if afterItem {
		n.out.PutByte(' ')
	}
}

func (n *Normalizer) array(v Value, depth int) error {
	n.out.PutByte('[')
	for items, later := v.Items(), false; items.More(); later = true {
		n.space(later, depth+1)
		if err := n.value(items.Next(), depth+1); err != nil {
			return err
		}
	}
	n.space(false, depth)
	n.out.PutByte(']')
	return nil
}

func (n *Normalizer) object(v Value, depth int) error {
	first := len(n.members)
	if err := n.list(v); err != nil {
		return err
	}
	members := n.members[first:]
	order := func(a, b member) int { return compareKeys(v[a.key:a.keyEnd], v[b.key:b.keyEnd]) }
	slices.SortFunc(members, func(a, b member) int { return cmp.Or(order(a, b), int(b.key-a.key)) })
	n.out.PutByte('{')
	for i, m := range members {
		if i > 0 && order(members[i-1], m) == 0 {
			continue
		}
		n.space(i > 0, depth+1)
		n.text(v[m.key:m.keyEnd])
		n.out.PutString(": ")
		if err := n.value(v[m.value:m.valueEnd], depth+1); err != nil {
			return err
		}
	}
	n.space(false, depth)
	n.out.PutByte('}')
	n.members = n.members[:first]
	return nil
}

// list appends an object's members.
func (n *Normalizer) list(v Value) error {
	const memberBytes = 16
	for items := v.Items(); items.More(); {
		if len(n.members) == cap(n.members) && n.Alloc != nil {
			room, err := n.Alloc((2*len(n.members) + items.Count()/2) * memberBytes)
			if err != nil {
				return err
			}
			n.members = append(kernel.As[member](room)[:0], n.members...)
		}
		key := int32(len(v) - 1 - len(items))
		keyEnd := key + int32(len(items.Next()))
		value := int32(len(v) - 1 - len(items))
		n.members = append(n.members, member{key, keyEnd, value, value + int32(len(items.Next()))})
	}
	return nil
}

// writeNumber keeps the digits that were written, and moves the point in place of an exponent.
func writeNumber(w *kernel.Writer, number []byte) error {
	exponent := 0
	if at := bytes.IndexAny(number, "eE"); at >= 0 {
		var err error
		if exponent, err = strconv.Atoi(string(number[at+1:])); err != nil || max(exponent, -exponent) > maxExponent {
			return ErrExponent
		}
		number = number[:at]
	}
	if number[0] == '-' {
		if number = number[1:]; len(bytes.Trim(number, "0.")) > 0 {
			w.PutByte('-')
		}
	}
	if exponent == 0 {
		w.Put(number)
		return nil
	}
	whole, fraction, _ := bytes.Cut(number, []byte("."))
	point, started := len(whole)+exponent, false
	if point <= 0 {
		w.PutString("0.")
		w.Repeat('0', -point)
	}
	digits := len(whole) + len(fraction)
	for i := range digits {
		var digit byte
		if i < len(whole) {
			digit = whole[i]
		} else {
			digit = fraction[i-len(whole)]
		}
		if i == point && i > 0 {
			w.PutByte('.')
		}
		if started = started || digit != '0' || i >= point-1; started {
			w.PutByte(digit)
		}
	}
	if started {
		w.Repeat('0', max(point-digits, 0))
	} else {
		w.PutByte('0')
	}
	return nil
}
