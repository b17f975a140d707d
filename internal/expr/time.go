package expr

import "github.com/weirdb/weir/internal/types"

func makeTimestamp(days, clock int64) (int64, error) {
	micros, ok := types.MakeTimestamp(days, clock)
	if !ok {
		return 0, outOfRange(types.Timestamp)
	}
	return micros, nil
}
