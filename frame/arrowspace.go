package frame

import "github.com/weirdb/weir/internal/kernel"

// ArrowSpaceBytes is the Go heap that an ArrowSpace keeps.
const ArrowSpaceBytes = MaxBytes

// An ArrowSpace holds exported batches until it is Reset, so that a writer makes little garbage.
// What does not fit is allocated, as everything is for a nil one.
type ArrowSpace struct {
	words []uint64
	used  int
}

// Reset ends the life of the batches made so far.
func (s *ArrowSpace) Reset() { s.used = 0 }

// takeFrom returns n values with arbitrary contents.
func takeFrom[T any](s *ArrowSpace, n, width int) []T {
	words := (n*width + 7) / 8
	if s == nil || s.used+words > ArrowSpaceBytes/8 {
		return kernel.As[T](kernel.Bytes(make([]uint64, words)))[:n]
	}
	if s.words == nil {
		s.words = make([]uint64, ArrowSpaceBytes/8)
	}
	s.used += words
	return kernel.As[T](kernel.Bytes(s.words[s.used-words : s.used]))[:n]
}
