package weir_test

import (
	"go/parser"
	"go/token"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
)

// packages returns the folder of each package, from the layers that TestImportsPointOneWay keeps complete.
func packages() []string { return strings.Fields(strings.Join(layers, " ")) }

func TestEachPackageHasOneComment(t *testing.T) {
	for _, pkg := range packages() {
		paths, err := filepath.Glob(filepath.Join(pkg, "*.go"))
		must(t, err)
		var commented []string
		for _, name := range paths {
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.PackageClauseOnly|parser.ParseComments)
			must(t, err)
			if file.Doc.Text() == "" || strings.HasSuffix(name, "_test.go") {
				continue
			}
			start := "Package " + file.Name.Name + " "
			if file.Name.Name == "main" {
				start = "Command " + path.Base(pkg) + " "
			}
			if commented = append(commented, name); !strings.HasPrefix(file.Doc.Text(), start) {
				t.Errorf("the package comment in %s does not start with %q", name, start)
			}
		}
		if len(commented) != 1 {
			t.Errorf("%s has a package comment in %q, and should in one file", pkg, commented)
		}
	}
}

func TestTheArchitectureNamesEachPackage(t *testing.T) {
	page, err := os.ReadFile("docs/architecture.md")
	must(t, err)
	names := func(name string) bool { return strings.Contains(string(page), "`"+name+"`") }
	for _, pkg := range packages() {
		if pkg != "." && !names(pkg) && !names(path.Dir(pkg)+"/*") {
			t.Errorf("docs/architecture.md does not name %s", pkg)
		}
	}
}
