package arrow

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
)

// maxDeltasAtOnce bounds the arrays that wait to be joined.
const maxDeltasAtOnce = 16

// dictionaries are those that the wanted columns of a file use, as they stand at its current message.
type dictionaries struct {
	file *file
	byID map[int64]*dictionary
}

type dictionary struct {
	field  *field
	values arrow.Array
	arenas []*arena
	// pending has the offsets of the messages that are not part of values yet. They are loaded once a batch needs them.
	pending []int64
	// storedBytes is what measure found the dictionary to take.
	storedBytes int64
}

func newDictionaries(f *file, wanted []bool) (*dictionaries, error) {
	d := &dictionaries{file: f, byID: map[int64]*dictionary{}}
	for i, field := range f.fields {
		if wanted[i] {
			if err := d.add(field); err != nil {
				return nil, err
			}
		}
	}
	return d, nil
}

func (d *dictionaries) add(f *field) error {
	if f.layout == indexes {
		if other := d.byID[f.dictionary]; other != nil && !arrow.TypeEqual(other.field.loaded, f.values.loaded) {
			return corrupt("dictionary %d has two types", f.dictionary)
		}
		d.byID[f.dictionary] = &dictionary{field: f.values}
	}
	for _, child := range f.children {
		if err := d.add(child); err != nil {
			return err
		}
	}
	return nil
}

// note takes in a dictionary message that was passed.
func (d *dictionaries) note(m message) error {
	dict := d.byID[m.header.int64(dictionaryID)]
	if dict == nil {
		return nil
	}
	if m.header.byte(dictionaryIsDelta) == 0 {
		if d.file.footer != nil && (dict.values != nil || len(dict.pending) > 0) {
			return corrupt("it replaces a dictionary, which only a stream may")
		}
		dict.clear()
	}
	dict.pending = append(dict.pending, m.offset)
	return nil
}

// measure takes in a dictionary message in place of note, and returns the most memory that all of them now take.
func (d *dictionaries) measure(m message) (total int64, err error) {
	if dict := d.byID[m.header.int64(dictionaryID)]; dict != nil {
		b, err := dict.batch(d.file, m)
		if err != nil {
			return 0, err
		}
		if m.header.byte(dictionaryIsDelta) == 0 {
			dict.storedBytes = 0
		}
		all, _, largestPacked := b.sizes()
		dict.storedBytes += all + largestPacked
		if m.header.byte(dictionaryIsDelta) != 0 || dict.field.layout == views {
			dict.storedBytes += all // they are copied
		}
	}
	for _, dict := range d.byID {
		total += dict.storedBytes + 4*windowBytes
	}
	return total, nil
}

func (dict *dictionary) batch(f *file, m message) (*batch, error) {
	return f.readBatch(m, m.header.child(dictionaryData), []*field{dict.field}, []bool{true})
}

// update loads the pending messages, which overwrites the file's current one.
func (d *dictionaries) update(codec *decompressor) error {
	for _, dict := range d.byID {
		for len(dict.pending) > 0 {
			if err := dict.extend(d.file, codec, min(len(dict.pending), maxDeltasAtOnce)); err != nil {
				return err
			}
		}
	}
	return nil
}

// extend adds the first n pending messages to the values.
func (dict *dictionary) extend(f *file, codec *decompressor, n int) (err error) {
	newArena := func() *arena {
		dict.arenas = append(dict.arenas, &arena{memory: f.memory})
		return dict.arenas[len(dict.arenas)-1]
	}
	var parts []arrow.Array
	if dict.values != nil {
		parts = append(parts, dict.values)
	}
	l := loader{file: f, arena: newArena()}
	for _, offset := range dict.pending[:n] {
		m, err := f.messageAt(offset)
		if err != nil {
			return err
		}
		b, err := dict.batch(f, m)
		if err != nil {
			return err
		}
		if err := codec.unpack(f, b, newArena()); err != nil {
			return err
		}
		data, err := l.load(b.columns[0], 0, b.rows)
		if err != nil {
			return err
		}
		parts = append(parts, array.MakeFromData(data))
	}
	if len(parts) > 1 {
		joined := newArena()
		if parts[0], err = array.Concatenate(parts, joined); err != nil {
			return err
		}
		for _, a := range dict.arenas[:len(dict.arenas)-1] {
			a.free()
		}
		dict.arenas = []*arena{joined}
	}
	dict.values, dict.pending = parts[0], dict.pending[n:]
	return context.Cause(f.memory.ctx)
}

// values returns a field's dictionary. A stream need not send one for a column of NULLs.
func (d *dictionaries) values(f *field) *array.Data {
	values := d.byID[f.dictionary].values
	if values == nil {
		values = array.MakeArrayOfNull(arrowmemory.DefaultAllocator, f.values.loaded, 0)
	}
	return values.Data().(*array.Data)
}

func (dict *dictionary) clear() {
	for _, a := range dict.arenas {
		a.free()
	}
	dict.values, dict.arenas, dict.pending = nil, nil, nil
}

func (d *dictionaries) clear() {
	for _, dict := range d.byID {
		dict.clear()
	}
}
