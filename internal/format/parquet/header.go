package parquet

import "math"

// The kinds of page.
const (
	dataPageV1     = 0
	dictionaryPage = 2
	dataPageV2     = 3
)

type encoding int

const (
	encPlain           encoding = 0
	encPlainDictionary encoding = 2
	encRLE             encoding = 3
	encBitPacked       encoding = 4
	encDelta           encoding = 5
	encDeltaLength     encoding = 6
	encDeltaBytes      encoding = 7
	encDictionary      encoding = 8
	encStreamSplit     encoding = 9
)

// An encodingSet has a bit for each encoding.
type encodingSet uint16

func (s encodingSet) has(e encoding) bool { return s>>e&1 != 0 }
func (s encodingSet) hasDictionary() bool { return s.has(encDictionary) || s.has(encPlainDictionary) }

// A header describes a page.
type header struct {
	kind int
	// body is the offset in the file of the bytes that follow the header.
	body                     int64
	compressed, uncompressed int
	// values counts NULLs too.
	values                                      int
	encoding, levelEncoding, repetitionEncoding encoding
	// In a v2 page the levels come first and are never compressed; raw says that the values are not either.
	repetitionBytes, levelBytes int
	raw                         bool
	hasChecksum                 bool
	checksum                    uint32
}

func newHeaderReader() *thrift { return &thrift{window: make([]byte, 512)} }

// A pageWalk reads the headers of a chunk's pages in turn.
type pageWalk struct {
	reader      *thrift
	file        *File
	offset, end int64
	// largest is what a page can plausibly hold.
	largest int64
}

func (f *File) pages(k *chunk, reader *thrift) *pageWalk {
	// Some writers leave the dictionary's header out of the chunk's size, or get its uncompressed size wrong.
	const forgottenHeader, alwaysPlausible = 100, 8 << 20
	return &pageWalk{
		reader: reader, file: f, offset: k.start, end: min(k.start+k.compressed+forgottenHeader, f.dataEnd),
		largest: max(k.uncompressed, k.compressed, alwaysPlausible),
	}
}

func (w *pageWalk) next() (h header, err error) {
	t := w.reader
	t.open(w.file.source, w.offset, w.end)
	h.kind = -1
	for f := (field{}); t.next(&f); {
		switch f.id {
		case 1:
			h.kind = t.natural(f)
		case 2:
			h.uncompressed = t.natural(f)
		case 3:
			h.compressed = t.natural(f)
		case 4:
			h.hasChecksum, h.checksum = true, uint32(t.int(f))
		case 5, 7:
			h.readV1(t)
		case 8:
			h.readV2(t)
		default:
			t.skip(f)
		}
	}
	h.body = t.offset()
	switch {
	case t.err != nil:
		return h, t.err
	case h.kind < 0 || int64(h.compressed) > t.remaining() || int64(h.uncompressed) > w.largest ||
		h.repetitionBytes+h.levelBytes > min(h.compressed, h.uncompressed) ||
		h.kind == dictionaryPage && h.values > 8*h.uncompressed:
		return h, corrupt("the page header at byte %d is invalid", w.offset)
	}
	w.offset = h.body + int64(h.compressed)
	return h, nil
}

func (t *thrift) natural(f field) int {
	n := t.int(f)
	if n < 0 || n > math.MaxInt32 {
		t.fail(corrupt("a page header has a size of %d", n))
		return 0
	}
	return int(n)
}

// readV1 reads the details of a v1 data page or of a dictionary page, which start alike.
func (h *header) readV1(t *thrift) {
	for f := (field{}); t.next(&f); {
		switch {
		case f.id == 1:
			h.values = t.natural(f)
		case f.id == 2:
			h.encoding = encoding(t.natural(f))
		case f.id == 3 && f.wire == wireInt32:
			h.levelEncoding = encoding(t.natural(f))
		case f.id == 4 && f.wire == wireInt32:
			h.repetitionEncoding = encoding(t.natural(f))
		default:
			t.skip(f)
		}
	}
}

func (h *header) readV2(t *thrift) {
	for f := (field{}); t.next(&f); {
		switch f.id {
		case 1:
			h.values = t.natural(f)
		case 4:
			h.encoding = encoding(t.natural(f))
		case 5:
			h.levelBytes = t.natural(f)
		case 6:
			h.repetitionBytes = t.natural(f)
		case 7:
			h.raw = f.wire == wireFalse
		default:
			t.skip(f)
		}
	}
}

func (h *header) isData() bool { return h.kind == dataPageV1 || h.kind == dataPageV2 }
