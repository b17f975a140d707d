// Command notices prints the licences and notices of the Go toolchain and the modules that go into a program,
// with those of the C code that the modules bundle. Its arguments go to go list: build flags, and the program.
// It fails if a module has no licence.
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

var (
	noticeFile = regexp.MustCompile(`^(?i:licen[cs]e|copying|copyright|notice|patents)(\.txt|\.md|[._-][A-Z]\w*|_list)?$`)
	cComment   = regexp.MustCompile(`(?s)/\*.*?\*/`)
	grant      = regexp.MustCompile(`Redistribution and use|Permission is hereby granted|Permission to use|General Public License`)
	// SQLite repeats its dedication to the public domain at the head of hundreds of comments.
	dedication = regexp.MustCompile(`(?s)\*\* The author disclaims copyright.*?than you give\.`)
)

// A linked package is what go list tells of one.
type linked struct {
	Dir, Root string
	Standard  bool
	CgoFiles  []string
	Module    struct {
		Path, Version, Dir string
		Main               bool
	}
}

// A component is Go or a module, with its notices by their paths from its root.
type component struct {
	root    string
	notices map[string]string
}

func main() {
	log.SetFlags(0)
	components, err := collect(os.Args[1:])
	if err != nil {
		log.Fatal("notices: ", err)
	}
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(components)) {
		notices := components[name].notices
		for _, path := range slices.Sorted(maps.Keys(notices)) {
			fmt.Fprintf(&text, "\n======== %s: %s\n\n%s\n", name, path, strings.TrimRight(notices[path], "\n"))
		}
	}
	if _, err := fmt.Print(text.String()); err != nil {
		log.Fatal("notices: ", err)
	}
}

func collect(listArgs []string) (map[string]component, error) {
	list := exec.Command("go", append([]string{"list", "-deps", "-json=Dir,Root,Standard,CgoFiles,Module"}, listArgs...)...)
	list.Stderr = os.Stderr
	output, err := list.Output()
	if err != nil {
		return nil, err
	}
	components := map[string]component{}
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var p linked
		if err := decoder.Decode(&p); err != nil {
			return nil, err
		}
		name, root := p.Module.Path+" "+p.Module.Version, p.Module.Dir
		if p.Standard {
			name, root = "Go "+runtime.Version(), p.Root
		} else if p.Module.Main {
			continue
		}
		if _, seen := components[name]; !seen {
			components[name] = component{root, map[string]string{}}
		}
		if err := components[name].add(p); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return components, nil
}

// add takes the notices of a package's folder, and of those above it.
func (c component) add(p linked) error {
	for dir := p.Dir; c.root != "" && strings.HasPrefix(dir, c.root); dir = filepath.Dir(dir) {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if path := filepath.Join(dir, entry.Name()); !entry.IsDir() && noticeFile.MatchString(entry.Name()) {
				text, err := os.ReadFile(path)
				if err != nil {
					return err
				}
				c.notices[c.relative(path)] = string(text)
			}
		}
	}
	if len(c.notices) == 0 {
		return fmt.Errorf("no licence covers %s", p.Dir)
	} else if p.Standard || len(p.CgoFiles) == 0 {
		return nil
	}
	return filepath.WalkDir(p.Dir, c.addBundled)
}

// addBundled takes the terms that C code states in its comments.
func (c component) addBundled(path string, entry fs.DirEntry, err error) error {
	if err == nil && entry.IsDir() && strings.HasPrefix(entry.Name(), "_") {
		return fs.SkipDir // as the go command does
	}
	if extension := filepath.Ext(path); err != nil || extension != ".c" && extension != ".h" {
		return err
	}
	source, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	terms := slices.DeleteFunc(cComment.FindAllString(string(source), -1), func(comment string) bool { return !grant.MatchString(comment) })
	if found := dedication.Find(source); found != nil {
		terms = append(terms, string(found))
	}
	if text := strings.Join(terms, "\n\n"); text != "" && !slices.Contains(slices.Collect(maps.Values(c.notices)), text) {
		c.notices[c.relative(path)] = text
	}
	return nil
}

func (c component) relative(path string) string { return filepath.ToSlash(path[len(c.root)+1:]) }
