package csv

import (
	"math/bits"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// settle ends a column's sampling. Late values that do not fit are taken for faults if they are rare, and otherwise for what the column holds.
func (e *evidence) settle(given bool) {
	const rare = 100
	if e.lateWords*rare > e.values {
		e.nullWords |= e.lateNulls
	}
	if e.misfits*rare > e.values && !given {
		e.possible = 0
	}
	if e.possible&orders != 0 && e.values > 0 {
		e.possible &= orders
	}
}

// custom returns the decimal marks and orders of dates that a layout's columns show beyond doubt.
func custom(columns []evidence) (shown spellings) {
	for i := range columns {
		e := &columns[i]
		switch order := e.possible & orders; {
		case e.values == 0:
		case e.possible&numbers == pointNumber && (e.readings[0].marks&hasFraction != 0 || e.readings[0].thousands == ','):
			shown |= pointNumber
		case e.possible&numbers == commaNumber && e.readings[1].marks&hasFraction != 0:
			shown |= commaNumber
		case bits.OnesCount16(uint16(order)) == 1:
			shown |= order
		}
	}
	return shown
}

// A verdict turns the evidence on one column into its type and spelling.
type verdict struct {
	*settings
	*evidence
	column    *protocol.CSVColumn
	delimiter byte
	custom    spellings
}

// decide leaves the type unknown if the sample had only NULLs.
func (v *verdict) decide() error {
	c := v.column
	c.Inferred, c.NullWords = c.Type == types.Unknown, v.nullWords
	found, err := types.Text, error(nil)
	switch {
	case v.values == 0:
		// The column may yet get a type from another file.
		_, _ = v.numberType() // without values there is no doubt
		_, _ = v.momentType()
		found = types.Unknown
	case v.possible&orders != 0:
		found, err = v.momentType()
	case v.possible&numbers != 0 && (v.marks&hasDigits != 0 || !c.Inferred):
		found, err = v.numberType()
	// A column of only F, or of only NO, is more likely to hold codes.
	case v.possible&trueFalse != 0, v.possible&booleans != 0 && v.marks&(hasTrue|hasFalse) == hasTrue|hasFalse:
		found = types.Bool
	case v.possible&timeOfDay != 0:
		found = types.Time
	}
	if c.Inferred {
		c.Type = found
	}
	return err
}

func (v *verdict) momentType() (types.Type, error) {
	order := v.possible & orders
	if shared := order & v.custom; bits.OnesCount16(uint16(shared)) == 1 {
		order = shared
	}
	switch {
	case bits.OnesCount16(uint16(order)) == 1:
		v.column.Spellings = uint16(order)
	case v.marks&hasOrder != 0:
		return types.Unknown, v.ambiguousDate(order)
	}
	switch {
	case v.marks&(hasZone|hasLocalClock) == hasZone|hasLocalClock:
		return types.Text, nil
	case v.marks&hasZone != 0:
		return types.TimestampTZ, nil
	case v.marks&hasClock != 0:
		return types.Timestamp, nil
	}
	return types.Date, nil
}

func (v *verdict) numberType() (types.Type, error) {
	spelling, sure := v.decimalMark()
	if !sure {
		return types.Unknown, v.ambiguous("could have a decimal mark or a thousands mark", "decimal_separator => '.' or decimal_separator => ','")
	}
	r := v.readings[0]
	if v.column.Decimal = '.'; spelling == commaNumber {
		r, v.column.Decimal = v.readings[1], ','
	}
	v.column.Thousands = v.thousands.or(r.thousands)
	marks, asked := r.marks|v.marks, v.thousands.given || v.decimal.given
	fitsNumeric := r.whole+r.scale <= types.MaxPrecision && marks&(hasExponent|hasNonFinite) == 0
	switch {
	// 192.168.100.200, 555 123 456 and lists such as 1,2 are not numbers without some other sign of it.
	case !asked && r.thousands != 0 && r.thousands != ',' && marks&hasFraction == 0 && (v.custom&spelling == 0 || r.whole > 9),
		!asked && spelling == commaNumber && marks&hasFraction != 0 && v.delimiter == ',' && v.custom&pointNumber != 0:
		return types.Text, nil
	case marks&(hasFraction|hasExponent|hasNonFinite|beyondBigint) == 0:
		return types.Int64, nil
	case fitsNumeric && (marks&beyondDouble != 0 || marks&hasFraction == 0):
		return types.Decimal(types.MaxPrecision, r.scale), nil
	case marks&farBeyondDouble != 0 || marks&(hasFraction|hasExponent|hasNonFinite) == 0:
		return types.Text, nil
	}
	return types.Float64, nil
}

// decimalMark chooses between a point and a comma. Where all the values are like 1.234, the other columns decide.
func (v *verdict) decimalMark() (spelling spellings, sure bool) {
	possible, shown := v.possible&numbers, v.custom&numbers
	point, comma := v.readings[0].marks&hasFraction != 0, v.readings[1].marks&hasFraction != 0
	switch {
	case possible != numbers:
		return possible, true
	case shown == pointNumber, shown == commaNumber && (v.delimiter != ',' || !point):
		return shown, true
	case !point && !comma, !comma && v.delimiter != ';' && shown == 0:
		return pointNumber, true
	}
	return 0, false
}

func (v *verdict) ambiguousDate(possible spellings) error {
	value := v.doubt.value
	_, rest := cutDigits([]byte(value))
	mark, year := string(rest[:1]), "%Y"
	c := cursor{text: rest[1:]}
	c.number(1, 2)
	c.expect(mark)
	if _, digits := c.number(2, 4); digits == 2 {
		year = "%y"
	}
	options := ""
	for i, pattern := range [...]string{"%d" + mark + "%m" + mark + year, "%m" + mark + "%d" + mark + year, year + mark + "%m" + mark + "%d"} {
		if possible&(dayFirst<<i) != 0 {
			options += " or dateformat => " + literal(pattern)
		}
	}
	return v.ambiguous("does not show which number is the day and which the month", options[len(" or "):])
}

func (v *verdict) ambiguous(why, options string) error {
	return place(v.doubt.path, v.doubt.line, inColumn(v.column.Name,
		sqlerr.New(sqlerr.BadData, "%q is ambiguous: it %s", v.doubt.value, why).WithHint("pass %s, or %s", options, typesOption(v.column.Name, "text"))))
}
