package parquet

import (
	"context"
	"errors"
	"io"

	"github.com/weirdb/weir/internal/sqlerr"
)

func corrupt(format string, args ...any) error {
	return sqlerr.New(sqlerr.Corrupt, "corrupt Parquet file: "+format, args...)
}

func unsupported(format string, args ...any) error {
	return sqlerr.New(sqlerr.Unsupported, format+" is not supported", args...)
}

func isCancel(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

func readAt(source io.ReaderAt, into []byte, offset int64) error {
	n, err := source.ReadAt(into, offset)
	switch {
	case n == len(into):
		return nil
	case err == nil || errors.Is(err, io.EOF):
		return corrupt("it was truncated while being read")
	default:
		return err
	}
}
