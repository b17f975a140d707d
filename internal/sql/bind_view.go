package sql

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/weirdb/weir/internal/sqlerr"
)

func (b *binder) createView(s *pg.ViewStmt) Statement {
	name, at := s.View.Relname, s.View.Location
	temporary := s.View.Relpersistence == "t" || b.schemaOf(s.View) == sessionSchema
	refuse(temporary && b.schemaOf(s.View) == warehouseSchema, "a temporary view in the schema "+warehouseSchema, at)
	refuse(len(s.Options) > 0, "an option on a view", firstLocation(s.Options))
	refuse(s.WithCheckOption > pg.ViewCheckOption_NO_CHECK_OPTION, "WITH CHECK OPTION", at)
	existing := &named{name: name, table: b.env.Tables[name], view: b.env.Views[name]}
	if !temporary {
		b.needWarehouse(at)
		if existing = b.findStored(name, at); existing == nil {
			existing = &named{name: name, stored: true}
		}
		b.inStoredView, b.params = true, nil
	}
	if existing.table != nil || existing.view != nil && !s.Replace {
		failf(at, sqlerr.Duplicate, "relation %q already exists", name)
	}
	b.views = []viewName{{name, !temporary}}
	r := b.viewQuery(s)
	checkDistinctNames(r.names(), at)
	if temporary {
		return &CreateView{Name: name, View: &View{definition: b.source.checked, params: maps.Clone(b.params)}}
	}
	return &StoreView{Name: name, Query: storedQuery(b.source.checked.text, s), Columns: b.setResult(r), Replace: s.Replace}
}

func checkDistinctNames(names []string, at int32) {
	seen := map[string]bool{}
	for _, name := range names {
		if seen[name] {
			failf(at, sqlerr.AmbiguousColumn, "column %q specified more than once", name)
		}
		seen[name] = true
	}
}

// storedQuery returns the query of a CREATE VIEW as it was written, under the view's names for its columns.
func storedQuery(text string, s *pg.ViewStmt) string {
	start, end := 0, 0
	for previous, t := range tokensOf(text) {
		if start == 0 && previous.syntax == "as" {
			start = t.start
		}
		if t.syntax != ";" {
			end = t.start + len(t.text)
		}
	}
	if len(s.Aliases) == 0 {
		return text[start:end]
	}
	names := stringsOf(s.Aliases)
	for i, name := range names {
		names[i] = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	return "SELECT * FROM (" + text[start:end] + ") AS v(" + strings.Join(names, ", ") + ")"
}

func (b *binder) viewQuery(s *pg.ViewStmt) relation {
	return b.query(s.Query, nil).renamed(s.View.Relname, s.Aliases, s.View.Location)
}

type viewName struct {
	name   string
	stored bool
}

// view binds a view's definition in place. Positions in that text mean nothing to the user of the view.
func (b *binder) view(v *named, at int32) relation {
	name, view := viewName{v.name, v.stored}, v.view
	if slices.Contains(b.views, name) {
		failf(at, sqlerr.TooComplex, "view %q refers to itself", v.name)
	}
	if len(b.views) >= maxViewDepth {
		failf(at, sqlerr.TooComplex, "views are nested more than %d deep", maxViewDepth)
	}
	b.expand(int(view.definition.ownCost()/bytesPerToken), at)
	source, params, depth, inStoredView := b.source, b.params, len(b.views), b.inStoredView
	b.params, b.views, b.inStoredView = view.params, append(b.views, name), v.stored
	defer catch(func(err *sqlerr.Error) {
		placed := *err
		if placed.Position = 0; len(b.views) == depth+1 {
			placed.Message = "in view " + strconv.Quote(v.name) + ": " + err.Message
		}
		fail(&placed, at)
	})
	if b.parsedViews[view] == nil {
		parsed, err := Parse(view.definition)
		check(err, at)
		b.parsedViews[view] = parsed
	}
	b.source = b.parsedViews[view]
	r := b.viewQuery(b.source.root.GetViewStmt())
	b.source, b.params, b.views, b.inStoredView = source, params, b.views[:depth], inStoredView
	return r
}

func (b *binder) drop(s *pg.DropStmt) Statement {
	kind := strings.ReplaceAll(strings.TrimPrefix(s.RemoveType.String(), "OBJECT_"), "_", " ")
	refuse(s.RemoveType != pg.ObjectType_OBJECT_VIEW && s.RemoveType != pg.ObjectType_OBJECT_TABLE, "DROP "+kind, 0)
	drop := &Drop{MissingOK: s.MissingOk}
	for _, object := range s.Objects {
		parts := append([]string{"", ""}, stringsOf(object.GetList().Items)...)
		if len(object.GetList().Items) > 3 {
			failf(-1, sqlerr.Syntax, "%s has too many dotted names", strings.Join(parts[2:], "."))
		}
		parts = parts[len(parts)-3:]
		ref := &pg.RangeVar{Catalogname: parts[0], Schemaname: parts[1], Relname: parts[2], Location: -1}
		found := b.resolve(ref)
		if found != nil && s.Behavior == pg.DropBehavior_DROP_CASCADE {
			b.checkNoViewMentions(found.name)
		}
		switch {
		case found == nil && !s.MissingOk:
			b.failAbsent(strings.ToLower(kind), ref)
		case found == nil:
		case s.RemoveType == pg.ObjectType_OBJECT_TABLE:
			drop.Tables = append(drop.Tables, b.storedTable(ref, false).name)
		case found.view == nil:
			failf(-1, sqlerr.WrongObjectType, "%q is a table, not a view", found.name)
		case found.stored:
			drop.StoredViews = append(drop.StoredViews, found.name)
		default:
			drop.Views = append(drop.Views, found.name)
		}
	}
	for _, names := range []*[]string{&drop.Tables, &drop.StoredViews} { // one that is named twice is dropped once
		*names = slices.Compact(slices.Sorted(slices.Values(*names)))
	}
	return drop
}

// checkNoViewMentions lets CASCADE pass where it has nothing to do. Views are text, so any word that could be the name counts.
func (b *binder) checkNoViewMentions(name string) {
	for _, schema := range []string{sessionSchema, warehouseSchema} {
		for _, other := range b.viewNames(schema) {
			found := b.find(&pg.RangeVar{Schemaname: schema, Relname: other, Location: -1}, false)
			if found == nil || found.view == nil || other == name {
				continue
			}
			for _, t := range tokensOf(found.view.definition.text) {
				if strings.EqualFold(strings.Trim(t.text, `"'`), strings.ReplaceAll(name, `"`, `""`)) {
					fail(sqlerr.New(sqlerr.Unsupported, "CASCADE to view %q, which may read %q, is not supported", other, name).
						WithHint("drop the view first, or leave out CASCADE"), -1)
				}
			}
		}
	}
}

func (b *binder) viewNames(schema string) []string {
	if schema == sessionSchema || b.env.Warehouse == nil {
		return slices.Sorted(maps.Keys(b.env.Views))
	}
	_, views, err := b.env.Warehouse.Names(b.ctx)
	check(err, -1)
	return views
}
