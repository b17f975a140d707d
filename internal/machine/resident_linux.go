package machine

import (
	"fmt"
	"os"
)

// Resident returns this process's RSS in bytes, or zero if /proc is not mounted.
func Resident() int64 {
	var size, pages int64
	statm, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(statm), &size, &pages)
	return pages * int64(os.Getpagesize())
}
