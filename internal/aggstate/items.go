package aggstate

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// An Item is one row's part of a result, and says where it belongs.
//
//	three lengths, as uvarints | Key | Lead | Value
//
// Items are ordered by the bytes of their keys, none of which is a prefix of another.
// Lead is a separator, which the first item of a result leaves out.
type Item struct{ Key, Lead, Value []byte }

func uvarintSize(n int) int { return (bits.Len(uint(n|1)) + 6) / 7 }

// Size returns how many bytes Append appends.
func (it *Item) Size() int {
	k, l, v := len(it.Key), len(it.Lead), len(it.Value)
	if k|l|v < 0x80 {
		return 3 + k + l + v
	}
	return uvarintSize(k) + uvarintSize(l) + uvarintSize(v) + k + l + v
}

// Append appends the item's encoding.
func (it *Item) Append(dst []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(it.Key)))
	dst = binary.AppendUvarint(dst, uint64(len(it.Lead)))
	dst = binary.AppendUvarint(dst, uint64(len(it.Value)))
	return append(append(append(dst, it.Key...), it.Lead...), it.Value...)
}

// An Encoded item is its bytes, and where its parts begin in them.
type Encoded struct {
	Bytes            []byte
	key, lead, value int
}

// Read points e at the first item of data, and returns its size. If that is more than data has, e is
// unusable and the size only a lower bound.
func (e *Encoded) Read(data []byte) (size int) {
	var lengths [3]int
	if len(data) >= len(lengths) && data[0]|data[1]|data[2] < 0x80 {
		lengths, size = [3]int{int(data[0]), int(data[1]), int(data[2])}, len(lengths)
	} else {
		for i := range lengths {
			length, n := binary.Uvarint(data[size:])
			if n <= 0 {
				return len(data) + 1
			}
			lengths[i], size = int(length), size+n
		}
	}
	e.key, e.lead, e.value = size, size+lengths[0], size+lengths[0]+lengths[1]
	if size = e.value + lengths[2]; size <= len(data) {
		e.Bytes = data[:size]
	}
	return size
}

// Key returns the item's key.
func (e *Encoded) Key() []byte { return e.Bytes[e.key:e.lead] }

// A Survey is what one pass over items has shown. The zero value has seen none.
type Survey struct {
	Count int
	// Longest is the size of the largest item.
	Longest int
	// Unsorted says that the items may be out of order.
	Unsorted bool

	// bytes adds up leads and values; lead is the length of the shortest lead.
	bytes, lead int
}

// Bytes returns the size of all leads and values.
func (s *Survey) Bytes() int { return s.bytes }

// Add looks at the whole items at the start of data, and returns their size. Order is checked
// within data only, so the keys of several calls count as unsorted.
func (s *Survey) Add(data []byte) (size int) {
	var e Encoded
	var previous []byte
	for size < len(data) {
		n := e.Read(data[size:])
		if size+n > len(data) {
			break
		}
		if lead := e.value - e.lead; s.Count == 0 {
			s.lead = lead
		} else {
			s.lead = min(s.lead, lead)
		}
		if key := e.Key(); len(key) > 0 && !s.Unsorted {
			s.Unsorted, previous = size == 0 && s.Count > 0 || bytes.Compare(previous, key) > 0, key
		}
		s.Count, s.bytes, s.Longest, size = s.Count+1, s.bytes+n-e.lead, max(s.Longest, n), size+n
	}
	return size
}
