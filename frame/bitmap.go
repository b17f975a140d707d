package frame

// Bitmap is Arrow's validity: a set bit is a value, a clear bit a NULL. A nil bitmap has no NULLs.
// Bits past the last row are arbitrary.
type Bitmap []uint64

// Has reports whether row i holds a value.
func (b Bitmap) Has(i int) bool { return b == nil || b[i>>6]>>(i&63)&1 != 0 }

// Set marks row i as a value.
func (b Bitmap) Set(i int) { b[i>>6] |= 1 << (i & 63) }

// Clear marks row i as NULL.
func (b Bitmap) Clear(i int) { b[i>>6] &^= 1 << (i & 63) }

func wordsFor(rows int) int { return (rows + 63) / 64 }

func (b Bitmap) gather(src Bitmap, rows []int32) {
	for w := range b {
		var word uint64
		for i, row := range rows[w*64 : min(len(rows), w*64+64)] {
			word |= src[row>>6] >> (row & 63) & 1 << (i & 63)
		}
		b[w] = word
	}
}
