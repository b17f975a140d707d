package storage

import (
	"errors"
	"path/filepath"
	"slices"
)

var (
	errReserved      = errors.New("the server keeps it for itself")
	errIrreplaceable = errors.New("it is or holds the warehouse, a folder of --allow-path or a file of the server's own; write to a new folder inside it")
)

// Reserve takes a file or a folder, which need not exist, out of the roots. Listings and wildcards pass over it, and
// everything else is refused. It is called after the last root is added, and before the file system is used.
func (c *Confined) Reserve(path string) error {
	name := filepath.Clean(c.absolute(path))
	resolved, err := c.followLinks(name)
	if err == nil && c.holdsRoot(resolved) {
		err = errors.New("it is or holds the warehouse or a folder of --allow-path")
	}
	if err == nil {
		c.reserved = append(c.reserved, name, resolved) // a link to it must stay as well
	}
	return failure("keep statements out of", path, err)
}

// Overlaps reports whether a folder lies in a root, or holds one.
func (c *Confined) Overlaps(folder string) bool {
	resolved, err := c.followLinks(filepath.Clean(c.absolute(folder)))
	return err == nil && (c.rootOf(resolved) != nil || c.holdsRoot(resolved))
}

func (c *Confined) holdsRoot(resolved string) bool {
	return slices.ContainsFunc(c.roots, func(r *root) bool { return holds(resolved, r.name) })
}

func (c *Confined) isReserved(resolved string) bool {
	return slices.ContainsFunc(c.reserved, func(name string) bool { return holds(name, resolved) })
}

// isIrreplaceable reports whether a path leads to a folder in a root that cannot go without a root or a reserved name.
func (c *Confined) isIrreplaceable(path string) bool {
	resolved, err := c.followLinks(path)
	return err == nil && c.rootOf(resolved) != nil &&
		(c.holdsRoot(resolved) || slices.ContainsFunc(c.reserved, func(name string) bool { return holds(resolved, name) }))
}
