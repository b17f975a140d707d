package aggregate

import (
	"math"
	"math/bits"
)

const sketchBits = 8

// A sketch estimates how many distinct hashes it has seen, within about 7%, by the HyperLogLog method.
type sketch [1 << sketchBits]uint8

func (s *sketch) add(hashes []uint64) {
	for _, h := range hashes {
		// The keys' hash spreads consecutive integers too evenly for an estimate that counts on chance.
		h = (h ^ h>>29) * 0xBF58476D1CE4E5B9
		register := &s[h>>(64-sketchBits)]
		if rank := uint8(bits.LeadingZeros64(h<<sketchBits|1) + 1); rank > *register {
			*register = rank
		}
	}
}

// estimate is meant for thousands of hashes and more.
func (s *sketch) estimate() int {
	const registers, bias = float64(len(s)), 0.718
	var sum float64
	for _, rank := range s {
		sum += math.Ldexp(1, -int(rank))
	}
	return int(bias * registers * registers / sum)
}
