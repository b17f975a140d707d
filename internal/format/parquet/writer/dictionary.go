package writer

import (
	"encoding/binary"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
)

const (
	maxEntries = 1 << 15
	// A dictionary is given up early if its first trialValues values are nearly all different.
	trialValues = 8 << 10
	// maxProbes gives it up if values collide so much that building it would take quadratic time.
	maxProbes = 256

	slotBytes       = 2 * 2 * maxEntries
	entryBytes      = viewBytes * maxEntries
	dictionaryBytes = slotBytes + entryBytes + pageBytes

	golden = 0x9E3779B97F4A7C15
)

// prefixMasks[n] keeps the first n bytes of a view.
var prefixMasks = func() (masks [viewBytes + 1]frame.View) {
	for n := range masks {
		kernel.Fill(kernel.Bytes(masks[n:])[:n], 0xff)
	}
	return masks
}()

// A dictionary numbers the distinct values of one chunk at a time.
type dictionary struct {
	// slots is an open-addressing table of codes plus one, indexed by a hash's top bits.
	slots []uint16
	shift uint
	// size entries, at most limit, lie in plain as they will in the page. Strings have a view in entries too.
	size, limit int
	plain       []byte
	entries     []frame.View
	// codes has one for each value so far.
	codes []int32
}

func newDictionary(buffer []byte) dictionary {
	return dictionary{
		slots:   kernel.As[uint16](buffer[:slotBytes]),
		entries: kernel.As[frame.View](buffer[slotBytes:][:entryBytes]),
		plain:   buffer[dictionaryBytes-pageBytes : dictionaryBytes : dictionaryBytes],
	}
}

func (d *dictionary) bitWidth() int { return max(1, bits.Len(uint(d.size-1))) }

// build codes count values of the given width, 0 for strings, into room. It reports whether that saves enough space.
func (d *dictionary) build(values [][]byte, room []int32, count, width int) bool {
	if d.limit = min(maxEntries, count/2); d.limit == 0 || width == 1 {
		return false
	}
	slotBits := min(16, bits.Len(uint(4*d.limit)))
	d.slots, d.shift = d.slots[:1<<slotBits], uint(64-slotBits)
	clear(d.slots)
	d.size, d.plain, d.codes = 0, d.plain[:0], room[:0]
	plainBytes := 0
	for _, part := range values {
		var fits bool
		switch width {
		case 4:
			fits = addWords(d, kernel.As[uint32](part))
		case 8:
			fits = addWords(d, kernel.As[uint64](part))
		default:
			fits = d.addStrings(part, width)
		}
		if !fits || len(d.codes) >= trialValues && d.size > len(d.codes)*7/8 {
			return false
		}
		plainBytes += len(part)
	}
	return len(d.plain)+count*d.bitWidth()/8 < plainBytes*3/4
}

func addWords[T uint32 | uint64](d *dictionary, words []T) bool {
	entries, slots, shift := kernel.As[T](d.plain[:cap(d.plain)]), d.slots, d.shift&63
	codes := d.codes[len(d.codes):][:len(words)]
	for i, word := range words {
		home := (uint64(word) ^ uint64(word)>>32) * golden >> shift
		for slot := home; ; slot++ {
			at := kernel.At(slots, slot&uint64(len(slots)-1))
			if *at == 0 && d.size < d.limit {
				entries[d.size] = word
				d.size++
				*at = uint16(d.size)
			}
			if code := int32(*at) - 1; code >= 0 && *kernel.At(entries, code) == word {
				codes[i] = code
				break
			}
			if *at == 0 || slot-home > maxProbes {
				return false
			}
		}
	}
	d.plain, d.codes = kernel.Bytes(entries)[:len(kernel.Bytes(entries[:d.size]))], d.codes[:len(d.codes)+len(words)]
	return true
}

// addStrings codes PLAIN strings, or values of a fixed width that is no word's.
func (d *dictionary) addStrings(rest []byte, width int) bool {
	codes := d.codes
	for len(rest) > 0 {
		skip, end := 0, width
		if width == 0 {
			skip, end = lengthBytes, lengthBytes+int(binary.LittleEndian.Uint32(rest))
		}
		var view frame.View
		if width == 0 && end <= viewBytes && len(rest) >= viewBytes {
			// A short string's PLAIN form starts its view. Masks spare a branch on the length, which is hard to predict.
			mask := &prefixMasks[end]
			view = frame.View{Head: binary.LittleEndian.Uint64(rest) & mask.Head, Tail: binary.LittleEndian.Uint64(rest[8:]) & mask.Tail}
		} else {
			view = frame.MakeView(rest[skip:end])
		}
		hash := view.Head ^ bits.RotateLeft64(view.Tail*golden, 32)
		if end-skip > frame.MaxInline {
			hash = xxh3.Hash(rest[skip:end])
		}
		home := (hash ^ hash>>32) * golden >> (d.shift & 63)
		for slot := home; ; slot++ {
			at := kernel.At(d.slots, slot&uint64(len(d.slots)-1))
			if *at == 0 && d.size < d.limit && len(d.plain)+end <= cap(d.plain) {
				d.entries[d.size], d.plain = view, append(d.plain, rest[:end]...)
				d.size++
				*at = uint16(d.size)
			}
			if code := int32(*at) - 1; code >= 0 && (*kernel.At(d.entries, code) == view || kernel.At(d.entries, code).Equal(&view)) {
				codes = append(codes, code)
				break
			}
			if *at == 0 || slot-home > maxProbes {
				return false
			}
		}
		rest = rest[end:]
	}
	d.codes = codes
	return true
}
