package machine

import (
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

// cgroupDirs returns the folders whose limits on a controller bind this process: its own group and
// every visible ancestor, in both version 1 and version 2 hierarchies.
func cgroupDirs(root fs.FS, controller string) []string {
	groups := map[string]string{} // by file system type
	for _, line := range readLines(root, "proc/self/cgroup") {
		switch fields := strings.SplitN(line, ":", 3); {
		case len(fields) < 3:
		case fields[1] == "":
			groups["cgroup2"] = fields[2]
		case listed(fields[1], controller):
			groups["cgroup"] = fields[2]
		}
	}
	var dirs []string
	for _, line := range readLines(root, "proc/self/mountinfo") {
		// id parent device root mount-point ... - type source options
		before, after, _ := strings.Cut(line, " - ")
		mount, system := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(system) < 3 {
			continue
		}
		group, member := groups[system[0]]
		if !member || system[0] == "cgroup" && !listed(system[2], controller) {
			continue
		}
		// In a container the mount's root is often the group itself.
		for dir := path.Join("/", strings.TrimPrefix(group, mount[3])); ; dir = path.Dir(dir) {
			dirs = append(dirs, path.Join(".", mount[4], dir))
			if dir == "/" {
				break
			}
		}
	}
	return dirs
}

func listed(list, item string) bool { return slices.Contains(strings.Split(list, ","), item) }

// readLines returns nothing for a file that cannot be read.
func readLines(root fs.FS, name string) []string {
	text, _ := fs.ReadFile(root, name)
	return strings.Split(string(text), "\n")
}

// readNumbers returns the numbers in a control file, or nil if it is absent or sets no limit.
func readNumbers(root fs.FS, dir, file string) []int64 {
	var numbers []int64
	for _, field := range strings.Fields(readLines(root, path.Join(dir, file))[0]) {
		n, err := strconv.ParseInt(field, 10, 64)
		if err != nil || n <= 0 {
			return nil
		}
		numbers = append(numbers, n)
	}
	return numbers
}
