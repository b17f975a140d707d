package stage

import (
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

// slotBytes is what a hash table adds to each stored row.
const slotBytes = 16

// join stores the build side, and puts the join on top of the probe side. The build side runs first, so that
// its filters are there for every scan under the probe side, and its size is known when the probe side starts.
func (c *cutter) join(n *protocol.Node, op *protocol.Join, probeInput, buildInput *protocol.Node) fragment {
	keyed, bytes := len(op.BuildKeys) > 0, tableBytes(buildInput)
	// Each slot flags the build rows that it has matched, so such rows must be on one slot only.
	exclusive := c.shape.Slots > 1 && op.Kind.KeepsBuildRows()
	output := protocol.Exchange{Kind: protocol.Hash, Keys: op.BuildKeys, ForJoin: true, Filtered: len(op.KeyFilters) > 0, Owner: n.ID}
	if keyed && (exclusive || bytes > float64(c.shape.SmallBuild)) {
		output.Bits = c.shape.joinBits(bytes)
	} else {
		output.Kind, output.BroadcastBytes = protocol.Broadcast, c.shape.broadcastBudget(bytes)
	}
	build := c.store(c.cut(buildInput), output)
	if size, known := c.facts.Sizes[build.Stage]; known {
		bytes = float64(size.Bytes + slotBytes*size.Rows)
	}
	partitioned := exclusive || keyed && !c.shape.broadcasts(bytes, tableBytes(probeInput), build.Filtered)
	if partitioned && keyed && build.Kind == protocol.Broadcast {
		output.Kind, output.BroadcastBytes, output.Bits = protocol.Hash, 0, c.shape.joinBits(bytes)
		build = c.store(c.readKept(build, buildInput.Rows), output)
	}
	if !partitioned || bytes <= c.shape.filterBytes() {
		c.offerFilters(op.KeyFilters, build)
	}
	probe, share := c.cut(probeInput), protocol.All
	if probe.joins >= c.shape.MaxJoins || probe.home && !partitioned {
		probe = c.keep(probe)
	}
	if partitioned {
		// Without keys there is one partition, so one slot does the whole join.
		probe, share = c.shuffle(probe, protocol.Exchange{Kind: protocol.Hash, Keys: op.ProbeKeys, Bits: build.Bits, Owner: n.ID}), protocol.Assigned
	}
	return c.probe(probe, n, build, share, buildInput.Rows)
}

// offerFilters lets the scans that are cut from now on use a build side's run-time filters.
func (c *cutter) offerFilters(filters []protocol.KeyFilter, build protocol.Exchange) {
	for _, filter := range filters {
		c.filters[filter.ID] = protocol.FilterSource{ID: filter.ID, From: build, Key: filter.Column}
	}
}

// probe puts the join n on top of its probe side.
func (c *cutter) probe(f fragment, n *protocol.Node, build protocol.Exchange, share protocol.Share, buildRows float64) fragment {
	n.Inputs = []*protocol.Node{c.read(build, share, buildRows).root}
	f.joins++
	f.lone = false
	return f.under(n)
}

// tableBytes estimates a join table of a node's rows.
func tableBytes(n *protocol.Node) float64 {
	const link, stringBody = 8, 24
	width := link + slotBytes
	for _, t := range n.Types {
		if width += t.Width(); t.Physical() == types.PhysView {
			width += stringBody
		}
	}
	return max(n.Rows, 1) * float64(width)
}
