package cli

import (
	"fmt"
	"os"
	"strings"
)

// imageBytes returns the size of the files that the process has mapped, which are its executable and shared libraries.
// One page fault may make megabytes of them resident, so no smaller figure is a bound. It returns 0 without /proc.
func imageBytes() (total int64) {
	mappings, _ := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(mappings)) {
		var (
			start, end, inode      uint64
			access, offset, device string
		)
		_, err := fmt.Sscanf(line, "%x-%x %s %s %s %d", &start, &end, &access, &offset, &device, &inode)
		if err == nil && inode != 0 && !strings.HasPrefix(access, "---") {
			total += int64(end - start)
		}
	}
	return total
}
