package coordinator

import (
	"context"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/stage"
)

// RunRewired plans root under the session's settings, lets rewire change the phases, and returns
// the deadlock risks and the number of rows.
func (s *Session) RunRewired(ctx context.Context, root *protocol.Node, rewire func(*stage.Plan)) (risks []string, rows int, err error) {
	q, err := s.coordinator.newQuery(ctx, root, s.settings)
	if err != nil {
		return nil, 0, err
	}
	l, err := q.layOut(ctx)
	if err != nil {
		return nil, 0, err
	}
	rewire(l.plan)
	for _, phase := range l.plan.Phases {
		risks = append(risks, stage.Protect(phase, l.shape)...)
	}
	a := q.newAttempt(ctx, 1, l)
	defer a.close()
	for err = a.run(); err == nil; {
		f, err := a.home.Next()
		if f == nil {
			return risks, rows, err
		}
		rows += f.Len
	}
	return risks, rows, err
}
