package sql

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/weirdb/weir/internal/sqlerr"
)

// unqualified returns the name of a table, which may be qualified by the schema of temporary objects.
func unqualified(name *pg.RangeVar) string {
	refuse(name.Catalogname != "" || name.Schemaname != "" && name.Schemaname != "pg_temp",
		"the schema "+strconv.Quote(name.Schemaname), name.Location)
	return name.Relname
}

func (b *binder) createView(s *pg.ViewStmt) Statement {
	name, at := unqualified(s.View), s.View.Location
	if s.View.Relpersistence != "t" {
		fail(sqlerr.New(sqlerr.Unsupported, "a view that is not temporary is not supported").WithHint("write CREATE TEMP VIEW"), at)
	}
	refuse(len(s.Options) > 0, "an option on a view", firstLocation(s.Options))
	refuse(s.WithCheckOption > pg.ViewCheckOption_NO_CHECK_OPTION, "WITH CHECK OPTION", at)
	if b.env.Tables[name] != nil || b.env.Views[name] != nil && !s.Replace {
		failf(at, sqlerr.Duplicate, "relation %q already exists", name)
	}
	b.views = []string{name}
	seen := map[string]bool{}
	for _, c := range b.viewQuery(s).columns {
		if seen[c.name] {
			failf(at, sqlerr.AmbiguousColumn, "column %q specified more than once", c.name)
		}
		seen[c.name] = true
	}
	return &CreateView{Name: name, View: &View{definition: b.source.checked, params: maps.Clone(b.params)}}
}

func (b *binder) viewQuery(s *pg.ViewStmt) relation {
	return b.query(s.Query, nil).renamed(s.View.Relname, s.Aliases, s.View.Location)
}

// view binds a view's definition in place. Positions in that text mean nothing to the user of the view.
func (b *binder) view(name string, view *View, at int32) relation {
	if slices.Contains(b.views, name) {
		failf(at, sqlerr.TooComplex, "view %q refers to itself", name)
	}
	if len(b.views) >= maxViewDepth {
		failf(at, sqlerr.TooComplex, "views are nested more than %d deep", maxViewDepth)
	}
	b.expand(int(view.definition.ownCost()/bytesPerToken), at)
	if b.parsedViews[view] == nil {
		parsed, err := Parse(view.definition)
		check(err, at)
		b.parsedViews[view] = parsed
	}
	source, params, depth := b.source, b.params, len(b.views)
	b.source, b.params, b.views = b.parsedViews[view], view.params, append(b.views, name)
	defer catch(func(err *sqlerr.Error) {
		placed := *err
		if placed.Position = 0; len(b.views) == depth+1 {
			placed.Message = "in view " + strconv.Quote(name) + ": " + err.Message
		}
		fail(&placed, at)
	})
	r := b.viewQuery(b.parsedViews[view].root.GetViewStmt())
	b.source, b.params, b.views = source, params, b.views[:depth]
	return r
}

func (b *binder) dropView(s *pg.DropStmt) Statement {
	kind := strings.ReplaceAll(strings.TrimPrefix(s.RemoveType.String(), "OBJECT_"), "_", " ")
	refuse(s.RemoveType != pg.ObjectType_OBJECT_VIEW, "DROP "+kind, 0)
	refuse(s.Behavior == pg.DropBehavior_DROP_CASCADE, "DROP VIEW with CASCADE", 0)
	drop := &DropView{}
	for _, object := range s.Objects {
		name := strings.TrimPrefix(strings.Join(stringsOf(object.GetList().Items), "."), "pg_temp.")
		if b.env.Views[name] != nil {
			drop.Names = append(drop.Names, name)
		} else if !s.MissingOk {
			fail(suggesting(sqlerr.New(sqlerr.UndefinedTable, "view %q does not exist", name), name, slices.Sorted(maps.Keys(b.env.Views))), -1)
		}
	}
	return drop
}
