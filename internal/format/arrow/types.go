package arrow

import "github.com/apache/arrow-go/v18/arrow"

// The members of Schema.fbs's union Type.
const (
	kindNull = iota + 1
	kindInt
	kindFloat
	kindBinary
	kindUTF8
	kindBool
	kindDecimal
	kindDate
	kindTime
	kindTimestamp
	kindInterval
	kindList
	kindStruct
	kindUnion
	kindFixedBinary
	kindFixedList
	kindMap
	kindDuration
	kindLargeBinary
	kindLargeUTF8
	kindLargeList
	kindRunEnds
	kindBinaryView
	kindUTF8View
	kindListView
	kindLargeListView
)

// plainKinds are those without parameters or children.
var plainKinds = map[byte]field{
	kindNull:        {layout: nothing, loaded: arrow.Null},
	kindBool:        {layout: bits, loaded: arrow.FixedWidthTypes.Boolean},
	kindBinary:      {layout: offsetsAndBytes, loaded: arrow.BinaryTypes.Binary, width: 4},
	kindUTF8:        {layout: offsetsAndBytes, loaded: arrow.BinaryTypes.String, width: 4},
	kindLargeBinary: {layout: offsetsAndBytes, loaded: arrow.BinaryTypes.LargeBinary, width: 8},
	kindLargeUTF8:   {layout: offsetsAndBytes, loaded: arrow.BinaryTypes.LargeString, width: 8},
	kindBinaryView:  {layout: views, loaded: arrow.BinaryTypes.LargeBinary},
	kindUTF8View:    {layout: views, loaded: arrow.BinaryTypes.LargeString},
}

// setType gives a field, whose children are known, its layout and type. It leaves the type nil if it makes no sense.
func (f *field) setType(kind byte, parameters table) {
	if plain, ok := plainKinds[kind]; ok && len(f.children) == 0 {
		f.layout, f.loaded, f.width = plain.layout, plain.loaded, plain.width
	} else if t, ok := fixedType(kind, parameters).(arrow.FixedWidthDataType); ok && len(f.children) == 0 && t.Bytes() >= 0 {
		f.layout, f.loaded, f.width = fixedWidth, t, int64(t.Bytes())
	} else {
		f.setNestedType(kind, parameters)
	}
}

func (f *field) setNestedType(kind byte, parameters table) {
	parts := make([]arrow.Field, len(f.children))
	for i, child := range f.children {
		parts[i] = arrow.Field{Name: child.name, Type: child.loaded, Nullable: true}
	}
	switch {
	case kind == kindStruct:
		f.layout, f.loaded, f.width = onlyChildren, arrow.StructOf(parts...), 1
	case kind == kindUnion:
		f.layout, f.loaded, f.unreadable = sparseUnion+layout(parameters.int16(0, 0)&1), arrow.Null, "union"
	case kind == kindRunEnds && len(parts) == 2 && arrow.IsSignedInteger(parts[0].Type.ID()) && f.children[0].width > 1:
		f.layout, f.loaded = runs, arrow.RunEndEncodedOf(parts[0].Type, parts[1].Type)
	case len(parts) != 1:
	case kind == kindList:
		f.layout, f.loaded, f.width = offsetsAndChild, arrow.ListOfField(parts[0]), 4
	case kind == kindLargeList:
		f.layout, f.loaded, f.width = offsetsAndChild, arrow.LargeListOfField(parts[0]), 8
	case kind == kindListView:
		f.layout, f.loaded, f.width = rangesAndChild, arrow.ListViewOfField(parts[0]), 4
	case kind == kindLargeListView:
		f.layout, f.loaded, f.width = rangesAndChild, arrow.LargeListViewOfField(parts[0]), 8
	case kind == kindFixedList && parameters.int32(0, 0) > 0:
		f.layout, f.loaded, f.width = onlyChildren, arrow.FixedSizeListOfField(parameters.int32(0, 0), parts[0]), int64(parameters.int32(0, 0))
	case kind == kindFixedList:
		f.layout, f.loaded, f.unreadable = onlyChildren, arrow.Null, "fixed_size_list of no elements"
	case kind == kindMap && parts[0].Type.ID() == arrow.STRUCT && len(f.children[0].children) == 2:
		entry := f.children[0]
		t := arrow.MapOf(entry.children[0].loaded, entry.children[1].loaded)
		f.layout, f.loaded, f.width, entry.loaded = offsetsAndChild, t, 4, t.Elem()
	}
}

// fixedType returns nil for a kind whose values have no fixed width. It panics on a parameter that is out of range.
func fixedType(kind byte, p table) arrow.DataType {
	unit := func(absent int16) arrow.TimeUnit {
		return [...]arrow.TimeUnit{arrow.Second, arrow.Millisecond, arrow.Microsecond, arrow.Nanosecond}[p.int16(0, absent)]
	}
	switch fixed := &arrow.FixedWidthTypes; kind {
	case kindInt:
		return integerType(p)
	case kindFloat:
		return [...]arrow.DataType{fixed.Float16, arrow.PrimitiveTypes.Float32, arrow.PrimitiveTypes.Float64}[p.int16(0, 0)]
	case kindDecimal:
		return decimalType(p.int32(0, 0), p.int32(1, 0), p.int32(2, 128))
	case kindDate:
		return [...]arrow.DataType{fixed.Date32, fixed.Date64}[p.int16(0, 1)]
	case kindTime:
		return [...]arrow.DataType{fixed.Time32s, fixed.Time32ms, fixed.Time64us, fixed.Time64ns}[p.int16(0, 1)]
	case kindTimestamp:
		if len(p.vector(1, 1)) > 0 {
			return &arrow.TimestampType{Unit: unit(0), TimeZone: "UTC"} // the values are in UTC whatever the zone
		}
		return &arrow.TimestampType{Unit: unit(0)}
	case kindInterval:
		return [...]arrow.DataType{fixed.MonthInterval, fixed.DayTimeInterval, fixed.MonthDayNanoInterval}[p.int16(0, 0)]
	case kindDuration:
		return &arrow.DurationType{Unit: unit(1)}
	case kindFixedBinary:
		return &arrow.FixedSizeBinaryType{ByteWidth: int(p.int32(0, 0))}
	}
	return nil
}

var integerTypes = map[int32][2]arrow.DataType{
	8:  {arrow.PrimitiveTypes.Uint8, arrow.PrimitiveTypes.Int8},
	16: {arrow.PrimitiveTypes.Uint16, arrow.PrimitiveTypes.Int16},
	32: {arrow.PrimitiveTypes.Uint32, arrow.PrimitiveTypes.Int32},
	64: {arrow.PrimitiveTypes.Uint64, arrow.PrimitiveTypes.Int64},
}

func integerType(p table) arrow.DataType { return integerTypes[p.int32(0, 0)][p.byte(1)] }

func decimalType(precision, scale, bitWidth int32) arrow.DataType {
	return map[int32]arrow.DataType{
		32:  &arrow.Decimal32Type{Precision: precision, Scale: scale},
		64:  &arrow.Decimal64Type{Precision: precision, Scale: scale},
		128: &arrow.Decimal128Type{Precision: precision, Scale: scale},
		256: &arrow.Decimal256Type{Precision: precision, Scale: scale},
	}[bitWidth]
}
