package parquet

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klauspost/compress/s2"
	"pgregory.net/rapid"
)

func TestUnpackEqualsItsGoTwin(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	src := make([]byte, 1024+padding)
	for i := range src {
		src[i] = byte(random.Uint32())
	}
	for width := range 33 {
		for bit := range 17 {
			n := random.IntN(200)
			got, want := make([]int32, n), make([]int32, n)
			if unpack(got, src, bit, width) != unpackGo(want, src, bit, width) || !slices.Equal(got, want) {
				t.Fatalf("%d values of %d bits from bit %d: got %v, want %v", n, width, bit, got, want)
			}
		}
	}
}

// randomSnappy returns a valid block with every kind of element, also those that no encoder writes.
func randomSnappy(random *rand.Rand) (block []byte, size int) {
	for range 1 + random.IntN(60) {
		length, offset := 1+random.IntN(64)>>random.IntN(5), 1+random.IntN(size+1)>>random.IntN(6)
		switch kind := random.IntN(5); {
		case kind < 2 || offset > size:
			if extra := random.IntN(20); extra < 4 || length > 60 {
				length += random.IntN(190)
				block = binary.LittleEndian.AppendUint32(append(block, byte(60+extra%4)<<2), uint32(length-1))
				block = block[:len(block)-3+extra%4]
			} else {
				block = append(block, byte(length-1)<<2)
			}
			for range length {
				block = append(block, byte(random.Uint32()))
			}
		case kind == 2 && offset < 2048:
			length = 4 + length%8
			block = append(block, byte(offset>>8<<5|(length-4)<<2|1), byte(offset))
		case kind == 3:
			block = binary.LittleEndian.AppendUint16(append(block, byte((length-1)<<2|2)), uint16(offset))
		default:
			block = binary.LittleEndian.AppendUint32(append(block, byte((length-1)<<2|3)), uint32(offset))
		}
		size += length
	}
	return append(binary.AppendUvarint(nil, uint64(size)), block...), size
}

func TestUnsnappyEqualsTheLibraryAndStaysInItsBuffer(t *testing.T) {
	const guard = 256
	rapid.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 8))
		for round := range 100 {
			block, size := randomSnappy(random)
			damaged := round%4 >= 2
			if damaged {
				block[random.IntN(len(block))] = byte(random.Uint32())
				block = block[:len(block)-random.IntN(3)/2]
			}
			room, want := bytes.Repeat([]byte{0xee}, guard+size+padding+guard), make([]byte, size)
			got := room[guard : guard+size : guard+size+padding]
			// What follows the block looks like more elements.
			block = append(block, bytes.Repeat([]byte{1, 16}, padding)...)[:len(block)]
			err, wantErr := unsnappy(got, block, round%2 == 0), unsnappyPortably(want, block)
			// The library also takes S2's extensions, so it may accept damage that is refused here.
			if err != nil && !damaged || err == nil && (wantErr != nil || !bytes.Equal(got, want)) {
				t.Fatalf("block %x: got %v, the library %v", block, err, wantErr)
			}
			if bytes.Count(room[:guard], []byte{0xee})+bytes.Count(room[len(room)-guard:], []byte{0xee}) != 2*guard {
				t.Fatalf("block %x was written outside its buffer", block)
			}
		}
	})
}

func BenchmarkUnsnappy(b *testing.B) {
	random := rand.New(rand.NewPCG(9, 9))
	pages := map[string][]byte{}
	for range 120_000 {
		pages["numbers"] = binary.LittleEndian.AppendUint64(pages["numbers"], random.Uint64N(2_000_000))
		pages["words"] = fmt.Appendf(pages["words"], "%x ", random.Uint64N(300)*0x9e3779b97f4a7c15>>(4*random.IntN(8)+20))
	}
	for name, page := range pages {
		block, dst := slices.Grow(s2.EncodeSnappyBetter(nil, page), padding), make([]byte, len(page), len(page)+padding)
		for decoder, decode := range map[string]func() error{
			"own":     func() error { return unsnappy(dst, block, name == "numbers") },
			"library": func() error { return unsnappyPortably(dst, block) },
		} {
			b.Run(name+"/"+decoder, func(b *testing.B) {
				b.SetBytes(int64(len(page)))
				for b.Loop() {
					must(b, decode())
				}
			})
		}
	}
}
