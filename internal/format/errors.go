package format

import (
	"context"
	"errors"

	"github.com/weirdb/weir/internal/sqlerr"
)

// Within puts a place, such as a file or a column, before an error's message. It leaves nil and a cancel as they are.
func Within(place string, err error) error {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	placed := *sqlerr.From(err, sqlerr.IO)
	placed.Message = place + ": " + placed.Message
	return &placed
}
