package kernel

// Place sets dst[rows[i]] = src[i]. The caller vouches that rows are in range.
func Place[T any](dst, src []T, rows []int32) {
	src = src[:len(rows)]
	for i, row := range rows {
		*At(dst, row) = src[i]
	}
}

// PlaceOne sets dst[row] = value for each row. The caller vouches that rows are in range.
func PlaceOne[T any](dst []T, value T, rows []int32) {
	for _, row := range rows {
		*At(dst, row) = value
	}
}
