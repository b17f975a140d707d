package frame

import (
	"unsafe"

	"sync/atomic"

	"github.com/weirdb/weir/internal/invariants"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/types"
)

// A Loader produces a lazy column.
type Loader interface {
	// Load writes the given rows of the column to dst, or all of them if rows is nil. Rows come in any
	// order and may repeat. It may be called several times for one frame, and all results stay valid.
	Load(dst *Vector, rows []int32) error
}

// A Dictionary is the distinct values that a vector's codes stand for.
type Dictionary struct {
	// ID is unique in the process, so results computed per code can be kept while it stays the same.
	ID uint64
	// Values has no NULLs, and may be longer than a frame.
	Values *Vector
}

var lastDictionaryID atomic.Uint64

// NewDictionary wraps n > 0 values of type t, laid out in data.
func NewDictionary(t types.Type, data []byte, n int) *Dictionary {
	values := &Vector{Type: t}
	values.Borrow(data, n)
	return &Dictionary{ID: lastDictionaryID.Add(1), Values: values}
}

// Vector is one column of a frame.
//
// A reader calls Load, then Values, which always works. It may first look for a cheaper form:
// IsConstant, Codes or Narrow. Slices from any of them stay valid together.
//
// A writer calls one of Write, WriteCodes, WriteNarrow, Borrow, SetConstant, Gather or SetLazy, and
// then sets Valid if there are NULLs. The value under a NULL is arbitrary but safe: a view can be
// read, and a code is in range.
type Vector struct {
	Type types.Type
	// Valid marks the NULLs, in every form.
	Valid Bitmap

	length   int
	loader   Loader
	flat     []byte // nil until a cheaper form is expanded
	constant bool
	dict     *Dictionary
	codes    []int32
	narrow   []int64

	ownFlat, ownCompact []byte
	ownValid            Bitmap
}

// NewVector takes a vector's buffers from the bundle.
func NewVector(b *Bundle, t types.Type) *Vector {
	b.Charge(int64(unsafe.Sizeof(Vector{})))
	compactWidth := 4
	if t.Physical() == types.PhysInt128 {
		compactWidth = 8
	}
	return &Vector{
		Type:       t,
		ownFlat:    b.take(b.rows * t.Width()),
		ownCompact: b.take(b.rows * compactWidth),
		ownValid:   Scratch[uint64](b, wordsFor(b.rows)),
	}
}

// Len returns the number of rows.
func (v *Vector) Len() int { return v.length }

// Load makes a lazy vector readable.
func (v *Vector) Load() error {
	if v.loader == nil {
		return nil
	}
	return v.loader.Load(v, nil)
}

// Values returns a value for each row. T is the Go type of the vector's Physical, or any of its width.
func Values[T any](v *Vector) []T { return kernel.As[T](v.Data()) }

// Data is Values as bytes.
func (v *Vector) Data() []byte {
	if v.flat == nil {
		v.expand()
	}
	return v.flat
}

// IsConstant reports whether all rows are the same, NULL or not.
func (v *Vector) IsConstant() bool { return v.constant }

// Constant returns the value of a constant vector without expanding it.
func Constant[T any](v *Vector) *T { return &kernel.As[T](v.ownFlat)[0] }

// Codes returns a dictionary and each row's index in it, or nils.
func (v *Vector) Codes() (*Dictionary, []int32) { return v.dict, v.codes }

// Narrow returns a wide decimal's values as int64 if its writer found that they fit, else nil.
func (v *Vector) Narrow() []int64 { return v.narrow }

func (v *Vector) expand() {
	if invariants.Enabled && v.loader != nil {
		panic("frame: a lazy vector was read before Load")
	}
	width := v.Type.Width()
	v.flat = v.ownFlat[:v.length*width]
	switch {
	case v.dict != nil:
		kernel.GatherBytes(v.flat, v.dict.Values.flat, width, v.codes)
	case v.narrow != nil:
		wide := kernel.As[types.Int128](v.flat)[:len(v.narrow)]
		for i, value := range v.narrow {
			wide[i] = types.Int128From(value)
		}
	case v.constant:
		for done := width; done < len(v.flat); done *= 2 {
			copy(v.flat[done:], v.flat[:done])
		}
	}
}

func (v *Vector) reset(n int) {
	v.length, v.Valid, v.loader, v.flat = n, nil, nil, nil
	v.constant, v.dict, v.codes, v.narrow = false, nil, nil, nil
}

// Write makes v a plain vector of n rows and returns them to be filled.
func Write[T any](v *Vector, n int) []T {
	v.reset(n)
	v.flat = v.ownFlat[:n*v.Type.Width()]
	return kernel.As[T](v.flat)
}

// Truncate keeps the first n rows of a vector made by Write.
func (v *Vector) Truncate(n int) {
	v.length, v.flat = n, v.flat[:n*v.Type.Width()]
	if v.Valid != nil {
		v.Valid = v.Valid[:wordsFor(n)]
	}
}

// WriteCodes makes v a dictionary vector of n rows and returns the codes to be filled.
func (v *Vector) WriteCodes(dict *Dictionary, n int) []int32 {
	v.reset(n)
	v.dict, v.codes = dict, kernel.As[int32](v.ownCompact)[:n]
	return v.codes
}

// WriteNarrow returns n rows to be filled for a wide decimal whose values all fit in int64.
func (v *Vector) WriteNarrow(n int) []int64 {
	v.reset(n)
	v.narrow = kernel.As[int64](v.ownCompact)[:n]
	return v.narrow
}

// Borrow makes v a plain vector over n values in data, without copying. They need not be aligned.
func (v *Vector) Borrow(data []byte, n int) {
	v.reset(n)
	v.flat = data[:n*v.Type.Width()]
}

// SetLazy makes v a column of n rows that loader produces when it is first loaded.
func (v *Vector) SetLazy(loader Loader, n int) {
	v.reset(n)
	v.loader = loader
}

// WriteValid gives v a bitmap of its own, with every row set, and returns it for NULLs to be cleared.
func (v *Vector) WriteValid() Bitmap {
	v.Valid = v.ownValid[:wordsFor(v.length)]
	for i := range v.Valid {
		v.Valid[i] = ^uint64(0)
	}
	return v.Valid
}

// Gather makes v the given rows of another vector, in the cheapest form that src has.
// If src is lazy, it stays so, and only those rows are produced.
func (v *Vector) Gather(src *Vector, rows []int32) error {
	n := len(rows)
	switch {
	case n == 0:
		Write[byte](v, 0)
		return nil
	case src.loader != nil:
		return src.loader.Load(v, rows)
	case src.constant:
		v.reset(n)
		v.constant = true
		copy(v.ownFlat, src.ownFlat[:v.Type.Width()])
	case src.dict != nil:
		kernel.Gather(v.WriteCodes(src.dict, n), src.codes, rows)
	case src.narrow != nil:
		kernel.Gather(v.WriteNarrow(n), src.narrow, rows)
	default:
		kernel.GatherBytes(Write[byte](v, n), src.flat, v.Type.Width(), rows)
	}
	if src.Valid != nil {
		v.WriteValid().gather(src.Valid, rows)
	}
	return nil
}
