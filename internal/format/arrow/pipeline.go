package arrow

import (
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
)

// A binding is how a scan's columns come from one file's fields.
type binding struct {
	wanted []bool
	// places has the index in the file of each field of schema, whose SQL types are stored.
	places []int
	schema *arrow.Schema
	stored []types.Type
	// outputs compute the scan's columns. sources has the field of schema that each reads, or -1.
	outputs []*expr.Expr
	sources []int
	casts   bool
}

func bind(f *file, scan *protocol.Scan) (*binding, error) {
	columns := f.columns()
	places := make(map[string]int, len(columns))
	for i, column := range columns {
		places[column.Name] = i
	}
	b := &binding{wanted: make([]bool, len(columns))}
	var fields []arrow.Field
	for _, column := range scan.Columns {
		output, source := expr.Const(types.Null, column.Type), -1
		switch place, found := places[column.Name]; {
		case found && f.fields[place].unreadable != "":
			return nil, sqlerr.New(sqlerr.Unsupported, "column %q, of type %s, is not supported", column.Name, f.fields[place].unreadable)
		case !found && !scan.UnionByName:
			return nil, sqlerr.New(sqlerr.TypeMismatch, "it has no column %q", column.Name).WithHint("pass union_by_name => true to read it as NULL there")
		case found && columns[place].Type != types.Unknown:
			stored := columns[place].Type
			var err error
			if output, err = expr.Cast(expr.Col(len(fields), stored), column.Type); err != nil {
				return nil, format.Within("column "+column.Name, err)
			}
			source, b.wanted[place], b.casts = len(fields), true, b.casts || stored != column.Type
			fields = append(fields, arrow.Field{Name: column.Name, Type: f.fields[place].loaded, Nullable: true})
			b.places, b.stored = append(b.places, place), append(b.stored, stored)
		}
		b.outputs, b.sources = append(b.outputs, output), append(b.sources, source)
	}
	b.schema = arrow.NewSchema(fields, nil)
	return b, nil
}

// sameAs reports whether one pipeline serves both bindings of a scan.
func (b *binding) sameAs(other *binding) bool {
	return slices.Equal(b.sources, other.sources) && b.schema.Equal(other.schema)
}

// frameRows bounds a scan's frames, whatever else the thread's bundle serves.
func frameRows(scan *protocol.Scan) int {
	columns := make([]types.Type, len(scan.Columns))
	for i, column := range scan.Columns {
		columns[i] = column.Type
	}
	return frame.RowsFor(columns)
}

// A pipeline turns pieces of batches into frames of the scan's columns.
type pipeline struct {
	*binding
	pieces  pieces
	imports work.Processor[*frame.Frame]
	program *expr.Program
	// The rows of imported from done on are still to be given out. If they are too much to cast at once, they go through window.
	imported, window *frame.Frame
	done             int
}

func newPipeline(bundle *frame.Bundle, b *binding) (p *pipeline, err error) {
	p = &pipeline{binding: b, pieces: pieces{schema: b.schema}}
	if p.imports = frame.ArrowReader(bundle, &p.pieces); b.casts {
		p.window = frame.New(bundle, b.stored)
	}
	if p.program, err = expr.Compile(bundle, b.outputs); err != nil {
		return nil, err
	}
	return p, bundle.Err()
}

// next returns a frame of the current piece, which must have rows left, or nil if it is to be called again.
func (p *pipeline) next(turn *work.Turn) (*frame.Frame, error) {
	if p.imported == nil || p.done == p.imported.Len {
		step, err := p.imports.Next(turn)
		if p.imported, p.done = step.Value, 0; p.imported == nil || err != nil {
			return nil, err
		}
	}
	for n := p.imported.Len - p.done; ; n /= 2 {
		in := p.imported
		if n < in.Len {
			in, p.window.Len = p.window, n
			for i, v := range in.Columns {
				if err := v.Gather(p.imported.Columns[i], frame.Range(p.done, p.done+n)); err != nil {
					return nil, err
				}
			}
		}
		if out, err := p.program.Eval(in); !errors.Is(err, frame.ErrFull) || n == 1 {
			p.done += n
			return out, err
		}
	}
}

// pieces is an array.RecordReader that gives whatever batch it was last handed.
type pieces struct {
	schema *arrow.Schema
	batch  arrow.RecordBatch
}

func (p *pieces) Schema() *arrow.Schema          { return p.schema }
func (p *pieces) RecordBatch() arrow.RecordBatch { return p.batch }
func (p *pieces) Record() arrow.RecordBatch      { return p.batch }
func (*pieces) Next() bool                       { return true }
func (*pieces) Err() error                       { return nil }
func (*pieces) Retain()                          {}
func (*pieces) Release()                         {}
