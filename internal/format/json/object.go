package json

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weirdb/weir/frame"
)

const (
	// maxKeyBytes is the longest key that can name a column or a field.
	maxKeyBytes = 4 << 10
	// A table of declared keys learns so many short keys that it was not given, to predict them too.
	maxLearnedKeys, maxLearnedBytes = 128, 64
	// keyHeap covers a key and its entries in a table.
	keyHeap = 256

	unwanted, unknown = -1, -2
)

// A token is where a value lies in the text. The zero token is a value that is absent.
type token struct{ start, sizeAndFlags uint32 }

const (
	hasEscapes = 1 << 31
	// otherCase marks the value of a key that matched only when case was ignored.
	otherCase    = 1 << 30
	maxTokenSize = otherCase - 1
)

func (t token) end() int { return int(t.start + t.sizeAndFlags&maxTokenSize) }

func (s *scanner) token(start, end int) token {
	if s.escaped {
		return token{uint32(start), uint32(end-start) | hasEscapes}
	}
	return token{uint32(start), uint32(end - start)}
}

func (s *scanner) bytes(t token) []byte { return s.text[t.start:t.end()] }

// A key is one that a kind of object is known to have.
type key struct {
	// words are the first 16 bytes of quoted, and masks says which of those there are.
	words, masks [2]uint64
	quoted       string
	// slot is the place of its value's token, or unwanted, or unknown.
	slot  int
	flags uint32
	// next is the key that followed it last time.
	next *key
}

// noKey matches no text.
var noKey = key{words: [2]uint64{1}}

func newKey(name string, slot int) *key {
	k := &key{quoted: `"` + name + `"`, slot: slot, next: &noKey}
	var head, mask [16]byte
	copy(mask[:], bytes.Repeat([]byte{0xff}, copy(head[:], k.quoted)))
	for i := range k.words {
		k.words[i], k.masks[i] = binary.LittleEndian.Uint64(head[8*i:]), binary.LittleEndian.Uint64(mask[8*i:])
	}
	if strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' }) || !utf8.ValidString(name) {
		k.words, k.masks = noKey.words, noKey.masks // it is not written as it is
	}
	return k
}

// A keyTable finds the slots for the keys of one kind of object. It belongs to one thread.
type keyTable struct {
	start  key
	byName map[string]*key
	// byLowerName is set if case may differ.
	byLowerName map[string]*key
	// spare is how many more keys it may learn.
	spare int
	// refuseUnknown and refuseRepeats say which keys are a problem. Of repeats that are not, the last counts.
	refuseUnknown, refuseRepeats bool

	// problem is the offset of the first such key in the last object, or 0.
	problem  int
	repeated bool
}

func (t *keyTable) add(b *frame.Bundle, name string, slot int) {
	k := newKey(name, slot)
	b.Charge(2 * int64(keyHeap+len(name)))
	if t.byName[name] = k; t.byLowerName != nil {
		t.byLowerName[strings.ToLower(name)], t.spare = k, t.spare+1 // for another spelling
	}
}

// unknownKey stands for any key that a table has no room to learn. All threads share it, so it never changes.
var unknownKey = key{slot: unknown, next: &noKey}

// find looks up a key that was not predicted, and learns that it follows previous.
func (t *keyTable) find(body []byte, escaped bool, previous *key) *key {
	var room [2 * maxLearnedBytes]byte
	if len(body) > 6*maxKeyBytes {
		return &unknownKey
	}
	if escaped {
		body = appendUnescaped(room[:0], body)
	}
	k := t.byName[string(body)]
	if k == nil {
		k = t.learn(body)
	}
	if previous != &unknownKey && k != &unknownKey {
		previous.next = k
	}
	return k
}

func (t *keyTable) learn(name []byte) *key {
	var room [2 * maxLearnedBytes]byte
	lower := room[:0]
	for rest := name; t.byLowerName != nil && len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		lower, rest = utf8.AppendRune(lower, unicode.ToLower(r)), rest[size:]
	}
	like := t.byLowerName[string(lower)]
	remember := t.spare > 0 && (like != nil || len(name) <= maxLearnedBytes)
	if like == nil && !remember {
		return &unknownKey
	}
	k := newKey(string(name), unknown)
	if like != nil {
		k.slot, k.flags = like.slot, otherCase
	}
	if remember {
		t.byName[string(name)], t.spare = k, t.spare-1
	}
	return k
}

func (t *keyTable) note(at int, repeated bool) {
	if t.problem == 0 && (repeated && t.refuseRepeats || !repeated && t.refuseUnknown) {
		t.problem, t.repeated = at, repeated
	}
}

// object checks an object, and notes the tokens of the wanted keys' values in slots.
func (s *scanner) object(i int, table *keyTable, slots []token) int {
	clear(slots)
	table.problem = 0
	k := &table.start
	for i = s.space(i + 1); s.at(i) != '}'; {
		keyAt, next := i, k.next
		if (s.word(i)&next.masks[0]^next.words[0])|(s.word(i+8)&next.masks[1]^next.words[1]) == 0 && (len(next.quoted) <= 16 || s.hasPrefix(i, next.quoted)) {
			k, i = next, i+len(next.quoted)
		} else {
			s.escaped = false
			if i = s.key(i); i < 0 {
				return failed
			}
			k = table.find(s.text[keyAt+1:i-1], s.escaped, k)
		}
		if s.at(i) == ':' {
			i = s.space(i + 1)
		} else if i = s.colon(i); i < 0 {
			return failed
		}
		start := i
		s.escaped = false
		if i = s.value(i, 1); i < 0 {
			return failed
		}
		if k.slot >= 0 {
			value := s.token(start, i)
			if value.sizeAndFlags |= k.flags; slots[k.slot] != (token{}) {
				value = s.choose(table, keyAt, slots[k.slot], value)
			}
			slots[k.slot] = value
		} else if k.slot == unknown {
			table.note(keyAt, false)
		}
		if s.at(i) == ',' {
			i = s.space(i + 1)
		} else if i = s.comma(i, '}'); i < 0 {
			return failed
		}
	}
	return i + 1
}

func (s *scanner) hasPrefix(i int, prefix string) bool {
	return len(s.text)-i >= len(prefix) && string(s.text[i:i+len(prefix)]) == prefix
}

// choose settles two values for one slot. A key that is spelled exactly makes one in another case unknown.
func (s *scanner) choose(table *keyTable, keyAt int, first, second token) token {
	if bytes.Equal(s.bytes(first), s.bytes(second)) {
		return first
	}
	sameCase := first.sizeAndFlags&otherCase == second.sizeAndFlags&otherCase
	if sameCase || table.refuseUnknown {
		table.note(keyAt, true)
	}
	if !sameCase && second.sizeAndFlags&otherCase != 0 {
		return first
	}
	return second
}
