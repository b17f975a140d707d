package pgwire

import "strings"

// Before asyncpg first reads or writes an array, it asks for the type with a query that starts so. One of that query's
// columns is an oid[], for which asyncpg needs no such query. Here it would be a bigint[], and asyncpg would ask for ever.
const asyncpgTypesStart = "WITH RECURSIVE typeinfo_tree(\n    oid, ns, name, kind, basetype, elemtype, elemdelim,"

// asyncpgTypes has the same columns. No type is a domain, a range or a composite, and asyncpg knows every array's elements.
const asyncpgTypes = `SELECT oid, 'pg_catalog' AS ns, typname AS name, typtype AS kind, NULL::oid AS basetype, typelem AS elemtype,
	CASE WHEN typelem <> 0 THEN typdelim END AS elemdelim, NULL::oid AS range_subtype, NULL::text[] AS attrtypoids, NULL::text[] AS attrnames,
	0 AS depth, NULL::text AS basetype_name, typelem::regtype::text AS elemtype_name, NULL::text AS range_subtype_name
FROM pg_catalog.pg_type WHERE oid = ANY($1::oid[])`

// suited returns the query to prepare for the one that a client sent.
func suited(query string) string {
	if strings.HasPrefix(query, asyncpgTypesStart) {
		return asyncpgTypes
	}
	return query
}
