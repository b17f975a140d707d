package frame

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// ToArrow copies rows from start on into a batch on the Go heap, which outlives the frame. It stops
// before the strings and nested values pass MaxBytes, but takes at least one row, so call it until the rows are used up.
// The schema comes from ArrowSchema.
func (f *Frame) ToArrow(schema *arrow.Schema, start int) (arrow.RecordBatch, error) {
	return f.ToArrowIn(nil, schema, start)
}

// ToArrowIn is ToArrow for a batch that need only last until space is Reset.
func (f *Frame) ToArrowIn(space *ArrowSpace, schema *arrow.Schema, start int) (arrow.RecordBatch, error) {
	if err := f.Load(); err != nil {
		return nil, err
	}
	end := f.endOfBatch(start)
	arrays := make([]arrow.Array, len(f.Columns))
	for i, v := range f.Columns {
		data, err := exportData(space, v, schema.Field(i).Type, start, end)
		if err != nil {
			return nil, sqlerr.New(sqlerr.OutOfRange, "column %q: %w", schema.Field(i).Name, err)
		}
		arrays[i] = array.MakeFromData(data)
	}
	return array.NewRecordBatch(schema, arrays, int64(end-start)), nil
}

// ArrowBytes bounds the Go heap that ToArrow takes for any one batch of a loaded frame.
func (f *Frame) ArrowBytes() int64 {
	var fixed, all, longestRow int
	for _, v := range f.Columns {
		fixed += 2 * v.Type.Width() * f.Len // a short decimal doubles
		total, longest := v.exportedSizes(0, f.Len)
		all, longestRow = all+total, longestRow+longest
	}
	return int64(fixed + min(all, max(MaxBytes, longestRow)))
}

// exportedSizes returns the sum and the largest of exportedBytes for some rows.
func (v *Vector) exportedSizes(start, end int) (total, longest int) {
	switch {
	case v.Type.Physical() != types.PhysView:
	case v.Valid == nil && !v.Type.IsNested():
		views := Values[View](v)[start:end]
		for i := range views {
			total, longest = total+views[i].Len(), max(longest, views[i].Len())
		}
	default:
		for row := start; row < end; row++ {
			size := v.exportedBytes(row)
			total, longest = total+size, max(longest, size)
		}
	}
	return total, longest
}

// exportedBytes returns what the export of a view takes beyond its fixed width.
func (v *Vector) exportedBytes(row int) int {
	var value []byte
	if v.Valid.Has(row) {
		value = Values[View](v)[row].Bytes()
	}
	if v.Type.IsNested() {
		return exportedBytes(v.Type, value)
	}
	return len(value)
}

func exportData(space *ArrowSpace, v *Vector, to arrow.DataType, start, end int) (_ arrow.ArrayData, err error) {
	var values [][]byte
	var children []arrow.ArrayData
	if v.Type.IsNested() {
		values, children, err = exportNested(v, to, start, end)
	} else {
		values, err = exportValues(space, v, start, end)
	}
	if err != nil {
		return nil, err
	}
	validity, nulls := exportValidity(v.Valid, start, end)
	buffers := []*arrowmemory.Buffer{validity}
	for _, bytes := range values {
		buffers = append(buffers, arrowmemory.NewBufferBytes(bytes))
	}
	return array.NewData(to, end-start, buffers, children, nulls, 0), nil
}

func (f *Frame) endOfBatch(start int) int {
	var texts []*Vector
	all, size := 0, 0
	for _, v := range f.Columns {
		if total, _ := v.exportedSizes(start, f.Len); total > 0 {
			texts, all = append(texts, v), all+total
		}
	}
	for row := start; row < f.Len && all > MaxBytes; row++ {
		for _, v := range texts {
			size += v.exportedBytes(row)
		}
		if size > MaxBytes {
			return max(row, start+1)
		}
	}
	return f.Len
}

func exportValidity(valid Bitmap, start, end int) (bits *arrowmemory.Buffer, nulls int) {
	if valid == nil {
		return nil, 0
	}
	n := end - start
	copied := kernel.Bytes(make([]uint64, wordsFor(n)))
	bitutil.CopyBitmap(kernel.Bytes(valid), start, n, copied, 0)
	return arrowmemory.NewBufferBytes(copied), n - bitutil.CountSetBits(copied, 0, n)
}

// exportValues returns the Arrow buffers that follow the validity.
func exportValues(space *ArrowSpace, v *Vector, start, end int) ([][]byte, error) {
	switch physical := v.Type.Physical(); {
	case physical == types.PhysView:
		return exportStrings(space, v, start, end), nil
	case physical == types.PhysSpan:
		return exportIntervals(v, start, end)
	case physical == types.PhysUint8:
		bits := make(Bitmap, wordsFor(end-start))
		for i, value := range Values[uint8](v)[start:end] {
			bits[i>>6] |= uint64(value&1) << (i & 63)
		}
		return [][]byte{kernel.Bytes(bits)}, nil
	case physical == types.PhysInt64 && v.Type.Kind == types.KindDecimal:
		wide := takeFrom[types.Int128](space, end-start, 16)
		for i, value := range Values[int64](v)[start:end] {
			wide[i] = types.Int128From(value)
		}
		return [][]byte{kernel.Bytes(wide)}, nil
	default:
		source := v.Data()[start*v.Type.Width() : end*v.Type.Width()]
		aligned := takeFrom[byte](space, len(source), 1)
		return [][]byte{aligned[:copy(aligned, source)]}, nil
	}
}

func exportStrings(space *ArrowSpace, v *Vector, start, end int) [][]byte {
	views := Values[View](v)[start:end]
	total, _ := v.exportedSizes(start, end)
	offsets, data := takeFrom[int32](space, len(views)+1, 4), takeFrom[byte](space, total+MaxInline, 1)
	next := 0
	for i := range views {
		view := &views[i]
		if offsets[i] = int32(next); !v.Valid.Has(start + i) {
			continue
		}
		if view.Len() > MaxInline {
			copy(data[next:], view.Bytes())
		} else { // two stores are far quicker than a copy, and the next string overwrites the excess
			binary.LittleEndian.PutUint32(data[next:], uint32(view.Head>>32))
			binary.LittleEndian.PutUint64(data[next+4:], view.Tail)
		}
		next += view.Len()
	}
	offsets[len(views)] = int32(next)
	return [][]byte{kernel.Bytes(offsets), data[:next]}
}

func exportIntervals(v *Vector, start, end int) ([][]byte, error) {
	const maxMicros = math.MaxInt64 / 1000
	intervals := make([]arrow.MonthDayNanoInterval, end-start)
	for i, span := range Values[types.Span](v)[start:end] {
		if !v.Valid.Has(start + i) {
			continue
		}
		if span.Micros > maxMicros || span.Micros < -maxMicros {
			return nil, fmt.Errorf("an interval of %d hours does not fit in Arrow's nanoseconds; cast it to text", span.Micros/3600e6)
		}
		intervals[i] = arrow.MonthDayNanoInterval{Months: span.Months, Days: span.Days, Nanoseconds: span.Micros * 1000}
	}
	return [][]byte{kernel.Bytes(intervals)}, nil
}
