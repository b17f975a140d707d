//go:build !amd64

package kernel

func selectRangeVector[T Integer]([]int32, []T, T, T, bool) (done, selected int) { return 0, 0 }

func selectLessVector[T Integer]([]int32, []T, []T, bool) (done, selected int) { return 0, 0 }

func skipLacking(_ []StringView, start int, _ []byte) int { return start }
