package types

import (
	"cmp"
	"math"
	"strings"
)

// Value is one value in a plan or in statistics, never in a per-row loop. Its Type travels beside it.
// Values compare with ==, bit for bit.
type Value struct {
	Null bool
	Bits Int128 // every fixed-width value; use the constructors and accessors
	Text string // text, bytea, or the encoding of a nested value
}

// Null is the NULL of every type.
var Null = Value{Null: true}

// IntValue holds an integer, a date, a timestamp or the unscaled digits of a decimal.
func IntValue(v int64) Value { return Value{Bits: Int128From(v)} }

// WideValue holds the unscaled digits of any decimal.
func WideValue(v Int128) Value { return Value{Bits: v} }

// FloatValue holds a real or a double precision.
func FloatValue(v float64) Value { return Value{Bits: Int128{Lo: math.Float64bits(v)}} }

// TextValue holds text or bytea.
func TextValue(v string) Value { return Value{Text: v} }

// BoolValue holds a boolean.
func BoolValue(v bool) Value {
	if v {
		return IntValue(1)
	}
	return IntValue(0)
}

// SpanValue holds an interval.
func SpanValue(v Span) Value {
	return Value{Bits: Int128{Lo: uint64(uint32(v.Months)) | uint64(uint32(v.Days))<<32, Hi: v.Micros}}
}

// Int undoes IntValue.
func (v Value) Int() int64 { return int64(v.Bits.Lo) }

// Float undoes FloatValue.
func (v Value) Float() float64 { return math.Float64frombits(v.Bits.Lo) }

// Bool undoes BoolValue; NULL is false.
func (v Value) Bool() bool { return v.Bits.Lo != 0 }

// Span undoes SpanValue.
func (v Value) Span() Span {
	return Span{Months: int32(v.Bits.Lo), Days: int32(v.Bits.Lo >> 32), Micros: v.Bits.Hi}
}

// Compare orders two values of type t, neither NULL, as ORDER BY does.
func Compare(t Type, a, b Value) int {
	switch t.Physical() {
	case PhysFloat32, PhysFloat64:
		return CompareFloats(a.Float(), b.Float())
	case PhysView:
		return strings.Compare(a.Text, b.Text)
	case PhysSpan:
		return a.Span().Length().Cmp(b.Span().Length())
	default:
		return a.Bits.Cmp(b.Bits)
	}
}

// CompareFloats orders as PostgreSQL does: the zeros are equal, and NaN equals itself and is above all else.
func CompareFloats(a, b float64) int { return cmp.Compare(-b, -a) }
