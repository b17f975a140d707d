package table

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/apache/iceberg-go"
)

const (
	// A commit folds the newest manifests into its own while they have at most smallManifest files, or no more than it
	// has so far. So a table has few manifests, and an entry is written again a logarithmic number of times.
	smallManifest = 16
	// fullManifest is the most entries that weir puts in one.
	fullManifest = 2048
)

// newSnapshot is what a commit writes for a snapshot.
type newSnapshot struct {
	*snapshot
	list      []iceberg.ManifestFile
	manifests []manifest
}

// writeSnapshot adds the staged files to the draft, and starts writing their manifests. It returns nil if they are the base's.
func (c *Change) writeSnapshot(ctx context.Context, writes *batch) (*newSnapshot, error) {
	if c.steps == 1 {
		return nil, nil
	}
	if err := c.account.charge(ctx, int64(len(c.data)+len(c.deletes))*sourceBytes); err != nil {
		return nil, err
	}
	oldData, oldDeletes := c.found.files()
	data, deletes := c.difference(oldData, c.data), c.difference(oldDeletes, c.deletes)
	if len(data.added)+len(data.removed)+len(deletes.added) == 0 {
		return nil, nil
	}
	m := c.next
	s := &newSnapshot{snapshot: &snapshot{
		ID: c.snapshot, Parent: c.base.Current, Sequence: m.LastSequence + 1, Millis: m.UpdatedMillis, SchemaID: new(m.SchemaID),
		List: m.locate("metadata/" + listPrefix + m.stem() + c.id + ".avro"), Summary: c.summary(data, deletes),
	}}
	for content, d := range []difference{iceberg.ManifestContentData: data, iceberg.ManifestContentDeletes: deletes} {
		kept, entries := c.fold(iceberg.ManifestContent(content), d)
		s.list = append(s.list, kept...)
		for part := range slices.Chunk(entries, fullManifest) {
			if err := c.writeManifest(ctx, writes, s, iceberg.ManifestContent(content), part, d.removed); err != nil {
				return nil, err
			}
		}
	}
	encoded, err := encodeList(s.snapshot, s.list)
	if err != nil {
		return nil, err
	}
	c.startWrite(ctx, writes, s.List, encoded)
	return s, m.addSnapshot(s.snapshot)
}

func (c *Change) startWrite(ctx context.Context, writes *batch, location string, content []byte) {
	path := c.base.actual(location)
	c.written = append(c.written, path)
	writes.start(func() error { return c.catalog.write(ctx, path, content) })
}

// difference is what a change does to the data files, or to the delete files.
type difference struct {
	added   []*file
	removed map[*file]bool
}

func (c *Change) difference(before, after []*file) difference {
	d := difference{removed: map[*file]bool{}}
	for _, f := range before {
		if _, stays := slices.BinarySearchFunc(after, f, compareFiles); !stays {
			d.removed[f] = true
		}
	}
	for _, f := range after {
		if f.snapshot == c.snapshot {
			d.added = append(d.added, f)
		}
	}
	return d
}

// fold returns the manifests of one content that stay as they are, and the entries that go into new ones.
func (c *Change) fold(content iceberg.ManifestContent, d difference) (kept []iceberg.ManifestFile, entries []*file) {
	spec := c.next.specs[c.next.SpecID]
	canWrite := func(m manifest) bool {
		return int(m.listed.PartitionSpecID()) == c.next.SpecID && spec.NumFields() == 0
	}
	var untouched []manifest
	entries, live := slices.Clone(d.added), len(d.added)
	for _, m := range c.found.manifests {
		left := 0
		for _, f := range m.files {
			if !d.removed[f] {
				left++
			}
		}
		switch {
		case m.listed.ManifestContent() != content || len(m.files) == 0:
		case left < len(m.files) && canWrite(m):
			entries, live = append(entries, m.files...), live+left
		case left > 0: // of a partitioned table only deletes that name nothing are ever removed alone, and they may stay
			untouched = append(untouched, m)
		}
	}
	folding := len(entries) > 0
	for _, m := range slices.Backward(untouched) {
		if n := len(m.files); canWrite(m) && n < fullManifest/2 {
			if folding = folding && n <= max(smallManifest, live); folding {
				entries, live = append(entries, m.files...), live+n
				continue
			}
		}
		kept = append(kept, m.counted())
	}
	slices.Reverse(kept)
	slices.SortFunc(entries, compareFiles)
	return kept, entries
}

// counted returns a manifest's entry in the list with the counts that format 1 may leave out. Format 2 needs them,
// and readers skip a manifest that is not said to have any files.
func (m manifest) counted() iceberg.ManifestFile {
	l := m.listed
	if min(l.AddedDataFiles(), l.ExistingDataFiles(), l.DeletedDataFiles()) >= 0 && min(l.AddedRows(), l.ExistingRows(), l.DeletedRows()) >= 0 {
		return l
	}
	added := slices.DeleteFunc(slices.Clone(m.files), func(f *file) bool { return f.snapshot != l.SnapshotID() })
	return iceberg.NewManifestFile(2, l.FilePath(), l.Length(), l.PartitionSpecID(), l.SnapshotID()).
		SequenceNum(l.SequenceNum(), l.MinSequenceNum()).Content(l.ManifestContent()).Partitions(l.Partitions()).
		AddedFiles(int32(len(added))).ExistingFiles(int32(len(m.files) - len(added))).DeletedFiles(max(l.DeletedDataFiles(), 0)).
		AddedRows(sumRows(added)).ExistingRows(sumRows(m.files) - sumRows(added)).DeletedRows(max(l.DeletedRows(), 0)).Build()
}

func (c *Change) writeManifest(ctx context.Context, writes *batch, s *newSnapshot, content iceberg.ManifestContent, entries []*file, removed map[*file]bool) error {
	const added, existing, deleted = iceberg.EntryStatusADDED, iceberg.EntryStatusEXISTING, iceberg.EntryStatusDELETED
	status := func(f *file) iceberg.ManifestEntryStatus {
		switch {
		case removed[f]:
			return deleted
		case f.snapshot == s.ID:
			return added
		default:
			return existing
		}
	}
	var live []*file
	var files [3]int32
	var rows [3]int64
	lowest, heapBytes := s.Sequence, int64(0)
	for _, f := range entries {
		files[status(f)]++
		rows[status(f)] += f.rows
		if heapBytes += f.heapBytes(); !removed[f] {
			live, lowest = append(live, f), min(lowest, f.sequence)
		}
	}
	if err := c.account.charge(ctx, heapBytes); err != nil { // an entry is smaller encoded
		return err
	}
	encoded, err := encodeManifest(c.next, s.ID, content, entries, status)
	if err != nil {
		return err
	}
	location := c.base.locate(fmt.Sprintf("metadata/%s%s-m%d.avro", c.base.stem(), c.id, len(s.manifests)))
	c.startWrite(ctx, writes, location, encoded)
	listed := iceberg.NewManifestFile(2, location, int64(len(encoded)), int32(c.base.SpecID), s.ID).
		SequenceNum(s.Sequence, lowest).Content(content).Partitions([]iceberg.FieldSummary{}).
		AddedFiles(files[added]).ExistingFiles(files[existing]).DeletedFiles(files[deleted]).
		AddedRows(rows[added]).ExistingRows(rows[existing]).DeletedRows(rows[deleted]).Build()
	s.list, s.manifests = append(s.list, listed), append(s.manifests, manifest{listed, live})
	return nil
}

func (s *newSnapshot) keep(ctx context.Context, store *store, m *metadata) {
	keep(ctx, store, "list "+m.actual(s.List), s.list, listBytes(s.list))
	for _, written := range s.manifests {
		heapBytes := int64(listedBytes)
		for _, f := range written.files {
			heapBytes += f.heapBytes()
		}
		keep(ctx, store, manifestKey(m, written.listed), written.files, heapBytes)
	}
}

func (c *Change) summary(data, deletes difference) map[string]string {
	summary := map[string]string{"operation": "overwrite"}
	switch {
	case !c.changesRows:
		summary["operation"] = "replace"
	case len(data.added) == 0:
		summary["operation"] = "delete"
	case len(data.removed)+len(deletes.added)+len(deletes.removed) == 0:
		summary["operation"] = "append"
	}
	counts := map[string]int64{
		"total-data-files": int64(len(c.data)), "total-records": sumRows(c.data), "total-files-size": sumSizes(c.data) + sumSizes(c.deletes),
		"total-delete-files": int64(len(c.deletes)), "total-position-deletes": sumRows(c.deletes), "total-equality-deletes": 0,
	}
	if c.exactRows() || len(c.deletes) == 0 {
		counts[rowsSummary] = c.rows
	}
	tally := func(f *file, files, rows string) { counts[files], counts[rows] = counts[files]+1, counts[rows]+f.rows }
	for _, f := range data.added {
		tally(f, "added-data-files", "added-records")
	}
	for _, f := range deletes.added {
		tally(f, "added-delete-files", "added-position-deletes")
	}
	for f := range data.removed {
		tally(f, "deleted-data-files", "deleted-records")
	}
	for f := range deletes.removed {
		tally(f, "removed-delete-files", "removed-position-deletes")
	}
	for key, n := range counts {
		summary[key] = strconv.FormatInt(n, 10)
	}
	return summary
}

func sumSizes(files []*file) (n int64) {
	for _, f := range files {
		n += f.size
	}
	return n
}
