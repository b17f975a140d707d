package csv

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// findLayout sniffs a file, and leaves the scanner at its first row of data. Columns whose type is to be
// inferred have none yet. A file with nothing in it has no columns.
func (n *sniffer) findLayout(ctx context.Context, file protocol.File, found *protocol.CSVFile) (layout protocol.CSVLayout, err error) {
	if err := n.openText(ctx, file, found); err != nil {
		return layout, err
	}
	h, err := n.findHead(ctx)
	if h == nil || err != nil {
		return layout, err
	}
	row := h.titleRows()
	first, hasHeader := h.rows[row], h.isHeader(row)
	names, width := h.columnsAt(first, hasHeader)
	if flaw := h.refuse(first, hasHeader, len(names), width); flaw != nil {
		return layout, n.errorAt(ctx, n.base+int64(n.startOf(first)), flaw)
	}
	layout = protocol.CSVLayout{CSVDialect: n.CSVDialect, Width: width}
	if layout.Columns, err = n.nameColumns(names); err != nil {
		return layout, place(file.Path, 0, sqlerr.From(err, sqlerr.BadParameter))
	}
	end := int(n.index.ends[first.at+first.fields])
	plain := !n.dressed && row == 0 && n.Delimiter != ';' && n.text[end] == '\n' && (found.Encoding == "" || found.Encoding == utf8Name)
	found.KeepEmpty = !n.skipEmpty.or(!plain)
	if n.pos, n.afterCR = int(n.from-n.base), false; hasHeader {
		n.pos, n.afterCR = end+1, n.text[end] == '\r'
		err = n.skipLines(ctx, 0)
	}
	found.Start, n.width = n.offset(), width
	return layout, err
}

// findHead returns nil if the file has only blank rows.
func (n *sniffer) findHead(ctx context.Context) (*head, error) {
	candidates, err := n.skipPreamble(ctx)
	if err != nil {
		return nil, err
	}
	for {
		best, err := n.findDialect(ctx, candidates)
		if err == nil {
			err = n.settleEncoding(ctx)
		}
		if err != nil {
			return nil, err
		}
		if h := n.newHead(best.width); len(h.rows) > 0 {
			return h, nil
		}
		// With no whole row to go on from, the scanner either ends or says why.
		if n.pos == n.start {
			if more, err := n.next(ctx, 1); !more || err != nil {
				return nil, err
			}
			n.pos = n.start
		} else if err := n.skipBlankBatches(ctx); err != nil {
			return nil, err
		}
	}
}

// skipBlankBatches passes over those in the window, from the present one on, since finding a dialect for each is slow.
func (n *sniffer) skipBlankBatches(ctx context.Context) error {
	for {
		for _, r := range n.records {
			n.filler += int64(len(n.rowText(r)) + 1)
		}
		// What is wrong with a row in this dialect may not be in the next.
		failed := n.divide(ctx, sniffRows) != nil
		if failed || n.pos == n.start || slices.ContainsFunc(n.records, func(r record) bool { return !n.isBlank(r) }) {
			n.pos = n.start
			return n.file.CheckFiller(n.filler, n.offset())
		}
	}
}

// columnsAt returns the names in a table's first row, which are empty if it is not a header, and the most fields that a row may have.
func (h *head) columnsAt(first record, hasHeader bool) (names []string, width int) {
	columns := h.common
	switch {
	case hasHeader:
		width, columns = int(first.fields), max(h.reach(first), min(h.used, int(first.fields)))
	case h.complete:
		columns = len(h.names)
	case h.NullPadding:
		for _, r := range h.rows {
			columns = max(columns, int(r.fields), len(h.names))
		}
	}
	// Some writers end each row with a delimiter.
	if width = max(width, columns); h.used <= columns {
		width = max(width, h.common)
	}
	if hasHeader && width <= maxColumns {
		return h.cells(first, columns), width
	}
	return make([]string, columns), width
}

func (h *head) refuse(first record, hasHeader bool, columns, width int) *sqlerr.Error {
	text := h.rowText(first)
	switch {
	case width > maxColumns:
		return sqlerr.New(sqlerr.LimitExceeded, "the row has more than %d columns", maxColumns).WithHint("check the delimiter and the line ends")
	case slices.Contains(text, 0) && hasHeader:
		return sqlerr.New(sqlerr.BadData, "the header has a zero byte, so this may not be text").WithHint("check the file's format, or pass encoding")
	case hasHeader && first.stray:
		return strayText()
	case hasHeader && h.common > width && !h.IgnoreErrors && len(h.rows) > 2:
		return sqlerr.New(sqlerr.BadData, "the header has %s, but most rows have %d", fieldCount(int(first.fields)), h.common).
			WithHint("pass skip if this line is not the header, delim if the delimiter is not %q, or skip and names", string(h.Delimiter))
	case len(h.names) > columns, h.complete && len(h.names) < columns:
		return sqlerr.New(sqlerr.BadData, "the file has %d columns, but %d were given: %s", columns, len(h.names), excerpt([]byte(strings.Join(h.names, ", ")))).
			WithHint("give one for each field of a row, or check delim")
	}
	return nil
}

// nameColumns applies the options to the names that a file has.
func (s *settings) nameColumns(names []string) ([]protocol.CSVColumn, error) {
	if reordered := s.inHeaderOrder(names); reordered != nil {
		names = reordered
	} else {
		copy(names, s.names)
	}
	named := make([]types.Column, len(names))
	for i, name := range names {
		if s.normalizeNames {
			name = normalize(name)
		}
		if named[i].Name = name; name == "" {
			named[i].Name = fmt.Sprintf("column%0*d", len(strconv.Itoa(len(names)-1)), i)
		}
	}
	names = types.UniqueNames(named)
	columns := make([]protocol.CSVColumn, len(names))
	for i, name := range names {
		if columns[i].Name = name; s.allText || !s.autoDetect {
			columns[i].Type = types.Text
		}
	}
	places := placesOf(names)
	for i, given := range s.typed {
		if given.Name != "" {
			i = places.find(given.Name)
		} else if i >= len(columns) {
			return nil, sqlerr.New(sqlerr.BadParameter, "the file has %d columns, but %d types were given", len(columns), len(s.typed))
		}
		if i >= 0 {
			columns[i].Type = given.Type
		}
	}
	return columns, nil
}

// inHeaderOrder returns the given columns' names as a header orders them, if it has just those.
func (s *settings) inHeaderOrder(header []string) (names []string) {
	if !s.complete {
		return nil
	}
	places, taken := placesOf(s.names), map[int]bool{}
	for _, name := range header {
		i := places.find(name)
		if i < 0 || taken[i] {
			return nil
		}
		names, taken[i] = append(names, s.names[i]), true
	}
	return names
}

// places finds a name exactly if it can, and otherwise in any case.
type places struct{ exact, folded map[string]int }

func placesOf(names []string) places {
	p := places{exact: map[string]int{}, folded: map[string]int{}}
	for i, name := range slices.Backward(names) {
		p.exact[name], p.folded[strings.ToLower(name)] = i, i
	}
	return p
}

func (p places) find(name string) int {
	if i, ok := p.exact[name]; ok {
		return i
	}
	if i, ok := p.folded[strings.ToLower(name)]; ok {
		return i
	}
	return -1
}

// normalize makes a name one that needs no quotes: lower case, without accents, with underscores between its words.
func normalize(name string) string {
	name = strings.Map(func(r rune) rune {
		switch {
		case unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_':
			return unicode.ToLower(r)
		case unicode.IsMark(r):
			return -1
		}
		return ' '
	}, norm.NFD.String(name))
	if name = norm.NFC.String(strings.Join(strings.Fields(name), "_")); name != "" && isDigit(name[0]) {
		return "_" + name
	}
	return name
}
