package stage

import "github.com/weirdb/weir/internal/protocol"

// dedupJoin stores the incoming rows, and puts the join on top of the stored ones. Each key belongs to one slot.
// Incoming rows that prove few are first sent to every slot, so that only captured rows cross the network.
func (c *cutter) dedupJoin(n *protocol.Node, op *protocol.DedupJoin, storedInput, incomingInput *protocol.Node) fragment {
	bytes, several := tableBytes(incomingInput), c.shape.Slots > 1
	output := protocol.Exchange{Kind: protocol.Hash, Keys: op.BuildKeys, ForJoin: true, Filtered: len(op.KeyFilters) > 0, Owner: n.ID}
	if several || bytes > float64(c.shape.SmallBuild) {
		output.Bits = c.shape.dedupBits(bytes)
	} else {
		output.Kind, output.BroadcastBytes = protocol.Broadcast, c.shape.broadcastBudget(bytes)
	}
	rows := c.cut(incomingInput)
	if op.Repeats == protocol.KeepFirst && incomingInput.Rows >= fewRows {
		rows = rows.under(c.node(&protocol.Thin{Join: op}, incomingInput.Types, incomingInput.Rows))
	}
	incoming := c.store(rows, output)
	if size, known := c.facts.Sizes[incoming.Stage]; known {
		bytes = float64(size.Bytes + slotBytes*size.Rows)
	}
	if !several || bytes <= c.shape.filterBytes() {
		c.offerFilters(op.KeyFilters, incoming)
	}
	stored, share := c.cut(storedInput), protocol.All
	if stored.joins >= c.shape.MaxJoins {
		stored = c.keep(stored)
	}
	if several {
		if incoming.Filtered && c.shape.broadcasts(bytes, 0, true) && c.shape.MaxJoins > 1 {
			capture := *op
			capture.Gives = protocol.Captures
			stored = c.probe(stored, c.node(&capture, storedInput.Types, min(n.Rows, storedInput.Rows)), incoming, protocol.All, incomingInput.Rows)
		}
		stored, share = c.shuffle(stored, protocol.Exchange{Kind: protocol.Hash, Keys: op.ProbeKeys, Bits: incoming.Bits, Owner: n.ID}), protocol.Assigned
	}
	return c.probe(stored, n, incoming, share, incomingInput.Rows)
}

// write ends a phase with the files, so that no reader which loses interest can stop it.
// It stores only the columns that are read, which a Project above it picks.
func (c *cutter) write(n, write *protocol.Node, input *protocol.Node) fragment {
	rows := c.cut(input)
	if rows.home {
		rows = c.keep(rows)
	}
	if rows = rows.under(write); n != write {
		rows = rows.under(n)
	}
	c.holdsResult = c.holdsResult || write.Op.(*protocol.Write).Passes
	return c.readKept(c.store(rows, protocol.Exchange{Kind: protocol.Keep}), n.Rows)
}

func isWrite(n *protocol.Node) bool {
	_, ok := n.Op.(*protocol.Write)
	return ok
}
