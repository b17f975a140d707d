package csv

import (
	"bytes"
	"math/bits"
	"strconv"

	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/types"
)

// A mark is something that at least one of a column's values has.
type mark uint16

const (
	hasTrue mark = 1 << iota
	hasFalse
	hasClock
	hasZone
	hasLocalClock
	// hasOrder is a date that would be another if its numbers were in another order.
	hasOrder
	hasDigits
	hasFraction
	hasExponent
	hasNonFinite
	// beyondBigint, beyondDouble and farBeyondDouble are numbers that those types would change. A printed double may be the second.
	beyondBigint
	beyondDouble
	farBeyondDouble
)

// A reading is what a column's numbers are if one character is taken for the decimal mark.
type reading struct {
	marks        mark
	thousands    byte
	whole, scale int
}

// evidence is what a sample shows of one column.
type evidence struct {
	// possible has the spellings that fit all values so far. If it is empty the column is text.
	possible spellings
	marks    mark
	// readings are for a decimal point and a decimal comma.
	readings  [2]reading
	nullWords uint16

	values, nulls, bytes int64
	// misfits counts the values past the head that fit no possible spelling. lateNulls has the words for NULL among them.
	misfits, lateWords int64
	lateNulls          uint16
	// doubt is the first value that could be read in two ways.
	doubt *sighting
}

type sighting struct {
	path, value string
	line        int64
}

// An inference weighs values under a statement's options.
type inference struct {
	*settings
	scratch [longestScalar]byte
}

// newEvidence returns that for a column whose type is given, or unknown.
func (n *inference) newEvidence(given types.Type) evidence {
	possible := numbers | booleans | moments | timeOfDay
	if order := n.order(); order != 0 {
		possible = possible&^moments | order
	}
	if n.decimal.value == '.' || n.thousands.value == ',' {
		possible &^= commaNumber
	} else if n.decimal.value == ',' || n.thousands.value == '.' {
		possible &^= pointNumber
	}
	switch {
	case given.IsNumeric():
		possible &= numbers
	case given.IsMoment():
		possible &= orders
	case given != types.Unknown:
		possible = 0
	}
	return evidence{possible: possible}
}

// order returns that of day, month and year in the given patterns, or 0.
func (s *settings) order() spellings {
	if order := patternOrder(s.DateFormat); order != 0 {
		return order
	}
	return patternOrder(s.TimestampFormat)
}

// observe takes in a value, and reports whether it is the first that leaves room for doubt.
// A tolerant look does not give up a column's type for one value, which is left to be an error at its own line.
func (n *inference) observe(e *evidence, value []byte, given, tolerant bool) (doubtful bool) {
	e.bytes += int64(len(value))
	trimmed := trimScalar(value)
	if len(trimmed) == 0 || isGivenNull(&n.CSV, value) || isGivenNull(&n.CSV, trimmed) {
		e.nulls++
		return false
	}
	if e.possible == 0 {
		e.values++
		return false
	}
	if word := nullWord(trimmed); word != 0 && !given && n.Nulls == nil {
		if tolerant && e.values > 0 && e.nullWords&word == 0 {
			e.lateWords, e.lateNulls = e.lateWords+1, e.lateNulls|word
		} else {
			e.nulls, e.nullWords = e.nulls+1, e.nullWords|word
		}
		return false
	}
	weighed := *e
	code := n.weigh(&weighed, trimmed, given)
	if weighed.possible == 0 && (given || tolerant && e.values > 0 && !code) {
		e.misfits++
		return false
	}
	*e = weighed
	e.values++
	return e.doubt == nil && (e.marks&hasOrder != 0 || e.possible&numbers == numbers && (e.readings[0].marks|e.readings[1].marks)&hasFraction != 0)
}

// weigh narrows the evidence by a value, and reports whether that is a code made of digits.
func (n *inference) weigh(e *evidence, value []byte, given bool) (code bool) {
	var fits spellings
	if e.possible&numbers != 0 {
		fits, code = n.weighNumber(e, value, given)
	}
	if e.possible&booleans != 0 {
		truth, spelling := scanBoolean(value)
		fits, e.marks = fits|spelling, e.marks|hasFalse>>kernel.Bit(truth)
	}
	if e.possible&timeOfDay != 0 {
		if _, ok := scanClock(value); ok {
			fits |= timeOfDay
		}
	}
	if e.possible&orders != 0 {
		fits |= n.weighMoment(e, value)
	}
	e.possible &= fits
	return code
}

func (n *inference) weighNumber(e *evidence, value []byte, given bool) (fits spellings, code bool) {
	if _, ok := nonFinite(value); ok {
		e.marks |= hasNonFinite
		return numbers, false
	}
	for i, decimal := range [...]byte{'.', ','} {
		r := &e.readings[i]
		if e.possible&(pointNumber<<i) == 0 {
			continue
		}
		thousands := n.thousands.or(anyThousands)
		if r.thousands != 0 {
			thousands = r.thousands
		}
		number, ok := scanNumber(n.scratch[:], value, decimal, thousands)
		if code = code || ok && number.code; !ok || !given && (number.code || number.fraction && number.scale == 0) || !r.add(&number) {
			continue
		}
		fits, e.marks = fits|pointNumber<<i, e.marks|hasDigits
		if !number.fraction && number.thousands == 0 && i == 0 && e.possible&commaNumber != 0 && e.readings[1].add(&number) {
			return numbers, false
		}
	}
	return fits, code
}

// add reports false if the number is out of any type's range.
func (r *reading) add(n *number) bool {
	if n.exponent || n.whole+n.scale > exactDigits {
		value, err := strconv.ParseFloat(asString(n.plain), 64)
		if err != nil {
			return false
		}
		whole, _, _ := bytes.Cut(n.plain, []byte("."))
		if n.whole > types.MaxShortPrecision {
			_, err = strconv.ParseInt(asString(whole), 10, 64)
		}
		r.marks |= markIf(err != nil, beyondBigint) | markIf(!n.survives(value), beyondDouble) | markIf(!n.passesForDouble(value), farBeyondDouble)
	}
	r.marks |= markIf(n.fraction, hasFraction) | markIf(n.exponent, hasExponent)
	r.whole, r.scale, r.thousands = max(r.whole, n.whole), max(r.scale, n.scale), max(r.thousands, n.thousands)
	return true
}

func markIf(condition bool, m mark) mark { return m * mark(kernel.Bit(condition)) }

func (n *inference) weighMoment(e *evidence, value []byte) (fits spellings) {
	var days int64
	for left := e.possible & orders; left != 0; left &= left - 1 {
		order := spellings(1) << bits.TrailingZeros16(uint16(left))
		m, ok := scanAnyMoment(&n.CSV, value, order)
		if ok {
			e.marks |= markIf(m.hasClock, hasClock) | markIf(m.zoned, hasZone) | markIf(m.hasClock && !m.zoned, hasLocalClock) | markIf(fits != 0 && m.days != days, hasOrder)
			fits, days = fits|order, m.days
		}
		if !m.ordered && n.order() == 0 {
			return orders * spellings(kernel.Bit(ok))
		}
	}
	return fits
}
