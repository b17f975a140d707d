package operators

import (
	"slices"

	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/operators/internal/tablewrite"
)

func (b *stageBuilder) write(n *protocol.Node, op *protocol.Write, wanted []bool) (operator, error) {
	reads := slices.DeleteFunc(append([]int{op.Adds, op.Removes}, op.Values...), func(c int) bool { return c < 0 })
	return b.over(n, marked(wanted, reads...), func(env driver.Env, input driver.Stream) (driver.Stream, error) {
		return tablewrite.Stream(env, op, n.Types, b.query.resources.FS, &b.written, input)
	})
}
