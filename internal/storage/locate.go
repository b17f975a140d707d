package storage

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// locate returns the outermost root that holds path, and its name there.
func (c *Confined) locate(path string) (*os.Root, string, error) {
	resolved, err := c.followLinks(path)
	if err != nil {
		return nil, "", err
	}
	root := c.rootOf(resolved)
	if root == nil {
		return nil, "", errOutside
	} else if c.isReserved(resolved) {
		return nil, "", errReserved
	}
	opened, err := root.open()
	if err != nil {
		return nil, "", err
	}
	name, err := filepath.Rel(root.name, resolved)
	return opened, name, err
}

// Resolve returns the clean absolute path, without links, at which a Confined would look for a local path.
// It is also the kernel's, if the kernel finds the path.
func Resolve(path string) (string, error) {
	workingDir, err := syscall.Getwd()
	if err != nil && !filepath.IsAbs(path) {
		return "", err
	}
	everywhere := Confined{workingDir: workingDir, roots: []*root{{name: "/"}}}
	return everywhere.followLinks(path)
}

// followLinks resolves every link and ".." in path. A name that cannot be read is taken as it stands.
func (c *Confined) followLinks(path string) (string, error) {
	if len(path) > maxPathBytes {
		return "", syscall.ENAMETOOLONG
	}
	at, ahead := "/", strings.Split(c.absolute(path), "/")
	typed, links := len(ahead), 0 // the last typed names of ahead are the caller's, the others are from links
	var tooMany error = syscall.ELOOP
	for len(ahead) > 0 {
		name, isTyped := ahead[0], len(ahead) == typed
		ahead = ahead[1:]
		typed = min(typed, len(ahead))
		if name == ".." && isTyped && !c.isKnown(at) {
			return "", errOutside // where it led would tell whether an outside name is a link
		}
		next := filepath.Join(at, name)
		target, err := os.Readlink(next)
		if err != nil {
			at = next
			continue
		}
		if c.rootOf(next) == nil {
			tooMany = errOutside
		}
		if links++; links > maxLinks {
			return "", tooMany
		}
		if filepath.IsAbs(target) {
			at = "/"
		}
		ahead = append(strings.Split(target, "/"), ahead...)
	}
	return at, nil
}

// absolute leaves ".." alone, which may follow a link.
func (c *Confined) absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return c.workingDir + "/" + path
}

func (c *Confined) rootOf(resolved string) *root {
	for _, root := range c.roots {
		if holds(root.name, resolved) {
			return root
		}
	}
	return nil
}

// isKnown reports whether a folder is in a root, or on the way to one or to the working folder.
func (c *Confined) isKnown(folder string) bool {
	return c.rootOf(folder) != nil || holds(folder, c.workingDir) || c.holdsRoot(folder)
}

// holds compares clean absolute paths.
func holds(folder, path string) bool {
	rest, found := strings.CutPrefix(path, folder)
	return found && (rest == "" || rest[0] == '/' || folder == "/")
}
