package memory

import (
	"math/bits"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	hugePageSize = 2 << 20
	pagesPerHuge = hugePageSize / PageSize
	// warmPages stay resident in an idle pool, so that small statements take no page faults.
	warmPages = 8 << 20 / PageSize
)

// A region is one mapping, several times the pool's size so that fragmentation costs addresses and
// not memory. Runs are taken lowest first. A freed page stays resident for reuse until the resident
// total would pass the limit.
type region struct {
	mapping, bytes []byte
	used, resident bitset
	residentPages  int
	// lowestFree is at or below the first free page; no page at or above top is resident.
	lowestFree, top int
	// While huge is set the kernel may back the region with huge pages, so all below top counts as resident.
	huge bool
}

func newRegion(capacity int64) (*region, error) {
	size := int(3*capacity+1<<30) / hugePageSize * hugePageSize
	mapping, err := unix.Mmap(-1, 0, size+hugePageSize, unix.PROT_READ|unix.PROT_WRITE,
		unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	if err != nil {
		return nil, err
	}
	skip := int(-uintptr(unsafe.Pointer(&mapping[0])) % hugePageSize)
	words := size / PageSize / 64
	r := &region{mapping: mapping, bytes: mapping[skip : skip+size], used: make(bitset, words), resident: make(bitset, words)}
	r.huge = adviseHugePages(mapping, true)
	return r, nil
}

func (r *region) alloc(size int, maxResident int64) []byte {
	count := size / PageSize
	r.lowestFree = r.used.next(r.lowestFree, r.used.size(), false)
	start := r.lowestFree
	for {
		if start+count > r.used.size() {
			return nil
		}
		taken := r.used.next(start, start+count, true)
		if taken == start+count {
			break
		}
		start = r.used.next(taken, r.used.size(), false)
	}
	end := start + count
	for page := start; page < end; page++ {
		r.used.put(page, true)
	}
	if r.huge {
		// Nothing of the run is touched yet, so huge pages can still be turned off in time.
		if hugeEnd := (end + pagesPerHuge - 1) / pagesPerHuge * pagesPerHuge; int64(hugeEnd)*PageSize <= maxResident {
			r.markResident(r.top, hugeEnd)
		} else {
			r.stopHugePages()
		}
	}
	r.markResident(start, end)
	r.limitResident(maxResident)
	return r.bytes[start*PageSize : end*PageSize : end*PageSize]
}

func (r *region) markResident(start, end int) {
	for page := start; page < end; page++ {
		if !r.resident.has(page) {
			r.resident.put(page, true)
			r.residentPages++
		}
	}
	r.top = max(r.top, end)
}

func (r *region) stopHugePages() {
	if r.huge {
		r.huge = false
		adviseHugePages(r.mapping, false)
	}
}

func (r *region) free(page []byte) {
	start := int(uintptr(unsafe.Pointer(&page[0]))-uintptr(unsafe.Pointer(&r.bytes[0]))) / PageSize
	for i := range len(page) / PageSize {
		r.used.put(start+i, false)
	}
	r.lowestFree = min(r.lowestFree, start)
}

func (r *region) limitResident(maxResident int64) {
	if excess := r.residentPages - int(maxResident/PageSize); excess > 0 {
		r.stopHugePages()
		r.release(excess, 0)
	}
}

// release drops up to count free pages at or above floor from memory, highest first.
func (r *region) release(count, floor int) {
	idle := func(page int) bool { return r.resident.has(page) && !r.used.has(page) }
	for end := r.top; end > floor && count > 0; {
		start := end
		for ; start > floor && count > 0 && idle(start-1); count-- {
			start--
			r.resident.put(start, false)
			r.residentPages--
		}
		if start == end {
			end--
			continue
		}
		_ = unix.Madvise(r.bytes[start*PageSize:end*PageSize], unix.MADV_DONTNEED) // cannot fail on a private mapping
		end = start
	}
	for r.top > 0 && !r.resident.has(r.top-1) {
		r.top--
	}
}

func (r *region) trim() {
	if r.used.next(warmPages, max(r.top, warmPages), true) < r.top {
		r.stopHugePages() // the holes between the pages that stay must not be filled again
	}
	r.release(r.residentPages, warmPages)
	if !r.huge && r.residentPages == r.top && r.top == warmPages {
		r.huge = adviseHugePages(r.mapping, true)
	}
}

func (r *region) close() error {
	mapping := r.mapping
	if mapping == nil {
		return nil
	}
	*r = region{}
	return unix.Munmap(mapping)
}

type bitset []uint64

func (b bitset) size() int      { return len(b) * 64 }
func (b bitset) has(i int) bool { return b[i/64]>>(i%64)&1 != 0 }

func (b bitset) put(i int, on bool) {
	b[i/64] &^= 1 << (i % 64)
	if on {
		b[i/64] |= 1 << (i % 64)
	}
}

// next returns the first index in [from, to) whose bit is want, else to.
func (b bitset) next(from, to int, want bool) int {
	for from < to {
		word := b[from/64]
		if !want {
			word = ^word
		}
		if word >>= from % 64; word != 0 {
			return min(to, from+bits.TrailingZeros64(word))
		}
		from += 64 - from%64
	}
	return to
}
