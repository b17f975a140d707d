package table

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/weirdb/weir/internal/cache"
	"github.com/weirdb/weir/internal/sqlerr"
)

// listedBytes is the heap of a manifest list's entry, without its path and its partitions' summaries.
const listedBytes = 256

// manifest is a manifest's live files.
type manifest struct {
	listed iceberg.ManifestFile
	files  []*file
}

// contents are the manifests of a snapshot, which stay in the cache until release.
type contents struct {
	manifests []manifest
	releases  []func()
}

func (c *contents) release() {
	for _, release := range c.releases {
		release()
	}
	c.releases = nil
}

// files returns the data files and the delete files, oldest first.
func (c *contents) files() (data, deletes []*file) {
	for _, m := range c.manifests {
		if m.listed.ManifestContent() == iceberg.ManifestContentData {
			data = append(data, m.files...)
		} else {
			deletes = append(deletes, m.files...)
		}
	}
	slices.SortFunc(data, compareFiles)
	slices.SortFunc(deletes, compareFiles)
	return data, deletes
}

// contents reads a snapshot, which is nil for an empty table, and refuses one that weir would misread.
func (s *store) contents(ctx context.Context, m *metadata, at *snapshot) (_ *contents, err error) {
	c := &contents{}
	switch {
	case at == nil:
		return c, nil
	case at.KeyID != "" || m.Properties["encryption.key-id"] != "":
		return nil, errFeature(m.name, "encryption")
	case at.List == "":
		return nil, errFeature(m.name, "a snapshot without a manifest list")
	}
	defer func() {
		if err != nil {
			c.release()
		}
	}()
	list, release, err := s.loadList(ctx, m.actual(at.List))
	if err != nil {
		return nil, err
	}
	c.releases = append(c.releases, release)
	if err := m.checkWhole(at, list); err != nil {
		return nil, err
	}
	for _, listed := range list {
		files, release, err := s.loadManifest(ctx, m, listed)
		if err != nil {
			return nil, err
		}
		c.manifests, c.releases = append(c.manifests, manifest{listed, files}), append(c.releases, release)
		if at := slices.IndexFunc(files, func(f *file) bool { return f.unsupported != "" }); at >= 0 {
			return nil, errFeature(m.name, files[at].unsupported).WithHint("rewrite the table with the engine that wrote it")
		}
	}
	return c, nil
}

// checkWhole finds out a manifest list of weir's that is cut short between blocks, which Avro cannot tell from its end.
func (m *metadata) checkWhole(at *snapshot, list []iceberg.ManifestFile) error {
	missing := at.countOr("total-data-files", 0) + at.countOr("total-delete-files", 0)
	for _, listed := range list {
		if listed.AddedDataFiles() < 0 || listed.ExistingDataFiles() < 0 {
			return nil // format 1 need not count
		}
		missing -= int64(listed.AddedDataFiles() + listed.ExistingDataFiles())
	}
	if _, ours := m.numberOf(at.List); ours && missing > 0 {
		return sqlerr.New(sqlerr.Corrupt, "%s lacks %d of the files of table %q", m.actual(at.List), missing, m.name)
	}
	return nil
}

func (s *store) loadList(ctx context.Context, path string) ([]iceberg.ManifestFile, func(), error) {
	return cache.Load(ctx, s.cache, cache.Manifest, "list "+path, func(grow func(int64) error) (list []iceberg.ManifestFile, err error) {
		err = s.read(ctx, path, func(in *bufio.Reader) error {
			var held int64
			blocks := &blockMeter{in: in, path: path, charge: func(bytes int64) error { held += bytes; return grow(held) }}
			list, err = iceberg.ReadManifestList(blocks)
			return blocks.explain(err)
		})
		if err != nil {
			return nil, err
		}
		return list, grow(listBytes(list))
	})
}

func listBytes(list []iceberg.ManifestFile) int64 {
	n := listedBytes
	for _, listed := range list {
		n += listedBytes*(1+len(listed.Partitions())) + len(listed.FilePath())
	}
	return int64(n)
}

func (s *store) loadManifest(ctx context.Context, m *metadata, listed iceberg.ManifestFile) ([]*file, func(), error) {
	spec, known := m.specs[int(listed.PartitionSpecID())]
	if !known {
		return nil, nil, sqlerr.New(sqlerr.Corrupt, "table %q lacks its partition spec %d", m.name, listed.PartitionSpecID())
	}
	if len(listed.KeyMetadata()) > 0 {
		return nil, nil, errFeature(m.name, "encryption")
	}
	return cache.Load(ctx, s.cache, cache.Manifest, manifestKey(m, listed), func(grow func(int64) error) (files []*file, err error) {
		err = s.read(ctx, m.actual(listed.FilePath()), func(in *bufio.Reader) error {
			var kept, decoding int64
			blocks := &blockMeter{in: in, path: listed.FilePath(), charge: func(bytes int64) error { decoding = bytes; return grow(kept + decoding) }}
			files, err = readManifest(ctx, listed, &spec, blocks, func(total int64) error { kept = total; return grow(kept + decoding) })
			if err = blocks.explain(err); err != nil {
				return err
			}
			return grow(kept)
		})
		return files, err
	})
}

// manifestKey holds what the entries inherit from the list.
func manifestKey(m *metadata, listed iceberg.ManifestFile) string {
	return fmt.Sprint(listed.SequenceNum(), listed.SnapshotID(), " ", m.actual(listed.FilePath()))
}

func readManifest(ctx context.Context, listed iceberg.ManifestFile, spec *iceberg.PartitionSpec, in io.Reader, grow func(int64) error) ([]*file, error) {
	reader, err := iceberg.NewManifestReader(listed, in)
	if err != nil {
		return nil, err
	}
	defer func() { _ = reader.Close() }()
	var files []*file
	for used, charged := int64(listedBytes), int64(0); ctx.Err() == nil; {
		entry, err := reader.ReadEntry()
		if errors.Is(err, io.EOF) {
			// A manifest that is cut short between blocks would otherwise lose rows silently.
			if added, existing := listed.AddedDataFiles(), listed.ExistingDataFiles(); added >= 0 && existing >= 0 && len(files) < int(added+existing) {
				return nil, fmt.Errorf("it has %d of its %d files", len(files), added+existing)
			}
			return files, grow(used)
		} else if err != nil {
			return nil, err
		}
		if entry.Status() == iceberg.EntryStatusDELETED {
			continue
		}
		f := fileOf(entry, spec)
		if used += f.heapBytes(); used > charged {
			charged = used + used/8
			if err := grow(charged); err != nil {
				return nil, err
			}
		}
		files = append(files, f)
	}
	return nil, context.Cause(ctx)
}

// keep puts in the cache what a commit has written, so that the next statement need not read it.
func keep[T any](ctx context.Context, s *store, key string, value T, heapBytes int64) {
	_, release, err := cache.Load(ctx, s.cache, cache.Manifest, key, func(grow func(int64) error) (T, error) { return value, grow(heapBytes) })
	if err == nil {
		release()
	}
}
