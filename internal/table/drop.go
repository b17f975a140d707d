package table

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
)

// Drop removes a table. The code is sqlerr.UndefinedTable if there is none.
//
// Its files go at once, or with a later Drop, Vacuum or sweep if a reader may need them. Those of a table whose folder weir
// did not make are left alone.
func (c *Catalog) Drop(ctx context.Context, name string) error {
	err := c.drop(ctx, name)
	for errors.Is(err, ErrConflict) {
		err = c.drop(ctx, name)
	}
	if err != nil {
		return err
	}
	c.tryPurgeLoose(ctx)
	return nil
}

// tryPurgeLoose only logs a failure, since the notes stay for the next try.
func (c *Catalog) tryPurgeLoose(ctx context.Context) {
	if err := c.purgeLoose(ctx); err != nil {
		c.log.Warn("cannot remove the files of dropped tables", "error", err)
	}
}

func (c *Catalog) drop(ctx context.Context, name string) error {
	errNotOurs := errors.New("weir does not look after its folder")
	m, held, err := c.acquire(ctx, name, func(m *metadata) error {
		if !c.looksAfter(m) {
			return errNotOurs
		}
		return nil
	})
	defer held.release()
	if err == nil {
		err = c.noteLoose(ctx, m)
	} else if errors.Is(err, errNotOurs) {
		m, err = c.find(ctx, name)
	}
	if err != nil {
		return err
	}
	if err := c.registry.dropTable(ctx, m); err != nil {
		return err
	}
	c.remember(name, nil)
	if c.looksAfter(m) && !isRemote(m.folder()) {
		_ = c.purge(ctx, m.folder()) // the table is gone, and its note stays for the next try
	}
	return nil
}

func (c *Catalog) looksAfter(m *metadata) bool {
	return m.ownsFolder() && m.folder() == c.warehouse+"/"+lastName(m.folder()) && !strings.EqualFold(m.Properties["gc.enabled"], "false")
}

// notePrefix starts the path of this catalog's notes. That a folder is not in the catalog does not make it an orphan,
// since several catalogs may share a warehouse: it also takes a note.
func (c *Catalog) notePrefix() string {
	hash := sha256.Sum256([]byte(c.identity))
	return fmt.Sprintf("%s/loose/%x-", c.warehouse, hash[:8])
}

// noteLoose records that a table's folder may be left without a table. The caller has it locked.
func (c *Catalog) noteLoose(ctx context.Context, m *metadata) error {
	if !c.looksAfter(m) {
		return nil
	}
	if err := c.fs.MakeFolder(ctx, c.warehouse+"/loose"); err != nil {
		return err
	}
	return c.write(ctx, c.notePrefix()+lastName(m.folder()), nil)
}

func (c *Catalog) forgetLoose(ctx context.Context, folder string) {
	if c.warehouse != "" {
		c.remove(ctx, c.notePrefix()+lastName(folder))
	}
}

// purgeLoose removes the noted folders that no table has, and that no writer or reader is using.
func (c *Catalog) purgeLoose(ctx context.Context) error {
	if c.invalid != nil || c.warehouse == "" {
		return c.invalid
	}
	for note, err := range c.fs.List(ctx, c.warehouse+"/loose") {
		if err != nil {
			return err
		}
		name, ours := strings.CutPrefix(note.Path, c.notePrefix())
		if !ours || !isFolderName(name) || isRemote(note.Path) && isRecent(note.Modified) {
			continue
		}
		if err := c.purgeIfLoose(ctx, c.warehouse+"/"+name); err != nil {
			return err
		}
	}
	return nil
}

func (c *Catalog) purgeIfLoose(ctx context.Context, folder string) error {
	held, err := c.tryLock(folder, exclusive)
	if errors.Is(err, storage.ErrLocked) {
		return nil
	} else if err != nil && !hasCode(err, sqlerr.UndefinedFile) {
		return err
	}
	defer held.release()
	tables, _, err := c.registry.names(ctx)
	if err != nil {
		return err
	}
	for _, name := range tables {
		m, err := c.lookup(ctx, name)
		if err != nil {
			c.log.Warn("a folder stays, since a table that cannot be read might have it", "folder", folder, "error", err)
			return context.Cause(ctx)
		}
		if m != nil && lastName(m.folder()) == lastName(folder) {
			c.forgetLoose(ctx, folder)
			return nil
		}
	}
	return c.purge(ctx, folder)
}

// purge removes the folder of a table that is not registered, and then its note, unless a reader has it pinned.
func (c *Catalog) purge(ctx context.Context, folder string) error {
	each := func(do func(storage.Entry) error) error {
		for entry, err := range c.fs.List(ctx, folder) {
			if err == nil {
				err = do(entry)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	inUse := false
	err := each(func(entry storage.Entry) error {
		if !isList(entry) {
			return nil
		}
		pinned, err := c.removeUnlessPinned(ctx, entry.Path, true)
		inUse = inUse || pinned
		return err
	})
	if err != nil || inUse {
		return err
	}
	if err := each(func(entry storage.Entry) error { return c.fs.Remove(ctx, entry.Path) }); err != nil {
		return err
	}
	if !isRemote(folder) {
		c.remove(ctx, folder+"/data", folder+"/metadata", folder)
	}
	c.forgetLoose(ctx, folder)
	return nil
}
