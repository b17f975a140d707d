// Package json reads JSON Lines, a top-level array, or any sequence of JSON values, as rows.
//
// One pass over a window of the text checks each row and notes where the wanted keys' values lie. It expects the keys
// in the order of the row before, and compares them a word at a time. Values are converted only when their column
// is loaded, and strings without escapes stay where they are. In JSON Lines no value holds a line break, so a split,
// which has the lines that begin in its range, reads the same rows whatever came before it.
package json

import (
	"context"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/memory"
)

const (
	defaultSplitBytes = 8 << 20
	maxSplits         = 4096 // for one file
	// valueColumn holds rows that are not records.
	valueColumn = "json"
)

// Format implements format.Format.
type Format struct {
	fs         storage.FS
	pool       *memory.Pool
	splitBytes int64
}

// New returns the format, which reads through fs and charges pool.
func New(fs storage.FS, pool *memory.Pool) format.Format {
	return &Format{fs: fs, pool: pool, splitBytes: defaultSplitBytes}
}

// withInput lends use an input that has a reservation of its own.
func (f *Format) withInput(options *protocol.JSON, use func(*input) error) error {
	in := &input{options: options, memory: f.pool.Reserve(memory.Spec{Name: "JSON sample", Budget: memory.Bundles})}
	defer in.memory.Close()
	defer in.closeFile()
	return use(in)
}

// Describe implements format.Format. The files are sampled as one run of rows, since any row may lack any key.
func (f *Format) Describe(ctx context.Context, source protocol.Source, options []format.Option) (table *catalog.Table, err error) {
	settings, err := parseOptions(options)
	if err != nil {
		return nil, err
	}
	source.JSON = &settings.JSON
	err = f.withInput(source.JSON, func(in *input) error {
		s := &sampler{fs: f.fs, settings: settings}
		s.inference = inference{input: in, moments: newMoments(in.options), depthLimit: settings.depth, mapThreshold: settings.mapThreshold}
		if err := s.sample(ctx, source); err != nil {
			return err
		}
		table = &catalog.Table{Source: source, Rows: int64(s.rows)}
		table.Columns, err = settings.chooseColumns(&s.root)
		return err
	})
	return table, err
}

// chooseColumns settles whether the rows are records, and what their columns are.
func (s *settings) chooseColumns(root *shape) ([]catalog.Column, error) {
	columns := s.declared
	switch onlyObjects := root.kinds == objects || root.objects > 0 && (s.IgnoreErrors || s.Declared); {
	case s.Declared:
		s.Records = s.records == recordsAlways || s.records == recordsAuto && (len(columns) > 1 || root.kinds == 0 || onlyObjects)
		s.Columns = make([]protocol.JSONField, len(columns))
		for i, column := range columns {
			s.Columns[i] = protocol.JSONField{Name: column.Name, Key: column.Name}
		}
	case s.records != recordsNever && onlyObjects && !root.isMap():
		s.Records = true
		columns, s.Columns = root.fields()
	case s.records == recordsAlways:
		return nil, errNoRecords
	default:
		t, how := root.field()
		how.Name, how.Key = valueColumn, valueColumn
		columns, s.Columns = []types.Column{{Name: valueColumn, Type: t}}, []protocol.JSONField{how}
	}
	described := make([]catalog.Column, len(columns))
	for i, column := range columns {
		described[i] = catalog.Column{Name: column.Name, Type: column.Type, Min: types.Null, Max: types.Null, Width: column.Type.Width()}
		if m := root.byKey[column.Name]; m != nil && m.kinds == 0 {
			described[i].Untyped = !s.Declared
		} else if m != nil && m.values > 0 && column.Type.Physical() == types.PhysView {
			described[i].Width = int(m.bytes / m.values)
		}
	}
	return described, nil
}

// Survey implements format.Format. A split's Group is its layout.
func (f *Format) Survey(ctx context.Context, scan *protocol.Scan, files []int) error {
	options := scan.JSON
	return f.withInput(options, func(in *input) error {
		decoderBytes := options.DecoderBytes
		for _, index := range files {
			file := scan.Files[index]
			split := protocol.Split{File: int32(index), Group: int32(options.Layout), End: wholeFile, Cost: file.Size}
			if file.Size > f.splitBytes {
				lines, err := in.isPlainLines(ctx, f.fs, file)
				if err != nil {
					return err
				}
				decoderBytes = max(decoderBytes, in.source.DecoderBytes())
				for step := max(f.splitBytes, file.Size/maxSplits); lines && file.Size-split.Start > step; split.Start += step {
					split.Group, split.Cost = int32(protocol.JSONLines), split.Cost-step
					scan.Splits = append(scan.Splits, protocol.Split{File: split.File, Group: split.Group, Start: split.Start, End: split.Start + step, Cost: step})
				}
			}
			scan.Splits = append(scan.Splits, split)
		}
		scan.BufferBytes = decoderBytes + bufferNeed(scan)
		return nil
	})
}

func (in *input) isPlainLines(ctx context.Context, fs storage.FS, file protocol.File) (bool, error) {
	if err := in.open(ctx, fs, file); err != nil || in.source.Compressed() {
		return false, err
	}
	in.seek(0, wholeFile, in.options.Layout)
	err := in.fill()
	return in.plain && in.oneLine, err
}

// bufferNeed allows for a window that grows to the sample's largest row, and for the values that are computed from that.
func bufferNeed(scan *protocol.Scan) int64 {
	var computed int64
	for _, column := range scan.Columns {
		if column.Type.IsNested() {
			computed = max(computed, 16*nestedFrameBytes)
		} else if column.Type.Physical() == types.PhysView {
			computed = max(computed, bufferBytes+storeBlockBytes)
		}
	}
	large := memory.RoundUp(scan.JSON.LargestValue)
	if large < bufferBytes/2 {
		large = 0
	}
	return bufferBytes + max(computed, storeBlockBytes) + 3*large
}
