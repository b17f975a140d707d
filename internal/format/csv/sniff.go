package csv

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
)

const (
	// sniffRows decide the dialect and the header of a file. Fewer will do if they are long.
	sniffRows  = 512
	sniffBytes = 48 << 10
)

// delimiters are those that are detected. Of two that fit equally well, the first is less likely to be part of a value.
const delimiters = "\t;|,"

// A sniffer finds how a file is written from its first rows.
type sniffer struct {
	*scanner
	*settings
	// from is the offset of the first row that may be a title or the header.
	from int64
	// dressed says that the file has something that a program's plain output lacks: a byte-order mark or a title.
	dressed bool
}

// openText opens a file in its encoding, fills in found, and passes over a byte-order mark.
func (n *sniffer) openText(ctx context.Context, file protocol.File, found *protocol.CSVFile) error {
	*found = protocol.CSVFile{Layout: noLayout, Compression: n.compression, Encoding: n.encoding}
	if n.encoding == eitherUTF16 {
		found.Encoding = ""
	}
	if err := n.openHead(ctx, file, found); err != nil {
		return err
	}
	if found.DecoderBytes = n.file.DecoderBytes(); !n.file.Compressed() {
		found.Compression = "none"
	}
	if bytes.HasPrefix(n.text, []byte("\xff\xfe\x00\x00")) || bytes.HasPrefix(n.text, []byte("\x00\x00\xfe\xff")) {
		return place(file.Path, 0, sqlerr.New(sqlerr.Unsupported, "the encoding UTF-32 is not supported").WithHint("save it as UTF-8"))
	}
	if order := utf16Order(n.text); found.Encoding == "" && (order != "" || n.encoding == eitherUTF16) {
		found.Encoding = cmp.Or(order, "utf-16le")
		if err := n.openHead(ctx, file, found); err != nil {
			return err
		}
	}
	const mark = "\ufeff"
	if n.dressed = bytes.HasPrefix(n.text, []byte(mark)); n.dressed {
		n.pos, found.Encoding = len(mark), cmp.Or(found.Encoding, utf8Name)
	}
	return nil
}

func (n *sniffer) openHead(ctx context.Context, file protocol.File, found *protocol.CSVFile) error {
	if err := n.open(ctx, file, found); err != nil {
		return err
	}
	return n.readMore(ctx)
}

// readMore is fill in small steps, since most of a file's head is of no interest here.
func (n *sniffer) readMore(ctx context.Context) error {
	n.limit = n.offset() + sniffBytes
	defer func() { n.limit = math.MaxInt64 }()
	return n.fill(ctx)
}

// skipLines passes over lines, whatever quotes they have.
func (n *sniffer) skipLines(ctx context.Context, lines int64) error {
	for lines > 0 || n.afterCR {
		if n.pos == len(n.text) {
			if n.ended {
				return nil
			}
			if err := n.readMore(ctx); err != nil {
				return err
			}
			continue
		}
		if n.afterCR {
			n.pos, n.afterCR = n.pos+kernel.Bit(n.text[n.pos] == '\n'), false
		} else if end := bytes.IndexAny(n.text[n.pos:], "\r\n"); end >= 0 {
			n.pos, n.afterCR, lines = n.pos+end+1, n.text[n.pos+end] == '\r', lines-1
		} else {
			n.pos = len(n.text)
		}
	}
	return nil
}

// skipPreamble passes over the lines that were asked to be, and Excel's, and returns the delimiters to try.
func (n *sniffer) skipPreamble(ctx context.Context) ([]byte, error) {
	candidates, skip := []byte(delimiters), n.skip.value
	if named, ok := excelDelimiter(n.text[n.pos:]); ok {
		candidates, skip, n.dressed = []byte{named}, max(skip, 1), true
	} else if !n.autoDetect {
		candidates = []byte{','}
	}
	if n.delimiter.given {
		candidates = []byte{n.delimiter.value}
	}
	return candidates, n.skipLines(ctx, skip)
}

// findDialect leaves the scanner with a batch of the first rows in the dialect that fits them best.
func (n *sniffer) findDialect(ctx context.Context, candidates []byte) (fit, error) {
	n.from = n.offset()
	// The last candidate is also the one for a single column, and looking at it first loads enough for the others.
	usual, err := n.bestQuoting(ctx, candidates[len(candidates)-1])
	best := usual
	for _, delimiter := range slices.Backward(candidates[:len(candidates)-1]) {
		if err != nil || delimiter == n.quote.value || delimiter == n.comment.value || bytes.IndexByte(n.headText(), delimiter) < 0 {
			continue
		}
		var other fit
		if other, err = n.bestQuoting(ctx, delimiter); err == nil && other.width > 1 && n.prefers(other, best) {
			best = other
		}
	}
	if err == nil {
		err = n.peek(ctx, best.CSVDialect)
	}
	// A delimiter that the first row lacks is part of a single column's values, unless that row is a title.
	if err == nil && best != usual && best.firstWidth == 1 && n.newHead(best.width).titleRows() == 0 {
		return usual, n.peek(ctx, usual.CSVDialect)
	}
	return best, err
}

// excelDelimiter reads a first line such as sep=;
func excelDelimiter(text []byte) (byte, bool) {
	line := text[:max(0, bytes.IndexAny(text, "\r\n"))]
	named, ok := bytes.CutPrefix(bytes.Trim(line, `"`), []byte("sep="))
	if !ok || len(named) == 0 || !isASCII(named) || isDigit(named[0]) || named[0] == 0 || named[0] == '"' || bytes.Count(named, named[:1]) != len(named) {
		return 0, false
	}
	return named[0], true
}

func (n *sniffer) headText() []byte { return n.text[n.from-n.base:] }

// peek makes a batch of the first rows in a dialect, reading more of them if they are few.
func (n *sniffer) peek(ctx context.Context, d protocol.CSVDialect) error {
	n.setDialect(d)
	// A row that is too long in one dialect says nothing of the file.
	n.maxLine = math.MaxInt
	defer func() { n.maxLine = n.MaxLineBytes }()
	for {
		n.pos, n.afterCR = int(n.from-n.base), false
		if err := n.divide(ctx, sniffRows); err != nil {
			return err
		}
		seen := len(n.headText())
		if n.ended || len(n.records) >= sniffRows/8 || seen > windowBytes/2 && (n.pos > n.start || seen > n.MaxLineBytes) {
			return nil
		}
		n.pos = n.start
		if err := n.readMore(ctx); err != nil {
			return err
		}
	}
}

// A fit is how well a dialect divides the first rows, leaving out blank ones.
type fit struct {
	protocol.CSVDialect
	// width is the most common number of fields. matching counts the well-formed rows that have it.
	width, firstWidth       int
	rows, matching, strays  int
	fields, typed, inQuotes int
	// padded says that in matching rows each delimiter is followed by a space.
	padded bool
}

func (f fit) share() float64 { return float64(f.matching) / float64(max(1, f.rows)) }

func (n *sniffer) prefers(a, b fit) bool {
	wanted := func(f fit) int { return kernel.Bit(n.complete && f.width == len(n.names)) }
	// One column fits any text, but a few odd rows with a delimiter do not make a table.
	score := func(f fit) float64 {
		if f.width <= 1 {
			return 0.3
		}
		return f.share()
	}
	return cmp.Or(wanted(a)-wanted(b), cmp.Compare(score(a), score(b)), a.typed*b.fields-b.typed*a.fields, a.width-b.width) >= 0
}

// bestQuoting tries a delimiter with the usual quotes, and with any others that the text hints at.
func (n *sniffer) bestQuoting(ctx context.Context, delimiter byte) (fit, error) {
	best, err := n.try(ctx, protocol.CSVDialect{Delimiter: delimiter, Quote: n.quote.or('"'), Escape: n.escape.value, Comment: n.comment.value})
	consider := func(hinted bool, change func(*protocol.CSVDialect), better func(fit) bool) {
		if d := best.CSVDialect; err == nil && n.autoDetect && hinted {
			change(&d)
			var other fit
			if other, err = n.try(ctx, d); err == nil && better(other) {
				best = other
			}
		}
	}
	has := func(sequence ...byte) bool { return bytes.Contains(n.headText(), sequence) }
	consider(delimiter != ' ' && has(delimiter, ' '), func(d *protocol.CSVDialect) { d.Padded = true },
		func(f fit) bool { return f.padded && f.width > 1 && f.share() >= best.share() })
	consider(!n.quote.given && delimiter != '\'' && best.inQuotes == 0 && has('\'', delimiter), func(d *protocol.CSVDialect) { d.Quote = '\'' },
		func(f fit) bool {
			return f.strays == 0 && f.inQuotes > 0 && f.share() > best.share() && f.matching > best.matching
		})
	consider(!n.escape.given && delimiter != '\\' && best.Quote != 0 && has('\\', best.Quote), func(d *protocol.CSVDialect) { d.Escape = '\\' },
		func(f fit) bool { return f.share() > best.share() && f.matching > best.matching })
	// Tab-separated files are often written with no quoting at all.
	consider(!n.quote.given && delimiter == '\t' && best.strays > best.inQuotes, func(d *protocol.CSVDialect) { d.Quote, d.Escape = 0, 0 },
		func(f fit) bool { return f.share() > best.share() })
	return best, err
}

func (n *sniffer) try(ctx context.Context, d protocol.CSVDialect) (fit, error) {
	if err := n.peek(ctx, d); err != nil {
		return fit{}, err
	}
	f := fit{CSVDialect: d, padded: true}
	rows := slices.DeleteFunc(slices.Clone(n.records), n.isBlank)
	if len(rows) > 0 {
		f.firstWidth, f.width = int(rows[0].fields), n.commonWidth(rows)
	}
	for _, r := range rows {
		if f.strays += kernel.Bit(r.stray); int(r.fields) == f.width && !r.stray {
			f.matching++
			n.tally(&f, r)
		}
	}
	unclosed := n.ended && n.index.state != atLine && len(n.records) < sniffRows && len(n.text)-n.start < sniffBytes
	f.rows = len(rows) + kernel.Bit(unclosed)
	return f, nil
}

// commonWidth returns the number of fields that most rows have. Rows with several count twice, so that titles do not outvote a short table.
func (n *sniffer) commonWidth(rows []record) (width int) {
	votes := map[int]int{}
	for _, r := range rows {
		fields := int(r.fields)
		if n.text[n.startOf(r)] != '#' || len(rows) == 1 {
			votes[fields] += min(fields, 2)
		}
		if width == 0 || votes[fields] >= votes[width] {
			width = fields
		}
	}
	return width
}

func (n *sniffer) tally(f *fit, r record) {
	const typedRows = 4
	for i := range min(int(r.fields), maxColumns) {
		raw := n.raw(r, i)
		// An empty or quoted field says nothing, but the first row must have the spaces.
		silent := f.matching > 1 && (len(raw) == 0 || raw[0] == n.Quote)
		f.padded = f.padded && (i == 0 || silent || len(raw) > 0 && raw[0] == ' ')
		if raw = trim(raw); len(raw) > 0 && raw[0] == n.Quote {
			f.inQuotes++
		}
		if f.matching <= typedRows {
			f.fields, f.typed = f.fields+1, f.typed+kernel.Bit(n.cell(r, i) == typedCell)
		}
	}
}

// settleEncoding decides an encoding that is still open by the batch.
func (s *scanner) settleEncoding(ctx context.Context) error {
	if s.found.Encoding != "" || !s.index.high {
		return nil
	}
	name, err := guessEncoding(s.text[s.start:s.pos])
	if err != nil {
		return place(s.path, 0, err)
	}
	s.found.Encoding = name
	return s.growShadow(ctx)
}
