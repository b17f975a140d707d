package coordinator_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/progress"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/stage"
	"github.com/weirdb/weir/internal/types"
)

const (
	firstStream  = `a AS MATERIALIZED (SELECT n, md5(n::text) AS s FROM generate_series(1, 400000) t(n))`
	secondStream = `b AS MATERIALIZED (SELECT n, md5((-n)::text) AS s FROM generate_series(1, 400000) t(n))`
)

func TestAStreamThatSplitsAndRejoins(t *testing.T) {
	for name, shape := range map[string]struct{ query, want string }{
		"both sides of a join": {
			`WITH ` + firstStream + ` SELECT count(*) FROM a x JOIN a y ON x.n = y.n + 1 AND x.s <> y.s`, "399999\n",
		},
		"both inputs of a union": {
			`WITH ` + firstStream + ` SELECT count(s) FROM (SELECT s FROM a UNION ALL SELECT s FROM a) u`, "800000\n",
		},
		"two joins in opposite order": {
			`WITH ` + firstStream + `, ` + secondStream + ` SELECT sum(c) FROM (
				SELECT count(*) c FROM a JOIN (SELECT * FROM b WHERE n % 2 = 0) y ON a.n = y.n AND a.s <> y.s UNION ALL
				SELECT count(*) c FROM b JOIN (SELECT * FROM a WHERE n % 2 = 0) y ON b.n = y.n AND b.s <> y.s) u`, "400000\n",
		},
	} {
		for _, workers := range []int{0, 2} {
			t.Run(fmt.Sprintf("%s, %d workers", name, workers), func(t *testing.T) {
				t.Parallel()
				c, tracker := newClient(t, workers, 128<<20, 1), &progress.Tracker{ID: "rejoin"}
				if plan := c.answer("EXPLAIN " + shape.query); !strings.Contains(plan, "warning: deadlock risk") || !strings.Contains(plan, "may spill") {
					t.Errorf("no risk in the plan:\n%s", plan)
				}
				if got, err := c.try(progress.With(t.Context(), tracker), shape.query); err != nil || got != shape.want {
					t.Errorf("with mitigation: %q, %v", got, err)
				}
				if warnings := tracker.Snapshot().Warnings; len(warnings) == 0 {
					t.Error("the status has no warning")
				}
				c.answer("SET deadlock_mitigation = off")
				if _, err := c.try(t.Context(), shape.query); !hasCode(err, sqlerr.Deadlock) || !strings.Contains(err.Error(), "stage 1") {
					t.Errorf("without mitigation: %v", err)
				}
				c.answer("SET deadlock_detection = off")
				if plan := c.answer("EXPLAIN " + shape.query); strings.Contains(plan, "deadlock") {
					t.Errorf("a risk was reported with detection off:\n%s", plan)
				}
			})
		}
	}
}

func TestPlansWithoutARejoinHaveNoRisk(t *testing.T) {
	c := newClient(t, 3, 64<<20, 2, tables(t)...)
	for _, query := range clusterQueries[:13] {
		if plan := c.answer("EXPLAIN " + query); strings.Contains(plan, "deadlock") || strings.Contains(plan, "may spill") {
			t.Errorf("%s\n%s", query, plan)
		}
	}
}

func TestARiskyQueueGoesToDiskWithinTheSpillLimit(t *testing.T) {
	const query = `WITH a AS MATERIALIZED (SELECT n, repeat(md5(n::text), 8) AS s FROM generate_series(1, 200000) t(n))
		SELECT count(s) FROM (SELECT s FROM a UNION ALL SELECT s FROM a) u`
	c := newClient(t, 0, 24<<20, 2)
	if got := c.answer(query); got != "400000\n" || c.Home.Load().SpillWrittenBytes == 0 {
		t.Errorf("got %q after spilling %d bytes", got, c.Home.Load().SpillWrittenBytes)
	}
	c.answer("SET spill_limit = '2MiB'")
	if _, err := c.try(t.Context(), query); !hasCode(err, sqlerr.DiskFull) {
		t.Errorf("got %v", err)
	}
	c.checkIdle()
}

// No SQL is planned this way, so the stages are wired by hand: rows are repartitioned by a constant sort key, which
// sends them all to one worker, and the merge cannot give a row until it has heard from the other.
func TestARepartitionFollowedByAnOrderedMerge(t *testing.T) {
	const rows = 2_000_000
	columns := []types.Type{types.Int64, types.Int64}
	root := &protocol.Node{
		Op:     &protocol.Project{Exprs: []*expr.Expr{expr.Col(0, types.Int64), expr.Const(types.IntValue(1), types.Int64)}},
		Inputs: []*protocol.Node{{Op: &protocol.Series{Start: 1, Stop: rows, Step: 1}, Types: columns[:1]}}, Types: columns,
	}
	rewire := func(plan *stage.Plan) {
		phase := plan.Phases[0]
		source, sink := phase.Stages[0], phase.Stages[1]
		source.Serial, source.Output = true, protocol.Exchange{Stage: 1, Kind: protocol.Hash, Types: columns, Keys: []int{1}, Bits: 1}
		middle := &protocol.Stage{
			Root:   &protocol.Node{ID: 99, Op: &protocol.Read{From: source.Output, Share: protocol.Assigned}, Types: columns},
			Output: protocol.Exchange{Stage: 9, Kind: protocol.Merge, Types: columns, Sort: &protocol.Sort{Keys: []protocol.SortKey{{Column: 1}}}}, Serial: true,
		}
		sink.Root.Op = &protocol.Read{From: middle.Output, Share: protocol.Assigned}
		phase.Stages = []*protocol.Stage{source, middle, sink}
		phase.Edges = []protocol.Edge{{Reader: 99, From: 1, To: 9}, {Reader: sink.Root.ID, From: 9, To: sink.Output.Stage}}
	}
	c := newClient(t, 2, 64<<20, 1)
	if risks, got, err := c.session.RunRewired(t.Context(), root, rewire); err != nil || got != rows || len(risks) != 1 {
		t.Errorf("with mitigation: %d rows, risks %q, %v", got, risks, err)
	}
	c.answer("SET deadlock_mitigation = off")
	if _, _, err := c.session.RunRewired(t.Context(), root, rewire); !hasCode(err, sqlerr.Deadlock) {
		t.Errorf("without mitigation: %v", err)
	}
	c.checkIdle()
}
