package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	markdown "github.com/yuin/goldmark/text"
)

const checkout = "../.."

// A manualPage is what the tests need of one Markdown file. Its path is from the checkout's root.
type manualPage struct {
	path                  string
	anchors, links, spans []string
	examples              []example
}

// An example is a fenced block. A comment just above it, <!-- not run: REASON -->, sets notRun.
type example struct {
	place, language, text string
	notRun                bool
}

var (
	notRunMark  = regexp.MustCompile(`^<!-- not run: \S.* -->\n$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

func readManual(t *testing.T) (pages []manualPage) {
	for _, pattern := range []string{"*.md", "*/*.md"} {
		paths, err := fs.Glob(os.DirFS(checkout), pattern)
		must(t, err)
		for _, path := range paths {
			pages = append(pages, parsePage(t, path, []byte(readSource(t, path))))
		}
	}
	if len(pages) == 0 {
		t.Fatal("no page was found")
	}
	return pages
}

func readSource(t *testing.T, path string) string {
	text, err := os.ReadFile(filepath.Join(checkout, path))
	must(t, err)
	return string(text)
}

func parsePage(t *testing.T, path string, source []byte) manualPage {
	p := manualPage{path: path}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(markdown.NewReader(source))
	must(t, ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := node.(type) {
		case *ast.Heading:
			p.anchors = append(p.anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(plainText(n, source)), ""), " ", "-"))
		case *ast.Link:
			p.links = append(p.links, string(n.Destination))
		case *ast.Image:
			p.links = append(p.links, string(n.Destination))
		case *ast.CodeSpan:
			p.spans = append(p.spans, strings.ReplaceAll(plainText(n, source), `\|`, "|"))
		case *ast.FencedCodeBlock:
			above, isHTML := n.PreviousSibling().(*ast.HTMLBlock)
			p.examples = append(p.examples, example{
				place:    fmt.Sprintf("%s:%d", path, strings.Count(string(source[:n.Lines().At(0).Start]), "\n")),
				language: string(n.Language(source)), text: string(n.Lines().Value(source)),
				notRun: isHTML && notRunMark.Match(above.Lines().Value(source)),
			})
		}
		return ast.WalkContinue, nil
	}))
	return p
}

func plainText(node ast.Node, source []byte) (text string) {
	if leaf, ok := node.(*ast.Text); ok {
		return string(leaf.Value(source))
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		text += plainText(child, source)
	}
	return text
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages, anchors, linked := readManual(t), map[string][]string{}, map[string]bool{"README.md": true}
	for _, p := range pages {
		anchors[p.path] = p.anchors
	}
	for _, p := range pages {
		for _, link := range p.links {
			if strings.Contains(link, "://") {
				continue
			}
			file, anchor, _ := strings.Cut(link, "#")
			target := p.path
			if file != "" {
				target = filepath.Join(filepath.Dir(p.path), file)
			}
			linked[target] = linked[target] || p.path == "README.md"
			if _, err := os.Stat(filepath.Join(checkout, target)); err != nil || anchor != "" && !slices.Contains(anchors[target], anchor) {
				t.Errorf("%s links to %s, which does not exist", p.path, link)
			}
		}
	}
	for _, p := range pages {
		if filepath.Dir(p.path) == "docs" && !linked[p.path] {
			t.Errorf("the README does not link to %s", p.path)
		}
	}
}

// A Go block is an excerpt of a file that is compiled, but for its indentation. A line "..." stands for what is left out.
func TestTheManualQuotesRealGo(t *testing.T) {
	var files []string
	must(t, fs.WalkDir(os.DirFS(checkout), ".", func(path string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path, ".go") && !strings.Contains(path, "testdata/") {
			files = append(files, unindented(readSource(t, path)))
		}
		return err
	}))
	for _, p := range readManual(t) {
		for _, e := range p.examples {
			if e.language == "go" && !slices.ContainsFunc(files, func(file string) bool { return isExcerpt(unindented(e.text), file) }) {
				t.Errorf("%s is in no Go file:\n%s", e.place, e.text)
			}
		}
	}
}

func unindented(code string) string {
	var out strings.Builder
	for line := range strings.Lines(code) {
		out.WriteString(strings.TrimLeft(line, " \t"))
	}
	return out.String()
}

func isExcerpt(excerpt, file string) bool {
	for part := range strings.SplitSeq(excerpt, "\n...\n") {
		var found bool
		if _, file, found = strings.Cut(file, part); !found {
			return false
		}
	}
	return true
}

var (
	makeCommand   = regexp.MustCompile(`(?m)(?:^|&& )make ([a-z-]+)`)
	goTestCommand = regexp.MustCompile(`(?m)^go test .*`)
	testedFolder  = regexp.MustCompile(`^\.[\w/-]*$`)
	testPattern   = regexp.MustCompile(` -(?:run|bench|fuzz) '?([^' /]+)`)
	testFunction  = regexp.MustCompile(`(?m)^func ((?:Test|Benchmark|Fuzz|Example)\w*)`)
)

// These commands are too slow to run here, and go test passes when its pattern matches nothing.
func TestTheManualNamesRealTargetsAndTests(t *testing.T) {
	makefile := readSource(t, "Makefile")
	for _, p := range readManual(t) {
		commands := strings.Join(p.spans, "\n") + "\n"
		for _, e := range p.examples {
			if e.language == "sh" {
				commands += e.text
			}
		}
		for _, found := range makeCommand.FindAllStringSubmatch(commands, -1) {
			if !strings.Contains(makefile, "\n"+found[1]+":") {
				t.Errorf("%s: the Makefile has no target %s", p.path, found[1])
			}
		}
		for _, command := range goTestCommand.FindAllString(commands, -1) {
			names := testsOf(t, command)
			for _, found := range testPattern.FindAllStringSubmatch(command, -1) {
				for pattern := range strings.SplitSeq(found[1], "|") {
					if pattern != "^$" && !slices.ContainsFunc(names, regexp.MustCompile(pattern).MatchString) {
						t.Errorf("%s: %s matches no test in: %s", p.path, pattern, command)
					}
				}
			}
		}
	}
}

// testsOf returns the names of the tests in the folders that a command names.
func testsOf(t *testing.T, command string) (names []string) {
	for _, word := range strings.Fields(command) {
		if !testedFolder.MatchString(word) {
			continue
		}
		paths, err := fs.Glob(os.DirFS(checkout), filepath.Join(word, "*_test.go"))
		if err != nil || len(paths) == 0 {
			t.Errorf("%s has no tests, in: %s", word, command)
		}
		for _, path := range paths {
			for _, found := range testFunction.FindAllStringSubmatch(readSource(t, path), -1) {
				names = append(names, found[1])
			}
		}
	}
	return names
}
