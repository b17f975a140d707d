package csv

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/weirdb/weir/internal/kernel"
)

// A cellKind is what a field looks like by itself.
type cellKind uint8

const (
	emptyCell cellKind = iota
	textCell
	typedCell
)

func (n *sniffer) cell(r record, i int) cellKind {
	value, _ := n.field(r, i)
	if value = trimScalar(value); len(value) == 0 || isGivenNull(&n.CSV, value) {
		return emptyCell
	}
	var buffer [48]byte
	_, point := scanNumber(buffer[:], value, '.', anyThousands)
	_, comma := scanNumber(buffer[:], value, ',', anyThousands)
	_, clock := scanClock(value)
	if _, spelling := scanBoolean(value); point || comma || clock || spelling == trueFalse {
		return typedCell
	}
	for _, order := range [...]spellings{dayFirst, monthFirst} {
		if _, ok := scanAnyMoment(&n.CSV, value, order); ok {
			return typedCell
		}
	}
	return textCell
}

// A head is a file's first rows that are not blank.
type head struct {
	*sniffer
	rows []record
	// afterBlank marks the rows that follow a blank one.
	afterBlank []bool
	// common is the number of fields that most rows have. In those rows, no field past the first used has a value.
	common, used int
}

func (n *sniffer) newHead(common int) *head {
	h := &head{sniffer: n, common: common}
	blank := false
	for _, r := range n.records {
		if n.isBlank(r) {
			blank = true
			continue
		}
		h.rows, h.afterBlank, blank = append(h.rows, r), append(h.afterBlank, blank), false
		if int(r.fields) == common {
			h.used = max(h.used, h.reach(r))
		}
	}
	return h
}

// reach returns the number of a row's fields, leaving out empty ones at its end.
func (h *head) reach(r record) int {
	n := int(r.fields)
	for ; n > 0; n-- {
		if value, _ := h.field(r, n-1); len(trim(value)) > 0 {
			break
		}
	}
	return n
}

// count returns how many of a row's cells are of each kind.
func (h *head) count(r record) (kinds [3]int) {
	for i := range int(r.fields) {
		kinds[h.cell(r, i)]++
	}
	return kinds
}

// typedBelow reports whether a row has text in a column where the next rows have only numbers, dates and the like.
func (h *head) typedBelow(row int) bool {
	const depth = 32
	below := h.rows[row+1 : min(len(h.rows), row+1+depth)]
	for i := range int(h.rows[row].fields) {
		if !h.isWord(h.rows[row], i) {
			continue
		}
		if !slices.ContainsFunc(below, func(r record) bool { return int(r.fields) >= h.used && h.isWord(r, i) }) &&
			slices.ContainsFunc(below, func(r record) bool { return h.cell(r, i) == typedCell }) {
			return true
		}
	}
	return false
}

// isWord reports whether a cell is text, and not a way to write NULL or NaN.
func (n *sniffer) isWord(r record, i int) bool {
	if n.cell(r, i) != textCell {
		return false
	}
	value, _ := n.field(r, i)
	_, special := nonFinite(trimScalar(value))
	return !special && nullWord(trimScalar(value)) == 0
}

// titleRows returns how many rows stand above the table. Losing a row of data would be silent,
// so the row after them must be plainly a header, and they must be plainly something else.
func (h *head) titleRows() int {
	if h.skip.given || !h.autoDetect || !h.header.or(true) {
		return 0
	}
	if h.used < 2 {
		// Above a single column, a title is several words, set apart from a name that has only typed values below it.
		return kernel.Bit(len(h.rows) > 2 && h.afterBlank[1] && bytes.IndexByte(trim(h.rowText(h.rows[0])), ' ') > 0 && h.typedBelow(1))
	}
	const mostTitles = 100
	// Of the rows above: the most cells filled in one, whether all differ from the table in width, and whether any reads like a title.
	fullest, offWidth, prose := 0, true, false
	for row, r := range h.rows[:min(len(h.rows), mostTitles)] {
		kinds := h.count(r)
		filled, fits := int(r.fields)-kinds[emptyCell], int(r.fields) >= h.used && h.reach(r) <= h.used && !r.stray
		if fits && (kinds[typedCell] == 0 || h.hasYears(r)) && row > 0 {
			sparse, apart := fullest < filled && (offWidth || 2*fullest <= filled), offWidth && h.afterBlank[row]
			underTitle := apart || fullest == 1 && prose && (offWidth || filled > 2)
			if (sparse || apart) && h.typedBelow(row) || sparse && underTitle && filled >= h.used-1 && h.rowText(r)[0] != '#' {
				return row
			}
		}
		switch text := h.rowText(r); {
		case text[0] == '#' && kinds[typedCell] == 0, text[0] == '#' && !fits:
			// One that fits the table may be its header.
			fullest, prose = max(fullest, 1), !fits
		case fits && (2*filled > h.used || kinds[typedCell] > 0 && row == 0):
			return 0
		default:
			fullest, prose = max(fullest, filled), prose || bytes.IndexByte(text, ' ') >= 0 || r.fields > 2
		}
		offWidth = offWidth && !fits
	}
	return 0
}

// hasYears reports whether a row is a name and then years in order, as above a table with a column for each.
func (h *head) hasYears(r record) bool {
	last, years := 0, 0
	for i := range int(r.fields) {
		if h.cell(r, i) != typedCell {
			continue
		}
		value, _ := h.field(r, i)
		year, err := strconv.Atoi(asString(trim(value)))
		if err != nil || year < 1800 || year > 2200 || i == 0 || years > 0 && year != last+1 {
			return false
		}
		last, years = year, years+1
	}
	// Rows of data could have a start year and an end year.
	return years > 1 && !slices.ContainsFunc(h.rows, func(other record) bool {
		value, _ := h.field(other, int(r.fields)-1)
		year, _ := strconv.Atoi(asString(trim(value)))
		return other.at > r.at && years == 2 && year >= 1800 && year <= 2200
	})
}

// isHeader reports whether a row names the columns.
func (h *head) isHeader(row int) bool {
	if h.header.given || !h.autoDetect {
		return h.header.value
	}
	r := h.rows[row]
	kinds := h.count(r)
	switch {
	case row > 0:
		return true
	case len(h.names) == 0:
		return kinds[typedCell] == 0 || h.hasYears(r) || h.typedBelow(row)
	}
	// The caller has names already, so the row is data unless it repeats them or could not be data at all.
	repeated, wanted := 0, map[string]bool{}
	for _, name := range h.names {
		wanted[strings.ToLower(name)] = true
	}
	for _, name := range h.cells(r, int(r.fields)) {
		repeated += kernel.Bit(wanted[strings.ToLower(name)])
	}
	return repeated == len(h.names) || kinds[typedCell] == 0 && (2*repeated > len(h.names) || kinds[emptyCell] == 0 && h.typedBelow(row))
}

// cells returns the first n fields of a row as names.
func (h *head) cells(r record, n int) []string {
	const longest = 1024
	names := make([]string, n)
	for i := range names {
		value, _ := h.field(r, i)
		value = bytes.TrimSpace(value)
		names[i] = strings.ToValidUTF8(string(value[:min(len(value), longest)]), "\ufffd")
	}
	return names
}
