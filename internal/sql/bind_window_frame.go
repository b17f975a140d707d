package sql

import (
	"math"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// The bits of the parser's frame options. Each bit for a frame's start is followed by the same for its end.
const (
	frameIsWritten = 0x1
	frameRows      = 0x4
	frameGroups    = 0x8
	startsAtRow    = 0x200
	startsBefore   = 0x800
	startsAfter    = 0x2000
	excludesRow    = 0x8000
	excludesGroup  = 0x10000
	excludesTies   = 0x20000
)

func (q *block) windowFrame(w *windowing, def *pg.WindowDef, order []protocol.SortKey) (frame protocol.WindowFrame) {
	options := def.FrameOptions
	if options&frameGroups != 0 && len(order) == 0 {
		failf(def.Location, sqlerr.Windowing, "GROUPS mode requires an ORDER BY clause")
	}
	bound := func(sides int32, offset *pg.Node, end string) (b protocol.FrameBound) {
		if b.Kind = protocol.ByGroups; options&frameRows != 0 {
			b.Kind = protocol.ByRows
		}
		switch {
		case sides&startsAtRow != 0 && (b.Kind == protocol.ByRows || len(order) > 0):
			return b
		case sides&(startsBefore|startsAfter) == 0:
			return protocol.FrameBound{}
		}
		distance := q.constant(offset, "the offset of a frame", q.scope)
		if options&(frameRows|frameGroups) == 0 {
			return q.rangeBound(w, order, distance, sides&startsBefore != 0, end, location(offset))
		}
		if !distance.Type.IsNumeric() && distance.Type != types.Unknown {
			failf(location(offset), sqlerr.TypeMismatch, "frame %s offset must be type bigint, not type %s", end, distance.Type)
		}
		if b.Offset = frameOffset(distance, types.Int64, end, location(offset)).Int(); sides&startsBefore != 0 {
			b.Offset = -b.Offset
		}
		return b
	}
	frame.Start, frame.End = bound(options, def.StartOffset, "starting"), bound(options>>1, def.EndOffset, "ending")
	switch {
	case options&excludesRow != 0:
		frame.Exclude = protocol.ExcludeRow
	case options&excludesGroup != 0:
		frame.Exclude = protocol.ExcludeGroup
	case options&excludesTies != 0:
		frame.Exclude = protocol.ExcludeTies
	}
	return frame
}

func frameOffset(e *expr.Expr, t types.Type, end string, at int32) types.Value {
	value := evaluate(e, t, at)
	if value.Null {
		failf(at, sqlerr.BadParameter, "frame %s offset must not be null", end)
	}
	if types.Compare(t, value, types.Value{}) < 0 || t.IsFloat() && math.IsNaN(value.Float()) {
		failf(at, sqlerr.BadParameter, "frame %s offset must not be negative", end)
	}
	return value
}

// rangeBound has each row compute the key at which its frame starts or ends, in a type in which that cannot overflow or wrap.
func (q *block) rangeBound(w *windowing, order []protocol.SortKey, distance *expr.Expr, precedes bool, end string, at int32) protocol.FrameBound {
	if len(order) != 1 {
		failf(at, sqlerr.Windowing, "RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column")
	}
	key, distanceType := rangeKey(w.Expr(order[0].Column), distance.Type, at)
	value, operator := frameOffset(distance, distanceType, end, at), "+"
	if precedes != order[0].Descending {
		operator = "-"
	}
	if key.Type.IsInteger() && (key.Type == types.Int64 || value.Int() > math.MaxInt64/2) {
		key = cast(key, types.DecimalFor(types.Int64), at)
	}
	limit := call(operator, at, key, expr.Const(value, distanceType))
	if distanceType.IsFloat() && math.IsInf(value.Float(), 0) {
		limit = infiniteLimit(key, operator, precedes == (end == "starting"), at)
	}
	bound := protocol.FrameBound{Kind: protocol.ByValue, Offset: 1, Key: w.Column(cast(key, limit.Type, at)), Limit: w.Column(limit)}
	// An interval whose parts differ in sign can lead either way.
	if span := value.Span(); precedes && (distanceType != types.Interval || min(span.Months, span.Days) >= 0 && span.Micros >= 0) {
		bound.Offset = -1
	}
	return bound
}

// infiniteLimit is key plus or minus infinity, which widens the frame or else narrows it. An infinity less itself is not
// a number, and yet as in PostgreSQL such a bound leaves out no number, at either end.
func infiniteLimit(key *expr.Expr, operator string, widens bool, at int32) *expr.Expr {
	float := func(v float64) *expr.Expr { return expr.Const(types.FloatValue(v), types.Float64) }
	limit := math.Inf(1)
	if operator == "-" {
		limit = -limit
	}
	moves := call(expr.NotEqual, at, key, float(math.NaN()))
	if !widens {
		moves = call(expr.And, at, moves, call(expr.NotEqual, at, key, float(-limit)))
	}
	return call(expr.Case, at, moves, float(limit), key)
}

// rangeKey returns an ORDER BY term as it is used in arithmetic, and the type of its offsets.
func rangeKey(key *expr.Expr, distance types.Type, at int32) (*expr.Expr, types.Type) {
	t, isLiteral := key.Type, distance == types.Unknown
	switch {
	case t.IsFloat() && (isLiteral || distance.IsNumeric()):
		return cast(key, types.Float64, at), types.Float64
	case t.IsInteger() && (isLiteral || distance.IsInteger()):
		return key, types.Int64
	case t.Kind == types.KindDecimal && isLiteral:
		return key, types.CappedDecimal(types.MaxShortPrecision, int(t.Scale))
	case t.IsNumeric() && distance.IsNumeric() && !distance.IsFloat():
		return key, distance
	case !t.IsNumeric() && !t.IsMoment() && t != types.Time && t != types.Interval:
		failf(at, sqlerr.Unsupported, "RANGE with offset PRECEDING/FOLLOWING is not supported for column type %s", t)
	case t.IsNumeric() || !isLiteral && distance != types.Interval:
		failf(at, sqlerr.Unsupported, "RANGE with offset PRECEDING/FOLLOWING is not supported for column type %s and offset type %s", t, distance)
	case t == types.Time:
		key = call("-", at, key, expr.Const(types.IntValue(0), types.Time))
	}
	return key, types.Interval
}
