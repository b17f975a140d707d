package plan

import (
	"slices"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

// SourceOrder makes n give the columns that say which of its rows come first, and returns them as sort keys.
// That order is its ORDER BY, and below that the order of its VALUES, files and rows; in a join the left input
// decides before the right. Where even that leaves a tie, the given columns break it. So it never depends on timing.
func (t *Tree) SourceOrder(n *Node, columns []int) []protocol.SortKey {
	o := (&orderer{Tree: t, commons: map[*Common]ranking{}}).of(n)
	for _, id := range columns {
		if o.partial {
			o.keys = append(o.keys, protocol.SortKey{Column: id})
		}
	}
	return withoutRepeats(o.keys)
}

// RowID makes a scan give each row's id, and returns that column.
func (t *Tree) RowID(scan *Scan) int {
	table := *scan.Table
	table.Columns = append(slices.Clip(table.Columns), catalog.Column{
		Name: "row id", Type: types.Int64, Origin: protocol.Origin{Kind: protocol.RowID}, Min: types.Null, Max: types.Null, Distinct: table.Rows,
	})
	id := t.NewColumn("row id", types.Int64)
	scan.Table, scan.Columns, scan.Fields = &table, append(slices.Clip(scan.Columns), id), append(slices.Clip(scan.Fields), len(table.Columns)-1)
	return id
}

type ranking struct {
	keys []protocol.SortKey
	// partial says that rows which differ may tie.
	partial bool
}

func ascending(ids ...int) ranking {
	return ranking{keys: mapped(ids, func(id int) protocol.SortKey { return protocol.SortKey{Column: id} })}
}

func (o ranking) then(next ranking) ranking {
	return ranking{withoutRepeats(slices.Concat(o.keys, next.keys)), o.partial || next.partial}
}

func withoutRepeats(keys []protocol.SortKey) []protocol.SortKey {
	seen := columnSet{}
	return slices.DeleteFunc(keys, func(key protocol.SortKey) bool {
		defer seen.add(key.Column)
		return seen[key.Column]
	})
}

type orderer struct {
	*Tree
	commons map[*Common]ranking
}

func (o *orderer) of(n *Node) ranking {
	switch op := n.Op.(type) {
	case *Scan:
		return ascending(o.RowID(op))
	case *Values:
		return o.ofValues(op)
	case *Series:
		return ranking{keys: []protocol.SortKey{{Column: op.Column, Descending: op.Range.Step < 0}}}
	case *Filter, *Compute, *Limit:
		return o.of(n.Inputs[0])
	case *Sort:
		// The sort takes the ties' order too, since a LIMIT may cut between them.
		sorted := ranking{keys: op.Keys}.then(o.of(n.Inputs[0]))
		op.Keys = slices.Clone(sorted.keys)
		return sorted
	case *Explode:
		return o.of(n.Inputs[0]).then(ascending(op.Ordinal))
	case *Aggregate:
		return ascending(op.Keys...)
	case *Join:
		switch left := o.of(n.Inputs[0]); {
		case op.Kind >= Semi:
			return left
		case op.Dependent:
			return left.then(ranking{partial: true})
		default:
			return left.then(o.of(n.Inputs[1]))
		}
	case *Union:
		return o.ofUnion(n, op)
	case *reader:
		return o.ofReader(op)
	}
	return ranking{partial: true}
}

func (o *orderer) ofValues(op *Values) ranking {
	if len(op.Rows) < 2 {
		return ranking{}
	}
	id, rows := o.NewColumn("ordinal", types.Int64), make([][]types.Value, len(op.Rows))
	for i, row := range op.Rows {
		rows[i] = append(slices.Clip(row), types.IntValue(int64(i)))
	}
	op.Columns, op.Rows = append(slices.Clip(op.Columns), id), rows
	return ascending(id)
}

func (o *orderer) ofReader(op *reader) ranking {
	inner, known := o.commons[op.common]
	if !known {
		inner = o.of(op.common.Root)
		o.commons[op.common] = inner
	}
	return ranking{partial: inner.partial, keys: mapped(inner.keys, func(key protocol.SortKey) protocol.SortKey {
		id := o.twin(key.Column)
		op.sources, op.columns = append(slices.Clip(op.sources), key.Column), append(slices.Clip(op.columns), id)
		key.Column = id
		return key
	})}
}

// ofUnion orders by branch, and then by columns that the branches share as far as their keys are alike.
func (o *orderer) ofUnion(n *Node, op *Union) ranking {
	all := ascending(o.NewColumn("branch", types.Int64))
	filled := make([]map[int]int, len(n.Inputs))
	for i, input := range n.Inputs {
		own, next := o.of(input), 1
		all.partial, filled[i] = all.partial || own.partial, map[int]int{}
		for _, key := range own.keys {
			for next < len(all.keys) && !o.alike(all.keys[next], key) {
				next++
			}
			if next == len(all.keys) {
				all.keys = append(all.keys, protocol.SortKey{Column: o.twin(key.Column), Descending: key.Descending, NullsFirst: key.NullsFirst})
			}
			filled[i][next] = key.Column
			next++
		}
	}
	for i, input := range n.Inputs {
		var definitions []Definition
		op.Sources[i] = slices.Clip(op.Sources[i])
		for k, key := range all.keys {
			value := expr.Const(types.Null, o.columns[key.Column].typ)
			if id, ok := filled[i][k]; ok {
				value = o.Ref(id)
			} else if k == 0 {
				value = expr.Const(types.IntValue(int64(i)), types.Int64)
			}
			op.Sources[i] = append(op.Sources[i], o.materialize(value, &definitions))
		}
		n.Inputs[i] = Extend(input, definitions...)
	}
	op.Columns = slices.Concat(op.Columns, mapped(all.keys, func(key protocol.SortKey) int { return key.Column }))
	return all
}

func (o *orderer) alike(a, b protocol.SortKey) bool {
	return o.columns[a.Column].typ == o.columns[b.Column].typ && a.Descending == b.Descending && a.NullsFirst == b.NullsFirst
}
