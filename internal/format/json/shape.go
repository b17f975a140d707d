package json

import (
	"strconv"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

// kinds is a set of the sorts of value that inference tells apart. null is none of them.
type kinds uint16

const (
	booleans kinds = 1 << iota
	integers
	fractions
	dates
	timestamps
	zonedTimestamps
	otherStrings
	arrays
	objects

	// These qualify numbers: some fit no bigint, no double, or no decimal.
	pastBigint
	pastDouble
	pastDecimal

	numberKinds = integers | fractions | pastBigint | pastDouble | pastDecimal
	stringKinds = dates | timestamps | zonedTimestamps | otherStrings
)

// A shape sums up the values that were seen at one place in the rows.
type shape struct {
	kinds kinds
	// The most digits of any number, before and after its point.
	whole, scale int
	// values and bytes count all that was seen; objects and pairs only the objects and their keys.
	values, bytes, objects, pairs int64

	element *shape
	// Objects have members, in the order in which they were first seen, until they are taken for maps.
	members   []*member
	byKey     map[string]*member
	mapValues *shape
}

type member struct {
	key string
	shape
	// seen counts the objects that have the key: for a column, only those of the file being sampled.
	seen int64
	// alwaysIn is a file that has the column in every row, and neverIn one that has it in none.
	alwaysIn, neverIn string
}

func (s *shape) isMap() bool { return s.mapValues != nil || len(s.members) == 0 }

// field returns the type that holds the values, and how to read them.
func (s *shape) field() (types.Type, protocol.JSONField) {
	switch {
	case s == nil || s.kinds == 0:
		return types.Text, protocol.JSONField{Text: protocol.JSONAnything}
	case s.kinds == booleans:
		return types.Bool, protocol.JSONField{}
	case s.kinds&^stringKinds == 0:
		return s.stringType(), protocol.JSONField{Text: protocol.JSONStrings}
	case s.kinds&^numberKinds == 0:
		return s.numberType(), protocol.JSONField{Text: protocol.JSONVerbatim}
	case s.kinds == arrays:
		element, how := s.element.field()
		return types.List(element), protocol.JSONField{Children: []protocol.JSONField{how}}
	case s.kinds == objects && s.isMap():
		value, how := s.mapValues.field()
		return types.Map(types.Text, value), protocol.JSONField{Children: []protocol.JSONField{{}, how}}
	case s.kinds == objects:
		columns, how := s.fields()
		return types.Struct(columns), protocol.JSONField{Children: how}
	}
	return types.Text, protocol.JSONField{Text: protocol.JSONVerbatim}
}

func (s *shape) stringType() types.Type {
	switch s.kinds {
	case dates:
		return types.Date
	case timestamps, dates | timestamps:
		return types.Timestamp
	case zonedTimestamps:
		return types.TimestampTZ
	}
	return types.Text
}

func (s *shape) numberType() types.Type {
	switch {
	case s.kinds&(fractions|pastBigint) == 0:
		return types.Int64
	case s.kinds&(fractions|pastDouble) == fractions:
		return types.Float64
	case s.kinds&pastDecimal == 0 && s.whole+s.scale <= types.MaxPrecision:
		return types.Decimal(types.MaxPrecision, s.scale)
	}
	return types.Text
}

// fields returns the members as columns. The empty key, which SQL cannot name, is called after its place.
func (s *shape) fields() ([]types.Column, []protocol.JSONField) {
	columns, how := make([]types.Column, len(s.members)), make([]protocol.JSONField, len(s.members))
	for i, m := range s.members {
		columns[i].Type, how[i] = m.field()
		for columns[i].Name = m.key; columns[i].Name == "" || m.key == "" && s.byKey[columns[i].Name] != nil; {
			columns[i].Name += "column" + strconv.Itoa(i)
		}
		how[i].Name, how[i].Key = columns[i].Name, m.key
	}
	return columns, how
}

// addNumber takes in a checked number, or NaN or an infinity.
func (s *shape) addNumber(text []byte) {
	digits, scale, isShort := shortNumber(text)
	if isShort && len(text) <= exactDigits {
		s.whole, s.scale = max(s.whole, types.Int128From(digits).Digits()-scale), max(s.scale, scale)
		s.kinds |= [...]kinds{integers, fractions}[min(scale, 1)]
		return
	}
	if _, fits := parseDouble(text); !fits {
		s.kinds |= pastDouble
	}
	if _, t, err := types.ParseDecimal(asString(text)); err != nil {
		s.kinds |= pastDecimal
	} else {
		s.whole, s.scale = max(s.whole, int(t.Precision-t.Scale)), max(s.scale, int(t.Scale))
	}
	for _, c := range text {
		if c > '9' || c == '.' {
			s.kinds |= fractions
			return
		}
	}
	s.kinds |= integers
	if _, err := strconv.ParseInt(asString(text), 10, 64); err != nil {
		s.kinds |= pastBigint
	}
}
