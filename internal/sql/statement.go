package sql

import (
	"context"
	"time"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/plan"
	"github.com/weirdb/weir/internal/source"
	"github.com/weirdb/weir/internal/types"
)

// Env is what a statement can refer to. Bind only reads it.
type Env struct {
	Views  map[string]*View
	Tables map[string]*catalog.Table
	// Files describes the table that some files make. It is called once for each distinct request.
	Files func(ctx context.Context, request source.Request) (*catalog.Table, error)
	// Params holds $1 under "1", and $name or :name under "name".
	Params map[string]Param
	// Now is when the statement started.
	Now time.Time
	// Reserve, if set, is asked for the bytes that each use of a view adds to Checked.Cost.
	Reserve func(bytes int64) error
}

// Param is the value of a parameter. Text of type unknown takes its type from its use, as a quoted literal does.
type Param struct {
	Value types.Value
	Type  types.Type
}

// View is a named query, which is bound anew on each use. It never changes.
type View struct {
	// definition is the CREATE VIEW statement, and params the values that its parameters had.
	definition *Checked
	params     map[string]Param
}

// Statement is one of *Query, *Copy, *Explain, *CreateView, *DropView, *Set, *Reset and *Show.
type Statement interface{ statement() }

// Query gives rows.
type Query struct {
	Columns []types.Column
	Tree    *plan.Tree
}

// Copy writes a file. Its tree gives one bigint: the rows written.
type Copy struct{ Tree *plan.Tree }

// Explain shows the plan of a query or a COPY, and with Analyze runs it.
type Explain struct {
	Analyze bool
	Tree    *plan.Tree
}

// CreateView asks to store View under Name. Bind has checked that the name is free or may be replaced.
type CreateView struct {
	Name string
	View *View
}

// DropView asks to remove views. Bind has checked that they exist, and left out those that IF EXISTS excuses.
type DropView struct{ Names []string }

// Set changes a setting. Names of settings are in lower case.
type Set struct{ Name, Value string }

// Reset restores a setting's default, or every setting's if Name is "all".
type Reset struct{ Name string }

// Show gives a setting's value, or every setting's if Name is "all".
type Show struct{ Name string }

func (*Query) statement()      {}
func (*Copy) statement()       {}
func (*Explain) statement()    {}
func (*CreateView) statement() {}
func (*DropView) statement()   {}
func (*Set) statement()        {}
func (*Reset) statement()      {}
func (*Show) statement()       {}
