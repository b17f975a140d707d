package expr

import (
	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/types"
)

// The sizes of the tables of outcomes, at a byte for each code. A larger dictionary has too few
// rows for each code to repay the table, and its rows are tested one by one.
const (
	cheapCodeTable  = 1 << 10
	costlyCodeTable = 32 << 10
	allCodeTables   = 128 << 10
)

// What a table knows of a code.
const (
	codeFails uint8 = iota
	codePasses
	codeUntested
)

// codeFilter is a condition on one column that tests each dictionary code once, on the first row that has it.
// So it never tests a value that no row has.
type codeFilter struct {
	column value
	index  int
	inner  filter
	scope  scope

	dictionary uint64
	// table has an entry for each code, then one for NULL.
	table          []uint8
	codes, samples []int32
}

// filterPerCode returns nil where keeping outcomes is wrong, or cannot beat testing each row.
func (c *compiler) filterPerCode(e *Expr, want bool) filter {
	if c.perCode || c.codeTableBytes+cheapCodeTable > allCodeTables {
		return nil
	}
	column := onlyColumn(e)
	if column == nil || column.Type == types.Bool || isOneInstruction(e) || Volatile(e) {
		return nil
	}
	if e.contains(func(e *Expr) bool { return e.Kind == KindCall && c.scope.shared[e] != nil }) {
		return nil // the work is done already
	}
	size := cheapCodeTable
	if e.uses(costly|builds) && c.codeTableBytes+costlyCodeTable <= allCodeTables {
		size = costlyCodeTable
	}
	c.codeTableBytes += size
	f := &codeFilter{column: c.value(column), index: column.Column, table: frame.Scratch[uint8](c.bundle, size)}
	f.codes, f.samples = c.rowBuffer(), c.rowBuffer()
	f.scope.in = &frame.Frame{Columns: make([]*frame.Vector, f.index+1)}
	c.perCode = true
	c.enter(&f.scope, func() { f.inner = c.filter(e, want) })
	c.perCode = false
	return f.run
}

// onlyColumn returns the column that e uses, or nil if it uses none or several.
func onlyColumn(e *Expr) (column *Expr) {
	several := e.contains(func(e *Expr) bool {
		if e.Kind == KindColumn && column == nil {
			column = e
		}
		return e.Kind == KindColumn && e.Column != column.Column
	})
	if several {
		return nil
	}
	return column
}

// isOneInstruction reports whether e tests a number in a column as quickly as a table could be read.
func isOneInstruction(e *Expr) bool {
	if e.Is(IsNull) || e.Is(IsNotNull) {
		return e.Args[0].Kind == KindColumn
	}
	_, _, isRange := boundsOf(e)
	return isRange && e.Args[0].Kind == KindColumn
}

func (f *codeFilter) run(out []int32) ([]int32, error) {
	v, err := f.column()
	if err != nil {
		return nil, err
	}
	f.scope.in.Columns[f.index] = v
	dictionary, codes := v.Codes()
	if dictionary == nil || dictionary.Values.Len() >= len(f.table) {
		f.scope.rows, f.scope.n = nil, v.Len()
		return f.inner(out)
	}
	null := dictionary.Values.Len()
	if dictionary.ID != f.dictionary {
		f.dictionary = dictionary.ID
		kernel.Fill(f.table[:null+1], codeUntested)
	}
	if v.Valid != nil {
		for i, code := range codes {
			f.codes[i] = int32(null) + (code-int32(null))*int32(kernel.Bit(v.Valid.Has(i)))
		}
		codes = f.codes[:len(codes)]
	}
	rows, seen := kernel.SelectByCode(out, codes, f.table)
	if seen&codeUntested != 0 {
		if err := f.learn(out, codes); err != nil {
			f.dictionary = 0
			return nil, err
		}
		rows, _ = kernel.SelectByCode(out, codes, f.table)
	}
	return rows, nil
}

// learn tests one row of each untested code.
func (f *codeFilter) learn(buffer, codes []int32) error {
	samples := f.samples[:0]
	for i, code := range codes {
		if f.table[code] == codeUntested {
			f.table[code], samples = codeFails, append(samples, int32(i))
		}
	}
	f.scope.rows, f.scope.n = samples, len(samples)
	passed, err := f.inner(buffer)
	for _, position := range passed {
		f.table[codes[samples[position]]] = codePasses
	}
	return err
}
