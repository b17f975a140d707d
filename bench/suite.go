package main

import (
	"context"
	"embed"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

//go:embed everyday.sql spilling.sql upsert.sql
var caseFiles embed.FS

// titles are those of the suites in caseFiles.
var titles = map[string]string{"everyday": "Everyday queries", "spilling": "Queries that spill", "upsert": "Keyed writes"}

// A suite is some cases, and the folder of the tables that they read.
type suite struct {
	title, tables string
	cases         []benchCase
}

// A benchCase holds SQL by section. README.md describes them.
type benchCase struct {
	name     string
	sections map[string]string
}

// sql returns an engine's wording of a section.
func (c benchCase) sql(e engine, section string) string {
	if own := c.sections["duckdb "+section]; e == duckDB && own != "" {
		return own
	}
	return c.sections[section]
}

var (
	sections    = []string{"setup", "duckdb setup", "run", "duckdb run", "verify", "inspect"}
	caseLine    = regexp.MustCompile(`^-- case: (\S+)$`)
	sectionLine = regexp.MustCompile(`^-- ([a-z ]+):$`)
)

// loadSuite makes the suite's data if need be. A case file reads the TPC-H tables.
func loadSuite(ctx context.Context, name string, o options) (s suite, err error) {
	set, generated := dataSets[name]
	var text []byte
	switch {
	case generated:
		s.title = set.title
	case titles[name] != "":
		set, s.title = dataSets["tpch"], titles[name]
		text, _ = caseFiles.ReadFile(name + ".sql") // it is embedded
	default:
		set, s.title = dataSets["tpch"], filepath.Base(name)
		if text, err = os.ReadFile(name); err != nil {
			return s, fmt.Errorf("-suite takes tpch, tpcds, everyday, spilling, upsert or a file: %w", err)
		}
	}
	if s.tables, err = set.ensure(ctx, o); err != nil {
		return s, err
	}
	if generated {
		if text, err = os.ReadFile(filepath.Join(s.tables, queriesFile)); err != nil {
			return s, err
		}
	}
	s.cases, err = parseCases(string(text))
	s.cases = slices.DeleteFunc(s.cases, func(c benchCase) bool { return !o.only.MatchString(c.name) })
	return s, err
}

// parseCases gives every case the sections that come before the first.
func parseCases(text string) (cases []benchCase, err error) {
	common, section := map[string]string{}, "setup"
	current := common
	for line := range strings.SplitSeq(text, "\n") {
		if m := caseLine.FindStringSubmatch(line); m != nil {
			current, section = maps.Clone(common), "run"
			cases = append(cases, benchCase{name: m[1], sections: current})
		} else if m := sectionLine.FindStringSubmatch(line); m != nil {
			if section = m[1]; !slices.Contains(sections, section) {
				return nil, fmt.Errorf("a case has no section %q: use %s", section, strings.Join(sections, ", "))
			}
		} else if line != "" && !strings.HasPrefix(line, "--") {
			current[section] += line + "\n"
		}
	}
	return cases, nil
}

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// script starts sql with a view for each table that it mentions, and puts the scratch folder for {out}.
func (s suite) script(sql, scratch string) (string, error) {
	files, err := os.ReadDir(s.tables)
	var views strings.Builder
	for _, file := range files {
		table, isTable := strings.CutSuffix(file.Name(), ".parquet")
		if isTable && regexp.MustCompile(`(?i)\b`+regexp.QuoteMeta(table)+`\b`).MatchString(sql) {
			fmt.Fprintf(&views, "CREATE TEMP VIEW %s AS SELECT * FROM read_parquet(%s);\n", table, literal(filepath.Join(s.tables, file.Name())))
		}
	}
	return views.String() + strings.ReplaceAll(sql, "{out}", strings.ReplaceAll(scratch, "'", "''")), err
}
