package kernel

func selectRangeVector[T Integer]([]int32, []T, T, T, bool) (done, selected int) { return 0, 0 }

func selectLessVector[T Integer]([]int32, []T, []T, bool) (done, selected int) { return 0, 0 }
