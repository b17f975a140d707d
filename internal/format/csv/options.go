package csv

import (
	"maps"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

const (
	defaultMaxLine    = 32 << 20
	defaultSampleRows = 20480
)

// An optional is a value that is detected unless it was given.
type optional[T any] struct {
	value T
	given bool
}

func (o optional[T]) or(otherwise T) T {
	if o.given {
		return o.value
	}
	return otherwise
}

// settings is what the options say.
type settings struct {
	protocol.CSV
	delimiter, quote, escape, comment, decimal, thousands optional[byte]
	header, skipEmpty                                     optional[bool]
	skip                                                  optional[int64]
	compression, encoding                                 string
	sampleRows                                            int64
	autoDetect, allText, normalizeNames                   bool

	names []string
	// typed has the columns whose types were given, by name or, if the names are empty, by position.
	typed []types.Column
	// complete says that names and typed are all the columns.
	complete bool
}

// synonyms are other names of options, from DuckDB and from PostgreSQL's COPY.
var synonyms = map[string]string{
	"sep": "delim", "delimiter": "delim", "null": "nullstr", "column_names": "names", "dtypes": "types", "column_types": "types",
	"date_format": "dateformat", "timestamp_format": "timestampformat", "maximum_line_size": "max_line_size",
}

// setters returns a function for each option that notes its value.
func (s *settings) setters() map[string]func(format.Option) error {
	return map[string]func(format.Option) error{
		"delim": givenAs(&s.delimiter, character), "quote": givenAs(&s.quote, character), "escape": givenAs(&s.escape, character),
		"comment": givenAs(&s.comment, character), "decimal_separator": givenAs(&s.decimal, character), "thousands": givenAs(&s.thousands, character),
		"header": givenAs(&s.header, format.Option.Bool), "skip_empty_rows": givenAs(&s.skipEmpty, format.Option.Bool), "skip": givenAs(&s.skip, lineSkip),
		"auto_detect": into(&s.autoDetect, format.Option.Bool), "all_varchar": into(&s.allText, format.Option.Bool),
		"normalize_names": into(&s.normalizeNames, format.Option.Bool), "null_padding": into(&s.NullPadding, format.Option.Bool),
		"ignore_errors": into(&s.IgnoreErrors, format.Option.Bool), "rejects_file": into(&s.RejectsFile, rejectsPath),
		"nullstr": into(&s.Nulls, format.Option.Texts), "names": into(&s.names, format.Option.Texts),
		"types": into(&s.typed, typeList), "columns": s.setColumns,
		"dateformat": into(&s.DateFormat, datePattern), "timestampformat": into(&s.TimestampFormat, datePattern),
		"encoding": into(&s.encoding, encodingName), "compression": into(&s.compression, compressionName),
		"allow_quoted_nulls": into(&s.QuotedNulls, format.Option.Bool), "new_line": checkLineEnd,
		"sample_size": into(&s.sampleRows, sampleSize), "max_line_size": into(&s.MaxLineBytes, lineSize),
	}
}

func into[T any](dst *T, parse func(format.Option) (T, error)) func(format.Option) error {
	return func(o format.Option) (err error) {
		*dst, err = parse(o)
		return err
	}
}

func givenAs[T any](dst *optional[T], parse func(format.Option) (T, error)) func(format.Option) error {
	return func(o format.Option) error {
		dst.given = true
		return into(&dst.value, parse)(o)
	}
}

func parseSettings(options []format.Option) (*settings, error) {
	s := &settings{CSV: protocol.CSV{MaxLineBytes: defaultMaxLine}, sampleRows: defaultSampleRows, autoDetect: true}
	setters, seen := s.setters(), map[string]bool{}
	for _, o := range options {
		name := o.Name
		if main, ok := synonyms[name]; ok {
			name = main
		}
		switch {
		case setters[name] == nil:
			return nil, o.Unknown("read_csv", slices.Sorted(maps.Keys(setters))...)
		case seen[name]:
			return nil, sqlerr.New(sqlerr.BadParameter, "option %s is given twice", name).At(o.Position)
		}
		seen[name] = true
		if err := setters[name](o); err != nil {
			return nil, err
		}
		if seen["columns"] && (seen["names"] || seen["types"]) {
			return nil, sqlerr.New(sqlerr.BadParameter, "option columns cannot be combined with names or types").At(o.Position)
		}
	}
	if s.IgnoreErrors = s.IgnoreErrors || s.RejectsFile != ""; slices.Equal(s.Nulls, []string{""}) {
		s.Nulls = nil
	}
	if s.escape.value == s.quote.or('"') {
		s.escape.value = 0
	}
	return s, s.checkCharacters()
}

func (s *settings) checkCharacters() error {
	marks := []byte{s.delimiter.value, s.quote.or('"'), s.escape.value, s.comment.value}
	marks = slices.DeleteFunc(marks, func(c byte) bool { return c == 0 })
	slices.Sort(marks)
	switch {
	case s.delimiter.given && s.delimiter.value == 0:
		return sqlerr.New(sqlerr.BadParameter, "the delimiter cannot be empty")
	case len(marks) != len(slices.Compact(marks)) || s.quote.value == ' ' || s.escape.value == ' ' || s.comment.value == ' ':
		return sqlerr.New(sqlerr.BadParameter, "delim, quote, escape and comment must differ, and only delim may be a space")
	case s.decimal.or('.') != '.' && s.decimal.value != ',':
		return sqlerr.New(sqlerr.BadParameter, "option decimal_separator takes '.' or ','")
	case s.decimal.given && s.decimal == s.thousands:
		return sqlerr.New(sqlerr.BadParameter, "decimal_separator and thousands must differ")
	}
	return nil
}

// character reads one ASCII character, or 0 for the empty text.
func character(o format.Option) (byte, error) {
	text, err := o.Text()
	switch {
	case err != nil || text == "":
		return 0, err
	case text == `\t` || text == "tab":
		return '\t', nil
	case len(text) > 1 || text[0] >= utf8.RuneSelf || isBreak(text[0]) || isDigit(text[0]):
		return 0, o.Invalid("one ASCII character that is not a digit or a line break")
	}
	return text[0], nil
}

func intWithin(o format.Option, least, most int64, takes string) (int64, error) {
	n, err := o.Int()
	if err != nil || n < least || n > most {
		return 0, o.Invalid(takes)
	}
	return n, nil
}

func lineSkip(o format.Option) (int64, error) {
	return intWithin(o, 0, math.MaxInt64, "a number of lines")
}

func lineSize(o format.Option) (int, error) {
	n, err := intWithin(o, 1, frame.MaxValueBytes, "a number of bytes, up to 1 GiB")
	return int(n), err
}

func sampleSize(o format.Option) (int64, error) {
	if n, err := o.Int(); err == nil && n == -1 {
		return math.MaxInt64, nil
	}
	return intWithin(o, 1, math.MaxInt64, "a number of rows, or -1 for all")
}

func textAs(o format.Option, parse func(string) (string, bool), takes string) (string, error) {
	text, err := o.Text()
	if parsed, ok := parse(text); err == nil && ok {
		return parsed, nil
	}
	return "", o.Invalid(takes)
}

// checkLineEnd notes nothing, since every line end is read.
func checkLineEnd(o format.Option) error {
	_, err := textAs(o, func(end string) (string, bool) {
		return end, slices.Contains([]string{`\n`, `\r\n`, `\r`, "\n", "\r\n", "\r"}, end)
	}, `'\n', '\r\n' or '\r'`)
	return err
}

func rejectsPath(o format.Option) (string, error) {
	return textAs(o, func(path string) (string, bool) { return path, path != "" }, "a file's path")
}

func datePattern(o format.Option) (string, error) {
	return textAs(o, parsePattern, "a pattern with a year, such as '%d/%m/%Y %H:%M', made of %Y %y %m %b %B %d %a %A %H %I %M %S %f %p %z")
}

func encodingName(o format.Option) (string, error) {
	return textAs(o, parseEncoding, "the name of an encoding, such as 'utf-8', 'utf-16' or 'windows-1252'")
}

func compressionName(o format.Option) (string, error) {
	name, err := o.Text()
	if err != nil {
		return "", err
	}
	if name, err = format.ParseCompression(name); err != nil {
		return "", sqlerr.From(err, sqlerr.BadParameter).At(o.Position)
	}
	return name, nil
}

// typeList reads names with types, or an ARRAY of bare types.
func typeList(o format.Option) ([]types.Column, error) {
	texts, err := o.Texts()
	if err != nil {
		return nil, err
	}
	var bare []types.Column
	for _, text := range texts {
		if t, err := types.ParseType(text); err == nil {
			bare = append(bare, types.Column{Type: t})
		}
	}
	if len(bare) == len(texts) {
		return bare, nil
	}
	return o.Columns()
}

func (s *settings) setColumns(o format.Option) (err error) {
	if s.typed, err = typeList(o); err != nil {
		return err
	}
	if len(s.typed) == 0 || s.typed[0].Name == "" {
		return o.Invalid("names with types, as in 'id bigint, day date'")
	}
	s.complete, s.names = true, nil
	for _, column := range s.typed {
		s.names = append(s.names, column.Name)
	}
	return nil
}
