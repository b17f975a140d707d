// Package sql turns the text of a statement into a bound logical tree.
//
// A script goes through four steps. A Splitter cuts it into statements. Check bounds a statement's
// size and depth, and says what it will cost. Parse runs PostgreSQL's grammar. Bind resolves names
// and types. Every error is a *sqlerr.Error whose position is an offset in the statement's text.
package sql

import (
	"errors"

	pg "github.com/pganalyze/pg_query_go/v6"
	"github.com/pganalyze/pg_query_go/v6/parser"

	"github.com/weirdb/weir/internal/sqlerr"
)

// trimmedCost is where what the parser leaves behind starts to matter beside the runtime reserve.
const trimmedCost = 2 << 20

// Parsed is the syntax tree of one statement. It can be bound any number of times.
type Parsed struct {
	checked *Checked
	extensions
	root *pg.Node
	// version is the grammar's.
	version int32
}

// Parse parses exactly one statement, which may end in a semicolon.
func Parse(checked *Checked) (*Parsed, error) {
	shortened, _ := hideProgramArguments(checked.text)
	text, found := standardize(hideNestedTypes(shortened))
	result, err := pg.Parse(text)
	if checked.Cost() > trimmedCost {
		trimParserMemory()
	}
	if syntax, ok := errors.AsType[*parser.Error](err); ok {
		at := byteOffset(text, syntax.Cursorpos)
		if at > 0 && at == found.lateQualify {
			return nil, sqlerr.New(sqlerr.Unsupported, "QUALIFY after WINDOW is not supported").WithHint("write it before WINDOW").At(at)
		}
		return nil, sqlerr.New(sqlerr.Syntax, "%s", syntax.Message).At(at)
	}
	switch {
	case err != nil:
		return nil, errTooDeep // the tree is deeper than its decoder allows
	case len(result.Stmts) == 0:
		return nil, sqlerr.New(sqlerr.Syntax, "the statement is empty")
	case len(result.Stmts) > 1:
		return nil, sqlerr.New(sqlerr.Syntax, "expected one statement, found %d", len(result.Stmts)).
			At(int(result.Stmts[1].StmtLocation))
	}
	for _, n := range result.Stmts[0].Stmt.GetCopyStmt().GetOptions() {
		if option := n.GetDefElem(); int(option.Location) == found.jsonFormat {
			option.Arg = pg.MakeStrNode("json")
		}
	}
	return &Parsed{checked: checked, extensions: found, root: result.Stmts[0].Stmt, version: result.Version}, nil
}

// byteOffset converts a position that counts characters from 1. Position 0 is none.
func byteOffset(text string, position int) int {
	if position <= 0 {
		return -1
	}
	for offset := range text {
		if position--; position == 0 {
			return offset
		}
	}
	return len(text)
}

// WarmUp does the work that would otherwise delay the first Parse: the tree's decoder is built by reflection, in some milliseconds.
func WarmUp() { _, _ = pg.Parse("SELECT f(a) + 1 FROM t WHERE b::int = 'c' AND d ORDER BY 1") }
