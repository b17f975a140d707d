package kernel

type pair struct{ Lo, Hi uint64 }

// Gather sets dst[i] = src[rows[i]]. The caller vouches that rows are in range.
func Gather[T any](dst, src []T, rows []int32) {
	dst = dst[:len(rows)]
	i := 0
	for ; i+4 <= len(rows); i += 4 {
		r, d := rows[i:i+4:i+4], dst[i:i+4:i+4]
		d[0], d[1], d[2], d[3] = *At(src, r[0]), *At(src, r[1]), *At(src, r[2]), *At(src, r[3])
	}
	for ; i < len(rows); i++ {
		dst[i] = *At(src, rows[i])
	}
}

// GatherBytes is Gather for values of 1, 2, 4, 8 or 16 bytes.
func GatherBytes(dst, src []byte, width int, rows []int32) {
	switch width {
	case 1:
		Gather(dst, src, rows)
	case 2:
		Gather(As[uint16](dst), As[uint16](src), rows)
	case 4:
		Gather(As[uint32](dst), As[uint32](src), rows)
	case 8:
		Gather(As[uint64](dst), As[uint64](src), rows)
	default:
		Gather(As[pair](dst), As[pair](src), rows)
	}
}
