package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

const (
	generateCommand = "generate-data"
	// queriesFile is written last, so a folder that has it is whole.
	queriesFile = "queries.sql"

	// exactRound makes DuckDB, which divides decimals as floats, round 23/40 to 0.58 as exact engines do.
	exactRound = "CREATE TEMP MACRO round(x, n) AS system.main.round(x::decimal(38, 12), n), (x) AS system.main.round(x::decimal(38, 12));"
)

// A dataSet is a benchmark whose tables and queries DuckDB can make.
type dataSet struct{ name, title, generator string }

var dataSets = map[string]dataSet{"tpch": {"tpch", "TPC-H", "dbgen"}, "tpcds": {"tpcds", "TPC-DS", "dsdgen"}}

var (
	trailingLimit = regexp.MustCompile(`(?is)\s+limit\s+\d+$`)
	sqlComment    = regexp.MustCompile(`--.*`)
	parenthesized = regexp.MustCompile(`\([^()]*\)`)
	orderBy       = regexp.MustCompile(`(?i)\border\s+by\b`)
)

// ensure returns the folder of the set's tables, which it makes the first time.
func (d dataSet) ensure(ctx context.Context, o options) (string, error) {
	dir := filepath.Join(o.data, fmt.Sprintf("%s-%g", d.name, o.scale))
	if _, err := os.Stat(filepath.Join(dir, queriesFile)); err == nil {
		return dir, nil
	}
	fmt.Printf("Making %s at scale %g in %s\n", d.title, o.scale, dir)
	child := self(ctx, generateCommand, d.name, fmt.Sprint(o.scale), dir)
	child.Stderr = os.Stderr
	return dir, child.Run()
}

// generate writes a set's tables as Parquet, with DuckDB's defaults, and its queries as a case file.
func generate(name, scale, dir string) (err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	db, err := openDuckDB("")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	set := dataSets[name]
	if _, err := db.Exec(fmt.Sprintf("SET temp_directory = %s; CALL %s(sf = %s)", literal(filepath.Join(dir, "tmp")), set.generator, scale)); err != nil {
		return err
	}
	tables, err := firstColumn(db, "SELECT table_name FROM duckdb_tables()")
	if err != nil {
		return err
	}
	for _, table := range tables {
		if _, err := db.Exec(fmt.Sprintf("COPY %s TO %s", table, literal(filepath.Join(dir, table+".parquet")))); err != nil {
			return err
		}
	}
	cases, err := set.cases(db)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, queriesFile), []byte(cases), 0o644)
}

func (d dataSet) cases(db *sql.DB) (string, error) {
	queries, err := firstColumn(db, fmt.Sprintf("SELECT query FROM %s_queries() ORDER BY query_nr", d.name))
	if err != nil {
		return "", err
	}
	var text strings.Builder
	for i, query := range queries {
		query = strings.TrimRight(sqlComment.ReplaceAllString(query, ""), "; \n\t")
		outputs, err := firstColumn(db, fmt.Sprintf("SELECT column_name FROM (DESCRIBE %s)", query))
		if err != nil {
			return "", err
		}
		query = breakTies(query, len(outputs))
		fmt.Fprintf(&text, "\n-- case: q%02d\n%s;\n", i+1, query)
		if strings.Contains(strings.ToLower(query), "round(") {
			fmt.Fprintf(&text, "-- duckdb run:\n%s\n%s;\n", exactRound, query)
		}
	}
	return text.String(), nil
}

// breakTies appends every output column to the outermost ORDER BY, so that just one order is right.
func breakTies(query string, outputs int) string {
	limit := trailingLimit.FindString(query)
	query = strings.TrimSuffix(query, limit)
	outermost := query
	for parenthesized.MatchString(outermost) {
		outermost = parenthesized.ReplaceAllString(outermost, " ")
	}
	ordinals := make([]string, outputs)
	for i := range ordinals {
		ordinals[i] = strconv.Itoa(i + 1)
	}
	joint := "\nORDER BY "
	if orderBy.MatchString(outermost) {
		joint = ", "
	}
	return query + joint + strings.Join(ordinals, ", ") + limit
}

func firstColumn(db *sql.DB, query string) (values []string, err error) {
	rows, err := db.Query(query)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }() // Err has its failure
	for rows.Next() {
		var value string
		if err := rows.Scan(&value); err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, rows.Err()
}
