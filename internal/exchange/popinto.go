package exchange

import "github.com/weirdb/weir/internal/row"

// LargestBlock returns the bytes of a partition's largest block.
func (s *Store) LargestBlock(part int) int {
	p := s.lock(part)
	defer p.mu.Unlock()
	var largest uint32
	for _, e := range p.entries {
		largest = max(largest, e.size)
	}
	return int(largest)
}

// PopInto is Pop for a reader that cannot bear a refusal halfway through a partition: the block is
// placed in buffer, which has at least LargestBlock bytes.
func (s *Store) PopInto(part int, buffer []byte) (row.Block, error) {
	p := s.lock(part)
	defer p.mu.Unlock()
	if len(p.entries) == 0 {
		return nil, nil
	}
	first := p.entries[0]
	block := row.Block(buffer[:first.size])
	if first.block != nil {
		copy(block, first.block)
		s.memory.Free(first.block)
	} else if err := s.file.Read(block, first.place); err != nil {
		return nil, err
	}
	p.shift()
	return block, nil
}
