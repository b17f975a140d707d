package table

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
)

// CheckReplace refuses a path whose replacement would damage the warehouse: one that is, holds or lies in
// a table's folder, the views, the notes or the catalog. Other paths in the warehouse are the user's.
func (c *Catalog) CheckReplace(ctx context.Context, path string) error {
	target := resolved(path)
	if target == "" || !c.keeps(target) {
		return nil
	}
	if !isRemote(path) {
		// The write refuses a path out of reach, in words that do not tell where its links lead.
		if _, err := c.fs.Stat(ctx, path); hasCode(err, sqlerr.Forbidden) {
			return nil
		}
	}
	return sqlerr.New(sqlerr.Forbidden, "cannot replace %s: it is or holds files of the warehouse's tables", path).
		WithHint("write somewhere else; DROP TABLE removes a table")
}

func (c *Catalog) keeps(target string) bool {
	overlaps := func(path string) bool {
		kept := resolved(path)
		return target == kept || within(target, kept) || within(kept, target)
	}
	if slices.ContainsFunc(c.catalogFiles, overlaps) {
		return true
	}
	warehouse := resolved(c.warehouse)
	if warehouse == "" {
		return false
	} else if target == warehouse || !within(warehouse, target) {
		return overlaps(warehouse)
	}
	top, _, _ := strings.Cut(strings.TrimPrefix(target[len(warehouse):], "/"), "/")
	return isFolderName(top) || overlaps(warehouse+"/views/metadata") || overlaps(warehouse+"/loose")
}

// resolved returns a path without links, or "" if nothing local is there.
func resolved(path string) string {
	if path == "" || isRemote(path) {
		return absolute(path)
	}
	path, err := storage.Resolve(path)
	if err == nil {
		_, err = os.Lstat(path)
	}
	if err != nil {
		return ""
	}
	return path
}
