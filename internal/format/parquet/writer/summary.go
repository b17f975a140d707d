package writer

import (
	"encoding/binary"
	"math"

	"github.com/parquet-go/parquet-go/format"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

// A summary adds up the statistics of a column's chunks.
type summary struct {
	protocol.ColumnStats
	// bounded says that Min and Max are set, and unbounded that some chunk had values but no bounds.
	bounded, unbounded bool
}

func (s *summary) add(t types.Type, chunk *chunkMetadata, b bounds) {
	nulls := chunk.Statistics.NullCount
	s.Nulls, s.NaNs, s.Bytes = s.Nulls+nulls, s.NaNs+int64(b.nans), s.Bytes+chunk.TotalCompressedSize
	if b.least == nil {
		s.unbounded = s.unbounded || chunk.NumValues > nulls+int64(b.nans)
		return
	}
	if least := boundValue(t, chunk.Type, b.least); !s.bounded || types.Compare(t, least, s.Min) < 0 {
		s.Min = least
	}
	if greatest := boundValue(t, chunk.Type, b.greatest); !s.bounded || types.Compare(t, greatest, s.Max) > 0 {
		s.Max = greatest
	}
	s.bounded = true
}

func (s *summary) stats() protocol.ColumnStats {
	stats := s.ColumnStats
	if !s.bounded || s.unbounded {
		stats.Min, stats.Max = types.Null, types.Null
	}
	return stats
}

func boundValue(t types.Type, stored format.Type, plain []byte) types.Value {
	switch {
	case t.Physical() == types.PhysView:
		return types.TextValue(string(plain))
	case stored == format.Boolean:
		return types.IntValue(int64(plain[0]))
	case stored == format.Int32:
		return types.IntValue(int64(int32(binary.LittleEndian.Uint32(plain))))
	case stored == format.Int64:
		return types.IntValue(int64(binary.LittleEndian.Uint64(plain)))
	case stored == format.Float:
		return types.FloatValue(float64(math.Float32frombits(binary.LittleEndian.Uint32(plain))))
	case stored == format.Double:
		return types.FloatValue(math.Float64frombits(binary.LittleEndian.Uint64(plain)))
	default:
		high := int64(binary.BigEndian.Uint64(plain)) >> (8 * (16 - len(plain)))
		return types.WideValue(types.Int128{Hi: high, Lo: binary.BigEndian.Uint64(plain[len(plain)-8:])})
	}
}
