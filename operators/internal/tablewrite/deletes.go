package tablewrite

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/format/parquet/writer"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/memory"
)

// Row ids gather in a buffer that doubles from leastIDBytes, which are guaranteed, while the pool lends.
const (
	leastIDBytes = 8 * memory.PageSize
	mostIDBytes  = 64 << 20
)

// deletes turns row ids into position-delete files, each in the order that Iceberg asks for: by path, then position.
type deletes struct {
	file    *file
	paths   []string
	memory  *memory.Reservation
	revoked atomic.Bool
	// ids has the first half of its pages; sorting needs the other.
	ids, spare []uint64
	out        *frame.Frame
	rows       int
}

func newDeletes(env driver.Env, p *place, paths []string) (d *deletes, err error) {
	d = &deletes{paths: paths, rows: env.Bundle.Rows(), out: frame.New(env.Bundle, []types.Type{types.Text, types.Int64})}
	d.memory = env.Reserve(memory.Spec{Name: "position deletes", Budget: memory.Sort, Minimum: leastIDBytes, Revoke: func() { d.revoked.Store(true) }})
	shape, options := new(protocol.Scan).DeleteScan(), writer.Options{WholeBounds: true}
	for _, origin := range shape.Origins {
		options.Fields = append(options.Fields, origin.Field)
	}
	d.file, err = newFile(env, p, shape.Columns, options)
	return d, err
}

func (d *deletes) add(ctx context.Context, v *frame.Vector) error {
	if err := v.Load(); err != nil {
		return err
	}
	if len(d.ids)+v.Len() > cap(d.ids) || d.revoked.Load() {
		if err := d.makeRoom(ctx); err != nil {
			return err
		}
	}
	ids, n := d.ids[:cap(d.ids)], len(d.ids)
	for i, id := range frame.Values[uint64](v) {
		ids[n] = id
		n += kernel.Bit(v.Valid.Has(i))
	}
	d.ids = ids[:n]
	return nil
}

func (d *deletes) makeRoom(ctx context.Context) error {
	if size := 2 * 16 * cap(d.ids); size > 0 && size <= mostIDBytes && !d.revoked.Swap(false) {
		if err := d.resize(size); !errors.Is(err, memory.ErrShort) {
			return err
		}
	}
	if err := d.flush(ctx); err != nil {
		return err
	}
	return d.resize(leastIDBytes)
}

func (d *deletes) resize(bytes int) error {
	page, err := d.memory.Alloc(bytes)
	if err != nil {
		return err
	}
	words := kernel.As[uint64](page)
	half := len(words) / 2
	ids := append(words[:0:half], d.ids...)
	d.memory.Free(kernel.Bytes(d.ids[:cap(d.ids)]))
	d.ids, d.spare = ids, words[half:]
	return nil
}

// flush writes the ids as one file, and frees them.
func (d *deletes) flush(ctx context.Context) error {
	defer func() {
		d.memory.Free(kernel.Bytes(d.ids[:cap(d.ids)]))
		d.ids = nil
		d.revoked.Store(false)
	}()
	var runs [][]uint64
	for rest := sorted(d.ids, d.spare[:len(d.ids)]); len(rest) > 0; {
		end, _ := slices.BinarySearch(rest, uint64(fileOf(rest)+1)<<protocol.PositionBits)
		runs, rest = append(runs, rest[:end]), rest[end:]
	}
	slices.SortFunc(runs, func(a, b []uint64) int { return strings.Compare(d.paths[fileOf(a)], d.paths[fileOf(b)]) })
	described := protocol.WrittenFile{Deletes: true}
	for _, run := range runs {
		described.Names = append(described.Names, fileOf(run))
		if err := d.write(ctx, d.paths[fileOf(run)], run); err != nil {
			return err
		}
	}
	return d.file.finish(ctx, described)
}

func fileOf(run []uint64) int32 { return int32(run[0] >> protocol.PositionBits) }

func (d *deletes) write(ctx context.Context, path string, run []uint64) error {
	for ids := range slices.Chunk(run, d.rows) {
		d.out.Len = len(ids)
		d.out.Columns[0].SetConstant(types.TextValue(path), len(ids))
		positions := frame.Write[uint64](d.out.Columns[1], len(ids))
		for i, id := range ids {
			positions[i] = id & (1<<protocol.PositionBits - 1)
		}
		if err := d.file.write(ctx, d.out); err != nil {
			return err
		}
	}
	return nil
}

func (d *deletes) close() {
	d.file.close()
	d.memory.Close()
}

// sorted returns ids in order, in their own place or in spare. It is a radix sort that skips the digits in which all agree.
func sorted(ids, spare []uint64) []uint64 {
	const digitBits, few = 11, 1024
	if len(ids) < few {
		slices.Sort(ids)
	}
	if slices.IsSorted(ids) {
		return ids
	}
	var varying uint64
	for _, id := range ids {
		varying |= id ^ ids[0]
	}
	for shift := 0; varying>>shift != 0; shift += digitBits {
		for varying>>shift&1 == 0 {
			shift++
		}
		var starts [1 << digitBits]int
		for _, id := range ids {
			starts[id>>shift%(1<<digitBits)]++
		}
		total := 0
		for digit, count := range starts {
			starts[digit], total = total, total+count
		}
		for _, id := range ids {
			at := &starts[id>>shift%(1<<digitBits)]
			spare[*at] = id
			*at++
		}
		ids, spare = spare, ids
	}
	return ids
}
