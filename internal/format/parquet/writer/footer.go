package writer

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/weirdb/weir/internal/bytesize"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/memory"
)

const (
	// These bounds allow billions of rows of a table with dozens of columns.
	maxFooterBytes = 256 << 20
	maxRowGroups   = math.MaxInt16

	// maxChunkMetadata is what a chunk with a name of ordinary length can add to the footer.
	maxChunkMetadata = 128 + 2*maxBoundBytes
)

// A footer keeps the descriptions of finished row groups on pool pages, serialised as they will be in the file.
type footer struct {
	memory       *memory.Reservation
	pages        [][]byte
	size, groups int
	rows         int64
}

func (f *footer) add(group *rowGroup) error {
	if f.groups == maxRowGroups || f.size > maxFooterBytes {
		return sqlerr.New(sqlerr.LimitExceeded, "a Parquet file can have at most %d row groups and a footer of %s", maxRowGroups,
			bytesize.Format(maxFooterBytes)).WithHint("write several files, or raise ROW_GROUP_SIZE or --memory so that row groups are larger")
	}
	group.Ordinal = int16(f.groups)
	f.groups, f.rows = f.groups+1, f.rows+group.NumRows
	return thrift.NewEncoder(new(thrift.CompactProtocol).NewWriter(f)).Encode(group)
}

func (f *footer) reset() {
	for _, page := range f.pages {
		f.memory.Free(page)
	}
	*f = footer{memory: f.memory}
}

// Write appends to the serialised row groups.
func (f *footer) Write(data []byte) (int, error) {
	for done := 0; done < len(data); {
		used := f.size % memory.PageSize
		if used == 0 {
			page, err := f.memory.Alloc(memory.PageSize)
			if err != nil {
				return done, err
			}
			f.pages = append(f.pages, page)
		}
		n := copy(f.pages[len(f.pages)-1][used:], data[done:])
		done, f.size = done+n, f.size+n
	}
	return len(data), nil
}

// writeTo ends the file. It spells out format.FileMetaData field by field, to put the row groups in as they are.
func (f *footer) writeTo(write func([]byte) error, s *schema) error {
	orders := make([]format.ColumnOrder, len(s.leaves))
	for i := range orders {
		orders[i].Value = &format.TypeDefinedOrder{}
	}
	var frame bytes.Buffer
	w := new(thrift.CompactProtocol).NewWriter(&frame)
	var lastID int16
	field := func(id int16, t thrift.Type) error {
		delta := id - lastID
		lastID = id
		return w.WriteField(thrift.Field{ID: delta, Type: t, Delta: true})
	}
	encode := thrift.NewEncoder(w).Encode
	err := errors.Join(
		field(1, thrift.I32), w.WriteInt32(1),
		field(2, thrift.LIST), encode(s.elements),
		field(3, thrift.I64), w.WriteInt64(f.rows),
		field(4, thrift.LIST), w.WriteList(thrift.List{Size: int32(f.groups), Type: thrift.STRUCT}))
	groupsAt := frame.Len()
	err = errors.Join(err,
		field(6, thrift.BINARY), w.WriteString(createdBy()),
		field(7, thrift.LIST), encode(orders),
		w.WriteField(thrift.Field{Type: thrift.STOP}))
	if err != nil {
		return err
	}
	parts := [][]byte{frame.Bytes()[:groupsAt]}
	for i, page := range f.pages {
		parts = append(parts, page[:min(len(page), f.size-i*memory.PageSize)])
	}
	parts = append(parts, frame.Bytes()[groupsAt:], binary.LittleEndian.AppendUint32(nil, uint32(frame.Len()+f.size)), []byte(magic))
	for _, part := range parts {
		if err := write(part); err != nil {
			return err
		}
	}
	return nil
}
