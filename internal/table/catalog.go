// Package table keeps Apache Iceberg tables and views: it says which files a table has, and commits changes to that.
// It never opens a data file.
//
// A Catalog is safe for concurrent use, also beside other processes. Load gives a Table to read, whose files stay
// until it is released. Begin and Create give a Change, which stages statements and commits them once.
//
//	warehouse/catalog.db                 the SQLite catalog: each name's current metadata file
//	warehouse/NAME-ID/metadata/          metadata files, manifest lists and manifests
//	warehouse/NAME-ID/data/              Parquet files of rows and of position deletes
//	warehouse/views/metadata/            the views of the SQLite catalog
//	warehouse/loose/                     a note for each folder that is being created or dropped
//
// Schemas, partition specs, and the layout and reading of manifests are iceberg-go's. Its table and catalog packages
// are not linked: they cost every process start-up time and memory, and parse the metadata again for each commit.
package table

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"

	"github.com/weirdb/weir/internal/cache"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/memory"
)

const (
	// namespace holds all of weir's tables and views.
	namespace = "default"
	// maxRecentBytes bounds the metadata that is kept parsed between statements, by the size of its JSON.
	maxRecentBytes = 2 << 20
)

// ErrConflict is in the chain of a commit's error if another writer came first. Nothing has changed.
var ErrConflict = errors.New("another writer changed the table first")

// Config says where the tables are.
type Config struct {
	// Warehouse is a folder or an s3:// prefix. It may be empty with a REST catalog, which then places new tables.
	Warehouse string
	// CatalogURL is empty for SQLite inside the warehouse, sqlite:PATH, or the URL of a REST catalog.
	CatalogURL string
	FS         storage.FS
	Pool       *memory.Pool
	Cache      *cache.Cache
	Log        *slog.Logger
}

// Check refuses a warehouse and a catalog that cannot work. It does no I/O.
func (c Config) Check() error {
	switch url := c.CatalogURL; {
	case isRemote(c.Warehouse) && !strings.HasPrefix(c.Warehouse, "s3://"):
		return sqlerr.New(sqlerr.BadParameter, "the warehouse %q is neither a folder nor an s3:// prefix", c.Warehouse)
	case isREST(url):
		return nil
	case url != "" && (url == sqliteScheme || !strings.HasPrefix(url, sqliteScheme)):
		return sqlerr.New(sqlerr.BadParameter, "--catalog is neither an http:// or https:// URL nor sqlite:PATH")
	case c.Warehouse == "":
		return sqlerr.New(sqlerr.BadParameter, "there is no warehouse to keep tables in").WithHint("pass --warehouse")
	case url == "" && isRemote(c.Warehouse):
		return sqlerr.New(sqlerr.BadParameter, "the SQLite catalog cannot lie in the warehouse %s", c.Warehouse).
			WithHint("pass --catalog with the URL of an Iceberg REST catalog, or with sqlite:PATH for a local file")
	default:
		return nil
	}
}

// CatalogFiles returns the local files that the catalog is or may be kept in. It opens them without FS.
func (c Config) CatalogFiles() []string {
	if isREST(c.CatalogURL) {
		return nil
	}
	path := c.sqlitePath()
	return []string{path, path + "-wal", path + "-shm", path + "-journal"}
}

func (c Config) sqlitePath() string {
	if path, named := strings.CutPrefix(c.CatalogURL, sqliteScheme); named {
		return absolute(strings.TrimPrefix(path, "//"))
	}
	return filepath.Join(absolute(c.Warehouse), "catalog.db")
}

// registry is an Iceberg catalog: it maps names to metadata, and swaps that atomically.
type registry interface {
	names(ctx context.Context) (tables, views []string, err error)
	// lookup returns a table's current metadata, or nil. It returns known itself if that is current.
	lookup(ctx context.Context, name string, known *metadata) (*metadata, error)
	// stage returns the metadata that a new table starts from, given weir's draft. Nothing is registered yet.
	stage(ctx context.Context, draft *metadata) (*metadata, error)
	// prepare does the part of a commit that may run beside the writing of manifests.
	prepare(ctx context.Context, base, next *metadata) error
	// swap replaces base with next, and returns what is then current. After any error but an unanswered,
	// nothing has changed.
	swap(ctx context.Context, base, next *metadata) (*metadata, error)
	dropTable(ctx context.Context, current *metadata) error
	// view returns nil if there is none.
	view(ctx context.Context, name string) (*viewMetadata, error)
	putView(ctx context.Context, name string, view *viewMetadata, replace bool) error
	dropView(ctx context.Context, name string) error
	close() error
}

// Catalog is a warehouse's tables and views.
type Catalog struct {
	store
	registry registry
	// invalid is what Config.Check found, and every call returns.
	invalid error
	// identity tells this catalog from others that use the same warehouse.
	identity     string
	catalogFiles []string
	log          *slog.Logger
	sweeps       sync.WaitGroup

	mu          sync.Mutex
	recent      map[string]*metadata
	recentBytes int
	sweeping    map[string]bool
}

// Open does no I/O. Reading an absent warehouse finds nothing, and does not make it.
func Open(config Config) *Catalog {
	c := &Catalog{
		store:   store{fs: config.FS, pool: config.Pool, cache: config.Cache, warehouse: absolute(config.Warehouse)},
		invalid: config.Check(), identity: config.CatalogURL, catalogFiles: config.CatalogFiles(), log: config.Log,
		recent: map[string]*metadata{}, sweeping: map[string]bool{},
	}
	if c.log == nil {
		c.log = slog.New(slog.DiscardHandler)
	}
	if isREST(config.CatalogURL) {
		c.registry = newREST(config.CatalogURL, &c.store)
		return c
	}
	if config.CatalogURL != "" {
		c.identity = config.sqlitePath()
	}
	c.registry = &sqliteRegistry{&c.store, sqliteDB{path: config.sqlitePath()}}
	return c
}

// Close waits for files that are being removed. Every Table and Change must have been let go.
func (c *Catalog) Close() error {
	c.sweeps.Wait()
	return c.registry.close()
}

// Names returns the tables and the views, each sorted.
func (c *Catalog) Names(ctx context.Context) (tables, views []string, err error) {
	if c.invalid != nil {
		return nil, nil, c.invalid
	}
	return c.registry.names(ctx)
}

// lookup returns a table's current metadata, or nil.
func (c *Catalog) lookup(ctx context.Context, name string) (*metadata, error) {
	if c.invalid != nil || checkName(name) != nil {
		return nil, c.invalid
	}
	c.mu.Lock()
	known := c.recent[name]
	c.mu.Unlock()
	current, err := c.registry.lookup(ctx, name, known)
	if err == nil && current != known {
		c.remember(name, current)
	}
	return current, err
}

// find is lookup for a table that must exist.
func (c *Catalog) find(ctx context.Context, name string) (*metadata, error) {
	current, err := c.lookup(ctx, name)
	if err != nil || current != nil {
		return current, err
	}
	if view, _ := c.lookupView(ctx, name); view != nil {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is a view, not a table", name)
	}
	return nil, errNoTable(name)
}

func (c *Catalog) remember(name string, current *metadata) {
	c.mu.Lock()
	defer c.mu.Unlock()
	forget := func(name string) {
		if old := c.recent[name]; old != nil {
			c.recentBytes -= old.size
			delete(c.recent, name)
		}
	}
	forget(name)
	if current == nil || current.size > maxRecentBytes {
		return
	}
	for other := range c.recent {
		if c.recentBytes+current.size <= maxRecentBytes {
			break
		}
		forget(other)
	}
	c.recent[name] = current
	c.recentBytes += current.size
}

// View returns a stored view's query.
func (c *Catalog) View(ctx context.Context, name string) (query string, found bool, err error) {
	view, err := c.lookupView(ctx, name)
	if view == nil {
		return "", false, err
	}
	query, err = view.query(name)
	return query, err == nil, err
}

func (c *Catalog) lookupView(ctx context.Context, name string) (*viewMetadata, error) {
	if c.invalid != nil || checkName(name) != nil {
		return nil, c.invalid
	}
	return c.registry.view(ctx, name)
}

// CreateView stores a view. The code is sqlerr.Duplicate if a table has the name, or a view that is not to be replaced.
func (c *Catalog) CreateView(ctx context.Context, name, query string, columns []types.Column, replace bool) error {
	if err := cmp.Or(c.invalid, checkName(name)); err != nil {
		return err
	}
	return c.registry.putView(ctx, name, newView(query, columns), replace)
}

// DropView removes a view. The code is sqlerr.UndefinedTable if there is none.
func (c *Catalog) DropView(ctx context.Context, name string) error {
	view, err := c.lookupView(ctx, name)
	if err != nil {
		return err
	}
	if view != nil {
		return c.registry.dropView(ctx, name)
	}
	if table, _ := c.lookup(ctx, name); table != nil {
		return sqlerr.New(sqlerr.WrongObjectType, "%q is a table, not a view", name).WithHint("use DROP TABLE")
	}
	return errNoView(name)
}

func errNoTable(name string) error {
	return sqlerr.New(sqlerr.UndefinedTable, "table %q does not exist", name)
}

func errNoView(name string) error {
	return sqlerr.New(sqlerr.UndefinedTable, "view %q does not exist", name)
}

func errTaken(name string) error {
	return sqlerr.New(sqlerr.Duplicate, "a table or view named %q already exists", name)
}

func errConflict(name string) error {
	return sqlerr.New(sqlerr.Conflict, "table %q: %w", name, ErrConflict).WithHint("run the statement again")
}

func errFeature(name, feature string) *sqlerr.Error {
	return sqlerr.New(sqlerr.Unsupported, "table %q uses %s, which weir does not support", name, feature)
}

func hasCode(err error, code sqlerr.Code) bool {
	known, ok := errors.AsType[*sqlerr.Error](err)
	return ok && known.Code == code
}
