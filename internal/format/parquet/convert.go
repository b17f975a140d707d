package parquet

import (
	"encoding/binary"
	"math"
	"unsafe"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// A conversion turns physical values into those of a vector.
type conversion uint8

const (
	asIs conversion = iota
	allNull
	toBool
	toInt16
	toView
	fromInt32
	fromInt64
	fromUint32
	fromUint64
	fromBigEndian
	fromLongDecimal
	fromFloat16
	fromMillis
	fromShortMillis
	fromNanos
	fromInt96
	fromInterval
	// fromUUID is toView, after formatUUIDs.
	fromUUID
)

// A run is consecutive physical values, without NULLs. Its data is followed by padding.
type run struct {
	data []byte
	// stride is each value's size. If it is zero, extents say where the values lie.
	stride  int
	extents []extent
}

type extent struct{ start, length uint32 }

func (r *run) value(i int32) []byte {
	if r.stride > 0 {
		return r.data[int(i)*r.stride:][:r.stride]
	}
	return r.data[r.extents[i].start:][:r.extents[i].length]
}

// convertToStored writes the picked values of src to dst, in the layout of the column's stored type.
func (c *column) convertToStored(dst []byte, src *run, picks []int32) error {
	switch c.conversion {
	case asIs:
		kernel.GatherBytes(dst, src.data, src.stride, picks)
	case toBool:
		resize[uint8, int32](dst, src.data, picks)
	case toInt16:
		resize[int16, int32](dst, src.data, picks)
	case fromInt32:
		resize[int64, int32](dst, src.data, picks)
	case fromUint32:
		resize[int64, uint32](dst, src.data, picks)
	case fromInt64:
		extend(kernel.As[types.Int128](dst), kernel.As[int64](src.data), picks, -1)
	case fromUint64:
		extend(kernel.As[types.Int128](dst), kernel.As[int64](src.data), picks, 0)
	case toView, fromUUID:
		makeViews(kernel.As[frame.View](dst), src, picks)
	case fromBigEndian:
		return convertDecimals(dst, c.stored, src, picks)
	case fromFloat16:
		convertHalves(kernel.As[float32](dst), kernel.As[uint16](src.data), picks)
	case fromMillis:
		return convertMillis(kernel.As[int64](dst), kernel.As[int64](src.data), picks)
	case fromShortMillis:
		convertShortMillis(kernel.As[int64](dst), kernel.As[int32](src.data), picks)
	case fromLongDecimal:
		return convertLongDecimals(kernel.As[float64](dst), int(c.scale), src, picks)
	case fromNanos:
		convertNanos(kernel.As[int64](dst), kernel.As[int64](src.data), picks)
	case fromInt96:
		convertInt96(kernel.As[int64](dst), src, picks)
	case fromInterval:
		convertIntervals(kernel.As[types.Span](dst), src, picks)
	}
	return nil
}

func resize[To, From uint8 | int16 | int32 | uint32 | int64](dst, src []byte, picks []int32) {
	to, from := kernel.As[To](dst)[:len(picks)], kernel.As[From](src)
	for i, pick := range picks {
		to[i] = To(from[pick])
	}
}

// extend keeps the sign where signMask is all ones.
func extend(dst []types.Int128, src []int64, picks []int32, signMask int64) {
	for i, pick := range picks {
		dst[i] = types.Int128{Lo: uint64(src[pick]), Hi: src[pick] >> 63 & signMask}
	}
}

func makeViews(dst []frame.View, src *run, picks []int32) {
	dst = dst[:len(picks)]
	if src.stride > 0 {
		for i, pick := range picks {
			dst[i] = frame.MakeView(src.value(pick))
		}
		return
	}
	data, extents := src.data[:cap(src.data)], src.extents
	for i, pick := range picks {
		e := extents[pick]
		dst[i] = paddedView(unsafe.Pointer(kernel.At(data, e.start)), e.length)
	}
}

// inlineMasks has, for each length, the bits of a view's two words that hold the string itself.
var inlineMasks = func() (masks [frame.MaxInline + 2]frame.View) {
	for n := range masks {
		masks[n].Head = (1<<(8*min(n, 4)) - 1) << 32
		if n > 4 && n <= frame.MaxInline {
			masks[n].Tail = 1<<(8*(n-4)) - 1
		}
	}
	return masks
}()

// paddedView is frame.MakeView without branches, for a string after which it is safe to read.
func paddedView(start unsafe.Pointer, length uint32) frame.View {
	mask := &inlineMasks[min(length, frame.MaxInline+1)]
	tail := *(*uint64)(unsafe.Add(start, 4)) & mask.Tail
	if length > frame.MaxInline {
		tail = uint64(uintptr(start))
	}
	return frame.View{Head: uint64(length) | uint64(*(*uint32)(start))<<32&mask.Head, Tail: tail}
}

func convertHalves(dst []float32, src []uint16, picks []int32) {
	for i, pick := range picks {
		half := uint32(src[pick])
		// In a float32's place the bits stand for a value 2^112 times too small, subnormal or not.
		bits := math.Float32bits(math.Float32frombits(half&0x7fff<<13) * 0x1p112)
		if half&0x7c00 == 0x7c00 {
			bits |= 0x7f800000
		}
		dst[i] = math.Float32frombits(bits | half&0x8000<<16)
	}
}

func convertMillis(dst, src []int64, picks []int32) error {
	for i, pick := range picks {
		millis := src[pick]
		if millis > math.MaxInt64/1000 || millis < math.MinInt64/1000 {
			return sqlerr.New(sqlerr.DatetimeOverflow, "a timestamp of %d milliseconds is out of range", millis)
		}
		dst[i] = millis * 1000
	}
	return nil
}

func convertShortMillis(dst []int64, src []int32, picks []int32) {
	for i, pick := range picks {
		dst[i] = int64(src[pick]) * 1000
	}
}

func floorMicros(nanos int64) int64 { return nanos/1000 + nanos%1000>>63 }

func convertNanos(dst, src []int64, picks []int32) {
	for i, pick := range picks {
		dst[i] = floorMicros(src[pick])
	}
}

// convertInt96 lets its arithmetic wrap, which undoes the wrapping of Spark's near the end of the range.
func convertInt96(dst []int64, src *run, picks []int32) {
	const julianEpoch = 2_440_588
	for i, pick := range picks {
		b := src.value(pick)
		day := int64(int32(binary.LittleEndian.Uint32(b[8:])))
		dst[i] = (day-julianEpoch)*types.MicrosPerDay + floorMicros(int64(binary.LittleEndian.Uint64(b)))
	}
}

func convertIntervals(dst []types.Span, src *run, picks []int32) {
	for i, pick := range picks {
		parts := kernel.As[uint32](src.value(pick))
		dst[i] = types.Span{Months: int32(parts[0]), Days: int32(parts[1]), Micros: int64(parts[2]) * 1000}
	}
}

const uuidBytes, uuidTextBytes = 16, 36

// formatUUIDs writes the text of each UUID in src to dst.
func formatUUIDs(dst, src []byte) run {
	for text := dst; len(src) >= uuidBytes; src, text = src[uuidBytes:], text[uuidTextBytes:] {
		types.AppendUUID(text[:0], src)
	}
	return run{data: dst, stride: uuidTextBytes}
}
