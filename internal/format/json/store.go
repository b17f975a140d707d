package json

const storeBlockBytes = 256 << 10

// A store holds the bytes that are computed for one frame. Unlike a frame.Heap it is never full:
// a lazy column is loaded when it is too late to make the frame shorter.
type store struct {
	input  *input
	blocks [][]byte
	spare  []byte
	// expected is the length of the JSON from which a nested value is being built.
	expected int
}

func (s *store) alloc(n int) ([]byte, error) {
	if n+padding > len(s.spare) {
		block, err := s.input.allocate(max(n+padding, storeBlockBytes))
		if err != nil {
			return nil, err
		}
		s.blocks, s.spare = append(s.blocks, block), block
	}
	taken := s.spare[:n:n]
	s.spare = s.spare[n:]
	return taken, nil
}

// extend is a nested.Builder's Alloc. A long value gets its likely room at once, rather than by doubling.
func (s *store) extend(n int) ([]byte, error) {
	if s.expected > storeBlockBytes {
		n = max(n, s.expected+s.expected/4)
	}
	return s.alloc(n)
}

func (s *store) reset() {
	keep := 0
	if s.spare = nil; len(s.blocks) > 0 && len(s.blocks[0]) == storeBlockBytes {
		keep, s.spare = 1, s.blocks[0]
	}
	for _, block := range s.blocks[keep:] {
		s.input.memory.Free(block)
	}
	s.blocks = s.blocks[:keep]
}
