package plan

import (
	"slices"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

// Dedup is a dedup join of stored rows, Inputs[0], with incoming rows. Join names its columns by id.
type Dedup struct {
	Join protocol.DedupJoin
	// Surplus is the boolean column that pairs add.
	Surplus int
}

func (d *Dedup) visit(v visitor) {
	each(d.Join.ProbeKeys, v.reads)
	each(d.Join.BuildKeys, v.reads)
	each(d.Join.Order, func(k *protocol.SortKey) { v.reads(&k.Column) })
	if d.Join.Gives == protocol.Pairs {
		v.reads(&d.Join.Position)
		v.defines(&d.Surplus)
	}
}

func (d *Dedup) clone() Op {
	c := *d
	c.Join.ProbeKeys, c.Join.BuildKeys, c.Join.Order = slices.Clone(d.Join.ProbeKeys), slices.Clone(d.Join.BuildKeys), slices.Clone(d.Join.Order)
	return &c
}

// Unique applies a dedup join to rows alone, with no stored row to meet.
func (t *Tree) Unique(rows *Node, join protocol.DedupJoin) *Node {
	join.ProbeKeys, join.Position = t.twins(join.BuildKeys), t.NewColumn("row id", types.Int64)
	nothing := New(&Values{Columns: append(slices.Clone(join.ProbeKeys), join.Position)})
	return New(&Dedup{Join: join, Surplus: t.NewColumn("surplus", types.Bool)}, nothing, rows)
}

// Write makes a table's files, and names its columns by id. No rewrite moves anything across it.
// Whatever stands above it must read all of its rows.
type Write struct{ protocol.Write }

func (w *Write) visit(v visitor) {
	each(w.Values, v.reads)
	for _, column := range []*int{&w.Adds, &w.Removes} {
		if *column >= 0 {
			v.reads(column)
		}
	}
}

func (w *Write) clone() Op {
	c := *w
	c.Values = slices.Clone(w.Values)
	return &c
}

// filterByIncomingKeys lets the scan of the stored rows skip what cannot match, unless too much can for that to pay.
func (t *Tree) filterByIncomingKeys(n *Node, d *Dedup, filters *int) {
	const fewRows, leastRatio = 1000, 4
	if incoming := n.Inputs[1].rows; incoming > max(fewRows, n.Inputs[0].rows/leastRatio) {
		return
	}
	for i, key := range d.Join.ProbeKeys {
		walk(n.Inputs[0], func(n *Node) {
			if scan, ok := n.Op.(*Scan); ok && slices.Contains(scan.Columns, key) && len(scan.keyFilters) < maxKeyFilters {
				scan.keyFilters = append(scan.keyFilters, protocol.KeyFilter{ID: *filters, Column: key})
				d.Join.KeyFilters = append(d.Join.KeyFilters, protocol.KeyFilter{ID: *filters, Column: i})
				*filters++
			}
		})
	}
}

func (l *lowerer) lowerDedup(n *Node, op *Dedup) lowered {
	var reads []int
	eachRead(op, func(id int) { reads = append(reads, id) })
	stored, incoming := l.lowerFor(n.Inputs[0], reads), l.lowerFor(n.Inputs[1], reads)
	inStored, inIncoming := positions(stored.ids), positions(incoming.ids)
	join := op.Join
	join.ProbeKeys, join.Position, join.BuildKeys = mapped(join.ProbeKeys, inStored), inStored(join.Position), mapped(join.BuildKeys, inIncoming)
	join.Order = mapped(join.Order, func(key protocol.SortKey) protocol.SortKey { key.Column = inIncoming(key.Column); return key })
	var ids []int
	if join.Gives == protocol.Pairs {
		ids = slices.Concat(incoming.ids, stored.ids, []int{op.Surplus})
	}
	detail := clauses("on ", l.names(op.Join.BuildKeys), "first by ", list(op.Join.Order, ", ", l.describeSortKey),
		"makes key filters ", l.describeKeyFilters(join.KeyFilters, op.Join.BuildKeys))
	return l.physical(&join, ids, n.rows, detail, stored, incoming)
}

func (l *lowerer) lowerWrite(n *Node, op *Write) lowered {
	var reads []int
	eachRead(op, func(id int) { reads = append(reads, id) })
	input, write := l.lowerFor(n.Inputs[0], reads), op.clone().(*Write)
	at := positions(input.ids)
	visit(write, visitor{reads: func(id *int) { *id = at(*id) }})
	return l.physical(&write.Write, input.ids, n.rows, op.Target.Table, input)
}
