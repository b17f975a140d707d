package node

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/storage/s3"
)

// confinedFS returns the local files, and the prefixes of buckets, that statements may reach.
func (c *Config) confinedFS() (_ storage.FS, buckets []string, _ error) {
	var roots []string
	for _, path := range c.AllowPaths {
		if !storage.IsURL(path) {
			roots = append(roots, path)
		} else if err := s3.CheckPrefix(path); err != nil {
			return nil, nil, flagError("--allow-path", err)
		} else {
			buckets = append(buckets, path)
		}
	}
	confined, err := storage.Confine(storage.Local{}, roots)
	if err != nil {
		return nil, nil, flagError("--allow-path", err)
	}
	if warehouse := c.Warehouse.WithDefaults().Folder; storage.IsURL(warehouse) {
		buckets = append(buckets, warehouse)
	} else {
		err = flagError("--warehouse", confined.AllowFuture(warehouse))
	}
	if err == nil {
		err = c.protectOwnFiles(confined)
	}
	if err != nil {
		confined.Close()
		return nil, nil, err
	}
	return confined, buckets, nil
}

// flagError does not wrap err, which would then be reported without the flag.
func flagError(flag string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %s", flag, err.Error())
}

// protectOwnFiles keeps statements from the files that say what the node runs, where it connects and who it is.
func (c *Config) protectOwnFiles(files *storage.Confined) error {
	// Reserving this one would not do: the coordinator writes, and does not know its workers' folders.
	if programs := c.Engine.FunctionsDir; programs != "" && files.Overlaps(programs) {
		return fmt.Errorf("--functions-dir: %s overlaps the warehouse or a folder of --allow-path, so a statement could rewrite its programs; keep them apart", programs)
	}
	executable, _ := os.Executable() // it is unknown in a root without /proc
	own := []string{executable, c.streamsDir(), c.HTTPTLS.Cert, c.HTTPTLS.Key, c.PGTLS.Cert, c.PGTLS.Key, c.RPCTLS.Cert, c.RPCTLS.Key, c.RPCTLS.CA}
	for _, path := range slices.Concat(own, c.Warehouse.CatalogFiles(), s3.SettingsFiles()) {
		if path == "" {
			continue
		}
		if err := files.Reserve(path); err != nil {
			return err
		}
	}
	return nil
}

// streamsDir is empty if there is no local folder for streams.
func (c *Config) streamsDir() string {
	if warehouse := c.Warehouse.WithDefaults().Folder; c.StreamsDir == "" && !storage.IsURL(warehouse) {
		return filepath.Join(warehouse, "streams")
	}
	return c.StreamsDir
}
