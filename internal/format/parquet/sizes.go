package parquet

import (
	"context"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/storage"
)

// sizes bound the pages of a chunk.
type sizes struct {
	// compressed and uncompressed are those of the largest page; pages is as in a need.
	compressed, uncompressed, pages int64
	encodings                       encodingSet
	// streamed says that there are pages besides, too large to be held.
	streamed bool
}

func (c *column) guessSizes(k *chunk) sizes {
	s := sizes{compressed: k.compressed, uncompressed: k.uncompressed, pages: padded(k.uncompressed + 1), encodings: k.encodings}
	if k.encodings.hasDictionary() {
		s.pages += padded(1) + c.dictionaryBytes(min(k.values, k.uncompressed/int64(c.leastBytes())))
	}
	return s
}

// leastBytes returns the least that a value takes in a dictionary page.
func (c *column) leastBytes() int {
	if c.stride == 0 {
		return 4
	}
	return c.stride
}

// measureSizes reads page headers. In a remote file each costs a request, so the first few stand for
// the others, and the buffers borrow if one of those is larger.
func (f *File) measureSizes(ctx context.Context, c *column, k *chunk, headers *thrift, heldBytes int) (s sizes, _ error) {
	const sampledPages, usualPage = 3, 5 << 18
	var dictionary, data int64
	walk, isRemote := f.pages(k, headers), storage.IsURL(f.entry.key.Path)
	for values, seen := k.values, 0; values > 0 && ctx.Err() == nil; seen++ {
		if isRemote && seen == sampledPages {
			likely := min(k.uncompressed, max(s.uncompressed/4*5, usualPage))
			data, s.compressed, s.encodings = padded(likely), min(k.compressed, likely), k.encodings
			break
		}
		h, err := walk.next()
		if err != nil {
			return s, err
		}
		size, compressed := int64(h.uncompressed), int64(h.compressed)
		if c.streams(&h, k.codec, heldBytes) {
			s.streamed, size, compressed = true, streamHeadBytes, 0
		}
		s.compressed, s.uncompressed = max(s.compressed, compressed), max(s.uncompressed, size)
		if h.kind == dictionaryPage {
			dictionary = padded(size+1) + c.dictionaryBytes(min(int64(h.values), 8*size))
		} else if h.isData() {
			values -= int64(h.values)
			data = max(data, padded(size+1))
			s.encodings |= 1 << h.encoding
		}
	}
	s.pages = dictionary + data
	return s, nil
}

// dictionaryBytes returns what n dictionary values take beside their page.
func (c *column) dictionaryBytes(n int64) int64 {
	switch {
	case c.isAsIs():
		return 0
	case c.conversion == fromUUID:
		return padded(n * int64(c.typ.Width()+uuidTextBytes))
	default:
		return padded(n * int64(c.typ.Width()))
	}
}

func (c *column) need(s sizes, values int64) need {
	// Shared prefixes are not in any header: allow for this much of them in each value.
	const usualPrefix = 64
	n, batch := need{pages: s.pages, pinned: s.streamed}, min(values, frame.MaxRows)
	switch {
	case s.encodings.has(encDeltaBytes) && c.stride == 0:
		n.built = padded(s.uncompressed + batch*usualPrefix)
	case s.encodings.has(encDeltaBytes) || s.encodings.has(encStreamSplit):
		n.built = padded((batch + 1) * int64(c.stride))
	}
	if s.streamed {
		n.built = max(n.built, padded(streamWindowBytes))
	}
	if c.conversion == fromUUID {
		n.text = padded(batch * uuidTextBytes)
	}
	return n
}
