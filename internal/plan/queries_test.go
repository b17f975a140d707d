package plan_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// tableRows gives the size of each test table. All have the integer columns a, b and c.
var tableRows = map[string]int{"t0": 0, "t1": 1, "t2": 6, "t3": 9, "t4": 14}

// tableQuery returns rows of small numbers, with many repeats and NULLs.
func tableQuery(r *rand.Rand, rows int) string {
	list := make([]string, rows+1)
	for i := range list {
		cell := func() string { return []string{"0", "1", "1", "2", "3", "4", "NULL"}[r.IntN(7)] + "::int" }
		list[i] = fmt.Sprintf("(%d, %s, %s, %s)", i, cell(), cell(), cell())
	}
	return "SELECT a, b, c FROM (VALUES " + strings.Join(list, ", ") + ") v(i, a, b, c) WHERE i > 0"
}

// generator writes random queries that have one right answer and cannot fail.
type generator struct {
	*rand.Rand
	aliases int
	ctes    []string
}

// reach is the aliases that an expression can use: those of its own query, and of the queries around it.
type reach struct{ own, outer []string }

func (r reach) all() []string { return append(r.own[:len(r.own):len(r.own)], r.outer...) }

func (g *generator) oneOf(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *generator) columnOf(aliases []string) string {
	return g.oneOf(aliases...) + "." + g.oneOf("a", "b", "c")
}

func (g *generator) column(r reach) string {
	if g.IntN(3) == 0 {
		return g.columnOf(r.all())
	}
	return g.columnOf(r.own)
}

func (g *generator) comparison() string { return g.oneOf("=", "=", "=", "<>", "<", "<=", ">", ">=") }

func (g *generator) value(r reach, depth int) string {
	switch choice := g.IntN(14); {
	case choice == 0:
		return fmt.Sprint(g.IntN(4))
	case choice == 1:
		return "(" + g.column(r) + " + " + g.column(r) + ")"
	case choice == 2:
		return "coalesce(" + g.column(r) + ", 1)"
	case choice == 3:
		return fmt.Sprintf("CASE WHEN %s THEN %s ELSE 2 END", g.condition(r, depth-1), g.column(r))
	case choice <= 5 && depth > 0:
		from, inner := g.fromWhere(r.all(), depth-1)
		return fmt.Sprintf("(SELECT %s %s)", g.aggregate(inner), from)
	case choice == 6 && depth > 0:
		from, inner := g.fromWhere(r.all(), depth-1)
		return fmt.Sprintf("(SELECT %s %s ORDER BY %s %s, 1 LIMIT 1 OFFSET %s)",
			g.columnOf(inner.own), from, g.columnOf(inner.own), g.direction(), g.oneOf("0", "0", "1"))
	}
	return g.column(r)
}

func (g *generator) direction() string {
	return g.oneOf("ASC", "DESC") + " NULLS " + g.oneOf("FIRST", "LAST")
}

func (g *generator) aggregate(r reach) string {
	arg := g.columnOf(r.own)
	return g.oneOf("count(*)", "count("+arg+")", "min("+arg+")", "max("+arg+" + "+g.column(r)+")", "sum("+arg+")",
		"count(DISTINCT "+arg+")", "sum(DISTINCT "+arg+")") + "::int"
}

func (g *generator) condition(r reach, depth int) string {
	switch choice := g.IntN(16); {
	case choice == 0:
		return g.column(r) + g.oneOf(" IS NULL", " IS NOT NULL", " IN (1, 2)", " NOT IN (0, 3)", " < 2", " = 1")
	case choice == 1:
		return "(" + g.column(r) + " IS NOT DISTINCT FROM " + g.column(r) + ")"
	case choice <= 4 && depth >= 0:
		return "(" + g.condition(r, depth-g.IntN(2)) + g.oneOf(" AND ", " OR ") + g.condition(r, depth-1) + ")"
	case choice == 5 && depth >= 0:
		return "((" + g.condition(r, depth) + ")" + g.oneOf(" IS NULL", " IS NOT TRUE", " = false") + ")"
	case choice <= 7 && depth > 0:
		return g.oneOf("", "NOT ") + "EXISTS (" + g.query(r.all(), depth-1) + ")"
	case choice <= 10 && depth > 0:
		from, inner := g.fromWhere(r.all(), depth-1)
		test := g.oneOf("IN", "NOT IN", g.comparison()+" ANY", g.comparison()+" ALL")
		return fmt.Sprintf("(%s %s (SELECT %s %s))", g.value(r, 0), test, g.value(inner, depth-1), from)
	}
	return g.columnOf(r.own) + " " + g.comparison() + " " + g.value(reach{own: r.all()}, depth)
}

func (g *generator) table(outer []string, depth int) (text, alias string) {
	text = g.oneOf(append([]string{"t0", "t1", "t2", "t2", "t2", "t3", "t3", "t3", "t4", "t4"}, g.ctes...)...)
	if depth > 0 && g.IntN(4) == 0 {
		text = "(" + g.query(outer, depth-1) + ")"
	}
	g.aliases++
	alias = fmt.Sprint("x", g.aliases)
	return text + " " + alias, alias
}

func (g *generator) fromWhere(outer []string, depth int) (string, reach) {
	text, alias := g.table(outer, depth)
	r := reach{[]string{alias}, outer}
	for range g.IntN(max(depth, 0) + 2) {
		kind := g.oneOf("JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN")
		table, alias := g.table(outer, depth)
		if depth > 0 && (kind == "JOIN" || kind == "LEFT JOIN") && g.IntN(4) == 0 {
			table = "LATERAL (" + g.query(r.all(), depth-1) + ") " + alias
		}
		on := g.columnOf(r.own) + " = " + g.columnOf([]string{alias})
		if r.own = append(r.own, alias); g.IntN(3) == 0 {
			nested := depth - 1
			if kind == "FULL JOIN" {
				nested = 0
			}
			on += g.oneOf(" AND ", " AND ", " OR ") + g.condition(r, nested)
		}
		text += " " + kind + " " + table + " ON " + on
	}
	conditions := []string{"true"}
	for range g.IntN(3) {
		conditions = append(conditions, g.condition(r, depth))
	}
	if len(outer) > 0 && g.IntN(2) == 0 {
		conditions = append(conditions, g.columnOf(r.own)+" = "+g.columnOf(outer))
	}
	return "FROM " + text + " WHERE " + strings.Join(conditions, " AND "), r
}

// query returns a query with the columns a, b and c.
func (g *generator) query(outer []string, depth int) string {
	from, r := g.fromWhere(outer, depth)
	list := func(a, b, c string) string { return fmt.Sprintf("%s AS a, %s AS b, %s AS c %s", a, b, c, from) }
	switch g.IntN(10) {
	case 0, 1:
		having := g.oneOf("", "", " HAVING count(*) > 1")
		return "SELECT " + list(g.columnOf(r.own), g.aggregate(r), g.aggregate(r)) + " GROUP BY 1" + having
	case 2:
		return "SELECT " + list(g.aggregate(r), g.aggregate(r), g.aggregate(r))
	}
	plain := "SELECT " + g.oneOf("", "", "DISTINCT ") + list(g.value(r, depth), g.value(r, 0), g.column(r))
	switch g.IntN(8) {
	case 0:
		return "(" + plain + ") " + g.oneOf("UNION ALL", "UNION", "INTERSECT", "EXCEPT") + " (" + g.query(outer, depth-1) + ")"
	case 1:
		return fmt.Sprintf("%s ORDER BY 2 %s, 1, 3 LIMIT %d OFFSET %d", plain, g.direction(), g.IntN(4), g.IntN(2))
	}
	return plain
}

func randomQuery(seed uint64) string {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	with := ""
	if g.IntN(4) == 0 {
		with, g.ctes = "WITH w AS ("+g.query(nil, 0)+") ", []string{"w", "w", "w", "w"}
	}
	return with + g.query(nil, 1+g.IntN(2))
}
