package operators

import (
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/operators/internal/program"
)

// children returns what a node's threads start their programs with. The phase is not over until those are gone.
func (b *stageBuilder) children(p protocol.Program) *program.Children {
	children := &program.Children{Program: p, Resolve: b.query.resources.ResolveProgram, Awaited: &b.awaitedPrograms}
	b.closers = append(b.closers, children.Close)
	return children
}

func (b *stageBuilder) invoke(n *protocol.Node, op *protocol.Invoke, wanted []bool) (operator, error) {
	children, reads := b.children(op.Program), marked(wanted[:len(n.Types)-1], op.Args...)
	if op.Guard != protocol.NoGuard {
		reads[op.Guard] = true
	}
	return b.over(n, reads, func(env driver.Env, input driver.Stream) (driver.Stream, error) {
		return children.Invoke(env, op, n.Types, input)
	})
}

func (b *stageBuilder) transform(n *protocol.Node, op *protocol.Transform) (operator, error) {
	children := b.children(op.Program)
	return b.over(n, everyColumn(n.Inputs[0]), func(env driver.Env, input driver.Stream) (driver.Stream, error) {
		return children.Transform(env, n.Inputs[0].Types, input)
	})
}
