package parquet

import (
	"math"
	"unsafe"
)

func (p *footerParser) readChunks(list field) {
	n, element := p.list(list)
	if n != len(p.columns) {
		p.fail(corrupt("a row group has %d columns, but the schema has %d", n, len(p.columns)))
	}
	for leaf := 0; leaf < n && p.err == nil; leaf++ {
		if c := &p.columns[leaf]; c.unreadable != "" {
			p.skip(element)
		} else {
			p.keepIndexes(leaf, p.readChunk(c, p.chunk(len(p.rows), leaf)))
		}
	}
}

func (p *footerParser) readChunk(c *column, k *chunk) (place indexPlace) {
	*k = chunk{values: -1, nulls: -1}
	for f := (field{}); p.next(&f); {
		switch f.id {
		case 1:
			if _, length := p.binary(f, 1); length > 0 {
				c.unreadable = "data in another file"
			}
		case 3:
			place.bloom = p.readChunkMetadata(c, k)
		case 4:
			place.locations = p.offsetIn(f)
		case 6:
			place.bounds = p.offsetIn(f)
		case 8:
			c.unreadable = "encrypted data"
			p.skip(f)
		default:
			p.skip(f)
		}
	}
	return place
}

// offsetIn reads the offset of something that a file can do without. It is 0 unless it lies before the footer.
func (p *footerParser) offsetIn(f field) int64 {
	if f.wire != wireInt64 {
		p.skip(f) // early writers had other uses for these fields
	} else if offset := p.int(f); offset > 0 && offset < p.dataEnd {
		return offset
	}
	return 0
}

func (p *footerParser) keepIndexes(leaf int, place indexPlace) {
	if p.indexes == nil && place != (indexPlace{}) {
		if err := p.charge(int64(len(p.chunks)) * int64(unsafe.Sizeof(place))); err != nil {
			p.fail(err)
			return
		}
		p.indexes = make([]indexPlace, len(p.chunks))
	}
	if p.indexes != nil {
		p.indexes[len(p.rows)*len(p.columns)+leaf] = place
	}
}

func (p *footerParser) readChunkMetadata(c *column, k *chunk) (bloom int64) {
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
			k.values = p.int(f)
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
		case 14:
			bloom = p.offsetIn(f)
		default:
			p.skip(f)
		}
	}
	if dictionaryStart > 0 && dictionaryStart < k.start {
		k.start = dictionaryStart
	}
	if k.values > 0 && (k.start < int64(len(magic)) || k.compressed <= 0 || k.compressed > p.dataEnd-k.start ||
		k.uncompressed < 0 || k.uncompressed > maxRows) {
		p.fail(corrupt("column %q lies outside the file", c.name))
	}
	if k.nulls > k.values {
		k.nulls = -1
	}
	return bloom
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
	if c.repeats == 0 && c.trim(&low, &high) {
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
