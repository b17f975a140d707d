package arrow

import (
	"encoding/binary"

	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/sqlerr"
)

// A table is one object of Arrow's metadata. arrow-go keeps its generated accessors to itself, and sizes
// allocations by what it finds there. Reading outside the metadata panics, which guard turns into an error.
type table struct{ flat flatbuffers.Table }

// The slots of the tables, as numbered in Message.fbs, File.fbs and Schema.fbs.
const (
	messageVersion, messageKind, messageHeader, messageBodyLength              = 0, 1, 2, 3
	batchLength, batchNodes, batchBuffers, batchCompression, batchDataBuffers  = 0, 1, 2, 3, 4
	dictionaryID, dictionaryData, dictionaryIsDelta                            = 0, 1, 2
	footerSchema, footerDictionaries, footerBatches                            = 1, 2, 3
	schemaEndianness, schemaFields                                             = 0, 1
	fieldName, fieldKind, fieldType, fieldEncoding, fieldChildren, fieldLabels = 0, 2, 3, 4, 5, 6
	encodingID, encodingIndexType                                              = 0, 1
)

func rootTable(metadata []byte) table {
	return table{flatbuffers.Table{Bytes: metadata[:len(metadata):len(metadata)], Pos: flatbuffers.GetUOffsetT(metadata)}}
}

func slotOffset(slot int) flatbuffers.VOffsetT { return flatbuffers.VOffsetT(4 + 2*slot) }

func (t table) offset(slot int) flatbuffers.UOffsetT {
	return flatbuffers.UOffsetT(t.flat.Offset(slotOffset(slot)))
}

func (t table) has(slot int) bool    { return t.offset(slot) != 0 }
func (t table) byte(slot int) byte   { return t.flat.GetByteSlot(slotOffset(slot), 0) }
func (t table) int64(slot int) int64 { return t.flat.GetInt64Slot(slotOffset(slot), 0) }

func (t table) int16(slot int, absent int16) int16 {
	return t.flat.GetInt16Slot(slotOffset(slot), absent)
}

func (t table) int32(slot int, absent int32) int32 {
	return t.flat.GetInt32Slot(slotOffset(slot), absent)
}

func (t table) at(position flatbuffers.UOffsetT) table {
	return table{flatbuffers.Table{Bytes: t.flat.Bytes, Pos: t.flat.Indirect(position)}}
}

func (t table) child(slot int) table {
	if !t.has(slot) {
		panic("a part is missing")
	}
	return t.at(t.flat.Pos + t.offset(slot))
}

// vector returns the bytes of a string, or of a vector whose elements have the given width.
func (t table) vector(slot, width int) []byte {
	if !t.has(slot) {
		return nil
	}
	return t.flat.Bytes[t.flat.Vector(t.offset(slot)):][:t.flat.VectorLen(t.offset(slot))*width]
}

// count returns the length of a vector of tables.
func (t table) count(slot int) int { return len(t.vector(slot, 4)) / 4 }

func (t table) element(slot, i int) table {
	return t.at(t.flat.Vector(t.offset(slot)) + flatbuffers.UOffsetT(4*i))
}

// word returns the i-th 64-bit integer.
func word(data []byte, i int) int64 { return int64(binary.LittleEndian.Uint64(data[8*i:])) }

func corrupt(cause string, args ...any) error {
	return sqlerr.New(sqlerr.Corrupt, "corrupt Arrow file: "+cause, args...).WithHint("fetch or write the file again")
}

// guard runs f, which reads the file at path. It turns a panic into an error, and puts the path before any error.
func guard(path string, f func() error) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *sqlerr.Error:
			err = cause
		default:
			err = corrupt("its metadata does not hold together (%v)", cause)
		}
		err = format.Within(path, err)
	}()
	return f()
}
