package sql

import (
	"context"
	"time"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/plan"
	"github.com/weirdb/weir/internal/source"
	"github.com/weirdb/weir/internal/syscatalog"
	"github.com/weirdb/weir/internal/types"
)

// Env is what a statement can refer to. Bind only reads it.
type Env struct {
	Views  map[string]*View
	Tables map[string]*catalog.Table
	// Functions are the external ones. Grace is how long a program has after a stop.
	Functions map[string]*plan.Function
	Grace     time.Duration
	// Warehouse may be nil.
	Warehouse Warehouse
	// Engine is what the system catalog shows of the session and its coordinator.
	Engine syscatalog.Engine
	// Files describes the table that some files make. It is called once for each distinct request.
	Files func(ctx context.Context, request source.Request) (*catalog.Table, error)
	// Params holds $1 under "1", and $name or :name under "name".
	Params map[string]Param
	// HasClient says that STDIN and STDOUT are a connection's. Input has the rows that it has sent for a COPY.
	HasClient bool
	Input     *catalog.Table
	// Now is when the statement started.
	Now time.Time
	// Zone is the session's time zone, as types.ParseZone reads it, or empty for UTC.
	Zone string
	// Reserve, if set, is asked for the bytes that each use of a view adds to Checked.Cost.
	Reserve func(bytes int64) error
	// Configured is set by Bind, to the settings that the statement changes with set_config if it runs.
	Configured map[string]string
}

// Warehouse is the stored tables and views. The tables that it returns can be read until the statement ends.
type Warehouse interface {
	// Find returns a table, or a view's query, or neither.
	Find(ctx context.Context, name string) (table *catalog.Table, query string, err error)
	Names(ctx context.Context) (tables, views []string, err error)
	Summarize(ctx context.Context, name string) (catalog.Summary, error)
	TableAt(ctx context.Context, name string, at catalog.At) (*catalog.Table, error)
	Snapshots(ctx context.Context, name string) ([]catalog.Snapshot, error)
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

// Statement is a pointer to one of the structs below.
type Statement interface{ statement() }

// Query gives rows.
type Query struct {
	Columns []types.Column
	Tree    *plan.Tree
}

// Copy writes a file. Its tree gives one bigint: the rows written.
type Copy struct{ Tree *plan.Tree }

// Write changes one table, in one commit. It does, in this order, what is set of Create, Truncate, Alterations and Tree.
type Write struct {
	Table       string
	Create      *catalog.Definition
	IfNotExists bool
	Alterations []Alteration
	Truncate    bool
	// Tree has one Write operator, whose Target is still to be completed. With HasRows it gives those of RETURNING.
	Tree    *plan.Tree
	HasRows bool
	Columns []types.Column
	// Batch is set if the statement may run as one with others.
	Batch *Batch
}

// Alteration adds a column if Add is set, or else renames Column if NewName is set, or else drops it.
type Alteration struct {
	Add             *catalog.ColumnDefinition
	Column, NewName string
}

// Vacuum tidies tables. With Full it compacts them first.
type Vacuum struct {
	Tables []string
	Full   bool
}

// Explain shows a plan, and with Analyze runs it. Write is set if the plan is a write's.
type Explain struct {
	Analyze bool
	Tree    *plan.Tree
	Write   *Write
}

// CreateView asks to store View under Name. Bind has checked that the name is free or may be replaced.
type CreateView struct {
	Name string
	View *View
}

// StoreView asks to keep a view in the warehouse.
type StoreView struct {
	Name, Query string
	Columns     []types.Column
	Replace     bool
}

// Drop asks to remove a session's views, and views and tables of the warehouse. Bind has checked that they exist,
// and left out those that MissingOK excuses. An empty one is any statement that has nothing to do.
type Drop struct {
	Views, StoredViews, Tables []string
	MissingOK                  bool
}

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
func (*StoreView) statement()  {}
func (*Drop) statement()       {}
func (*Write) statement()      {}
func (*Vacuum) statement()     {}
func (*Set) statement()        {}
func (*Reset) statement()      {}
func (*Show) statement()       {}
