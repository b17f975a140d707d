package machine

import (
	"testing"
	"testing/fstest"
)

const (
	mountV2 = "30 22 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n"
	mountV1 = "35 31 0:32 /docker/a /sys/fs/cgroup/memory ro master:1 - cgroup cgroup rw,memory\n" +
		"36 31 0:33 /docker/a /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n"
	groupsV1 = "4:memory:/docker/a\n3:cpuset:/\n2:cpu,cpuacct:/docker/a\n"
)

func TestDefaultsFollowTheCgroup(t *testing.T) {
	const cpus = 8
	for name, test := range map[string]struct {
		files     map[string]string
		mebibytes int64
		threads   int
	}{
		"no cgroup": {nil, 6144, cpus},
		"v2 without limits": {map[string]string{
			"proc/self/cgroup": "0::/\n", "proc/self/mountinfo": mountV2,
			"sys/fs/cgroup/memory.max": "max\n", "sys/fs/cgroup/cpu.max": "max 100000\n",
		}, 6144, cpus},
		"v2 container": {map[string]string{
			"proc/self/cgroup": "0::/\n", "proc/self/mountinfo": mountV2,
			"sys/fs/cgroup/memory.max": "268435456\n", "sys/fs/cgroup/cpu.max": "150000 100000\n",
		}, 192, 2},
		"v2 with a tighter parent": {map[string]string{
			"proc/self/cgroup": "0::/a/b\n", "proc/self/mountinfo": mountV2,
			"sys/fs/cgroup/a/b/memory.max": "2147483648\n", "sys/fs/cgroup/a/memory.max": "1073741824\n",
			"sys/fs/cgroup/a/b/cpu.max": "400000 100000\n", "sys/fs/cgroup/a/cpu.max": "25000 100000\n",
		}, 768, 1},
		"v1 container": {map[string]string{
			"proc/self/cgroup": groupsV1, "proc/self/mountinfo": mountV1,
			"sys/fs/cgroup/memory/memory.limit_in_bytes":  "536870912\n",
			"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us":  "300000\n",
			"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
		}, 384, 3},
		"v1 without limits": {map[string]string{
			"proc/self/cgroup": groupsV1, "proc/self/mountinfo": mountV1,
			"sys/fs/cgroup/memory/memory.limit_in_bytes":  "9223372036854771712\n",
			"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us":  "-1\n",
			"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
		}, 6144, cpus},
	} {
		root := fstest.MapFS{"proc/meminfo": {Data: []byte("MemTotal:        8388608 kB\nMemFree: 1 kB\n")}}
		for file, text := range test.files {
			root[file] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := memoryShare(root); got != test.mebibytes<<20 {
			t.Errorf("%s: memory is %d MiB, want %d", name, got>>20, test.mebibytes)
		}
		if got := threadsWithin(root, cpus); got != test.threads {
			t.Errorf("%s: %d threads, want %d", name, got, test.threads)
		}
	}
}
