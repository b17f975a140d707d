// Package machine derives weir's defaults from the host, and from the control group that the process is in.
package machine

import (
	"io/fs"
	"math"
	"os"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/weirdb/weir/internal/storage"
)

// fallbackMemory stands in for the RAM of a system without /proc.
const fallbackMemory = 4 << 30

// Memory returns the default memory limit: three quarters of the cgroup's limit or of RAM,
// whichever is less, in whole MiB. The rest is left to the page cache and to other processes.
func Memory() int64 { return memoryShare(os.DirFS("/")) }

// Threads returns the default number of threads: the usable CPUs, or the cgroup's quota rounded up if that is less.
func Threads() int { return threadsWithin(os.DirFS("/"), runtime.GOMAXPROCS(0)) }

func memoryShare(root fs.FS) int64 {
	available := installedMemory(root)
	for _, dir := range cgroupDirs(root, "memory") {
		for _, file := range []string{"memory.max", "memory.high", "memory.limit_in_bytes"} {
			if limit := readNumbers(root, dir, file); len(limit) == 1 {
				available = min(available, limit[0])
			}
		}
	}
	return available / 4 * 3 >> 20 << 20
}

func installedMemory(root fs.FS) int64 {
	for _, line := range readLines(root, "proc/meminfo") {
		if fields := strings.Fields(line); len(fields) == 3 && fields[0] == "MemTotal:" {
			if kibibytes, err := strconv.ParseInt(fields[1], 10, 64); err == nil {
				return kibibytes << 10
			}
		}
	}
	return fallbackMemory
}

func threadsWithin(root fs.FS, cpus int) int {
	for _, dir := range cgroupDirs(root, "cpu") {
		quota := readNumbers(root, dir, "cpu.max")
		if quota == nil {
			quota = append(readNumbers(root, dir, "cpu.cfs_quota_us"), readNumbers(root, dir, "cpu.cfs_period_us")...)
		}
		if len(quota) == 2 {
			cpus = min(cpus, int(math.Ceil(float64(quota[0])/float64(quota[1]))))
		}
	}
	return cpus
}

// SpillDir returns the default folder for spill files: the system's temporary folder, or /var/tmp
// if that was not chosen with TMPDIR and is held in memory.
func SpillDir() string {
	const onDisk = "/var/tmp"
	dir := os.TempDir()
	if os.Getenv("TMPDIR") == "" && storage.IsTmpfs(dir) && !storage.IsTmpfs(onDisk) && unix.Access(onDisk, unix.W_OK) == nil {
		return onDisk
	}
	return dir
}
