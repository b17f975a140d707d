// Package stage cuts a physical plan into stages, and groups them into phases.
//
// A stage ends wherever an operator must see all of its input: at a join's build side, between the two
// steps of an aggregate, and between a sort's runs and their merge. Those exchanges are stored, so each
// also ends a phase. Only where one thread must see the rows (a limit, a file being written, the
// result) do stages stream into one another. The streams of a phase form a chain, so they cannot deadlock.
package stage

import (
	"slices"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

// A Plan is phases in the order in which they run.
type Plan struct {
	Phases []*protocol.Phase
}

// A fragment is the part of a stage that has been put together so far.
type fragment struct {
	root *protocol.Node
	// feeders are the stages that stream into it.
	feeders []*protocol.Stage
	// serial says that one thread must run it; lone, that only one of its threads gives rows.
	serial, lone bool
	// joins counts its joins, and leaves its sources.
	joins, leaves int
}

type cutter struct {
	shape         Shape
	plan          Plan
	nodes, stages int
	shared        map[int]protocol.Exchange
	filters       map[int]protocol.FilterSource
}

// Cut leaves root unchanged. Every stage of the result has one thread until the caller says otherwise.
func Cut(root *protocol.Node, shape Shape) *Plan {
	c := &cutter{shape: shape, shared: map[int]protocol.Exchange{}, filters: map[int]protocol.FilterSource{}}
	result := c.cut(root)
	c.plan.Phases = append(c.plan.Phases, &protocol.Phase{Stages: c.gather(result).feeders})
	c.plan.markReleases()
	return &c.plan
}

func (c *cutter) cut(original *protocol.Node) fragment {
	n := c.node(original.Op, original.Types, original.Rows)
	n.Detail = original.Detail
	switch op := n.Op.(type) {
	case *protocol.Join:
		return c.join(n, op, original.Inputs[0], original.Inputs[1])
	case *protocol.Aggregate:
		return c.aggregate(n, op, original.Inputs[0])
	case *protocol.Sort:
		runs := c.store(c.cut(original.Inputs[0]), protocol.Exchange{Kind: protocol.Runs, Sort: op, Owner: n.ID})
		runs.lone = true
		return runs.under(n)
	case *protocol.Limit:
		input := c.cut(original.Inputs[0])
		if !input.lone {
			input = c.serialise(input)
		}
		return input.under(n)
	case *protocol.Copy:
		return c.serialise(c.cut(original.Inputs[0])).under(n)
	case *protocol.Union:
		return c.union(n, original.Inputs)
	case *protocol.Shared:
		if _, done := c.shared[op.Key]; !done {
			c.shared[op.Key] = c.keep(c.cut(original.Inputs[0])).root.Op.(*protocol.Read).From
		}
		return c.read(c.shared[op.Key], original.Rows)
	}
	if len(original.Inputs) == 0 {
		return fragment{root: n, leaves: 1}
	}
	return c.cut(original.Inputs[0]).under(n)
}

func (c *cutter) node(op protocol.Op, columns []types.Type, rows float64) *protocol.Node {
	c.nodes++
	return &protocol.Node{ID: c.nodes, Op: op, Types: columns, Rows: rows}
}

// under puts n on top of the fragment.
func (f fragment) under(n *protocol.Node) fragment {
	n.Inputs = append([]*protocol.Node{f.root}, n.Inputs...)
	f.root = n
	return f
}

func (c *cutter) read(from protocol.Exchange, rows float64) fragment {
	return fragment{root: c.node(&protocol.Read{From: from}, from.Types, rows), leaves: 1}
}

// finish makes a stage of a fragment, and returns it after the stages that stream into it.
func (c *cutter) finish(f fragment, output protocol.Exchange) []*protocol.Stage {
	c.stages++
	output.Stage, output.Types = c.stages, f.root.Types
	if output.Owner == 0 {
		output.Owner = f.root.ID
	}
	s := &protocol.Stage{Root: f.root, Output: output, Serial: f.serial, Threads: 1}
	f.root.Walk(func(n *protocol.Node) {
		if scan, ok := n.Op.(*protocol.Scan); ok {
			for _, wanted := range scan.KeyFilters {
				source, built := c.filters[wanted.ID]
				if built && !slices.ContainsFunc(s.Filters, func(have protocol.FilterSource) bool { return have.ID == wanted.ID }) {
					s.Filters = append(s.Filters, source)
				}
			}
		}
	})
	return append(f.feeders, s)
}

// store ends a phase with the fragment, and returns one that reads its output.
func (c *cutter) store(f fragment, output protocol.Exchange) fragment {
	stages := c.finish(f, output)
	c.plan.Phases = append(c.plan.Phases, &protocol.Phase{Stages: stages})
	return c.read(stages[len(stages)-1].Output, f.root.Rows)
}

// keep stores a fragment's rows as they are. A small union is left to one thread, which keeps its order.
func (c *cutter) keep(f fragment) fragment {
	f.serial = f.serial || f.joins == 0 && f.leaves > 1 && f.root.Rows < fewRows
	return c.store(f, protocol.Exchange{Kind: protocol.Keep})
}

// gather returns a fragment for one thread that reads f's rows as they come.
func (c *cutter) gather(f fragment) fragment {
	stages := c.finish(f, protocol.Exchange{Kind: protocol.Gather, Ordered: f.joins == 0, Depth: c.shape.QueueDepth})
	gathered := c.read(stages[len(stages)-1].Output, f.root.Rows)
	gathered.feeders, gathered.serial, gathered.lone = stages, true, true
	return gathered
}

func (c *cutter) serialise(f fragment) fragment {
	if f.serial {
		return f
	}
	return c.gather(f)
}

func (c *cutter) join(n *protocol.Node, op *protocol.Join, probeInput, buildInput *protocol.Node) fragment {
	output := protocol.Exchange{Kind: protocol.Hash, Keys: op.BuildKeys, ForJoin: true, Owner: n.ID}
	if bytes := tableBytes(buildInput); len(op.BuildKeys) > 0 && bytes > float64(c.shape.MaxBroadcast) {
		output.Bits = c.shape.joinBits(bytes)
	} else {
		output.Kind, output.BroadcastBytes = protocol.Broadcast, c.shape.broadcastBudget(bytes)
	}
	// The build side runs first, so that its filters are there for every scan under the probe side.
	build := c.store(c.cut(buildInput), output)
	for _, filter := range op.KeyFilters {
		c.filters[filter.ID] = protocol.FilterSource{ID: filter.ID, From: build.root.Op.(*protocol.Read).From, Key: filter.Column}
	}
	probe := c.cut(probeInput)
	if probe.serial || probe.joins >= c.shape.MaxJoins {
		probe = c.keep(probe)
	}
	n.Inputs = []*protocol.Node{build.root}
	probe.joins++
	probe.lone = false
	return probe.under(n)
}

func (c *cutter) aggregate(n *protocol.Node, op *protocol.Aggregate, input *protocol.Node) fragment {
	partial := c.node(&protocol.Aggregate{Keys: op.Keys, Calls: op.Calls, Partial: true}, n.Types, n.Rows)
	final := &protocol.Aggregate{}
	for k := range op.Keys {
		final.Keys = append(final.Keys, k)
	}
	for i, call := range op.Calls {
		if call.Func == protocol.CountRows || call.Func == protocol.Count {
			call.Func = protocol.SumCounts
		}
		final.Calls = append(final.Calls, protocol.AggCall{Func: call.Func, Arg: len(op.Keys) + i})
	}
	n.Op = final
	output := protocol.Exchange{Kind: protocol.Hash, Keys: final.Keys, Bits: c.shape.aggregateBits(op, input), Owner: n.ID}
	groups := c.store(c.cut(input).under(partial), output)
	return groups.under(n)
}

// union runs its inputs one after another in one stage. Where that would be too many operators
// for a stage, the inputs so far are stored first.
func (c *cutter) union(n *protocol.Node, inputs []*protocol.Node) fragment {
	all := fragment{root: n}
	var stored []*protocol.Node
	for _, original := range inputs {
		input := c.cut(original)
		if input.serial {
			input = c.keep(input)
		}
		if len(n.Inputs) > 0 && (all.joins+input.joins > c.shape.MaxJoins || all.leaves+input.leaves > c.shape.MaxLeaves) {
			part := c.node(n.Op, n.Types, n.Rows)
			part.Inputs, n.Inputs, all.root = n.Inputs, nil, part
			stored = append(stored, c.keep(all).root)
			all = fragment{root: n}
		}
		n.Inputs = append(n.Inputs, input.root)
		all.joins, all.leaves = all.joins+input.joins, all.leaves+input.leaves
	}
	n.Inputs = append(stored, n.Inputs...)
	all.leaves += len(stored)
	return all
}

func (p *Plan) markReleases() {
	lastUse := map[int]*protocol.Phase{}
	for _, phase := range p.Phases {
		for _, s := range phase.Stages {
			lastUse[s.Output.Stage] = phase
			s.Root.Walk(func(n *protocol.Node) {
				if read, ok := n.Op.(*protocol.Read); ok {
					lastUse[read.From.Stage] = phase
				}
			})
		}
	}
	for stage := 1; stage <= len(lastUse); stage++ {
		lastUse[stage].Releases = append(lastUse[stage].Releases, stage)
	}
}
