package memory

import "github.com/weirdb/weir/internal/invariants"

// A pageSource supplies the pool's bytes. The pool's lock guards it.
type pageSource interface {
	// alloc returns size bytes, or nil if no run of addresses is long enough.
	// Afterwards at most maxResident bytes are resident.
	alloc(size int, maxResident int64) []byte
	free(page []byte)
	limitResident(maxResident int64)
	trim()
	close() error
}

func newPageSource(capacity int64) (pageSource, error) {
	if invariants.Enabled {
		return heapPages{}, nil
	}
	return newRegion(capacity)
}

// heapPages lets the race detector see pages, and poisons them so that a read of a byte
// that was never written, or already freed, shows.
type heapPages struct{}

func poison(page []byte, value byte) []byte {
	page[0] = value
	for done := 1; done < len(page); done *= 2 {
		copy(page[done:], page[:done])
	}
	return page
}

func (heapPages) alloc(size int, _ int64) []byte { return poison(make([]byte, size), 0xA5) }
func (heapPages) free(page []byte)               { poison(page, 0xDD) }
func (heapPages) limitResident(int64)            {}
func (heapPages) trim()                          {}
func (heapPages) close() error                   { return nil }
