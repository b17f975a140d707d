package coordinator

import (
	"context"
	"errors"

	"github.com/weirdb/weir/internal/progress"
	"github.com/weirdb/weir/internal/sql"
	"github.com/weirdb/weir/internal/sqlerr"
)

// Queries returns the active and recent queries of all sessions.
func (c *Coordinator) Queries() *progress.Registry { return c.queries }

// runListed is run for a statement that a user sent. It is a query of its own, unless its front end has listed it as part of one.
func (s *Session) runListed(ctx context.Context, text string, params map[string]sql.Param, do func(*statement) error) (*Result, error) {
	if do = thenConfigure(do); progress.IsUnlisted(ctx) {
		return s.run(ctx, text, params, do)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	ctx, listed := s.coordinator.queries.Begin(ctx, text, cancel)
	end := func(err error) {
		switch cause := sqlerr.From(err, sqlerr.Internal); {
		case errors.Is(err, errNoMoreRows):
			listed.End(progress.Succeeded, nil, nil)
		case cause.Code == sqlerr.Canceled && (ctx.Err() != nil || s.ctx.Err() != nil || errors.Is(err, errResultClosed)):
			listed.End(progress.Canceled, cause, nil)
		default:
			listed.End(progress.Failed, cause, nil)
		}
		cancel(nil)
	}
	started := false
	result, err := s.run(ctx, text, params, func(st *statement) error {
		r, release := st.result, st.result.onEnd
		started, r.listed = true, listed
		r.onEnd = func() {
			listed.Update(func(s *progress.Status) { s.RowsWritten = r.Written })
			end(r.err)
			release()
		}
		if err := do(st); err != nil {
			return err
		}
		listed.Update(func(s *progress.Status) { s.State, s.Columns = progress.Running, r.Columns })
		return nil
	})
	if !started {
		end(err)
	}
	return result, err
}
