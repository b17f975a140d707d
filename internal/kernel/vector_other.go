//go:build !amd64 || purego

package kernel

func selectRangeVector[T Integer]([]int32, []T, T, T, bool) (done, selected int) { return 0, 0 }

func selectLessVector[T Integer]([]int32, []T, []T, bool) (done, selected int) { return 0, 0 }

func skipLacking(_ []StringView, start int, _ []byte) int { return start }

func multiplyVector[T Signed](_, _, _ []T) (done int, seenA, seenB T) { return 0, 0, 0 }

func scaleVector[T, From Signed]([]T, []From, T, T) (done int, seen From) { return 0, 0 }
