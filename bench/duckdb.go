package main

import (
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

const (
	duckDBCommand = "run-duckdb"
	// duckDBFile, in the scratch folder, holds the tables that a case's setup makes.
	duckDBFile = "stored.duckdb"
)

// postgresRules makes DuckDB follow weir's dialect where their defaults differ, and keeps it off the network.
const postgresRules = `SET autoinstall_known_extensions = false;
SET integer_division = true;
SET default_null_order = 'nulls_last_on_asc_first_on_desc';
SET TimeZone = 'UTC';`

var returnsRows = regexp.MustCompile(`(?i)^\s*(select|with|values|\()`)

// openDuckDB takes an empty path for a database in memory.
func openDuckDB(path string) (*sql.DB, error) {
	db, err := sql.Open("duckdb", path)
	if err != nil {
		return nil, fmt.Errorf("%w; build with -tags duckdb, as make bench does", err)
	}
	db.SetMaxOpenConns(1) // temporary views belong to one connection
	_, err = db.Exec(postgresRules)
	return db, err
}

// runInDuckDB runs statements that each end a line with a semicolon, and prints their rows as CSV.
func runInDuckDB(in io.Reader, scratch string) (err error) {
	script, err := io.ReadAll(in)
	if err != nil {
		return err
	}
	stored := filepath.Join(scratch, duckDBFile)
	if _, err := os.Stat(stored); err != nil {
		stored = ""
	}
	db, err := openDuckDB(stored)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if stored != "" {
		// A commit is durable without it, and weir leaves its compaction for later too.
		script = append([]byte("PRAGMA disable_checkpoint_on_shutdown;\n"), script...)
	}
	for statement := range strings.SplitSeq(string(script), ";\n") {
		if returnsRows.MatchString(statement) {
			err = printRows(db, statement, filepath.Join(scratch, "duckdb-rows.csv"))
		} else if strings.TrimSpace(statement) != "" {
			_, err = db.Exec(statement)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// printRows has DuckDB write the text itself, so that the driver's conversions are not timed.
func printRows(db *sql.DB, query, through string) error {
	if _, err := db.Exec(fmt.Sprintf("COPY (%s\n) TO %s (FORMAT csv, HEADER)", query, literal(through))); err != nil {
		return err
	}
	rows, err := os.ReadFile(through)
	if err == nil {
		_, err = os.Stdout.Write(rows)
	}
	return err
}
