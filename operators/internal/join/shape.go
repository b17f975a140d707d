package join

import (
	"errors"

	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/memory"
)

// A shape narrows the probe side to the columns that are carried through the join, so that a deferred
// row neither decodes nor stores the others.
type shape struct {
	probe   []types.Type
	carried []int
	layout  *row.Layout
	// keys and residual refer to the carried columns; the residual's build columns follow them.
	keys     []int
	residual *expr.Expr
}

func newShape(op *protocol.Join, probe []types.Type, build *row.Layout, wanted []bool) shape {
	s := shape{probe: probe}
	position := make([]int, len(probe), len(probe)+len(build.Types))
	var carriedTypes []types.Type
	for c, used := range ProbeColumns(op, len(probe), wanted) {
		if used {
			position[c] = len(s.carried)
			s.carried, carriedTypes = append(s.carried, c), append(carriedTypes, probe[c])
		}
	}
	for c := range build.Types {
		position = append(position, len(s.carried)+c)
	}
	s.layout = row.NewLayout(carriedTypes, false)
	for _, key := range op.ProbeKeys {
		s.keys = append(s.keys, position[key])
	}
	if op.Residual != nil {
		s.residual = expr.Remap(op.Residual, func(c int) int { return position[c] })
	}
	return s
}

// givesPairs reports whether the kind gives a row for each match.
func givesPairs(k protocol.JoinKind) bool { return k <= protocol.FullJoin }

func givesProbeRows(k protocol.JoinKind) bool { return k <= protocol.MarkJoin }

// testsExistence reports whether a probe row's first match settles it.
func testsExistence(k protocol.JoinKind) bool { return givesProbeRows(k) && !givesPairs(k) }

// flagsProbeRows reports whether the output depends on which probe rows have a match.
func flagsProbeRows(k protocol.JoinKind) bool {
	return testsExistence(k) || k == protocol.LeftJoin || k == protocol.FullJoin
}

// givesUnmatchedProbeRows reports whether there can be output although the build side is empty.
func givesUnmatchedProbeRows(k protocol.JoinKind) bool {
	return flagsProbeRows(k) && k != protocol.SemiJoin
}

func isShort(err error) bool { return errors.Is(err, memory.ErrShort) }
