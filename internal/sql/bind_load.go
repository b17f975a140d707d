package sql

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/source"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// copyFrom binds COPY t FROM, which is an INSERT of a file's rows.
func (b *binder) copyFrom(s *pg.CopyStmt) Statement {
	refuse(s.IsProgram, "COPY FROM PROGRAM", 0)
	d, path := b.destination(s.Relation), b.copyPath(s)
	if path == "" {
		path = "/dev/stdin"
	}
	columns := everyColumn(d.Definition)
	if len(s.Attlist) > 0 {
		columns = b.columnList(d.Definition, stringsOf(s.Attlist), d.at)
	}
	var expected []types.Column
	for _, c := range columns {
		expected = append(expected, types.Column{Name: d.Columns[c].Name, Type: d.Columns[c].Type})
	}
	formatName, options := loadOptions(s.Options)
	request := source.Request{Format: formatName, Patterns: []string{path}, Options: options}.ForTable(expected)
	r := b.files(request.Format, request.Patterns, request.Options, d.at)
	if len(r.columns) != len(columns) {
		failf(d.at, sqlerr.TypeMismatch, "%s has %d columns, where table %q expects %d", path, len(r.columns), d.Name, len(columns))
	}
	r.columns = inOrderOf(expected, r.columns)
	rows := b.conform(d, r, columns)
	if s.WhereClause != nil {
		q := b.newBlock(nil, "WHERE")
		q.scope.columns, q.scope.tables = rows.columns, []namedTable{{d.alias, rows.columns}}
		rows.node = apply(rows.node, q.filter(s.WhereClause))
	}
	return b.write(&Write{}, inserted(d, rows), nil, nil)
}

func loadOptions(list []*pg.Node) (formatName string, options []format.Option) {
	for _, n := range list {
		def := n.GetDefElem()
		option := format.Option{Name: def.Defname, Values: []types.Value{types.BoolValue(true)}, Type: types.Bool, Position: int(def.Location)}
		if def.Arg != nil {
			option.Values[0], option.Type = types.TextValue(optionText(def)), types.Text
		}
		if slices.ContainsFunc(options, func(other format.Option) bool { return other.Name == option.Name }) {
			failf(def.Location, sqlerr.Syntax, "option %s is given twice", strings.ToUpper(option.Name))
		}
		if def.Defname == "format" {
			formatName = strings.Replace(strings.ToLower(optionText(def)), "jsonl", "json", 1)
		} else {
			options = append(options, option)
		}
	}
	return formatName, options
}

// inOrderOf goes by name if a file has all the expected names, and otherwise leaves its columns in their places.
func inOrderOf(expected []types.Column, found []column) []column {
	ordered := make([]column, len(expected))
	for i, want := range expected {
		at := slices.IndexFunc(found, func(c column) bool { return c.name == want.Name })
		if at < 0 {
			at = slices.IndexFunc(found, func(c column) bool { return strings.EqualFold(c.name, want.Name) })
		}
		if at < 0 || slices.Contains(ordered[:i], found[at]) {
			return found
		}
		ordered[i] = found[at]
	}
	return ordered
}
