package table

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unsafe"

	"github.com/apache/iceberg-go"

	"github.com/weirdb/weir/internal/protocol"
)

// The field ids of a position-delete file's columns.
const (
	pathField     = 2147483546
	positionField = 2147483545
)

// file is a manifest's entry, in a fraction of the memory that iceberg-go's takes. It does not change.
type file struct {
	// path is the recorded location.
	path       string
	size, rows int64
	deletes    bool
	// snapshot added the file. Deletes apply to files whose sequence is not above their own.
	snapshot, sequence, fileSequence int64
	spec                             int32
	// partition is the same for the files of one spec and tuple.
	partition  string
	identities []identity
	// stats are sorted by id.
	stats []stat
	// unsupported names what keeps weir from reading a table that has this file.
	unsupported string
}

// stat describes a column of a file. Counts are -1 where unknown.
type stat struct {
	id                         int32
	bounded                    bool
	bytes, values, nulls, nans int64
	lower, upper               string
}

// identity is a column that has one value in a partition.
type identity struct {
	id    int32
	null  bool
	value string
}

func (f *file) stat(id int32) *stat {
	if at, found := slices.BinarySearchFunc(f.stats, id, func(s stat, id int32) int { return cmp.Compare(s.id, id) }); found {
		return &f.stats[at]
	}
	return nil
}

func (f *file) heapBytes() int64 {
	n := int(unsafe.Sizeof(*f)) + len(f.path) + len(f.partition) + cap(f.stats)*int(unsafe.Sizeof(stat{}))
	for _, s := range f.stats {
		n += len(s.lower) + len(s.upper) + 8
	}
	for _, p := range f.identities {
		n += int(unsafe.Sizeof(p)) + len(p.value)
	}
	return int64(n)
}

func compareFiles(a, b *file) int {
	if a.sequence != b.sequence {
		return cmp.Compare(a.sequence, b.sequence)
	}
	return strings.Compare(a.path, b.path)
}

func fileOf(entry iceberg.ManifestEntry, spec *iceberg.PartitionSpec) *file {
	d := entry.DataFile()
	f := &file{
		path: d.FilePath(), size: d.FileSizeBytes(), rows: d.Count(), deletes: d.ContentType() != iceberg.EntryContentData,
		snapshot: entry.SnapshotID(), sequence: max(entry.SequenceNum(), 0), spec: d.SpecID(), stats: statsOf(d), unsupported: unsupportedIn(d),
	}
	if f.fileSequence = f.sequence; entry.FileSequenceNum() != nil {
		f.fileSequence = *entry.FileSequenceNum()
	}
	if only := d.ReferencedDataFile(); f.deletes && only != nil {
		f.stats = []stat{pathStat(*only, *only, f.rows)}
	}
	tuple := d.Partition()
	for _, field := range spec.Fields() {
		value, present := tuple[field.FieldID]
		raw, known := partitionBound(value)
		if _, isIdentity := field.Transform.(iceberg.IdentityTransform); isIdentity && present && (known || value == nil) {
			f.identities = append(f.identities, identity{int32(field.SourceID()), value == nil, raw})
		}
		if decimal, ok := value.(iceberg.DecimalLiteral); ok {
			value = decimal.String()
		} else if narrow, ok := value.(float32); ok {
			value = float64(narrow) // the same partition once the column is widened
		}
		f.partition += fmt.Sprintf("%t%q", value == nil, fmt.Sprint(value))
	}
	return f
}

func unsupportedIn(d iceberg.DataFile) string {
	switch format := iceberg.FileFormat(strings.ToUpper(string(d.FileFormat()))); {
	case d.ContentType() == iceberg.EntryContentEqDeletes:
		return "equality deletes"
	case format == iceberg.PuffinFile:
		return "deletion vectors"
	case format != iceberg.ParquetFile:
		return string(format) + " files"
	case len(d.KeyMetadata()) > 0:
		return "encryption"
	default:
		return ""
	}
}

func statsOf(d iceberg.DataFile) []stat {
	sizes, values, nulls, nans := d.ColumnSizes(), d.ValueCounts(), d.NullValueCounts(), d.NaNValueCounts()
	lower, upper := d.LowerBoundValues(), d.UpperBoundValues()
	ids := slices.Collect(maps.Keys(lower))
	for _, counts := range []map[int]int64{sizes, values, nulls} {
		ids = slices.AppendSeq(ids, maps.Keys(counts))
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	stats := make([]stat, len(ids))
	for i, id := range ids {
		count := func(counts map[int]int64) int64 {
			if n, found := counts[id]; found {
				return n
			}
			return -1
		}
		low, hasLow := lower[id]
		high, hasHigh := upper[id]
		stats[i] = stat{int32(id), hasLow && hasHigh, count(sizes), count(values), count(nulls), count(nans), string(low), string(high)}
	}
	return stats
}

// pathStat says which data files a delete file may name.
func pathStat(first, last string, rows int64) stat {
	return stat{id: pathField, bounded: true, bytes: -1, values: rows, nans: -1, lower: first, upper: last}
}

// writtenStats returns the statistics of a file that a worker wrote.
func writtenStats(target protocol.Target, written protocol.WrittenFile) (stats []stat) {
	if written.Deletes {
		paths := make([]string, len(written.Names))
		for i, index := range written.Names {
			paths[i] = target.Paths[index]
		}
		if len(paths) == 0 {
			return nil
		}
		return []stat{pathStat(slices.Min(paths), slices.Max(paths), written.Rows)}
	}
	for i, c := range written.Columns {
		t := target.Columns[i].Type
		if t.IsNested() {
			continue // Iceberg counts only primitive fields
		}
		s := stat{id: target.Fields[i].ID, bytes: c.Bytes, values: written.Rows, nulls: c.Nulls, nans: -1}
		low, high := c.Min, c.Max
		if t.IsFloat() {
			s.nans = c.NaNs
			low, high = widenZero(low, -1), widenZero(high, 1)
		}
		lower, hasLow := encodeBound(t, low)
		upper, hasHigh := encodeBound(t, high)
		s.lower, s.upper, s.bounded = lower, upper, hasLow && hasHigh
		stats = append(stats, s)
	}
	slices.SortFunc(stats, func(a, b stat) int { return cmp.Compare(a.id, b.id) })
	return stats
}
