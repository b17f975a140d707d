package parquet

import (
	"context"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/protocol"
)

// New returns the Parquet format, which reads footers through the cache.
func New(footers *Footers) format.Format { return parquetFormat{footers} }

type parquetFormat struct{ footers *Footers }

// Describe implements format.Format. The option binary_as_string lives on in the columns' types alone.
func (p parquetFormat) Describe(ctx context.Context, source protocol.Source, options []format.Option) (_ *catalog.Table, err error) {
	d := newDescription(source.UnionByName)
	for _, option := range options {
		switch option.Name {
		case "binary_as_string":
			d.bareAsText, err = option.Bool()
		case "encryption_config":
			err = unsupported("reading encrypted Parquet files")
		default:
			err = option.Unknown("read_parquet", "binary_as_string", "file_row_number")
		}
		if err != nil {
			return nil, err
		}
	}
	for _, file := range format.Ahead(ctx, p.footers.fs, source.Files, p.footers.firstRead) {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		f, err := p.footers.Open(ctx, file, nil)
		if err != nil {
			return nil, err
		}
		err = d.add(f)
		if f.Close(); err != nil {
			return nil, err
		}
	}
	return d.table(source), nil
}
