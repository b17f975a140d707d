package scan

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	parquetgo "github.com/parquet-go/parquet-go"
	"pgregory.net/rapid"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/cache"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/keyset"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/source"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/storage/faultfs"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

const fileRows, groupRows, allRows = 15_000, 5000, 2 * fileRows

// A record's ID is its position in the table.
type record struct {
	ID    int64   `parquet:"id"`
	Digit int32   `parquet:"digit,dict"`
	Maybe *int64  `parquet:"maybe"`
	Ratio float64 `parquet:"ratio"`
	Name  string  `parquet:"name"`
	Late  bool    `parquet:"late"`
}

var (
	id, digit, maybe  = expr.Col(0, types.Int64), expr.Col(1, types.Int32), expr.Col(2, types.Int64)
	ratio, name, late = expr.Col(3, types.Float64), expr.Col(4, types.Text), expr.Col(5, types.Bool)
)

func recordAt(i int64) record {
	r := record{ID: i, Digit: int32(i * i % 97 % 10), Ratio: float64(i) / 8, Name: fmt.Sprintf("%05d is this row's name", i), Late: i > 12_000}
	if group := i / groupRows; group > 1 || group == 1 && i%3 == 0 {
		r.Maybe = &i
	}
	if i%7001 == 5 {
		r.Ratio = math.NaN()
	}
	return r
}

type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func call(function string, args ...*expr.Expr) *expr.Expr { return must(expr.Call(function, args...)) }
func bigint(n int64) *expr.Expr                           { return expr.Const(types.IntValue(n), types.Int64) }

// watchedFS counts the bytes read in pieces larger than a page header.
type watchedFS struct {
	*faultfs.FS
	pageBytes atomic.Int64
}

type watchedFile struct {
	storage.Reader
	fs *watchedFS
}

func (w *watchedFS) Open(ctx context.Context, file protocol.File) (storage.Reader, error) {
	r, err := w.FS.Open(ctx, file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Path, err) // as a real file system does
	}
	return watchedFile{r, w}, nil
}

func (w watchedFile) ReadAt(into []byte, offset int64) (int, error) {
	if len(into) > 512 {
		w.fs.pageBytes.Add(int64(len(into)))
	}
	return w.Reader.ReadAt(into, offset)
}

// A table is two files of records with an empty one between them.
type table struct {
	fs      *watchedFS
	pool    *memory.Pool
	formats *source.Formats
	whole   protocol.Scan
}

func emptyTable(t testing.TB) *table {
	tb := &table{fs: &watchedFS{FS: faultfs.New(storage.Local{})}, pool: must(memory.NewPool(128 << 20))}
	footers := cache.New(tb.pool)
	tb.formats = source.New(tb.fs, tb.pool, footers)
	t.Cleanup(func() {
		footers.Close()
		if err := tb.pool.Close(); err != nil || tb.fs.OpenFiles() > 0 {
			t.Errorf("%d files are open, and the pool says %v", tb.fs.OpenFiles(), err)
		}
	})
	return tb
}

func newTable(t *testing.T) *table {
	dir := t.TempDir()
	for file, span := range [][2]int64{{0, fileRows}, {}, {fileRows, allRows}} {
		var records []record
		for i := span[0]; i < span[1]; i++ {
			records = append(records, recordAt(i))
		}
		var data bytes.Buffer
		err := parquetgo.Write(&data, records, parquetgo.MaxRowsPerRowGroup(groupRows), parquetgo.PageBufferSize(24<<10))
		if err := errors.Join(err, os.WriteFile(filepath.Join(dir, fmt.Sprint(file, ".parquet")), data.Bytes(), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	tb := emptyTable(t)
	described := must(tb.formats.Describe(t.Context(), source.Request{Patterns: []string{filepath.Join(dir, "*.parquet")}}))
	tb.whole.Source = described.Source
	for _, c := range described.Columns {
		tb.whole.Columns = append(tb.whole.Columns, types.Column{Name: c.Name, Type: c.Type})
	}
	if err := tb.formats.Survey(t.Context(), &tb.whole); err != nil {
		t.Fatal(err)
	}
	return tb
}

func (tb *table) where(filters ...*expr.Expr) *protocol.Scan {
	op := tb.whole
	op.Filters = filters
	return &op
}

// run gives each frame of a scan on so many threads to visit, and returns how many morsels were started.
func (tb *table) run(op *protocol.Scan, sets map[int]*keyset.Set, threads int, visit func(*frame.Frame) error) (int, error) {
	ctx := context.Background()
	grant := must(tb.pool.Admit(ctx, memory.Need{Bundles: int64(threads) * op.BufferBytes}))
	defer grant.Close()
	op.Splits = tb.whole.Splits
	shared := New(op, protocol.Alone().Splits(op.Splits, protocol.HomeSlot), tb.formats, sets)
	var (
		group   sync.WaitGroup
		morsels atomic.Int64
	)
	failures := make([]error, threads)
	for thread := range threads {
		last := int64(-1)
		env := driver.Env{Bundle: frame.NewBundle(nil, frame.MaxRows), Grant: grant, Stats: &driver.Stats{}, StartMorsel: func(number int64) {
			if morsels.Add(1); number <= last {
				failures[thread] = fmt.Errorf("morsel %d follows %d", number, last)
			}
			last = number
		}}
		frames := work.Iterate(ctx, must(shared.Stream(env)))
		group.Go(func() {
			defer frames.Close()
			for f, ok := frames.Next(); ok && failures[thread] == nil; f, ok = frames.Next() {
				failures[thread] = visit(f)
			}
			failures[thread] = errors.Join(failures[thread], frames.Err())
		})
	}
	group.Wait()
	return int(morsels.Load()), errors.Join(failures...)
}

// ids returns the sorted ids that a scan gives, having checked that each has its own name.
func (tb *table) ids(t tester, op *protocol.Scan, sets map[int]*keyset.Set) (ids []int64, morsels int) {
	t.Helper()
	var mu sync.Mutex
	morsels, err := tb.run(op, sets, 3, func(f *frame.Frame) error {
		mu.Lock()
		defer mu.Unlock()
		if err := f.Load(); err != nil {
			return err
		}
		for i, n := range frame.Values[int64](f.Columns[0]) {
			if got := f.Columns[4].Value(i).Text; got != recordAt(n).Name {
				return fmt.Errorf("row %d has the name %q", n, got)
			}
			ids = append(ids, n)
		}
		return nil
	})
	if err != nil {
		t.Fatalf("%v", err)
	}
	slices.Sort(ids)
	return ids, morsels
}

func randomCondition(random *rand.Rand, depth int) *expr.Expr {
	n := random.Int64N(allRows/groupRows+1)*groupRows + random.Int64N(3) - 1 // near the edge of a group
	compare := []string{"<", "<=", "=", "<>", ">=", ">"}[random.IntN(6)]
	switch kind := random.IntN(10 + 4*min(depth, 1)); kind {
	case 0, 1:
		return call(compare, []*expr.Expr{id, maybe}[kind], bigint(n))
	case 2:
		return call(compare, digit, bigint(n%11))
	case 3:
		return call(compare, ratio, expr.Const(types.FloatValue([]float64{float64(n) / 8, math.NaN()}[random.IntN(4)/3]), types.Float64))
	case 4:
		return call(compare, name, expr.Const(types.TextValue(recordAt(n).Name), types.Text))
	case 5:
		return call(expr.Like, name, expr.Const(types.TextValue(recordAt(n).Name[:random.IntN(6)]+"%"), types.Text))
	case 6:
		return call(expr.IsNull, maybe)
	case 7:
		return call(expr.In, maybe, bigint(n), bigint(n/2), expr.Const(types.Null, types.Int64))
	case 8:
		return call(compare, id, expr.Const(types.FloatValue(float64(n)+0.5), types.Float64))
	case 9:
		return late
	case 10, 11:
		return call(expr.Not, randomCondition(random, depth-1))
	default:
		return call([]string{expr.And, expr.Or}[kind%2], randomCondition(random, depth-1), randomCondition(random, depth-1))
	}
}

func TestFilteringInTheScanEqualsFilteringAfterIt(t *testing.T) {
	tb := newTable(t)
	rapid.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		filters := []*expr.Expr{randomCondition(random, 2)}
		for random.IntN(2) == 0 {
			filters = append(filters, randomCondition(random, 2))
		}
		all := call(expr.And, append(slices.Clone(filters), expr.Const(types.BoolValue(true), types.Bool))...)
		predicate := must(expr.CompilePredicate(frame.NewBundle(nil, frame.MaxRows), all))
		var want []int64
		must(tb.run(tb.where(), nil, 1, func(f *frame.Frame) error {
			for _, row := range must(predicate.Select(f)) {
				want = append(want, frame.Values[int64](must(f.Columns[0], f.Columns[0].Load()))[row])
			}
			return nil
		}))
		if got, _ := tb.ids(t, tb.where(filters...), nil); !slices.Equal(got, want) {
			t.Fatalf("%s keeps %d rows, want %d", expr.Format(all, func(c int) string { return tb.whole.Columns[c].Name }), len(got), len(want))
		}
	})
}

func TestStatisticsRuleOutRowGroups(t *testing.T) {
	tb := newTable(t)
	half := expr.Const(types.FloatValue(4999.5), types.Float64)
	for i, c := range []struct {
		filter       *expr.Expr
		groups, rows int
	}{
		{call("<", id, bigint(groupRows)), 1, groupRows},
		{call("<", id, half), 1, groupRows},
		{call(expr.In, id, bigint(3), bigint(allRows-1)), 2, 2},
		{call(expr.IsNull, maybe), 2, 8333},
		{call(expr.Like, name, expr.Const(types.TextValue("2000%"), types.Text)), 1, 10},
		{call(expr.Not, late), 3, 12_001},
		{call(">", ratio, expr.Const(types.FloatValue(1e9), types.Float64)), 6, 5}, // the NaNs
	} {
		if ids, groups := tb.ids(t, tb.where(c.filter), nil); groups != c.groups || len(ids) != c.rows {
			t.Errorf("filter %d gave %d rows of %d groups, want %d of %d", i, len(ids), groups, c.rows, c.groups)
		}
	}
}

func TestALazyColumnThatNobodyReadsIsNeverDecoded(t *testing.T) {
	tb := newTable(t)
	pageBytes := func(op *protocol.Scan, read ...int) (rows int, size int64) {
		tb.fs.pageBytes.Store(0)
		must(tb.run(op, nil, 1, func(f *frame.Frame) (err error) {
			for _, column := range read {
				err = errors.Join(err, f.Columns[column].Load())
			}
			rows += f.Len
			return err
		}))
		return rows, tb.fs.pageBytes.Load()
	}
	for _, op := range []*protocol.Scan{tb.where(), {Source: tb.whole.Source}} {
		if rows, size := pageBytes(op); rows != allRows || size != 0 {
			t.Errorf("counting %d rows read %d bytes of pages", rows, size)
		}
	}
	_, ids := pageBytes(tb.where(), 0)
	_, names := pageBytes(tb.where(), 4)
	rare := tb.where(call("=", call("%", id, bigint(allRows)), bigint(7)))
	if rows, size := pageBytes(rare); rows != 1 || size != ids {
		t.Errorf("filtering %d bytes of ids read %d bytes, and kept %d rows", ids, size, rows)
	}
	if _, size := pageBytes(rare, 4); size == ids || size-ids > names/10 {
		t.Errorf("one name took %d of the %d bytes of names", size-ids, names)
	}
}

func TestAFilterThatCanFailStaysBehindItsGuard(t *testing.T) {
	tb := newTable(t)
	ids, _ := tb.ids(t, tb.where(call("<>", digit, bigint(0)), call("=", call("/", bigint(9), digit), bigint(9)), late), nil)
	if len(ids) == 0 || slices.ContainsFunc(ids, func(n int64) bool { return recordAt(n).Digit != 1 }) {
		t.Errorf("got %d rows, not all of them with the digit 1", len(ids))
	}
}

func TestKeyFiltersDropRowsAndGroups(t *testing.T) {
	tb := newTable(t)
	reservation := tb.pool.Reserve(memory.Spec{Name: "keys"})
	defer reservation.Close()
	op := tb.where()
	op.KeyFilters = []protocol.KeyFilter{{ID: 1, Column: 0}, {ID: 2, Column: 2}}
	for wantGroups, keys := range [][]int64{nil, {77}, {4999, 5000, 6001}} {
		var set keyset.Set
		v := frame.NewVector(frame.NewBundle(nil, 64), types.Int64)
		copy(frame.Write[int64](v, len(keys)), keys)
		if set.Prepare(types.Int64, int64(len(keys)), keyset.RangeOf(keys, nil), reservation, 1<<20) {
			set.Add(v, make([]uint64, len(keys)))
		}
		if ids, groups := tb.ids(t, op, map[int]*keyset.Set{1: &set}); !slices.Equal(ids, keys) || groups != wantGroups {
			t.Errorf("the keys %v kept %d rows of %d groups", keys, len(ids), groups)
		}
	}
}

func TestEveryFailedReadIsReported(t *testing.T) {
	tb := newTable(t)
	op, fault := tb.where(call("<", id, bigint(2000))), errors.New("the disk is on fire")
	for n := 1; ; n++ {
		tb.fs.FailAt(n, fault)
		_, err := tb.run(op, nil, 1, (*frame.Frame).Load)
		if !tb.fs.Failed() && err == nil {
			return
		}
		if !errors.Is(err, fault) || !strings.Contains(err.Error(), ".parquet") {
			t.Fatalf("failing call %d gave %v", n, err)
		}
	}
}
