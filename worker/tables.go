package worker

import (
	"context"
	"sync"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

// A table is rows that a program has registered. Its registration and each query that reads it hold it.
type table struct {
	store   *exchange.Store
	holders int
}

// StoreTable copies rows into storage that can spill, on the caller's goroutine, and returns their id and number.
func (w *Worker) StoreTable(ctx context.Context, columns []types.Type, source func(*frame.Bundle) work.Processor[*frame.Frame]) (id, rows int64, err error) {
	store := w.resources.Space.NewStore(row.NewLayout(columns, false), 1, exchange.Account{Name: "registered table"})
	defer func() {
		if id == 0 { // also if source panics
			store.Close()
		}
	}()
	if err := w.fill(ctx, store, source); err != nil {
		return 0, 0, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lastTable++
	w.tables[w.lastTable] = &table{store: store, holders: 1}
	return w.lastTable, store.Size(0).Rows, nil
}

func (w *Worker) fill(ctx context.Context, store *exchange.Store, source func(*frame.Bundle) work.Processor[*frame.Frame]) error {
	// The bundle borrows instead of being admitted: source may be reading another query's result,
	// and a holder of a grant must not wait for a second one.
	r := w.Pool().Reserve(memory.Spec{Name: "table registration", Budget: memory.Bundles})
	defer r.Close()
	bundle := frame.NewBundle(r, frame.RowsFor(store.Layout.Types))
	writer := exchange.NewWriter(bundle, r)
	writer.Start(store.Layout, row.Partitioning{}, store.Add)
	frames := work.Iterate(ctx, source(bundle))
	defer frames.Close()
	if err := bundle.Err(); err != nil {
		return err
	}
	for f, ok := frames.Next(); ok; f, ok = frames.Next() {
		if err := writer.Append(f, nil); err != nil {
			return err
		}
	}
	if err := frames.Err(); err != nil {
		return err
	}
	return writer.Flush()
}

func (w *Worker) table(id int64) *exchange.Store {
	w.mu.Lock()
	defer w.mu.Unlock()
	if t := w.tables[id]; t != nil {
		return t.store
	}
	return nil
}

// HoldTables keeps tables, even if they are dropped, until release is called.
func (w *Worker) HoldTables(ids []int64) (release func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var held []int64
	for _, id := range ids {
		if t := w.tables[id]; t != nil {
			t.holders++
			held = append(held, id)
		}
	}
	return sync.OnceFunc(func() {
		for _, id := range held {
			w.DropTable(id)
		}
	})
}

// DropTable gives up a table's registration. Its rows go once no query reads them.
func (w *Worker) DropTable(id int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if t := w.tables[id]; t != nil {
		if t.holders--; t.holders == 0 {
			t.store.Close()
			delete(w.tables, id)
		}
	}
}
