package arrow

import (
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
)

const (
	lz4Codec, zstdCodec = 0, 1
	// maxBuffers bounds the heap that one batch's list of buffers takes.
	maxBuffers = 1 << 20
	bufferHeap = 128
)

// A batch is where the values of some fields lie in a record batch or a dictionary.
type batch struct {
	rows       int64
	columns    []*node
	compressed bool
	codec      byte
	// buffers are those of all the columns' nodes.
	buffers []*buffer
}

// A node is one field's part of a batch.
type node struct {
	*field
	rows, nulls int64
	buffers     []*buffer
	children    []*node
}

// A buffer lies in the file, unless it has been decompressed.
type buffer struct {
	stored extent
	// packed says that the stored bytes are compressed. length is that of the plain ones.
	packed bool
	length int64
	plain  []byte
}

// A batchReader deals a batch's flat lists out to the tree of fields.
type batchReader struct {
	message
	out                         *batch
	nodes, buffers, dataBuffers []byte
}

// rowsOf returns the length of a record batch.
func rowsOf(header table) (int64, error) {
	rows := header.int64(batchLength)
	if rows < 0 || rows >= 1<<protocol.PositionBits {
		return 0, corrupt("a batch claims to have %d rows", rows)
	}
	return rows, nil
}

// bufferCount returns how many buffers a record batch lists.
func bufferCount(header table) int { return len(header.vector(batchBuffers, 16)) / 16 }

// readBatch returns a batch whose columns are nil where they are not wanted.
func (f *file) readBatch(m message, header table, fields []*field, wanted []bool) (b *batch, err error) {
	b = &batch{columns: make([]*node, len(fields)), compressed: header.has(batchCompression)}
	if b.rows, err = rowsOf(header); err != nil {
		return nil, err
	}
	if bufferCount(header) > maxBuffers {
		return nil, sqlerr.New(sqlerr.LimitExceeded, "a batch has more than %d buffers", maxBuffers)
	}
	if b.compressed {
		compression := header.child(batchCompression)
		if b.codec = compression.byte(0); b.codec > zstdCodec || compression.byte(1) != 0 {
			return nil, sqlerr.New(sqlerr.Unsupported, "its compression is neither LZ4 nor zstd")
		}
	}
	r := batchReader{m, b, header.vector(batchNodes, 16), header.vector(batchBuffers, 16), header.vector(batchDataBuffers, 8)}
	for i, field := range fields {
		if b.columns[i], err = r.node(field, wanted[i]); err != nil {
			return nil, err
		}
		if wanted[i] && b.columns[i].rows != b.rows {
			return nil, corrupt("column %q has %d rows in a batch of %d", field.name, b.columns[i].rows, b.rows)
		}
	}
	if len(r.nodes)+len(r.buffers) > 0 {
		return nil, corrupt("the batch at byte %d does not match the schema", m.offset)
	}
	return b, f.measure(b)
}

func (r *batchReader) node(f *field, wanted bool) (n *node, err error) {
	count := int64(bufferCounts[f.layout])
	if f.layout == views && len(r.dataBuffers) > 0 {
		count, r.dataBuffers = count+min(max(word(r.dataBuffers, 0), 0), maxBuffers), r.dataBuffers[8:]
	} else if f.layout >= sparseUnion && r.version == version4 {
		count++
	}
	if len(r.nodes) == 0 || int64(len(r.buffers)) < 16*count {
		return nil, corrupt("the batch at byte %d does not match the schema", r.offset)
	}
	if wanted {
		n = &node{field: f, rows: word(r.nodes, 0), nulls: word(r.nodes, 1)}
		for i := range int(count) {
			start, length := word(r.buffers, 2*i), word(r.buffers, 2*i+1)
			if start < 0 || length < 0 || length > 0 && length > r.body.length-start {
				return nil, corrupt("a buffer of %q lies outside the batch at byte %d", f.name, r.offset)
			}
			n.buffers = append(n.buffers, &buffer{stored: extent{r.body.start + start, length}, length: length})
		}
		r.out.buffers = append(r.out.buffers, n.buffers...)
	}
	r.nodes, r.buffers = r.nodes[16:], r.buffers[16*count:]
	for _, child := range f.children {
		part, err := r.node(child, wanted)
		if err != nil {
			return nil, err
		}
		if wanted {
			n.children = append(n.children, part)
		}
	}
	return n, nil
}

// measure reads the length that begins each buffer of a compressed batch, and refuses one that the codec cannot reach.
func (f *file) measure(b *batch) error {
	const notPacked = -1
	bestRatio := [...]int64{lz4Codec: 1 << 8, zstdCodec: 1 << 16}[b.codec]
	prefix := make([]byte, 8)
	for _, buf := range b.buffers {
		if !b.compressed || buf.length == 0 {
			continue
		}
		if err := f.read(prefix, buf.stored.start); err != nil {
			return err
		}
		buf.stored = extent{buf.stored.start + 8, buf.stored.length - 8}
		if buf.length = word(prefix, 0); buf.length == notPacked {
			buf.length = buf.stored.length
		} else {
			buf.packed = buf.length > 0
		}
		if buf.stored.length < 0 || buf.length < 0 || buf.length > buf.stored.length*bestRatio {
			return corrupt("the %d compressed bytes at byte %d claim to hold %d", buf.stored.length, buf.stored.start, buf.length)
		}
	}
	return nil
}

// sizes returns the plain bytes of all buffers, those of the compressed ones, and the largest of these as it is stored.
func (b *batch) sizes() (all, unpacked, largestPacked int64) {
	for _, buf := range b.buffers {
		all += padded(buf.length)
		if buf.packed {
			unpacked, largestPacked = unpacked+padded(buf.length), max(largestPacked, buf.stored.length)
		}
	}
	return all, unpacked, largestPacked
}
