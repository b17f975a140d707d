//go:build cluster

package clustertest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"text/tabwriter"
	"time"
)

const (
	mebibyte = 1 << 20
	// judgedFrom is the shortest soak whose first quarter fills what is meant to fill: above all, the table's 100 snapshots.
	judgedFrom = 20 * time.Minute
)

// A gauge is a figure that must stay flat. Work in progress only adds to it, and a leak raises its floor. So its
// least value in the last quarter of the run is compared with its least in the second, however busy the machine was.
type gauge struct {
	name string
	// The floor may rise by slack, and by a share of itself.
	slack, share float64
}

var (
	// An idle pool keeps up to 8 MiB, and the cache's footers and manifests fill up to 5.5 MiB with garbage to match.
	// The executable's pages are left out, since the kernel drops and maps them as the spill files press on the container.
	residentGauge = gauge{name: "RSS less the executable, MiB", slack: 16}
	// The cache's own account of its heap is an estimate.
	heapGauge = gauge{name: "Go heap less the cache, MiB", slack: 3}
	// The connections with one more peer take about ten goroutines and two sockets. Some 25 workers leave between the two quarters.
	goroutineGauge = gauge{name: "goroutines", slack: 12}
	fileGauge      = gauge{name: "open files", slack: 6}
	// One abandoned result may be waiting to expire.
	spillGauge = gauge{name: "spill files, MiB", slack: 10}
	// A table keeps from 100 to 149 snapshots. If none were collected, these would triple.
	// The SQLite logs of the catalog and the stream slowly fill to 4 MiB each.
	warehouseGauge     = gauge{name: "warehouse, MiB", slack: 8, share: 0.5}
	warehouseFileGauge = gauge{name: "warehouse, files", share: 0.5}

	gauges = []gauge{residentGauge, heapGauge, goroutineGauge, fileGauge, spillGauge, warehouseGauge, warehouseFileGauge}
)

// A meter reads one node's process, from outside where it can. It is good until the node is next stopped.
type meter struct {
	api
	node, proc string
	started    time.Time
	// readings has each gauge's values, by the quarter of the run.
	readings map[gauge][4][]float64
}

func (s *soak) newMeter(t *testing.T, node string) *meter {
	state := s.inspect(t, node).State
	if !state.Running {
		t.Fatalf("%s has ended by itself: %+v", node, state)
	}
	return &meter{api: s.api(t, node), node: node, proc: fmt.Sprint("/proc/", state.Pid), started: time.Now(), readings: map[gauge][4][]float64{}}
}

func (m *meter) read(t *testing.T) {
	quarter := min(3, 4*time.Since(m.started) / *soakTime)
	record := func(g gauge, value float64) {
		values := m.readings[g]
		values[quarter] = append(values[quarter], value)
		m.readings[g] = values
	}
	scraped := m.scrape(t)
	record(residentGauge, m.memory(t, "RssAnon")/mebibyte)
	record(heapGauge, (scraped.sum(t, "go_memstats_heap_alloc_bytes")-scraped.sum(t, `weir_memory_reserved_bytes\{budget="cache"\}`))/mebibyte)
	record(goroutineGauge, scraped.sum(t, "go_goroutines"))
	record(fileGauge, scraped.sum(t, "process_open_fds"))
	record(spillGauge, (total(m.openFiles(t, "/spill/"))+total(m.filesIn(t, "/spill")))/mebibyte)
	if m.node == "coordinator" {
		files := m.warehouse(t)
		record(warehouseGauge, total(files)/mebibyte)
		record(warehouseFileGauge, float64(len(files)))
	}
}

func checkFlat(t *testing.T, report *tabwriter.Writer, meters ...*meter) {
	printRow(report, "Node", "Figure", "Early floor", "Late floor", "Allowed", "Peak")
	figure := func(value float64) string { return strings.TrimSuffix(fmt.Sprintf("%.1f", value), ".0") }
	for _, m := range meters {
		for _, g := range gauges {
			quarters, measured := m.readings[g]
			if !measured {
				continue
			} else if quarters[1] == nil || quarters[3] == nil {
				t.Fatalf("the run was too short to read %s in each quarter", m.node)
			}
			early, late, peak := slices.Min(quarters[1]), slices.Min(quarters[3]), slices.Max(slices.Concat(quarters[:]...))
			allowed := early*(1+g.share) + g.slack
			printRow(report, m.node, g.name, figure(early), figure(late), figure(allowed), figure(peak))
			if late > allowed && *soakTime >= judgedFrom {
				t.Errorf("%s: %s: the floor rose from %.1f to %.1f", m.node, g.name, early, late)
			}
		}
		printRow(report, m.node, "RSS, MiB", "", "", figure(m.metric(t, "weir_memory_limit_bytes")/mebibyte), figure(m.memory(t, "VmHWM")/mebibyte))
	}
	if *soakTime < judgedFrom {
		printRow(report, fmt.Sprintf("Floors are judged only in a run of %v or more.", judgedFrom))
	}
}

func (m *meter) checkPeak(t *testing.T) {
	if peak, limit := m.memory(t, "VmHWM"), m.metric(t, "weir_memory_limit_bytes"); peak > limit {
		t.Errorf("%s: RSS reached %.1f MiB, over its limit of %.0f", m.node, peak/mebibyte, limit/mebibyte)
	}
}

// checkIdle expects no spill file, and no open file of data or of a table.
func (m *meter) checkIdle(t *testing.T) {
	m.eventually(t, func() error {
		for _, files := range []map[string]float64{m.filesIn(t, "/spill"), m.openFiles(t, "/spill/"), m.openFiles(t, "/data/"), m.openFiles(t, "/warehouse/")} {
			for path := range files {
				if !strings.HasPrefix(path, "/warehouse/catalog.db") {
					return fmt.Errorf("%s is idle, and still has %s", m.node, path)
				}
			}
		}
		return nil
	})
}

// memory returns the bytes of a line of /proc/PID/status.
func (m *meter) memory(t *testing.T, field string) float64 {
	text, err := os.ReadFile(m.proc + "/status")
	must(t, err)
	line := regexp.MustCompile(field + `:\s*(\d+) kB`).FindSubmatch(text)
	if line == nil {
		t.Fatalf("%s has no %s:\n%s", m.node, field, text)
	}
	kibibytes, err := strconv.ParseFloat(string(line[1]), 64)
	must(t, err)
	return kibibytes * 1024
}

// openFiles returns the disk that each open file under a prefix takes. That includes the files that have no name.
func (m *meter) openFiles(t *testing.T, prefix string) map[string]float64 {
	descriptors, err := os.ReadDir(m.proc + "/fd")
	must(t, err)
	files := map[string]float64{}
	for _, descriptor := range descriptors {
		link := m.proc + "/fd/" + descriptor.Name()
		path, _ := os.Readlink(link) // it may have been closed since
		if info, err := os.Stat(link); err == nil && strings.HasPrefix(path, prefix) {
			files[path] = diskBytes(info)
		}
	}
	return files
}

func (m *meter) warehouse(t *testing.T) map[string]float64 { return m.filesIn(t, "/warehouse") }

// filesIn returns the disk that each file in a folder of the container takes, by its path in the folder.
func (m *meter) filesIn(t *testing.T, folder string) map[string]float64 {
	files := map[string]float64{}
	must(t, fs.WalkDir(os.DirFS(m.proc+"/root"+folder), ".", func(path string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil && !entry.IsDir() {
			if info, err = entry.Info(); err == nil {
				files[path] = diskBytes(info)
			}
		}
		if path != "." && errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}))
	return files
}

// diskBytes leaves out the holes of a spill file.
func diskBytes(info fs.FileInfo) float64 { return float64(info.Sys().(*syscall.Stat_t).Blocks) * 512 }

func total(files map[string]float64) (sum float64) {
	for _, size := range files {
		sum += size
	}
	return sum
}
