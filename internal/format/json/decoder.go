package json

import (
	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

// A decoder is what one thread knows of a column, or of a part of a nested one.
type decoder struct {
	t        types.Type
	physical types.Physical
	text     protocol.JSONText
	// name is this part of the path that errors show.
	name     string
	parent   *decoder
	children []*decoder
	// A struct's fields wait in slots until they can be appended in order.
	keys  *keyTable
	slots []token
}

func newDecoder(b *frame.Bundle, t types.Type, how protocol.JSONField, options *protocol.JSON) *decoder {
	b.Charge(keyHeap)
	d := &decoder{t: t, physical: t.Physical(), text: how.Text, name: how.Key}
	if t.Kind == types.KindStruct {
		d.keys = newKeyTable(b, options)
	}
	for i, child := range t.Children() {
		part := protocol.JSONField{Key: child.Name}
		if how.Children != nil {
			part = how.Children[i]
		}
		c := newDecoder(b, child.Type, part, options)
		if d.children, c.parent = append(d.children, c), d; d.keys != nil {
			d.keys.add(b, part.Key, i)
			d.slots = append(d.slots, token{})
		}
	}
	return d
}

func newKeyTable(b *frame.Bundle, options *protocol.JSON) *keyTable {
	t := &keyTable{
		start: key{next: &noKey}, byName: map[string]*key{},
		refuseUnknown: !options.IgnoreErrors && !options.IgnoreUnknownKeys, refuseRepeats: !options.IgnoreErrors,
	}
	if b.Charge(keyHeap); options.Declared {
		t.byLowerName, t.spare = map[string]*key{}, maxLearnedKeys
		b.Charge(maxLearnedKeys * keyHeap)
	}
	return t
}

// path returns the way from a row to the decoder's values, as in a.b[].c, with * for a map's keys.
func (d *decoder) path() string {
	switch {
	case d.parent == nil:
		return d.name
	case d.parent.t.Kind == types.KindList:
		return d.parent.path() + "[]"
	case d.parent.t.Kind == types.KindMap:
		return d.parent.path() + ".*"
	}
	return d.parent.path() + "." + d.name
}
