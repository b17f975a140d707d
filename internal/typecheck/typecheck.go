// Package typecheck checks weir's source for any system, on behalf of tests. It compiles nothing, so it needs
// no C compiler for that system. Of other modules and the standard library it reads only the declarations.
package typecheck

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

// Module is the path of weir's module.
const Module = "github.com/weirdb/weir"

// A Target is what to build for. Tags has commas between its tags.
type Target struct{ OS, Arch, Tags string }

// A Checker keeps the files that it has parsed from one target to the next. Its zero value is ready.
type Checker struct {
	positions *token.FileSet
	parsed    map[string]*ast.File
}

// listed is what go list tells of a package.
type listed struct {
	ImportPath, Dir   string
	GoFiles, CgoFiles []string
	ImportMap         map[string]string
	Module            struct{ Main bool }
}

type importer func(path string) (*types.Package, error)

func (i importer) Import(path string) (*types.Package, error) { return i(path) }

// Check returns weir's packages, without their tests, and reports each error in them to t.
func (c *Checker) Check(t testing.TB, target Target) (own []*types.Package) {
	t.Helper()
	checked := map[string]*types.Package{"unsafe": types.Unsafe}
	for _, p := range list(t, target) {
		if checked[p.ImportPath] != nil {
			continue
		}
		config := types.Config{
			Sizes: types.SizesFor("gc", target.Arch), FakeImportC: true, IgnoreFuncBodies: !p.Module.Main,
			Importer: importer(func(path string) (*types.Package, error) {
				if vendored, found := p.ImportMap[path]; found {
					path = vendored
				}
				return checked[path], nil
			}),
			Error: func(err error) {
				if p.Module.Main { // elsewhere a declaration may rest on C
					t.Errorf("%+v: %v", target, err)
				}
			},
		}
		checked[p.ImportPath], _ = config.Check(p.ImportPath, c.fileSet(), c.parse(t, p), nil) // Error has seen it
		if p.Module.Main {
			own = append(own, checked[p.ImportPath])
		}
	}
	return own
}

// list returns weir's packages and all that they import, each after its imports.
func list(t testing.TB, target Target) (all []listed) {
	command := exec.Command("go", "list", "-deps", "-tags="+target.Tags, "-json=ImportPath,Dir,GoFiles,CgoFiles,ImportMap,Module", Module+"/...")
	command.Env, command.Stderr = append(os.Environ(), "GOOS="+target.OS, "GOARCH="+target.Arch, "CGO_ENABLED=1"), os.Stderr
	output, err := command.Output()
	for decoder := json.NewDecoder(bytes.NewReader(output)); err == nil && decoder.More(); {
		all = append(all, listed{})
		err = decoder.Decode(&all[len(all)-1])
	}
	if err != nil {
		t.Fatalf("go list for %+v: %v", target, err)
	}
	return all
}

func (c *Checker) fileSet() *token.FileSet {
	if c.positions == nil {
		c.positions, c.parsed = token.NewFileSet(), map[string]*ast.File{}
	}
	return c.positions
}

func (c *Checker) parse(t testing.TB, p listed) (files []*ast.File) {
	_, _ = os.ReadDir(p.Dir) // so that a new file voids go test's cached result
	for _, name := range slices.Concat(p.GoFiles, p.CgoFiles) {
		path := filepath.Join(p.Dir, name)
		if c.parsed[path] == nil {
			file, err := parser.ParseFile(c.fileSet(), path, nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			for _, declaration := range file.Decls {
				if f, ok := declaration.(*ast.FuncDecl); ok && f.Body != nil && !p.Module.Main {
					f.Body.List = nil // most of the memory
				}
			}
			c.parsed[path] = file
		}
		files = append(files, c.parsed[path])
	}
	return files
}
