package table

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"sync"

	"github.com/apache/iceberg-go"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
)

// iceberg-go's writers build their Avro schema and a compressor anew for each file, which was most of a small commit's
// time. So the schemas are taken from them once, and the records go to its Avro library, uncompressed.

// avroFormat is a kind of Avro file.
type avroFormat struct {
	schema *avro.Schema
	// text is the schema with its field ids.
	text string
}

var (
	// manifestFormat is that of an unpartitioned table.
	manifestFormat = sampleFormat(func(out io.Writer) error {
		writer, err := iceberg.NewManifestWriter(2, out, iceberg.NewPartitionSpec(), iceberg.NewSchema(0), 0)
		if err == nil {
			if err = writer.Close(); errors.Is(err, iceberg.ErrEmptyManifest) {
				return nil
			}
		}
		return err
	})
	listFormat = sampleFormat(func(out io.Writer) error { return iceberg.WriteManifestList(2, out, 0, nil, new(int64), 0, nil) })
)

func sampleFormat(write func(io.Writer) error) func() (avroFormat, error) {
	return sync.OnceValues(func() (avroFormat, error) {
		var sample bytes.Buffer
		if err := write(&sample); err != nil {
			return avroFormat{}, err
		}
		reader, err := ocf.NewReader(&sample)
		if err != nil {
			return avroFormat{}, err
		}
		return avroFormat{reader.Schema(), string(reader.Metadata()["avro.schema"])}, reader.Close()
	})
}

func encodeAvro[T any](format func() (avroFormat, error), header map[string][]byte, records []T, record func(T) any) ([]byte, error) {
	f, err := format()
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	header["format-version"] = []byte("2")
	writer, err := ocf.NewWriter(&out, f.schema, ocf.WithSchema(f.text), ocf.WithMetadata(header))
	if err != nil {
		return nil, err
	}
	for i := 0; i < len(records) && err == nil; i++ {
		err = writer.Encode(record(records[i]))
	}
	err = cmp.Or(err, writer.Close())
	return out.Bytes(), err
}

func digits[T int | int64](n T) []byte { return strconv.AppendInt(nil, int64(n), 10) }

func encodeList(s *snapshot, list []iceberg.ManifestFile) ([]byte, error) {
	header := map[string][]byte{"snapshot-id": digits(s.ID), "sequence-number": digits(s.Sequence), "parent-snapshot-id": []byte("null")}
	if s.Parent != nil {
		header["parent-snapshot-id"] = digits(*s.Parent)
	}
	return encodeAvro(listFormat, header, list, func(listed iceberg.ManifestFile) any { return listed })
}

// encodeManifest writes files of an unpartitioned table for a snapshot, which status says what it does to.
func encodeManifest(m *metadata, snapshot int64, content iceberg.ManifestContent, files []*file, status func(*file) iceberg.ManifestEntryStatus) ([]byte, error) {
	columns, err := json.Marshal(m.schema.Schema)
	if err != nil {
		return nil, err
	}
	header := map[string][]byte{
		"schema": columns, "schema-id": digits(m.SchemaID), "content": []byte(content.String()),
		"partition-spec": []byte("[]"), "partition-spec-id": digits(m.SpecID),
	}
	var entry avroEntry
	return encodeAvro(manifestFormat, header, files, func(f *file) any {
		entry.Status, entry.Snapshot, entry.Sequence, entry.FileSequence = int32(status(f)), f.snapshot, f.sequence, f.fileSequence
		if status(f) == iceberg.EntryStatusDELETED {
			entry.Snapshot = snapshot
		}
		entry.File.set(f)
		return &entry
	})
}

type avroEntry struct {
	Status       int32    `avro:"status"`
	Snapshot     int64    `avro:"snapshot_id"`
	Sequence     int64    `avro:"sequence_number"`
	FileSequence int64    `avro:"file_sequence_number"`
	File         avroFile `avro:"data_file"`
}

type avroFile struct {
	Content   int32             `avro:"content"`
	Path      string            `avro:"file_path"`
	Format    string            `avro:"file_format"`
	Partition struct{}          `avro:"partition"`
	Rows      int64             `avro:"record_count"`
	Size      int64             `avro:"file_size_in_bytes"`
	Bytes     []byField[int64]  `avro:"column_sizes"`
	Values    []byField[int64]  `avro:"value_counts"`
	Nulls     []byField[int64]  `avro:"null_value_counts"`
	NaNs      []byField[int64]  `avro:"nan_value_counts"`
	Lower     []byField[[]byte] `avro:"lower_bounds"`
	Upper     []byField[[]byte] `avro:"upper_bounds"`
	// The rest is optional, and stays null.
	Key        *[]byte  `avro:"key_metadata"`
	Splits     *[]int64 `avro:"split_offsets"`
	Equalities *[]int32 `avro:"equality_ids"`
	SortOrder  *int32   `avro:"sort_order_id"`
	Referenced *string  `avro:"referenced_data_file"`
}

type byField[T any] struct {
	ID    int32 `avro:"key"`
	Value T     `avro:"value"`
}

func (a *avroFile) set(f *file) {
	a.Content, a.Path, a.Format, a.Rows, a.Size = int32(iceberg.EntryContentData), f.path, string(iceberg.ParquetFile), f.rows, f.size
	if f.deletes {
		a.Content = int32(iceberg.EntryContentPosDeletes)
	}
	a.Bytes, a.Values, a.Nulls, a.NaNs, a.Lower, a.Upper = a.Bytes[:0], a.Values[:0], a.Nulls[:0], a.NaNs[:0], a.Lower[:0], a.Upper[:0]
	for _, s := range f.stats {
		count := func(counts *[]byField[int64], n int64) {
			if n >= 0 {
				*counts = append(*counts, byField[int64]{s.id, n})
			}
		}
		count(&a.Bytes, s.bytes)
		count(&a.Values, s.values)
		count(&a.Nulls, s.nulls)
		count(&a.NaNs, s.nans)
		if s.bounded {
			a.Lower, a.Upper = append(a.Lower, byField[[]byte]{s.id, []byte(s.lower)}), append(a.Upper, byField[[]byte]{s.id, []byte(s.upper)})
		}
	}
}
