package parquet

import (
	"math"
	"math/bits"
)

// levelsIn returns a decoder for levels of up to the given one. Levels that can only be 0 are not stored.
func levelsIn(data []byte, largest int32) hybrid {
	if largest == 0 {
		return hybrid{limit: 1, left: math.MaxInt32}
	}
	return hybrid{data: data, width: bits.Len32(uint32(largest)), limit: uint32(largest) + 1}
}

// cutLevels takes n levels off the front of a v1 page.
func cutLevels(page []byte, e encoding, largest int32, n int) (levels hybrid, rest []byte, err error) {
	levels = levelsIn(nil, largest)
	switch size := (n*levels.width + 7) / 8; {
	case largest == 0:
		return levels, page, nil
	case e == encRLE:
		levels.data, rest, err = cutPrefixed(page)
		return levels, rest, err
	case e == encBitPacked && size <= len(page):
		levels.data, levels.next, levels.left, levels.packed = page[:size], size, n, true
		repack(levels.data, levels.width, n)
		return levels, page[size:], nil
	default:
		return levels, nil, corrupt("a page has invalid levels")
	}
}

// repack turns n values that fill bytes from the highest bit down, as in the oldest files, into ones that do so from the lowest up.
func repack(data []byte, width, n int) {
	for i, b := range data {
		data[i] = bits.Reverse8(b)
	}
	for start := 0; width > 1 && start < n*width; start += width {
		for low, high := start, start+width-1; low < high; low, high = low+1, high-1 {
			differ := (data[low/8]>>(low%8) ^ data[high/8]>>(high%8)) & 1
			data[low/8] ^= differ << (low % 8)
			data[high/8] ^= differ << (high % 8)
		}
	}
}
