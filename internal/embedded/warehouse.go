package embedded

import (
	"cmp"
	"log/slog"

	"github.com/weirdb/weir/internal/table"
	"github.com/weirdb/weir/worker"
)

// Warehouse says where stored tables are. The zero value is the default.
type Warehouse struct{ Folder, Catalog string }

// WithDefaults fills in the folder.
func (w Warehouse) WithDefaults() Warehouse {
	w.Folder = cmp.Or(w.Folder, "weir-warehouse")
	return w
}

func (w Warehouse) config() table.Config {
	return table.Config{Warehouse: w.WithDefaults().Folder, CatalogURL: w.Catalog}
}

// Check refuses a folder and a catalog that cannot work together. It does no I/O.
func (w Warehouse) Check() error { return w.config().Check() }

// CatalogFiles returns the local files that the catalog is or may be kept in.
func (w Warehouse) CatalogFiles() []string { return w.config().CatalogFiles() }

// Open returns the tables, which use a worker's files and memory. It does no I/O. log may be nil.
func (w Warehouse) Open(home *worker.Worker, log *slog.Logger) *table.Catalog {
	config := w.config()
	config.FS, config.Pool, config.Cache, config.Log = home.FS(), home.Pool(), home.Cache(), log
	return table.Open(config)
}
