package frame

import (
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/work"
)

// An arrowReader cuts record batches into frames. Long strings stay where they are, in the batch.
type arrowReader struct {
	source  array.RecordReader
	fields  []arrow.Field
	columns []*arrowColumn
	heap    *Heap // nil if no column is built
	out     *Frame
	rows    []int64
	// most is the rows to try for a frame, which are fewer while nested values fill the heap.
	most int

	batch arrow.RecordBatch
	done  int64 // the rows of batch that have been read
}

// ArrowReader streams source as frames, whose columns are those that ArrowColumns accepted for its schema.
// It does not release source, and a step blocks for as long as source does.
func ArrowReader(b *Bundle, source array.RecordReader) work.Processor[*Frame] {
	r := &arrowReader{source: source, fields: source.Schema().Fields(), out: &Frame{}, rows: Scratch[int64](b, b.rows), most: b.rows}
	for _, field := range r.fields {
		c, _ := columnOf(field.Type, 0)
		if c.prepare(b); c.convert == nil && r.heap == nil {
			r.heap = NewHeap(b)
		}
		r.columns, r.out.Columns = append(r.columns, c), append(r.out.Columns, NewVector(b, c.t))
	}
	return r
}

func (r *arrowReader) Next(*work.Turn) (work.Step[*Frame], error) {
	if r.batch == nil || r.done == r.batch.NumRows() {
		if !r.source.Next() {
			if err := r.source.Err(); err != nil {
				return work.Step[*Frame]{}, sqlerr.New(sqlerr.IO, "cannot read a record batch: %w", err)
			}
			return work.Done[*Frame](), nil
		}
		r.batch, r.done = r.source.RecordBatch(), 0
		return work.Pause[*Frame](), r.checkBatch()
	}
	n := int(min(int64(r.most), r.batch.NumRows()-r.done))
	if r.heap != nil {
		r.heap.Reset(n)
	}
	for c, v := range r.out.Columns {
		if importDense(v, r.batch.Column(c), int(r.done), n) {
			continue
		}
		switch err := r.columns[c].read(v, r.batch.Column(c), countFrom(r.done, r.rows[:n]), r.heap); {
		case errors.Is(err, ErrFull) && n > 1:
			r.most = n / 2
			return work.Pause[*Frame](), nil
		case err != nil:
			return work.Step[*Frame]{}, sqlerr.New(sqlerr.From(err, sqlerr.BadData).Code, "column %q: %w", r.fields[c].Name, err)
		}
	}
	r.out.Len, r.most = n, min(r.most+r.most/8+1, len(r.rows))
	r.done += int64(n)
	return work.Emit(r.out), nil
}

func countFrom(first int64, rows []int64) []int64 {
	for i := range rows {
		rows[i] = first + int64(i)
	}
	return rows
}

func (r *arrowReader) Close() { r.batch = nil }

func (r *arrowReader) checkBatch() error {
	if int(r.batch.NumCols()) != len(r.fields) {
		return sqlerr.New(sqlerr.TypeMismatch, "a record batch has %d columns, but its reader's schema has %d", r.batch.NumCols(), len(r.fields))
	}
	for c, field := range r.fields {
		if t := r.batch.Column(c).DataType(); !arrow.TypeEqual(t, field.Type) {
			return sqlerr.New(sqlerr.TypeMismatch, "column %q: a record batch has %s, but its reader's schema has %s", field.Name, t, field.Type)
		}
	}
	return nil
}

// nullRow stands for a NULL in a list of an array's rows.
const nullRow = -1

// read makes v the given rows of src. It overwrites rows.
func (c *arrowColumn) read(v *Vector, src arrow.Array, rows []int64, heap *Heap) error {
	src, err := resolve(src, rows)
	if err == nil && c.convert != nil {
		err = c.convert(v, src, rows)
	} else if err == nil {
		err = c.build(v, src, rows, heap)
	}
	if err != nil {
		return err
	}
	for i, row := range rows {
		if row == nullRow {
			if v.Valid == nil {
				v.WriteValid()
			}
			v.Valid.Clear(i)
		}
	}
	return nil
}

// resolve returns the plain array behind src's encodings, and replaces rows with rows of that or with nullRow.
func resolve(src arrow.Array, rows []int64) (_ arrow.Array, err error) {
	for err == nil {
		markNulls(src, rows)
		switch encoded := src.(type) {
		case *array.Dictionary:
			src = encoded.Dictionary()
			err = lookUp(encoded.GetValueIndex, rows, src.Len())
		case *array.RunEndEncoded:
			src = encoded.Values()
			err = lookUp(encoded.GetPhysicalIndex, rows, src.Len())
		case array.ExtensionArray:
			src = encoded.Storage()
		default:
			return src, nil
		}
	}
	return nil, err
}

func markNulls(src arrow.Array, rows []int64) {
	allNull := src.DataType().ID() == arrow.NULL
	bits, offset := src.NullBitmapBytes(), src.Data().Offset()
	if len(bits) == 0 && !allNull {
		return
	}
	for i, row := range rows {
		if allNull || row != nullRow && !bitutil.BitIsSet(bits, offset+int(row)) {
			rows[i] = nullRow
		}
	}
}

// lookUp replaces rows of an encoded array with rows of its values.
func lookUp(indexOf func(row int) int, rows []int64, values int) error {
	for i, row := range rows {
		if row == nullRow {
			continue
		}
		index := indexOf(int(row))
		if index < 0 || index >= values {
			return fmt.Errorf("index %d is outside a dictionary of %d values", index, values)
		}
		rows[i] = int64(index)
	}
	return nil
}

// An importer writes the given rows of src to v, with zeros for nullRow.
type importer func(v *Vector, src arrow.Array, rows []int64) error

// fixedWidth imports values through convert, which reports false for one that the SQL type cannot hold.
func fixedWidth[From arrow.FixedWidthType, To any](convert func(From) (To, bool)) importer {
	return func(v *Vector, src arrow.Array, rows []int64) error {
		in, out := arrow.GetValues[From](src.Data(), 1), Write[To](v, len(rows))
		clear(out)
		for i, row := range rows {
			if row == nullRow {
				continue
			}
			var fits bool
			if out[i], fits = convert(in[row]); !fits {
				return fmt.Errorf("the %s value %v is out of range for %s", src.DataType(), in[row], v.Type)
			}
		}
		return nil
	}
}

// variableWidth imports strings from an array of type A.
func variableWidth[A arrow.Array](value func(A, int) []byte) importer {
	return func(v *Vector, src arrow.Array, rows []int64) error {
		in, out := src.(A), Write[View](v, len(rows))
		clear(out)
		for i, row := range rows {
			if row == nullRow {
				continue
			}
			bytes := value(in, int(row))
			if len(bytes) > MaxValueBytes {
				return fmt.Errorf("a value of %d bytes is too long for %s", len(bytes), v.Type)
			}
			out[i] = MakeView(bytes)
		}
		return nil
	}
}

func importBooleans(v *Vector, src arrow.Array, rows []int64) error {
	in, out := src.(*array.Boolean), Write[bool](v, len(rows))
	for i, row := range rows {
		out[i] = row != nullRow && in.Value(int(row))
	}
	return nil
}

func importNulls(v *Vector, _ arrow.Array, rows []int64) error {
	clear(Write[View](v, len(rows)))
	return nil
}
