package format

import (
	"slices"

	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// MaxMergedColumns bounds the columns that files may bring together.
const MaxMergedColumns = 100_000

// A Merger makes one schema of those of several files. Columns match by name, and keep the order in which they
// are first seen. A column of type unknown, which holds only NULLs, agrees with any. The zero value wants equal schemas.
type Merger struct {
	// ByName is the source's UnionByName: files may lack columns, and types meet as in a UNION.
	ByName bool
	// Meet, if set, says in which type two different ones meet, with or without ByName. It is for inferred types.
	Meet func(a, b types.Type) (types.Type, bool)

	columns []types.Column
	// typedBy has the file that gave each column its type.
	typedBy []string
	places  map[string]int
	first   string
}

// Add takes in a file's columns, and returns the place of each among Columns. After an error the Merger is of no use.
func (m *Merger) Add(path string, columns []types.Column) ([]int, error) {
	isFirst := m.places == nil
	if isFirst {
		m.places, m.first = make(map[string]int, len(columns)), path
	}
	places := make([]int, len(columns))
	for i, column := range columns {
		place, known := m.places[column.Name]
		switch {
		case known:
			if err := m.meet(place, column.Type, path); err != nil {
				return nil, err
			}
		case !isFirst && !m.ByName:
			return nil, Lacking(path, column.Name, m.first)
		case len(m.columns) == MaxMergedColumns:
			return nil, sqlerr.New(sqlerr.LimitExceeded, "%s: the files have more than %d columns between them", path, MaxMergedColumns)
		default:
			place = len(m.columns)
			m.places[column.Name], m.columns, m.typedBy = place, append(m.columns, column), append(m.typedBy, path)
		}
		places[i] = place
	}
	if !m.ByName {
		present := make([]bool, len(m.columns))
		for _, place := range places {
			present[place] = true
		}
		if absent := slices.Index(present, false); absent >= 0 {
			return nil, Lacking(m.first, m.columns[absent].Name, path)
		}
	}
	return places, nil
}

// Columns returns the schema so far, in which a type may still be unknown. It is valid until the next Add.
func (m *Merger) Columns() []types.Column { return m.columns }

func (m *Merger) meet(place int, t types.Type, path string) error {
	column := &m.columns[place]
	met, ok := column.Type, column.Type == t || t == types.Unknown
	switch {
	case ok:
	case column.Type == types.Unknown:
		met, ok = t, true
	case m.Meet != nil:
		met, ok = m.Meet(column.Type, t)
	case m.ByName:
		met, ok = types.Common(column.Type, t)
	}
	if !ok {
		err := sqlerr.New(sqlerr.TypeMismatch, "the files' schemas differ: column %q is %s in %s, but %s in %s",
			column.Name, column.Type, m.typedBy[place], t, path)
		if _, widens := types.Common(column.Type, t); widens && !m.ByName {
			return err.WithHint("pass union_by_name => true to read both as the wider type")
		}
		return err.WithHint("read them apart, cast the column, and combine them with UNION ALL")
	}
	if met != column.Type {
		column.Type, m.typedBy[place] = met, path
	}
	return nil
}

// Lacking returns the error for a column that one file has and another lacks.
func Lacking(has, name, lacks string) error {
	return sqlerr.New(sqlerr.TypeMismatch, "the files' schemas differ: %s has a column %q, but %s does not", has, name, lacks).
		WithHint("pass union_by_name => true to read it as NULL there")
}
