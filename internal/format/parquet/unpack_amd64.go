//go:build !purego

package parquet

import "golang.org/x/sys/cpu"

var hasAVX2 = cpu.X86.HasAVX2

// unpackAVX2 unpacks groups > 0 of eight values that start at bit phase < 8 of src.
//
//go:noescape
func unpackAVX2(dst *int32, src *byte, groups, phase, width int) uint32

// unpack is unpackGo.
func unpack(dst []int32, src []byte, bit, width int) (largest uint32) {
	// A wider value, shifted by its phase, would not fit in a lane.
	const widest = 25
	if whole := len(dst) &^ 7; hasAVX2 && whole > 0 && width <= widest {
		largest = unpackAVX2(&dst[0], &src[bit>>3], whole/8, bit&7, width)
		dst, bit = dst[whole:], bit+whole*width
	}
	return max(largest, unpackGo(dst, src, bit, width))
}
