package writer

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/weirdb/weir/internal/kernel"
)

// maxBoundBytes is where the bounds of strings are cut.
const maxBoundBytes = 64

// bounds are the least and greatest of a chunk's values, NaNs apart, in the PLAIN form. They are nil if unknown.
type bounds struct {
	least, greatest []byte
	// leastCut and greatestCut say that a bound was shortened, and so is not one of the values.
	leastCut, greatestCut bool
	nans                  int
}

func noBounds([][]byte) bounds { return bounds{} }

func integerBounds[T int8 | int32 | int64](values [][]byte) bounds {
	low := kernel.As[T](values[0])[0]
	high := low
	for _, part := range values {
		for _, value := range kernel.As[T](part) {
			low, high = min(low, value), max(high, value)
		}
	}
	return bounds{least: kernel.Bytes([]T{low}), greatest: kernel.Bytes([]T{high})}
}

func floatBounds[T float32 | float64](values [][]byte) bounds {
	low, high, nans := T(math.Inf(1)), T(math.Inf(-1)), 0
	for _, part := range values {
		for _, value := range kernel.As[T](part) {
			switch {
			case value >= low && value <= high:
			case math.IsNaN(float64(value)):
				nans++
			default:
				low, high = min(low, value), max(high, value)
			}
		}
	}
	if low > high {
		return bounds{nans: nans}
	}
	if low == 0 {
		low = T(math.Copysign(0, -1))
	}
	if high == 0 {
		high = 0
	}
	return bounds{least: kernel.Bytes([]T{low}), greatest: kernel.Bytes([]T{high}), nans: nans}
}

func wideDecimalBounds(values [][]byte, width int) bounds {
	less := func(a, b []byte) bool { return int8(a[0]) < int8(b[0]) || a[0] == b[0] && bytes.Compare(a, b) < 0 }
	least, greatest := values[0][:width], values[0][:width]
	for _, part := range values {
		for value := range slices.Chunk(part, width) {
			if less(value, least) {
				least = value
			} else if less(greatest, value) {
				greatest = value
			}
		}
	}
	return bounds{least: bytes.Clone(least), greatest: bytes.Clone(greatest)}
}

// nextString splits the first value off PLAIN strings.
func nextString(plain []byte) (value, rest []byte) {
	end := lengthBytes + int(binary.LittleEndian.Uint32(plain))
	return plain[lengthBytes:end], plain[end:]
}

func stringRange(values [][]byte) (least, greatest []byte) {
	least, _ = nextString(values[0])
	greatest = least
	for _, rest := range values {
		for len(rest) > 0 {
			var value []byte
			if value, rest = nextString(rest); bytes.Compare(value, greatest) > 0 {
				greatest = value
			} else if bytes.Compare(value, least) < 0 {
				least = value
			}
		}
	}
	return least, greatest
}

func wholeBounds(values [][]byte) bounds {
	least, greatest := stringRange(values)
	return bounds{least: bytes.Clone(least), greatest: bytes.Clone(greatest)}
}

// bytesBounds cuts a long least value, and rounds a long greatest one up.
func bytesBounds(values [][]byte) bounds {
	least, greatest := stringRange(values)
	b := bounds{least: bytes.Clone(least[:min(len(least), maxBoundBytes)]), leastCut: len(least) > maxBoundBytes}
	if b.greatestCut = len(greatest) > maxBoundBytes; !b.greatestCut {
		b.greatest = bytes.Clone(greatest)
		return b
	}
	for end := maxBoundBytes - 1; end >= 0; end-- {
		if greatest[end] < math.MaxUint8 {
			b.greatest = append(greatest[:end:end], greatest[end]+1)
			return b
		}
	}
	return bounds{}
}

// textBounds is bytesBounds for bounds that must be UTF-8.
func textBounds(values [][]byte) bounds {
	least, greatest := stringRange(values)
	b, prefix := bounds{least: bytes.Clone(validPrefix(least))}, validPrefix(greatest)
	if b.leastCut, b.greatestCut = len(b.least) < len(least), len(prefix) < len(greatest); !b.greatestCut {
		b.greatest = bytes.Clone(greatest)
		return b
	}
	for len(prefix) > 0 {
		last, size := utf8.DecodeLastRune(prefix)
		if prefix = prefix[:len(prefix)-size]; utf8.ValidRune(last + 1) {
			b.greatest = utf8.AppendRune(slices.Clip(prefix), last+1)
			return b
		}
	}
	return bounds{}
}

// validPrefix returns the longest start of text that is UTF-8 and fits in a bound.
func validPrefix(text []byte) []byte {
	text = text[:min(len(text), maxBoundBytes)]
	for !utf8.Valid(text) {
		text = text[:len(text)-1]
	}
	return text
}
