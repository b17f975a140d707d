package memory

import "golang.org/x/sys/unix"

// adviseHugePages turns transparent huge pages on or off for a mapping, and reports whether it could.
// They save most page faults and TLB misses in large hash tables.
func adviseHugePages(mapping []byte, on bool) bool {
	advice := unix.MADV_NOHUGEPAGE
	if on {
		advice = unix.MADV_HUGEPAGE
	}
	return unix.Madvise(mapping, advice) == nil
}
