package sql

import (
	"context"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/plan"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/syscatalog"
	"github.com/weirdb/weir/internal/types"
)

// Bounds on what a statement may expand to.
const (
	// maxExpansion counts what the text does not show: the tokens of views, the columns of tables and
	// stars, and the parts of expressions that are used more than once.
	maxExpansion = 1_000_000
	// freeExpansion is covered by bytesPerStatement.
	freeExpansion = 256
	maxOutputs    = 10_000
	maxViewDepth  = 100
	maxFromItems  = 1000
)

// MaxExpansionBytes is the most that binding one statement asks Env.Reserve for.
const MaxExpansionBytes = (maxExpansion + freeExpansion) * bytesPerToken

// Bind resolves a statement's names and types. The end of ctx also stops the planning of its tree.
func Bind(ctx context.Context, parsed *Parsed, env *Env) (_ Statement, err error) {
	b := newBinder(ctx, parsed, env)
	defer catch(func(e *sqlerr.Error) { err = e })
	return b.statement(parsed.root), nil
}

func newBinder(ctx context.Context, parsed *Parsed, env *Env) *binder {
	return &binder{
		ctx: ctx, env: env, tree: &plan.Tree{Zone: env.Zone, Interrupted: func() error { return context.Cause(ctx) }},
		source: parsed, params: env.Params, reserved: freeExpansion,
		described: map[string]*catalog.Table{}, parsedViews: map[*View]*Parsed{},
		definitions: map[string]*Parsed{}, numbered: map[*pg.Node]bool{},
		stored: map[string]*named{}, defaults: map[catalog.ColumnDefinition]*expr.Expr{},
	}
}

// binder binds one statement. Its methods report an error by calling fail, which unwinds to Bind.
type binder struct {
	ctx  context.Context
	env  *Env
	tree *plan.Tree
	// source and params belong to the statement or the view that is being bound.
	source *Parsed
	params map[string]Param
	// inferred gathers the types of parameters that have no values yet.
	inferred map[string]*types.Type
	// bodyParams is set in the body of one of the catalog's functions.
	bodyParams  map[string]*expr.Expr
	snapshot    *syscatalog.Snapshot
	definitions map[string]*Parsed
	// numbered has the casts to regclass and its like that stand for numbers.
	numbered map[*pg.Node]bool
	// onlyOutputs is the select list of a statement that has nothing else.
	onlyOutputs []*pg.Node
	// columnsOnly leaves out the rows of the catalog's tables.
	columnsOnly bool
	// views lists the views that are being bound, outermost first.
	views []viewName
	// binding lists the queries of WITH RECURSIVE that are being bound, outermost first.
	binding []*recursiveCTE
	// inStoredView hides what belongs to the session.
	inStoredView bool
	stored       map[string]*named
	defaults     map[catalog.ColumnDefinition]*expr.Expr
	parsedViews  map[*View]*Parsed
	described    map[string]*catalog.Table
	// uses logs the columns and aggregates that expressions have used so far.
	uses               []use
	expanded, reserved int
	programCalls       int
}

// failure is what fail panics with. It never leaves the package.
type failure struct{ err *sqlerr.Error }

func fail(err *sqlerr.Error, at int32) { panic(failure{err.At(int(at))}) }

// catch, when deferred, stops a call of fail and hands its error over.
func catch(handle func(*sqlerr.Error)) {
	switch caught := recover().(type) {
	case nil:
	case failure:
		handle(caught.err)
	default:
		panic(caught)
	}
}

func failf(at int32, code sqlerr.Code, format string, args ...any) {
	fail(sqlerr.New(code, format, args...), at)
}

func check(err error, at int32) {
	if err != nil {
		fail(sqlerr.From(err, sqlerr.Internal), at)
	}
}

// refuse fails if a feature is present.
func refuse(present bool, feature string, at int32) {
	if present {
		failf(at, sqlerr.Unsupported, "%s is not supported", feature)
	}
}

// suggesting adds to err the candidate that is nearest to name, if one is near.
func suggesting(err *sqlerr.Error, name string, candidates []string) *sqlerr.Error {
	if near, ok := sqlerr.Nearest(name, candidates); ok {
		return err.WithHint("did you mean %q?", near)
	}
	return err
}

// expand accounts for work that the statement's length does not show, and notices a cancel.
func (b *binder) expand(units int, at int32) {
	if err := b.tree.Interrupted(); err != nil {
		fail(sqlerr.From(err, sqlerr.Canceled), -1)
	}
	if b.expanded += units; b.expanded > maxExpansion {
		fail(sqlerr.New(sqlerr.TooComplex, "query is too complex: its views, columns and repeated expressions expand to more than %d parts", maxExpansion), at)
	}
	if short := b.expanded - b.reserved; short > 0 && b.env.Reserve != nil {
		check(b.env.Reserve(int64(short+freeExpansion)*bytesPerToken), -1)
		b.reserved += short + freeExpansion
	}
}

// content returns the message that a node wraps.
func content(n *pg.Node) protoreflect.Message {
	m := n.ProtoReflect()
	if field := m.WhichOneof(m.Descriptor().Oneofs().Get(0)); field != nil {
		return m.Get(field).Message()
	}
	return m
}

// location returns the offset of a node, or of the first part of it that has one, or -1.
func location(n *pg.Node) int32 {
	if n == nil {
		return -1
	}
	return locationIn(n.ProtoReflect())
}

func locationIn(m protoreflect.Message) int32 {
	if field := m.Descriptor().Fields().ByName("location"); field != nil && field.Kind() == protoreflect.Int32Kind { // a tablespace's is a path
		return int32(m.Get(field).Int())
	}
	first := int32(-1)
	m.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		if field.Message() == nil {
			return true
		}
		if field.IsList() {
			value = value.List().Get(0)
		}
		if at := locationIn(value.Message()); at >= 0 && (first < 0 || at < first) {
			first = at
		}
		return true
	})
	return first
}

func firstLocation(nodes []*pg.Node) int32 {
	if len(nodes) == 0 {
		return -1
	}
	return location(nodes[0])
}

// featureNames gives what users call the syntax whose node's name does not say.
var featureNames = map[protoreflect.Name]string{
	"NamedArgExpr":   "a named argument",
	"RangeTableFunc": "XMLTABLE",
	"SetToDefault":   "DEFAULT", "InsertStmt": "INSERT in this place", "UpdateStmt": "UPDATE in this place",
	"DeleteStmt": "DELETE in this place", "MergeStmt": "MERGE in this place", "IndexStmt": "CREATE INDEX",
	"TransactionStmt": "transaction control", "CreateSeqStmt": "CREATE SEQUENCE", "CreatedbStmt": "CREATE DATABASE",
}

// refuseNode fails on syntax that nothing binds.
func refuseNode(n *pg.Node) {
	kind := content(n).Descriptor().Name()
	name, ok := featureNames[kind]
	if !ok {
		name = spaced(strings.TrimSuffix(strings.TrimSuffix(string(kind), "Stmt"), "Expr"))
	}
	at := location(n)
	if strings.HasSuffix(string(kind), "Stmt") {
		at = 0
	}
	refuse(true, name, at)
}

// spaced turns AlterTable into ALTER TABLE.
func spaced(identifier string) (words string) {
	for _, r := range identifier {
		if r >= 'A' && r <= 'Z' && words != "" {
			words += " "
		}
		words += strings.ToUpper(string(r))
	}
	return words
}

func stringsOf(nodes []*pg.Node) []string {
	names := make([]string, len(nodes))
	for i, n := range nodes {
		names[i] = n.GetString_().GetSval()
	}
	return names
}

// builtinName returns the name of a function, an operator or a type, which may be qualified by pg_catalog.
func builtinName(nodes []*pg.Node) string {
	return strings.TrimPrefix(strings.Join(stringsOf(nodes), "."), "pg_catalog.")
}
