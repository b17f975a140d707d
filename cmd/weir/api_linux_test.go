package main

import (
	"errors"
	"flag"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/server/httpapi"
	"github.com/weirdb/weir/internal/sql"
	"github.com/weirdb/weir/internal/syscatalog"
	"github.com/weirdb/weir/internal/table"
)

const apiFile = "../../testdata/api.txt"

var addToAPI = flag.Bool("add-to-api", false, "add what is new to testdata/api.txt; nothing is ever removed")

func TestTheAPIOnlyGrows(t *testing.T) {
	text, err := os.ReadFile(apiFile)
	if !*addToAPI || !errors.Is(err, fs.ErrNotExist) {
		must(t, err)
	}
	promised := linesOf(string(text))
	coordinator := startServer(t, "coordinator")
	worker := startServer(t, "worker", "--join", coordinator.gossip)
	coordinator.awaitWorkers(worker)
	offered := slices.Concat(goAPI(t), commandAPI(), flaglessVariables, sqlAPI(coordinator), nodeAPI(coordinator, true), nodeAPI(worker, false))

	if gone := without(promised, offered); len(gone) > 0 {
		t.Errorf("these are promised, and have gone or changed; put them back:\n%s", strings.Join(gone, "\n"))
	}
	if added := without(offered, promised); *addToAPI {
		all := slices.Sorted(slices.Values(slices.Concat(promised, added)))
		must(t, os.WriteFile(apiFile, []byte(strings.Join(all, "\n")+"\n"), 0o644))
	} else if len(added) > 0 {
		t.Errorf("these are new; to promise them for good, run go test ./cmd/weir -run TheAPI -add-to-api\n%s", strings.Join(added, "\n"))
	}
}

func linesOf(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}

// without returns the entries that others lacks, once each and in order.
func without(entries, others []string) []string {
	others = slices.Sorted(slices.Values(others))
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(entries))), func(entry string) bool {
		_, found := slices.BinarySearch(others, entry)
		return found
	})
}

// flaglessVariables are the environment variables that no flag stands for.
var flaglessVariables = []string{"variable " + table.TokenVariable}

// commandAPI has an entry for each spelling, variable and choice of a flag, so that a flag can gain one.
func commandAPI() (entries []string) {
	for _, command := range kong.Must(&commands{}).Model.Leaves(true) {
		add := func(kind, rest string) { entries = append(entries, strings.TrimSpace(kind+" "+command.Name+" "+rest)) }
		add("command", "")
		for _, word := range argumentsOf(command) {
			add("command", word)
		}
		for _, f := range flagsOf(command) {
			for _, spelling := range spellings(f) {
				add("flag", spelling+map[bool]string{false: " VALUE"}[f.IsBool()])
			}
			for _, choice := range strings.Fields(f.Tag.Get("choices")) {
				add("flag", "--"+f.Name+" "+choice)
			}
			for _, variable := range f.Envs {
				add("variable", "--"+f.Name+" "+variable)
			}
		}
	}
	return entries
}

func sqlAPI(s *server) (entries []string) {
	functions := slices.Concat(sql.WindowAndTableFunctions(), syscatalog.FunctionNames())
	for _, f := range slices.Concat(expr.Functions(), sql.Aggregates()) {
		functions = append(functions, f.Name)
	}
	for _, name := range functions {
		entries = append(entries, "function "+name)
	}
	rowsOf := func(statement string) []string { return linesOf(s.answer(statement))[1:] }
	for _, name := range rowsOf("SELECT name FROM system.settings") {
		entries = append(entries, "setting "+name)
	}
	for _, schema := range []string{syscatalog.CatalogSchema, syscatalog.InformationSchema, syscatalog.SystemSchema} {
		for _, name := range syscatalog.Names(schema) {
			entries = append(entries, "view "+schema+"."+name)
		}
	}
	for _, name := range syscatalog.Names(syscatalog.SystemSchema) { // PostgreSQL settles the others' columns
		for _, column := range rowsOf("DESCRIBE system." + name) {
			entries = append(entries, "view system."+name+" "+strings.Join(strings.Split(column, ",")[:2], " "))
		}
	}
	return entries
}

var metricType = regexp.MustCompile(`(?m)^# TYPE (weir_\w+) (\w+)$`)

// nodeAPI lists a node's routes and its own metrics, a series at a time.
func nodeAPI(s *server, coordinates bool) (entries []string) {
	role := s.Args[1]
	for _, route := range httpapi.Routes(coordinates) {
		entries = append(entries, "route "+role+" "+route)
	}
	_, text := s.call("GET", "/metrics", "")
	for _, family := range metricType.FindAllStringSubmatch(text, -1) {
		// A histogram's count has its labels, without the buckets'.
		for _, series := range regexp.MustCompile(`(?m)^`+family[1]+`(?:_count)?(\{.*\})? `).FindAllStringSubmatch(text, -1) {
			entries = append(entries, "metric "+role+" "+family[1]+series[1]+" "+family[2])
		}
	}
	return entries
}
