package parquet

import (
	"bytes"
	"context"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/cache"
	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

const testPath = "the.parquet"

// tester is what testing and rapid have in common.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// memoryFS holds files that every pattern matches, and counts the bytes read from them.
type memoryFS struct {
	storage.FS
	files           map[string][]byte
	read, reads, id atomic.Int64
}

var (
	lastFS atomic.Int64
	// caches has the cache of each pool from newPool.
	caches sync.Map
)

func (m *memoryFS) Glob(context.Context, string) (found []protocol.File, _ error) {
	for path, data := range m.files {
		found = append(found, protocol.File{Path: path, Size: int64(len(data)), Version: m.version()})
	}
	slices.SortFunc(found, func(a, b protocol.File) int { return bytes.Compare([]byte(a.Path), []byte(b.Path)) })
	return found, nil
}

// version tells the files of one memoryFS from those of another.
func (m *memoryFS) version() string {
	m.id.CompareAndSwap(0, lastFS.Add(1))
	return strconv.FormatInt(m.id.Load(), 10)
}

func (m *memoryFS) Open(_ context.Context, file protocol.File) (storage.Reader, error) {
	return memoryFile{Closer: io.NopCloser(nil), fs: m, path: file.Path}, nil
}

type memoryFile struct {
	io.Closer
	fs   *memoryFS
	path string
}

func (f memoryFile) ReadAt(into []byte, offset int64) (int, error) {
	f.fs.reads.Add(1)
	f.fs.read.Add(int64(len(into)))
	return bytes.NewReader(f.fs.files[f.path]).ReadAt(into, offset)
}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// newPool returns a pool that must be empty when the test ends.
func newPool(t tester, capacity int64) *memory.Pool {
	pool, err := memory.NewPool(capacity)
	must(t, err)
	kept := cache.New(pool)
	caches.Store(pool, kept)
	t.Cleanup(func() {
		held := pool.Reserved()
		kept.Close()
		caches.Delete(pool)
		if must(t, pool.Close()); held > 0 {
			t.Fatalf("%d bytes were still in use", held)
		}
	})
	return pool
}

func newFooters(fs storage.FS, pool *memory.Pool) *Footers {
	kept, _ := caches.Load(pool)
	return NewFooters(fs, pool, kept.(*cache.Cache))
}

func footersOver(pool *memory.Pool, data []byte) (*Footers, *memoryFS) {
	fs := &memoryFS{files: map[string][]byte{testPath: data}}
	return newFooters(fs, pool), fs
}

// A reading is a scan of all files. Unless its columns are set, it has every one that is readable.
type reading struct {
	scan    protocol.Scan
	options []format.Option
	wanted  func(format.Statistics) bool
	// onBlocked is called before each wait for memory.
	onBlocked func()
	// peak is the most that the Reader's reservation held.
	peak int64
}

type visitor func(f *frame.Frame, b []protocol.Bounds, start int) error

func (c *Footers) describe(union bool, options ...format.Option) (*catalog.Table, error) {
	files, _ := c.fs.Glob(context.Background(), "")
	return New(c).Describe(context.Background(), protocol.Source{Files: files, UnionByName: union}, options)
}

func (r *reading) run(footers *Footers, visit visitor) error {
	if r.scan.Columns == nil {
		table, err := footers.describe(r.scan.UnionByName, r.options...)
		if err != nil {
			return err
		}
		for _, c := range table.Columns {
			if c.Unreadable == "" {
				r.scan.Columns = append(r.scan.Columns, types.Column{Name: c.Name, Type: c.Type})
			}
		}
	}
	r.scan.KeyFilters = make([]protocol.KeyFilter, 1) // a scan without filters consults no page index
	var files []int
	r.scan.Files, _ = footers.fs.Glob(context.Background(), "")
	for i := range r.scan.Files {
		files = append(files, i)
	}
	if err := New(footers).Survey(context.Background(), &r.scan, files); err != nil || len(r.scan.Columns) == 0 {
		return err
	}
	var kinds []types.Type
	for _, c := range r.scan.Columns {
		kinds = append(kinds, c.Type)
	}
	var meter memory.Meter
	reservation := footers.pool.Reserve(memory.Spec{Name: "test", Meter: &meter})
	defer reservation.Close()
	defer func() { r.peak = meter.Peak() }()
	reader := New(footers).NewReader(frame.NewBundle(nil, frame.RowsFor(kinds)), &r.scan, reservation)
	defer reader.Close()
	return r.visitSplits(reader, visit)
}

// visitSplits gives visit each frame, with the tightest bounds that the reader has claimed for it.
func (r *reading) visitSplits(reader format.Reader, visit visitor) error {
	turn, bounds := work.NewTurn(context.Background(), time.Hour), make([]protocol.Bounds, len(r.scan.Columns))
	wanted := func(stats format.Statistics) bool {
		if r.wanted != nil {
			return r.wanted(stats)
		}
		for i := range bounds {
			bounds[i] = stats.Bounds(i)
		}
		return true
	}
	for _, split := range r.scan.Splits {
		if err := reader.Start(context.Background(), split, wanted); err != nil {
			return err
		}
		for {
			step, err := reader.Next(turn)
			if err == nil && step.Outcome == work.Result {
				err = visit(step.Value, bounds, int(reader.Position()))
			} else if err == nil && step.Outcome == work.Blocked {
				if r.onBlocked == nil {
					return nil // only a damaged file asks for that much
				}
				r.onBlocked()
				<-step.Wait
			} else if err == nil {
				break
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// readAll returns the values of every readable column by name.
func readAll(footers *Footers) (map[string][]types.Value, error) {
	return new(reading).all(footers)
}

func (r *reading) all(footers *Footers) (map[string][]types.Value, error) {
	columns := map[string][]types.Value{}
	err := r.run(footers, func(f *frame.Frame, _ []protocol.Bounds, _ int) error {
		if err := f.Load(); err != nil {
			return err
		}
		for i, v := range f.Columns {
			name := r.scan.Columns[i].Name
			frame.Values[byte](v) // expands the rows under NULLs too
			for row := range f.Len {
				columns[name] = append(columns[name], v.Value(row))
			}
		}
		return nil
	})
	return columns, err
}

func same(t types.Type, a, b types.Value) bool {
	return a == b || t.IsFloat() && math.IsNaN(a.Float()) && math.IsNaN(b.Float())
}

func encloses(b protocol.Bounds, t types.Type, v types.Value) bool {
	if v.Null {
		return b.Nulls
	}
	return b.Values && (b.Min.Null || t.IsFloat() && math.IsNaN(v.Float()) ||
		types.Compare(t, b.Min, v) <= 0 && types.Compare(t, v, b.Max) <= 0)
}

// randomRows returns rows as filters and joins ask for them: few or many, in order or not.
func randomRows(random *rand.Rand, n int) []int32 {
	rows := make([]int32, 1+random.IntN(n)>>random.IntN(8))
	for i := range rows {
		rows[i] = random.Int32N(int32(n))
	}
	if random.IntN(3) > 0 {
		slices.Sort(rows)
	}
	return rows
}

// checkLazily loads each column of each frame never, wholly or several times in part, and compares
// all results with want only afterwards. It also holds the values to their row group's bounds.
func checkLazily(t tester, footers *Footers, want map[string][]types.Value, seed uint64) reading {
	t.Helper()
	return new(reading).checkLazily(t, footers, want, seed)
}

func (r *reading) checkLazily(t tester, footers *Footers, want map[string][]types.Value, seed uint64) reading {
	t.Helper()
	random, rows, spare := rand.New(rand.NewPCG(seed, 0)), 0, map[[2]int]*frame.Vector{}
	must(t, r.run(footers, func(f *frame.Frame, bounds []protocol.Bounds, start int) error {
		var checks []func()
		rows += f.Len
		for i, lazy := range f.Columns {
			name := r.scan.Columns[i].Name
			for load := range random.IntN(3) {
				v, picked := lazy, frame.Range(0, f.Len)
				if random.IntN(3) == 0 {
					must(t, v.Load())
				} else {
					if spare[[2]int{i, load}] == nil {
						spare[[2]int{i, load}] = frame.NewVector(frame.NewBundle(nil, frame.MaxRows), lazy.Type)
					}
					v, picked = spare[[2]int{i, load}], randomRows(random, f.Len)
					must(t, v.Gather(lazy, picked))
				}
				checks = append(checks, func() { checkRows(t, name, v, picked, want[name][start:], bounds[i]) })
			}
		}
		for _, check := range checks {
			check()
		}
		return nil
	}))
	for _, c := range r.scan.Columns {
		if len(want[c.Name]) != rows {
			t.Fatalf("column %s has %d rows, want %d", c.Name, rows, len(want[c.Name]))
		}
	}
	return *r
}

func checkRows(t tester, name string, v *frame.Vector, picked []int32, want []types.Value, b protocol.Bounds) {
	for i, row := range picked {
		got := v.Value(i)
		if !same(v.Type, got, want[row]) || !encloses(b, v.Type, got) {
			t.Fatalf("column %s, row %d of a frame: got %+v, want %+v within %+v", name, row, got, want[row], b)
		}
		if !got.Null && v.Type.Physical() == types.PhysView {
			if view := &frame.Values[frame.View](v)[i]; *view != frame.MakeView(view.Bytes()) {
				t.Fatalf("column %s: the view of %q is not canonical", name, got.Text)
			}
		}
	}
}
