package parquet

import (
	"context"
	"encoding/binary"
	"io"
	"math"
	"regexp"
	"unsafe"

	"github.com/weirdb/weir/internal/sqlerr"
)

const (
	magic          = "PAR1"
	encryptedMagic = "PARE"
	trailerBytes   = 4 + len(magic)
	footerWindow   = 64 << 10

	// columnBytes covers a column and its place in the index by name, with room for their growth.
	columnBytes = 2*int64(unsafe.Sizeof(column{})) + 128
	// minChunkBytes is less than any chunk takes in a footer.
	minChunkBytes = 2
	// maxBoundBytes is how much of a minimum or maximum is kept.
	maxBoundBytes = 48
	maxRows       = 1 << 48
)

// A footer is what weir keeps of a file's metadata. It does not change once it is read.
type footer struct {
	columns []column
	byName  map[string]int
	// rows has the size of each row group that is not empty.
	rows []int64
	// chunks has a chunk for each of those groups and each column, group by group.
	chunks []chunk
	bounds []byte
	// dataEnd is where the footer starts.
	dataEnd int64
	size    int64
}

// A chunk is one column of one row group.
type chunk struct {
	start, compressed, uncompressed int64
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

// A footerParser fills a footer. It asks grow before each allocation.
type footerParser struct {
	thrift
	*footer
	ctx    context.Context
	grow   func(total int64) error
	leaves int
}

func readFooter(ctx context.Context, source io.ReaderAt, size int64, grow func(total int64) error) (*footer, error) {
	start, end, err := locateFooter(source, size)
	if err != nil {
		return nil, err
	}
	p := &footerParser{footer: &footer{dataEnd: start}, ctx: ctx, grow: grow}
	p.window = make([]byte, min(footerWindow, end-start))
	p.open(source, start, end)
	if p.readFile(); p.err != nil {
		return nil, p.err
	}
	p.byName = make(map[string]int, len(p.columns))
	for i := range p.columns {
		p.byName[p.columns[i].name] = i
	}
	return p.footer, nil
}

func locateFooter(source io.ReaderAt, size int64) (start, end int64, err error) {
	var trailer [trailerBytes]byte
	if end = size - int64(trailerBytes); end >= int64(len(magic)) {
		if err := readAt(source, trailer[:], end); err != nil {
			return 0, 0, err
		}
	}
	start = end - int64(binary.LittleEndian.Uint32(trailer[:]))
	switch {
	case string(trailer[4:]) == encryptedMagic:
		return 0, 0, unsupported("an encrypted Parquet file")
	case string(trailer[4:]) != magic:
		return 0, 0, sqlerr.New(sqlerr.Corrupt, "not a Parquet file, or a truncated one: it does not end in %q", magic)
	case start < int64(len(magic)):
		return 0, 0, corrupt("the footer is longer than the file")
	}
	return start, end, nil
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
		case f.id == 2 && p.columns == nil:
			n, _ := p.list(f)
			p.columns, p.leaves = readSchema(&p.thrift, n, p.charge)
		case f.id == 4 && p.rows == nil:
			p.readGroups(f)
		case f.id == 6:
			if writer, _ := p.binary(f, 64); badDecimalOrder.Match(writer) {
				for i := range p.columns {
					p.columns[i].unordered = p.columns[i].unordered || p.columns[i].conversion == fromBigEndian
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
	for leaf, next := 0, 0; leaf < n && p.err == nil; leaf++ {
		order := p.member(element)
		for ; next < len(p.columns) && p.columns[next].leaf == leaf; next++ {
			if order != typeOrder && order != totalOrder {
				p.columns[next].unordered = true
			}
		}
	}
}

func (p *footerParser) readGroups(list field) {
	n, _ := p.list(list)
	chunks := int64(n) * int64(len(p.columns))
	if int64(n)*int64(p.leaves)*minChunkBytes > p.remaining() {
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
	values, listed := int64(-1), false
	for f := (field{}); p.next(&f); {
		switch f.id {
		case 1:
			values, listed = p.readChunks(f), true
		case 3:
			rows = p.int(f)
		default:
			p.skip(f)
		}
	}
	if !listed || values >= 0 && values != rows {
		p.fail(corrupt("a row group has %d rows, but its columns have %d", rows, values))
	}
	return rows
}

// readChunks reads a group's chunks and returns how many values each readable one has, or -1 if there is none.
func (p *footerParser) readChunks(list field) int64 {
	n, element := p.list(list)
	if n != p.leaves {
		p.fail(corrupt("a row group has %d columns, but the schema has %d", n, p.leaves))
	}
	values, next := int64(-1), 0
	for leaf := 0; leaf < n && p.err == nil; leaf++ {
		for next < len(p.columns) && (p.columns[next].leaf < leaf || p.columns[next].unreadable != "") {
			next++
		}
		if next == len(p.columns) || p.columns[next].leaf != leaf {
			p.skip(element)
			continue
		}
		c := &p.columns[next]
		if count := p.readChunk(c, p.chunk(len(p.rows), next)); c.unreadable == "" {
			if count < 0 || values >= 0 && count != values {
				p.fail(corrupt("the columns of a row group differ in length"))
			}
			values = count
		}
	}
	return values
}

func (p *footerParser) readChunk(c *column, k *chunk) (values int64) {
	*k, values = chunk{nulls: -1}, -1
	for f := (field{}); p.next(&f); {
		switch f.id {
		case 1:
			if _, length := p.binary(f, 1); length > 0 {
				c.unreadable = "data in another file"
			}
		case 3:
			values = p.readChunkMetadata(c, k)
		case 8:
			c.unreadable = "encrypted data"
			p.skip(f)
		default:
			p.skip(f)
		}
	}
	return values
}

func (p *footerParser) readChunkMetadata(c *column, k *chunk) (values int64) {
	var dictionaryStart int64
	for f := (field{}); p.next(&f); {
		switch f.id {
		case 1:
			if physical(p.int(f)) != c.physical {
				p.fail(corrupt("column %q does not have the schema's type", c.name))
			}
		case 2:
			for n, element := p.list(f); n > 0 && p.err == nil; n-- {
				k.encodings |= 1 << uint64(p.int(element))
			}
		case 4:
			k.codec = codec(min(uint64(p.int(f)), math.MaxUint8))
		case 5:
			values = p.int(f)
		case 6:
			k.uncompressed = p.int(f)
		case 7:
			k.compressed = p.int(f)
		case 9:
			k.start = p.int(f)
		case 11:
			dictionaryStart = p.int(f)
		case 12:
			p.readStatistics(c, k)
		default:
			p.skip(f)
		}
	}
	if dictionaryStart > 0 && dictionaryStart < k.start {
		k.start = dictionaryStart
	}
	if values > 0 && (k.start < int64(len(magic)) || k.compressed <= 0 || k.compressed > p.dataEnd-k.start ||
		k.uncompressed < 0 || k.uncompressed > maxRows) {
		p.fail(corrupt("column %q lies outside the file", c.name))
	}
	if k.nulls > values {
		k.nulls = -1
	}
	return values
}

// A bound is the first bytes of a minimum or maximum.
type bound struct {
	bytes   [maxBoundBytes]byte
	kept    int
	cut, ok bool
}

func (b *bound) read(t *thrift, f field) {
	prefix, length := t.binary(f, maxBoundBytes)
	b.kept, b.cut, b.ok = copy(b.bytes[:], prefix), length > maxBoundBytes, true
}

// roundUp turns a cut string into one above the whole string, and reports whether there is one.
func (b *bound) roundUp() bool {
	for b.kept > 0 && b.bytes[b.kept-1] == 0xff {
		b.kept--
	}
	if b.kept > 0 {
		b.bytes[b.kept-1]++
	}
	return b.kept > 0
}

func (p *footerParser) readStatistics(c *column, k *chunk) {
	var low, high bound
	// The first two fields were filled by signed comparison, whatever the type.
	signed := c.physical < physByteArray && !c.unsigned
	for f := (field{}); p.next(&f); {
		switch {
		case f.id == 5 || f.id == 1 && signed:
			high.read(&p.thrift, f)
		case f.id == 6 || f.id == 2 && signed:
			low.read(&p.thrift, f)
		case f.id == 3:
			k.nulls = p.int(f)
		case f.id == 4:
			k.distinct = uint32(min(max(p.int(f), 0), math.MaxUint32))
		default:
			p.skip(f)
		}
	}
	if low.ok && high.ok && (c.conversion == toView || !low.cut && !high.cut) && (!high.cut || high.roundUp()) {
		p.keepBounds(k, low.bytes[:low.kept], high.bytes[:high.kept])
	}
}

func (p *footerParser) keepBounds(k *chunk, low, high []byte) {
	if have := cap(p.bounds); len(p.bounds)+len(low)+len(high) > have {
		more := max(have/2, 16*len(p.chunks), 2*maxBoundBytes)
		if have+more > math.MaxUint32 {
			return
		}
		if err := p.charge(int64(more)); err != nil {
			p.fail(err)
			return
		}
		p.bounds = append(make([]byte, 0, have+more), p.bounds...)
	}
	k.boundsAt, k.minLen, k.maxLen, k.bounded = uint32(len(p.bounds)), uint8(len(low)), uint8(len(high)), true
	p.bounds = append(append(p.bounds, low...), high...)
}
