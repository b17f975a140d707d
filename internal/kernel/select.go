package kernel

// The Select functions write to out, in ascending order, the indexes at which a test's outcome is want,
// and return that part of out. It must have room for every index.

// Integer is a value that compares as the machine does.
type Integer interface {
	~uint8 | ~int16 | ~int32 | ~int64
}

// Float is a value that compares as in PostgreSQL: NaN equals itself and is above all else.
type Float interface{ ~float32 | ~float64 }

// SelectRange tests low <= value <= high. The caller keeps low <= high.
func SelectRange[T Integer](out []int32, values []T, low, high T, want bool) []int32 {
	i, k := selectRangeVector(out[:len(values)], values, low, high, want)
	width, flip := uint64(high)-uint64(low), Bit(!want)
	for ; i < len(values); i++ {
		*At(out, k) = int32(i)
		k += Bit(uint64(*At(values, i))-uint64(low) <= width) ^ flip
	}
	return out[:k]
}

// SelectLess tests a[i] < b[i].
func SelectLess[T Integer](out []int32, a, b []T, want bool) []int32 {
	b, flip := b[:len(a)], Bit(!want)
	i, k := selectLessVector(out[:len(a)], a, b, want)
	for ; i < len(a); i++ {
		*At(out, k) = int32(i)
		k += Bit(*At(a, i) < *At(b, i)) ^ flip
	}
	return out[:k]
}

// SelectEqual tests a[i] == b[i].
func SelectEqual[T comparable](out []int32, a, b []T, want bool) []int32 {
	out, b = out[:len(a)], b[:len(a)]
	k, flip := 0, Bit(!want)
	for i := range a {
		*At(out, k) = int32(i)
		k += Bit(a[i] == b[i]) ^ flip
	}
	return out[:k]
}

// SelectLessFloats tests a[i] < b[i].
func SelectLessFloats[T Float](out []int32, a, b []T, want bool) []int32 {
	out, b = out[:len(a)], b[:len(a)]
	k, flip := 0, Bit(!want)
	for i, x := range a {
		*At(out, k) = int32(i)
		k += Bit(isNumber(x))&^Bit(x >= b[i]) ^ flip
	}
	return out[:k]
}

// SelectEqualFloats tests a[i] == b[i].
func SelectEqualFloats[T Float](out []int32, a, b []T, want bool) []int32 {
	out, b = out[:len(a)], b[:len(a)]
	k, flip := 0, Bit(!want)
	for i, x := range a {
		*At(out, k) = int32(i)
		k += (Bit(x == b[i]) | (Bit(isNumber(x)) | Bit(isNumber(b[i])) ^ 1)) ^ flip
	}
	return out[:k]
}

func isNumber[T Float](x T) bool { return x == x } //nolint:staticcheck // false for NaN

// SelectInBitset tests whether bit value-low is set. The last bit of set must be clear.
func SelectInBitset[T Integer](out []int32, values []T, low int64, set []uint64, want bool) []int32 {
	out = out[:len(values)]
	k, flip, last := 0, Bit(!want), uint64(len(set)*64-1)
	for i, value := range values {
		*At(out, k) = int32(i)
		bit := uint64(value) - uint64(low)
		bit ^= (bit ^ last) & -uint64(Bit(bit > last))
		k += int(*At(set, bit>>6)>>(bit&63)&1) ^ flip
	}
	return out[:k]
}

// SelectByCode selects where the lowest bit of table[code] is set. It also returns the OR of the entries it saw.
func SelectByCode(out, codes []int32, table []uint8) (selected []int32, seen uint8) {
	out = out[:len(codes)]
	k := 0
	for i, code := range codes {
		entry := *At(table, code)
		*At(out, k) = int32(i)
		k += int(entry & 1)
		seen |= entry
	}
	return out[:k], seen
}

// KeepSet removes from rows, in place, those whose bit is clear.
func KeepSet(rows []int32, bitmap []uint64) []int32 {
	k := 0
	for _, row := range rows {
		*At(rows, k) = row
		k += int(*At(bitmap, row>>6) >> (row & 63) & 1)
	}
	return rows[:k]
}

// KeepUnmarked removes rows[i], in place, wherever marks[i] is 1.
func KeepUnmarked(rows []int32, marks []uint8) []int32 {
	k := 0
	for i, mark := range marks[:len(rows)] {
		*At(rows, k) = rows[i]
		k += int(mark ^ 1)
	}
	return rows[:k]
}
