package worker_test

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/plan"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/remote"
	"github.com/weirdb/weir/internal/source"
	"github.com/weirdb/weir/internal/sql"
	"github.com/weirdb/weir/internal/stage"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/worker"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// ordersOf plans a query for two slots, and returns the orders of the first. Any file has the columns a and b.
func ordersOf(query string) (orders []protocol.Order) {
	env := &sql.Env{Files: func(context.Context, source.Request) (*catalog.Table, error) {
		return &catalog.Table{Rows: 1e6, Source: protocol.Source{Format: "parquet", Files: []protocol.File{{Path: "t"}}}, Columns: []catalog.Column{
			{Name: "a", Type: types.Int64, Min: types.Null, Max: types.Null}, {Name: "b", Type: types.Text, Min: types.Null, Max: types.Null},
		}}, nil
	}}
	root := must(plan.Physical(must(sql.Bind(context.Background(), must(sql.Parse(must(sql.Check(query)))), env)).(*sql.Query).Tree, plan.Options{}))
	shape := stage.Shapes(stage.Setting{Slots: 2, Remote: true, PoolBytes: 64 << 20, Threads: 1})[0]
	for _, phase := range stage.Cut(root, shape, stage.Facts{}).Phases {
		placement := protocol.Placement{Addresses: []string{"", "other"}, Working: []int{0, 1}, Weights: []float64{1, 1}}
		orders = append(orders, protocol.Order{Number: 1, Phase: phase, Slots: []int{0}, Placement: placement})
	}
	return orders
}

// admit has a worker build an order, which is never started, and returns why it would not.
func admit(t *testing.T, w *worker.Worker, order *protocol.Order) (refusal error) {
	control := must(w.Open(protocol.Attempt{}))
	defer control.Close()
	if err := control.Send(protocol.Command{Order: order}); err != nil {
		t.Fatal(err)
	}
	var status protocol.Status
	for status.State == protocol.Waiting {
		status = must(control.Recv())
	}
	if control.Close(); w.Pool().Reserved() != 0 {
		t.Fatalf("%d bytes are still reserved after %v", w.Pool().Reserved(), status.Err)
	} else if status.Err == nil {
		return nil
	}
	return status.Err
}

func TestAMalformedOrderIsRefused(t *testing.T) {
	w := newWorker(t)
	project := func(o *protocol.Order) *protocol.Node { return o.Phase.Stages[0].Root }
	for name, harm := range map[string]func(*protocol.Order){
		"no phase":           func(o *protocol.Order) { o.Phase = nil },
		"no stages":          func(o *protocol.Order) { o.Phase.Stages = nil },
		"a stage missing":    func(o *protocol.Order) { o.Phase.Stages[0] = nil },
		"a slot not placed":  func(o *protocol.Order) { o.Slots = []int{2} },
		"vast fan-out":       func(o *protocol.Order) { o.Phase.Stages[0].Output.Bits = 40 },
		"an edge to nowhere": func(o *protocol.Order) { o.Phase.Edges = []protocol.Edge{{From: 99}} },
		"an input missing":   func(o *protocol.Order) { project(o).Inputs = nil },
		"a broken type": func(o *protocol.Order) {
			project(o).Types = []types.Type{{Kind: types.KindList, Shape: "\x04\x00\x00\x09"}}
		},
		"a number as a string": func(o *protocol.Order) {
			project(o).Op = &protocol.Project{Exprs: []*expr.Expr{expr.Col(0, types.Text)}}
		},
	} {
		order := ordersOf("SELECT a::text FROM 't.parquet'")[0]
		if err := admit(t, w, &order); err != nil {
			t.Fatal(err)
		}
		harm(&order)
		if err := admit(t, w, &order); err == nil || !strings.Contains(err.Error(), "malformed") {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if _, err := w.Serve(t.Context(), protocol.Pull{Parts: []int{-1}}, func(remote.Parcel) error { return nil }); err == nil || !strings.Contains(err.Error(), "malformed") {
		t.Errorf("a pull of partition -1 gave %v", err)
	}
}

// partsOf appends all that can be changed in a value.
func partsOf(parts []reflect.Value, v reflect.Value) []reflect.Value {
	if v.CanSet() && v.Kind() != reflect.Struct {
		parts = append(parts, v)
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		if !v.IsNil() {
			parts = partsOf(parts, v.Elem())
		}
	case reflect.Struct:
		for i := range v.NumField() {
			parts = partsOf(parts, v.Field(i))
		}
	case reflect.Slice:
		for i := range v.Len() {
			parts = partsOf(parts, v.Index(i))
		}
	}
	return parts
}

func change(part reflect.Value, to int8) {
	number := int64(to)
	if to > 64 {
		number = 1 << (to - 65)
	}
	switch {
	case part.CanInt():
		part.SetInt(number)
	case part.CanUint():
		part.SetUint(uint64(number))
	case part.CanFloat():
		part.SetFloat(float64(number))
	case part.Kind() == reflect.Bool:
		part.SetBool(!part.Bool())
	case part.Kind() == reflect.Slice && to > 0:
		part.Set(reflect.AppendSlice(part, part.Slice(0, min(1, part.Len()))))
	case (part.Kind() == reflect.Slice || part.Kind() == reflect.String) && part.Len() > 0:
		part.Set(part.Slice(0, part.Len()-1))
	default:
		part.SetZero()
	}
}

// FuzzOrder changes a sound order: its bytes from an offset, and then its parts, by three bytes of edits for each.
// A worker must build it or refuse it, live, and hold nothing afterwards.
func FuzzOrder(f *testing.F) {
	var sound [][]byte
	for _, query := range []string{
		"SELECT t.b, sum(u.a), string_agg(u.b, ',') FROM 't.parquet' t JOIN 'u.parquet' u ON t.a = u.a AND t.b < u.b WHERE u.b LIKE 'x%' GROUP BY 1",
		"SELECT a, rank() OVER w, sum(a) OVER w, lag(b) OVER w FROM 't.parquet' WINDOW w AS (PARTITION BY b ORDER BY a RANGE 2 PRECEDING) ORDER BY 2 LIMIT 5",
		"SELECT n, unnest(ARRAY[n, 2]), count(*) FROM generate_series(1, 9) s(n) GROUP BY ROLLUP (n) INTERSECT ALL VALUES (1, 2, 3)",
		"WITH RECURSIVE r(n) AS (SELECT 1 UNION SELECT n + 1 FROM r WHERE n < 9) SELECT DISTINCT ON (n % 2) n FROM r ORDER BY n % 2, n",
	} {
		for _, order := range ordersOf(query) {
			f.Add(uint8(len(sound)), uint16(0), []byte{}, []byte{})
			f.Add(uint8(len(sound)), uint16(0), []byte{}, []byte{40, 0, 3})
			sound = append(sound, must(protocol.Marshal(order)))
		}
	}
	w := newWorker(f)
	f.Fuzz(func(t *testing.T, which uint8, fromEnd uint16, patch, edits []byte) {
		data := slices.Clone(sound[int(which)%len(sound)])
		copy(data[len(data)-1-int(fromEnd)%len(data):], patch)
		var order protocol.Order
		if protocol.Unmarshal(data, &order) != nil {
			return
		}
		parts := partsOf(nil, reflect.ValueOf(&order))
		for edit := range slices.Chunk(edits[:min(len(edits)/3, 4)*3], 3) {
			change(parts[(int(edit[0])|int(edit[1])<<8)%len(parts)], int8(edit[2]))
		}
		if err := admit(t, w, &order); err != nil && len(patch)+len(edits) == 0 {
			t.Fatal(err)
		}
	})
}
