package parquet

import (
	"context"
	"math"
	"slices"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// Describe returns the table made of the files that match pattern. They must have the same columns,
// in any order; the first file's order is used. A column of Parquet's null type agrees with any type.
func (c *Footers) Describe(ctx context.Context, pattern string) (*catalog.Table, error) {
	files, err := c.fs.Glob(ctx, pattern)
	if err != nil {
		return nil, err
	}
	return c.describe(ctx, files)
}

func (c *Footers) describe(ctx context.Context, files []protocol.File) (*catalog.Table, error) {
	var d description
	for _, file := range files {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		f, err := c.Open(ctx, file, nil)
		if err != nil {
			return nil, err
		}
		err = d.add(f)
		if f.Close(); err != nil {
			return nil, err
		}
	}
	return d.table(files), nil
}

type description struct {
	columns []summary
	first   string
	rows    int64
}

// A summary gathers the statistics of one column's chunks.
type summary struct {
	column
	// typedBy is the file that gave the type.
	typedBy   string
	low, high types.Value
	unbounded bool
	// overlaps is set unless each chunk starts at or above the end of those before.
	overlaps bool
	nulls    int64
	// plainBytes and plainRows are over the chunks without a dictionary.
	plainBytes, plainRows int64
	// The sample is the chunk with the most distinct values, of those where they are known.
	sampleDistinct, sampleRows int64
	dictionaryWidth            int
	// looked says that a dictionary's header has been read.
	looked bool
}

func (d *description) add(f *File) error {
	path := f.entry.key.Path
	if d.columns == nil {
		d.first = path
		for _, c := range f.columns {
			d.columns = append(d.columns, summary{column: c, typedBy: path, low: types.Null, high: types.Null})
		}
	}
	for i := range d.columns {
		s := &d.columns[i]
		position, ok := f.byName[s.name]
		if !ok {
			return disagreement("%s has a column %q, but %s does not", d.first, s.name, path)
		}
		if err := s.add(f, position); err != nil {
			return err
		}
	}
	for i := 0; len(f.columns) > len(d.columns); i++ {
		if name := f.columns[i].name; !slices.ContainsFunc(d.columns, func(s summary) bool { return s.name == name }) {
			return disagreement("%s has a column %q, but %s does not", path, name, d.first)
		}
	}
	for _, rows := range f.rows {
		d.rows += rows
	}
	return nil
}

func disagreement(format string, args ...any) error {
	return sqlerr.New(sqlerr.TypeMismatch, "the files' schemas differ: "+format, args...).
		WithHint("read them apart and combine them with UNION ALL")
}

func (s *summary) add(f *File, position int) error {
	c := &f.columns[position]
	switch {
	case c.conversion == allNull:
	case s.conversion == allNull:
		s.column, s.typedBy = *c, f.entry.key.Path
	case c.describeType() != s.describeType():
		return disagreement("column %q is %s in %s, but %s in %s", s.name, s.describeType(), s.typedBy, c.describeType(), f.entry.key.Path)
	}
	if c.unreadable != "" {
		return nil
	}
	for group, rows := range f.rows {
		k, b := f.chunk(group, position), f.chunkBounds(group, position)
		if !b.Values {
			s.nulls += rows
			continue
		}
		s.nulls += max(k.nulls, 0)
		s.addBounds(b)
		s.addSizes(f, k, rows-max(k.nulls, 0))
	}
	return nil
}

func (s *summary) addBounds(b Bounds) {
	switch {
	case b.Min.Null:
		s.unbounded = true
	case s.low.Null:
		s.low, s.high = b.Min, b.Max
	default:
		s.overlaps = s.overlaps || types.Compare(s.typ, b.Min, s.high) < 0 || b.Max == s.high
		if types.Compare(s.typ, b.Min, s.low) < 0 {
			s.low = b.Min
		}
		if types.Compare(s.typ, b.Max, s.high) > 0 {
			s.high = b.Max
		}
	}
}

func (s *summary) addSizes(f *File, k *chunk, values int64) {
	// fullDictionary is about where writers give up on a dictionary and go on without it.
	const fullDictionary = 900 << 10
	distinct := int64(k.distinct)
	switch {
	case !k.encodings.hasDictionary():
		s.plainBytes += k.uncompressed
		s.plainRows += values
	case !s.looked && (distinct == 0 || s.conversion == toView):
		s.looked = true
		// A bad header is reported by whoever reads the column.
		if h, err := f.pages(k, newHeaderReader()).next(); err == nil && h.kind == dictionaryPage && h.values > 0 {
			s.dictionaryWidth = h.uncompressed / h.values
			if distinct == 0 && h.uncompressed < fullDictionary {
				distinct = int64(h.values)
			}
		}
	}
	if distinct > s.sampleDistinct {
		s.sampleDistinct, s.sampleRows = distinct, values
	}
}

func (d *description) table(files []protocol.File) *catalog.Table {
	t := &catalog.Table{Source: protocol.Source{Format: "parquet", Files: files}, Rows: d.rows, Columns: make([]catalog.Column, len(d.columns))}
	for i := range d.columns {
		s := &d.columns[i]
		if s.unbounded {
			s.low, s.high = types.Null, types.Null
		}
		t.Columns[i] = catalog.Column{
			Name: s.name, Type: s.typ, Unreadable: s.unreadable, Min: s.low, Max: s.high,
			Nulls: s.nulls, Distinct: s.distinct(d.rows - s.nulls), Width: s.width(),
		}
	}
	return t
}

func (s *summary) width() int {
	const lengthBytes = 4
	switch {
	case s.conversion == fromUUID:
		return uuidTextBytes
	case s.conversion != toView:
		return s.typ.Width()
	case s.stride > 0:
		return s.stride
	case s.plainRows > 0:
		return max(1, int(s.plainBytes/s.plainRows)-lengthBytes)
	default:
		return max(1, s.dictionaryWidth-lengthBytes)
	}
}

// distinct estimates how many of the column's values differ. Writers use a dictionary where values
// repeat, so a column without one is taken to be as varied as its range allows.
func (s *summary) distinct(values int64) int64 {
	if s.unreadable != "" || values <= 0 {
		return 0
	}
	estimate := float64(values)
	switch sample, rows := float64(s.sampleDistinct), float64(s.sampleRows); {
	case s.typ == types.Bool:
		estimate = 2
	case s.sampleRows == 0 || s.plainRows > values/2:
	case !s.overlaps && !s.low.Null || s.sampleRows >= values:
		estimate *= sample / rows
	default:
		estimate = population(sample, rows, estimate)
	}
	if !s.low.Null && !s.typ.IsFloat() && s.typ.Width() <= 8 {
		estimate = min(estimate, float64(s.high.Int())-float64(s.low.Int())+1)
	}
	return min(values, max(1, int64(math.Round(estimate))))
}

// population returns how many equally likely values, at most limit, show the given number of distinct ones in so many draws.
func population(distinct, draws, limit float64) float64 {
	low, high := distinct, max(distinct, limit)
	for range 40 {
		if middle := math.Sqrt(low * high); -middle*math.Expm1(-draws/middle) < distinct {
			low = middle
		} else {
			high = middle
		}
	}
	return high
}
