package parquet

import (
	"encoding/binary"
	"io"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go/bloom"
	"github.com/parquet-go/parquet-go/bloom/xxhash"

	"github.com/weirdb/weir/internal/types"
)

// A bloomFilter is the blocks of the filter whose header is at offset. They are nil if it cannot be used.
type bloomFilter struct {
	offset int64
	blocks *io.SectionReader
}

func readBloomFilter(f *File, offset int64, t *thrift) (bloomFilter, error) {
	// The format knows one algorithm, one hash and one compression, each the first member of a union.
	const unions = 3
	var size, known int64
	t.open(f.source, offset, f.dataEnd)
	for at := (field{}); t.next(&at); {
		switch {
		case at.id == 1:
			size = t.int(at)
		case at.id > 1+unions:
			t.skip(at)
		case t.member(at) == 1:
			known++
		}
	}
	filter := bloomFilter{offset: offset}
	if t.err == nil && known == unions && size > 0 && size < 1<<31 && size%bloom.BlockSize == 0 && size <= t.remaining() {
		filter.blocks = io.NewSectionReader(f.source, t.offset(), size)
	}
	return filter, unlessCorrupt(t.err)
}

// mayContain reads the one block that a value's plain encoding falls in.
func (b bloomFilter) mayContain(plain []byte) (bool, error) {
	if b.blocks == nil {
		return true, nil
	}
	return bloom.CheckSplitBlock(b.blocks, b.blocks.Size(), xxhash.Sum64(plain))
}

// plain returns the bytes that a value is stored as, if there is only one way to store it.
func (c *column) plain(v types.Value) (_ []byte, ok bool) {
	if v.Null || c.typ.IsFloat() || c.typ.Scale != c.stored.Scale || c.stored == types.Date && c.typ != types.Date {
		return nil, false
	}
	switch n := v.Int(); c.conversion {
	case fromMillis, fromShortMillis:
		return binary.LittleEndian.AppendUint64(nil, uint64(n/1000))[:c.stride], true
	case asIs, toInt16, fromInt32, fromInt64, fromUint32, fromUint64:
		return binary.LittleEndian.AppendUint64(nil, uint64(n))[:c.stride], true
	case fromBigEndian:
		if whole := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(v.Bits.Hi)), v.Bits.Lo); c.stride > 0 && c.stride <= len(whole) {
			return whole[len(whole)-c.stride:], true
		}
	case fromUUID:
		id, err := uuid.Parse(v.Text)
		return id[:], err == nil
	case toView:
		return []byte(v.Text), true
	}
	return nil, false
}
