package main

import (
	"strings"
	"testing"
)

func TestSectionsBeforeTheFirstCaseBelongToEveryCase(t *testing.T) {
	cases, err := parseCases("-- setup:\nA;\n-- duckdb setup:\nB;\n-- case: one\nC;\n-- case: two\n-- setup:\nD;\n-- run:\nE;\n-- duckdb run:\nF;\n")
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, c := range cases {
		for _, e := range engines {
			got = append(got, strings.ReplaceAll(c.sql(e, "setup")+c.sql(e, "run"), ";\n", ""))
		}
	}
	if want := "AC BC ADE BF"; strings.Join(got, " ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}

func TestEachOwnSuiteHasCasesToRun(t *testing.T) {
	for name := range titles {
		text, _ := caseFiles.ReadFile(name + ".sql")
		cases, err := parseCases(string(text))
		if err != nil || len(cases) == 0 {
			t.Errorf("%s has %d cases: %v", name, len(cases), err)
		}
		for _, c := range cases {
			if c.sql(weir, "run") == "" {
				t.Errorf("%s has nothing to run", c.name)
			}
		}
	}
}
