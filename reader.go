package weir

import (
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirdb/weir/coordinator"
)

// reader is a result as an array.RecordReader. Its last Release ends the statement.
type reader struct {
	result     *coordinator.Result
	references atomic.Int64
	batch      arrow.RecordBatch
	err        error
}

func newReader(result *coordinator.Result) *reader {
	r := &reader{result: result}
	r.Retain()
	return r
}

func (r *reader) Retain() { r.references.Add(1) }

func (r *reader) Release() {
	if r.references.Add(-1) == 0 {
		r.result.Close()
	}
}

func (r *reader) Next() bool {
	r.batch, r.err = r.result.NextBatch()
	return r.batch != nil
}

func (r *reader) Schema() *arrow.Schema          { return r.result.Schema() }
func (r *reader) RecordBatch() arrow.RecordBatch { return r.batch }
func (r *reader) Record() arrow.RecordBatch      { return r.batch }
func (r *reader) Err() error                     { return export(r.err) }
