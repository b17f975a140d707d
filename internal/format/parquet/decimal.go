package parquet

import (
	"encoding/binary"
	"math"
	"math/big"

	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/types"
)

func convertDecimals(dst []byte, t types.Type, src *run, picks []int32) error {
	short, wide := kernel.As[int64](dst), kernel.As[types.Int128](dst)
	limit := types.Pow10(int(t.Precision))
	floor := limit.Neg()
	for i, pick := range picks {
		v, ok := bigEndian(src.value(pick))
		switch {
		case !ok || !v.Less(limit) || !floor.Less(v):
			return errTooManyDigits(t)
		case t.Precision <= types.MaxShortPrecision:
			short[i] = int64(v.Lo)
		default:
			wide[i] = v
		}
	}
	return nil
}

// bigEndian reads a two's complement integer, and reports whether it fits.
func bigEndian(b []byte) (v types.Int128, ok bool) {
	for len(b) > 16 {
		if b[0] != byte(int8(b[1])>>7) {
			return v, false
		}
		b = b[1:]
	}
	switch n := len(b); {
	case n > 8:
		return types.Int128{Hi: int64(binary.BigEndian.Uint64(b)) >> (8 * (16 - n)), Lo: binary.BigEndian.Uint64(b[n-8:])}, true
	case n > 0:
		low := int64(int8(b[0]))
		for _, next := range b[1:] {
			low = low<<8 | int64(next)
		}
		v = types.Int128From(low)
	}
	return v, true
}

// convertLongDecimals gives the nearest double to each decimal.
func convertLongDecimals(dst []float64, scale int, src *run, picks []int32) error {
	const longest = 128
	var digits, span, unit big.Int
	var exact, divisor, nearest big.Float
	divisor.SetInt(unit.Exp(big.NewInt(10), big.NewInt(int64(scale)), nil))
	nearest.SetPrec(53)
	for i, pick := range picks {
		b := src.value(pick)
		if len(b) > longest {
			return corrupt("a decimal has %d bytes", len(b))
		}
		if digits.SetBytes(b); len(b) > 0 && b[0] > math.MaxInt8 {
			digits.Sub(&digits, span.Lsh(span.SetInt64(1), 8*uint(len(b))))
		}
		dst[i], _ = nearest.Quo(exact.SetPrec(8*longest).SetInt(&digits), &divisor).Float64()
	}
	return nil
}
