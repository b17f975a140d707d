package csv

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/weirdb/weir/internal/bytesize"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

const setAside = "rejects_file => 'path' to set such rows aside"

// place puts a file, and a line unless that is 0, before an error's message.
func place(path string, line int64, err *sqlerr.Error) error {
	placed := *err
	if line > 0 {
		path += ":" + strconv.FormatInt(line, 10)
	}
	placed.Message = path + ": " + placed.Message
	return &placed
}

func inColumn(name string, err *sqlerr.Error) *sqlerr.Error {
	named := *err
	named.Message = fmt.Sprintf("column %q: %s", name, err.Message)
	return &named
}

// errorAt places an error at the row that starts at an offset. Unless lines were counted on the way, it reads the file up to there.
// If that shows a row that is too long it reports this instead, since such a row can mislead the splits after it.
func (s *scanner) errorAt(ctx context.Context, offset int64, cause *sqlerr.Error) error {
	if s.counting {
		return place(s.path, s.line(int(offset-s.base)), cause)
	}
	buffer, err := s.memory.Alloc(windowBytes)
	if err != nil {
		buffer = make([]byte, leastRead)
	} else {
		defer s.memory.Free(buffer)
	}
	var lines lineCount
	rows, rowLine := walk{lineStart: s.found.Start}, int64(0)
	for from := int64(0); ; {
		if rows.lineStart == from {
			rowLine = lines.breaks + 1
		}
		if from >= offset {
			return place(s.path, lines.breaks+1, cause)
		}
		end := offset
		if from < s.found.Start {
			end = min(offset, s.found.Start)
		}
		piece := buffer[:min(int64(len(buffer)), end-from)]
		if err := s.readPiece(ctx, piece, from); err != nil {
			return err
		}
		if from >= s.found.Start {
			rows = s.advance(rows, piece, from)
		}
		if cut := rows.lineStart - from; cut > 0 && cut < int64(len(piece)) {
			lines.add(piece[:cut])
			rowLine, piece, from = lines.breaks+1, piece[cut:], rows.lineStart
		}
		lines.add(piece)
		if from += int64(len(piece)); from-rows.lineStart > int64(s.maxLine) {
			return place(s.path, rowLine, longRow(s.maxLine))
		}
	}
}

func (s *scanner) tooLong(ctx context.Context, offset int64) error {
	return s.errorAt(ctx, offset, longRow(s.maxLine))
}

func longRow(maxLine int) *sqlerr.Error {
	return sqlerr.New(sqlerr.LimitExceeded, "the row is longer than %s, or has a quote that is not closed", bytesize.Format(int64(maxLine))).
		WithHint("raise max_line_size, or pass quote => '' if quotes are plain text here")
}

func unclosedQuote() *sqlerr.Error {
	return sqlerr.New(sqlerr.BadData, "a quote is not closed before the end of the file").
		WithHint("check that the file is whole, or pass quote => '' if quotes are plain text here")
}

func strayText() *sqlerr.Error {
	return sqlerr.New(sqlerr.BadData, "text follows a closing quote").
		WithHint(`pass escape => '\' if quotes are written \", quote => '' if they are plain text, or %s`, setAside)
}

func totalsRow(firstColumn string) *sqlerr.Error {
	return sqlerr.New(sqlerr.BadData, "the last row looks like totals, not data").
		WithHint("pass %s to keep it, or %s", typesOption(firstColumn, "text"), setAside)
}

func repeatedHeader() *sqlerr.Error {
	return sqlerr.New(sqlerr.BadData, "the row repeats the header").WithHint("pass all_varchar => true to keep it, or %s", setAside)
}

func notUTF8(value []byte) *sqlerr.Error {
	valid := 0
	for valid < len(value) {
		r, size := utf8.DecodeRune(value[valid:])
		if r == utf8.RuneError && size == 1 {
			break
		}
		valid += size
	}
	return sqlerr.New(sqlerr.BadData, "the byte 0x%02X is not UTF-8", value[valid]).
		WithHint("name the file's encoding, as in encoding => 'windows-1252', or pass %s", setAside)
}

func fieldCount(fields int) string {
	switch {
	case fields == 1:
		return "1 field"
	case fields > maxColumns:
		return fmt.Sprintf("more than %d fields", maxColumns)
	}
	return strconv.Itoa(fields) + " fields"
}

func wrongWidth(fields, width int) *sqlerr.Error {
	err := sqlerr.New(sqlerr.BadData, "the row has %s, not %d", fieldCount(fields), width)
	if fields < width {
		return err.WithHint("pass null_padding => true to make missing fields NULL, or %s", setAside)
	}
	return err.WithHint("check delim, quote and skip, or pass %s", setAside)
}

func badValue(c *protocol.CSVColumn, value []byte) *sqlerr.Error {
	code, other := sqlerr.BadText, "nullstr => "+literal(excerpt(value))
	switch {
	case c.Type.IsMoment():
		if code = sqlerr.BadDatetime; strings.ContainsAny(excerpt(value), "0123456789") {
			other = "timestampformat"
			if c.Type == types.Date {
				other = "dateformat"
			}
		}
	case c.Type.IsNumeric():
		if _, ok := scanNumber(nil, trim(value), c.Decimal, c.Thousands); ok && c.Type.IsInteger() && c.Inferred {
			other = typesOption(c.Name, "double")
		} else if strings.Trim(excerpt(value), "+-0123456789,. ") == "" && strings.ContainsAny(excerpt(value), ",.") && !ok {
			other = "decimal_separator and thousands"
		}
	}
	if !c.Inferred {
		return sqlerr.New(code, "%q does not fit the type %s", excerpt(value), c.Type).WithHint("give the column another type, or pass %s or %s", other, setAside)
	}
	return sqlerr.New(code, "%q does not fit the type %s, which was inferred from a sample", excerpt(value), c.Type).
		WithHint("pass %s, %s, or %s", typesOption(c.Name, "text"), other, setAside)
}

// typesOption returns the option that gives a column a type, ready to be pasted.
func typesOption(name, typ string) string {
	if strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789_") != "" {
		name = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	return "types => " + literal(name+" "+typ)
}

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// excerpt returns the start of a value, fit to be shown.
func excerpt(value []byte) string {
	const longest = 60
	shown := strings.Map(func(r rune) rune { return max(r, ' ') }, string(value[:min(len(value), longest)]))
	if len(value) > longest {
		return shown + "..."
	}
	return shown
}
