package parquet

import (
	"context"
	"encoding/binary"
	"io"
	"regexp"
	"unsafe"

	"github.com/weirdb/weir/internal/sqlerr"
)

const (
	magic          = "PAR1"
	encryptedMagic = "PARE"
	trailerBytes   = 4 + len(magic)
	footerWindow   = 64 << 10

	// minChunkBytes is less than any chunk takes in a footer.
	minChunkBytes = 2
	maxRows       = 1 << 48
)

// A footer is what weir keeps of a file's metadata. It does not change once it is read.
type footer struct {
	schema
	byName map[string]int
	// rows has the size of each row group that is not empty.
	rows []int64
	// chunks has a chunk for each of those groups and each column, group by group.
	chunks []chunk
	// indexes has an entry for each chunk, unless none has an index or a Bloom filter.
	indexes []indexPlace
	bounds  []byte
	// dataEnd is where the footer starts.
	dataEnd int64
	size    int64
}

// A chunk is one column of one row group.
type chunk struct {
	start, compressed, uncompressed int64
	// values counts NULLs and empty lists too.
	values int64
	// nulls is negative, and distinct zero, where unknown.
	nulls    int64
	distinct uint32
	// If it is bounded, the minimum and then the maximum lie at boundsAt in footer.bounds.
	boundsAt       uint32
	minLen, maxLen uint8
	bounded        bool
	codec          codec
	encodings      encodingSet
}

func (f *footer) chunk(group, column int) *chunk { return &f.chunks[group*len(f.columns)+column] }

func (f *footer) indexPlace(group, column int) indexPlace {
	if f.indexes == nil {
		return indexPlace{}
	}
	return f.indexes[group*len(f.columns)+column]
}

// A footerParser fills a footer. It asks grow before each allocation.
type footerParser struct {
	thrift
	*footer
	ctx  context.Context
	grow func(total int64) error
}

func readFooter(ctx context.Context, source io.ReaderAt, size int64, grow func(total int64) error) (*footer, error) {
	p := &footerParser{footer: &footer{}, ctx: ctx, grow: grow}
	if err := p.locate(source, size); err != nil {
		return nil, err
	}
	if p.readFile(); p.err != nil {
		return nil, p.err
	}
	p.byName = indexByName(p.fields)
	return p.footer, nil
}

// locate moves to the start of the footer. Its one read holds all of a footer of the usual size.
func (p *footerParser) locate(source io.ReaderAt, size int64) error {
	tail, end := make([]byte, min(footerWindow, size)), size-int64(trailerBytes)
	var trailer [trailerBytes]byte
	if end >= int64(len(magic)) {
		if err := readAt(source, tail, size-int64(len(tail))); err != nil {
			return err
		}
		copy(trailer[:], tail[len(tail)-trailerBytes:])
	}
	p.dataEnd = end - int64(binary.LittleEndian.Uint32(trailer[:]))
	switch {
	case string(trailer[4:]) == encryptedMagic:
		return unsupported("an encrypted Parquet file")
	case string(trailer[4:]) != magic:
		return sqlerr.New(sqlerr.Corrupt, "not a Parquet file, or a truncated one: it does not end in %q", magic)
	case p.dataEnd < int64(len(magic)):
		return corrupt("the footer is longer than the file")
	}
	p.window = tail
	if p.open(source, p.dataEnd, end); size-p.dataEnd <= int64(len(tail)) {
		p.window = append(p.window, tail[int64(len(tail))-(size-p.dataEnd):len(tail)-trailerBytes]...)
	}
	return nil
}

func (p *footerParser) charge(n int64) error {
	p.size += n
	return p.grow(p.size)
}

// badDecimalOrder matches the writers that compared decimals held in bytes as if they had no sign.
var badDecimalOrder = regexp.MustCompile(`^parquet-cpp( version |-arrow version [0-3]\.)`)

func (p *footerParser) readFile() {
	for f := (field{}); p.next(&f); {
		switch {
		case f.id == 2 && p.fields == nil:
			n, _ := p.list(f)
			p.schema = readSchema(&p.thrift, n, p.charge)
		case f.id == 4 && p.rows == nil:
			p.readGroups(f)
		case f.id == 6:
			if writer, _ := p.binary(f, 64); badDecimalOrder.Match(writer) {
				for i := range p.columns {
					p.columns[i].unordered = p.columns[i].unordered || p.columns[i].conversion == fromBigEndian ||
						p.columns[i].conversion == fromLongDecimal
				}
			}
		case f.id == 7:
			p.readOrders(f)
		default:
			p.skip(f)
		}
	}
	if len(p.columns) == 0 || p.rows == nil {
		p.fail(corrupt("the footer lacks columns or row groups"))
	}
}

func (p *footerParser) readOrders(list field) {
	const typeOrder, totalOrder = 1, 2
	n, element := p.list(list)
	for leaf := 0; leaf < n && p.err == nil; leaf++ {
		if order := p.member(element); order != typeOrder && order != totalOrder && leaf < len(p.columns) {
			p.columns[leaf].unordered = true
		}
	}
}

func (p *footerParser) readGroups(list field) {
	n, _ := p.list(list)
	chunks := int64(n) * int64(len(p.columns))
	if chunks*minChunkBytes > p.remaining() {
		p.fail(corrupt("the footer is too short for its row groups"))
	} else if err := p.charge(chunks*int64(unsafe.Sizeof(chunk{})) + int64(n)*8); err != nil {
		p.fail(err)
	} else {
		p.rows, p.chunks = make([]int64, 0, n), make([]chunk, chunks)
	}
	for total := int64(0); n > 0 && p.err == nil; n-- {
		rows := p.readGroup()
		if total += rows; rows < 0 || rows > maxRows || total > maxRows {
			p.fail(corrupt("a row group has %d rows", rows))
		} else if rows > 0 {
			p.rows = append(p.rows, rows)
		}
		if p.ctx.Err() != nil {
			p.fail(p.ctx.Err())
		}
	}
}

func (p *footerParser) readGroup() (rows int64) {
	listed := false
	for f := (field{}); p.next(&f); {
		switch f.id {
		case 1:
			p.readChunks(f)
			listed = true
		case 3:
			rows = p.int(f)
		default:
			p.skip(f)
		}
	}
	if !listed {
		p.fail(corrupt("a row group has no columns"))
	}
	for i := 0; i < len(p.columns) && p.err == nil; i++ {
		c, values := &p.columns[i], p.chunk(len(p.rows), i).values
		if c.unreadable == "" && (values < rows || values > rows && c.repeats == 0 || values > maxRows) {
			p.fail(corrupt("a row group has %d rows, but column %q has %d values", rows, c.name, values))
		}
	}
	return rows
}
