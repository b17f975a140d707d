package sql

import "strings"

// extensions is what a statement says in syntax that PostgreSQL lacks, by the offset of its stand-in.
type extensions struct {
	// params names the parameter behind each $0.
	params map[int]string
	// paths gives the files behind a table name that stands for FROM 'path'.
	paths map[int]string
	// copyTarget is the parameter that names the file of a COPY, if there is one.
	copyTarget *token
	// jsonFormat is the offset of a COPY's option FORMAT json, or 0.
	jsonFormat int
	// replaces says that an INSERT stands for REPLACE, and describes that a query stands for its DESCRIBE.
	replaces, describes bool
	// insertOr is the word after INSERT OR: "replace" or "ignore".
	insertOr string
	// replacesTable says that a CREATE TABLE stands for CREATE OR REPLACE TABLE.
	replacesTable bool
	// modifiers gives the word behind each item that stands for a star's EXCLUDE, REPLACE or RENAME.
	modifiers map[int]string
	// alls marks each () that stands for the ALL of GROUP BY ALL, and each $0 for that of ORDER BY ALL.
	alls map[int]bool
	// qualifies marks the opening brackets and the first other token of each QUALIFY, which is parsed as HAVING.
	qualifies map[int]bool
	// lateQualify is the offset of a QUALIFY that follows WINDOW, for which there is no stand-in, or 0.
	lateQualify int
	// ignoresNulls marks the window of each call that has IGNORE NULLS.
	ignoresNulls map[int]bool
	// tries holds each CAST that stands for try_cast.
	tries map[int]bool
	// unquoted holds the words that were written without quotes, folded to lower case.
	unquoted map[string]bool
}

// extender replaces each extension with PostgreSQL syntax of the same length, so that positions hold.
type extender struct {
	source string
	// rewritten stands for as many bytes at the start of source.
	rewritten strings.Builder
	found     extensions
	// clauses has, for each open bracket, the keyword that began the current clause.
	clauses []string
	// fromStart is where the last FROM clause began; the word has other uses.
	fromStart int
	merges    bool
	// modifierDepth counts the clauses around the brackets of a star's modifier, and modifierEnd is where the last one ended.
	modifierDepth, modifierEnd int
	// earlier are the two tokens before the previous one.
	earlier [2]token
}

// standardize returns text in PostgreSQL's own syntax, and what that leaves out.
func standardize(text string) (string, extensions) {
	e := &extender{
		source: text,
		found: extensions{
			params: map[int]string{}, paths: map[int]string{}, modifiers: map[int]string{}, unquoted: map[string]bool{},
			tries: map[int]bool{}, alls: map[int]bool{}, qualifies: map[int]bool{}, ignoresNulls: map[int]bool{},
		},
		clauses: []string{""},
	}
	var previous token
	for _, t := range tokensOf(text) {
		// A parameter's name is no keyword, to this token's rules or to the next ones'.
		if t.kind == tokenWord && previous.syntax == ":" && previous.start+1 == t.start && e.clauses[len(e.clauses)-1] != "[" {
			t = token{kind: tokenParam, start: previous.start, text: ":" + t.text}
		}
		e.add(previous, t)
		e.earlier, previous = [2]token{e.earlier[1], previous}, t
	}
	return e.rewritten.String() + text[e.rewritten.Len():], e.found
}

func (e *extender) add(previous, t token) {
	e.qualify(previous, t)
	e.nullTreatment(previous, t)
	clause := e.clauses[len(e.clauses)-1]
	if t.kind == tokenWord {
		e.found.unquoted[foldName(t.text)] = true
	}
	if previous.syntax == "describe" && clause == "" && !e.found.describes {
		e.describe(previous, t)
		previous.syntax = "table"
	}
	modifies := e.starModifier(previous, t)
	afterOr := func(verb string) bool {
		return clause == "" && e.earlier[0].syntax == verb && e.earlier[1].syntax == "or"
	}
	switch {
	case t.syntax == "(" && isTryCast(previous):
		e.found.tries[previous.start] = true
		e.overwrite(previous, "CAST")
	case afterOr("insert") && (previous.syntax == "replace" || previous.syntax == "ignore") && t.syntax == "into":
		e.found.insertOr, e.found.replaces = previous.syntax, previous.syntax == "replace"
		e.overwrite(e.earlier[1], "")
		e.overwrite(previous, "")
	case afterOr("create") && previous.syntax == "replace" && t.syntax == "table":
		e.found.replacesTable = true
		e.overwrite(e.earlier[1], "")
		e.overwrite(previous, "")
	case previous.syntax == "replace" && t.syntax == "into" && len(e.clauses) == 1 && clause == "":
		e.found.replaces = true
		e.overwrite(previous, "INSERT")
	case e.earlier[1].syntax == "group" && previous.syntax == "by" && t.syntax == "all" && endsGroupClause(e.source[t.start+len(t.text):]):
		e.found.alls[t.start] = true
		e.overwrite(t, "()")
	case e.earlier[1].syntax == "order" && previous.syntax == "by" && t.syntax == "all":
		e.found.alls[t.start] = true
		e.overwrite(t, "$0")
	case previous.syntax == "format" && t.syntax == "json" && len(e.clauses) == 2 && e.clauses[0] == "options":
		e.found.jsonFormat = previous.start // the grammar keeps these two words for itself
		e.overwrite(t, "''")
	case previous.syntax == "=" && t.syntax == ">" && len(e.clauses) == 2 && e.clauses[0] == "options":
		e.overwrite(previous, "") // a COPY takes an option as hints spell it, name => value
		e.overwrite(t, "")
	case t.kind == tokenParam && len(e.clauses) == 1 && clause == "to":
		e.found.copyTarget = &t
		e.overwrite(t, "''")
	case t.kind == tokenParam && !isDigit(int(t.text[1])):
		e.found.params[t.start] = t.text[1:]
		e.overwrite(t, "$0")
	case isPlainString(t) && (previous.syntax == "table" ||
		clause == "from" && (previous.start == e.fromStart || previous.syntax == "join" || previous.syntax == ",")):
		e.found.paths[t.start] = strings.ReplaceAll(t.text[1:len(t.text)-1], "''", "'")
		e.overwrite(t, `"f"`)
	}
	e.trackClause(previous, t)
	e.trackModifier(modifies, previous, t)
}

// describe leaves a query in place of DESCRIBE and the query, FROM clause, name or path that begins with next.
func (e *extender) describe(keyword, next token) {
	e.found.describes = true
	switch next.syntax {
	case "select", "with", "values", "table", "(":
		e.overwrite(keyword, "")
	case "from":
		e.overwrite(keyword, "SELECT *")
		e.clauses[0] = "select"
	default:
		e.overwrite(keyword, "TABLE")
	}
}

func isTryCast(t token) bool { return strings.EqualFold(t.text, "try_cast") }

func isPlainString(t token) bool {
	return len(t.text) > 2 && t.text[0] == '\'' && strings.Count(t.text, "'")%2 == 0
}

// overwrite leaves alone what lies before an earlier stand-in's end: extensions overlap only in text that the parser refuses.
func (e *extender) overwrite(t token, standIn string) {
	if t.start < e.rewritten.Len() {
		return
	}
	e.rewritten.WriteString(e.source[e.rewritten.Len():t.start])
	e.rewritten.WriteString(standIn + strings.Repeat(" ", len(t.text)-len(standIn)))
}

func (e *extender) trackClause(previous, t token) {
	clause := &e.clauses[len(e.clauses)-1]
	switch t.syntax {
	case "(", "[":
		e.clauses = append(e.clauses, t.syntax)
	case ")", "]":
		e.clauses = e.clauses[:max(1, len(e.clauses)-1)]
	case "from":
		if *clause == "copy" {
			*clause = "to"
		} else if (*clause == "select" || *clause == "update") && previous.syntax != "distinct" {
			*clause, e.fromStart = "from", t.start
		}
	case "using":
		if *clause == "delete" || *clause == "merge" {
			*clause, e.fromStart = "from", t.start
		}
	case "when", "returning": // these end the FROM clause of a statement that writes
		if *clause == "from" && len(e.clauses) == 1 && (t.syntax == "returning" || e.merges) {
			*clause = t.syntax
		}
	case "to":
		if *clause == "copy" {
			*clause = "to"
		}
	case "copy", "update", "delete", "merge":
		if *clause == "" {
			*clause, e.merges = t.syntax, t.syntax == "merge"
		}
	case "select", "values", "where", "group", "having", "window", "order":
		if previous.syntax != "within" {
			*clause = t.syntax
		}
	default:
		if *clause == "to" {
			*clause = "options"
		}
	}
}
