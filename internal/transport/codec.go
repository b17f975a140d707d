package transport

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"sync"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
)

// The fields of Flight's FlightData that carry a message.
const (
	appMetadataField protowire.Number = 3
	dataBodyField    protowire.Number = 1000
	// framingBytes is room for the two fields' tags and lengths.
	framingBytes = 3 + 2*binary.MaxVarintLen32
)

type message struct {
	header, body []byte
	// storage backs a received message, and goes back to buffers.
	storage *[]byte
}

func (m *message) wireBytes() int { return framingBytes + len(m.header) + len(m.body) }

func (m *message) release() {
	if m.storage != nil {
		buffers.Put(m.storage)
	}
	*m = message{}
}

// codec writes and reads a message as a FlightData. The generated code would allocate every body
// that it receives, and send a 64 KiB one from a cleared buffer of 1 MiB.
type codec struct{}

func (codec) Name() string { return "proto" }

func (codec) Marshal(value any) (mem.BufferSlice, error) {
	m, ok := value.(*message)
	if !ok {
		return nil, fmt.Errorf("cannot send a %T", value)
	}
	var storage *[]byte
	var wire []byte
	if size := m.wireBytes(); mem.IsBelowBufferPoolingThreshold(size) {
		wire = make([]byte, 0, size)
	} else {
		storage = buffers.Get(size)
		wire = (*storage)[:0]
	}
	wire = protowire.AppendBytes(protowire.AppendTag(wire, appMetadataField, protowire.BytesType), m.header)
	wire = protowire.AppendBytes(protowire.AppendTag(wire, dataBodyField, protowire.BytesType), m.body)
	if storage == nil {
		return mem.BufferSlice{mem.SliceBuffer(wire)}, nil
	}
	*storage = wire
	return mem.BufferSlice{mem.NewBuffer(storage, &buffers)}, nil
}

func (codec) Unmarshal(data mem.BufferSlice, value any) error {
	m, ok := value.(*message)
	if !ok {
		return fmt.Errorf("cannot receive a %T", value)
	}
	m.storage = buffers.Get(data.Len())
	wire := *m.storage
	data.CopyTo(wire)
	for len(wire) > 0 {
		field, kind, size := protowire.ConsumeField(wire)
		if size < 0 {
			return fmt.Errorf("not a FlightData: %w", protowire.ParseError(size))
		}
		if kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(wire)
			content, _ := protowire.ConsumeBytes(wire[tagSize:])
			switch field {
			case appMetadataField:
				m.header = content
			case dataBodyField:
				m.body = content
			}
		}
		wire = wire[size:]
	}
	return nil
}

// bufferPool is a mem.BufferPool that does not clear its buffers. Class c holds 1<<c bytes and some
// slack, so that a body of a power of two shares a buffer with its header.
type bufferPool [bits.UintSize]sync.Pool

const bufferSlack = 128

var buffers bufferPool

func sizeClass(length int) int { return bits.Len(uint(max(length-bufferSlack, bufferSlack) - 1)) }

func (p *bufferPool) Get(length int) *[]byte {
	class := sizeClass(length)
	if buffer, ok := p[class].Get().(*[]byte); ok {
		*buffer = (*buffer)[:length]
		return buffer
	}
	buffer := make([]byte, length, 1<<class+bufferSlack)
	return &buffer
}

func (p *bufferPool) Put(buffer *[]byte) {
	if class := sizeClass(cap(*buffer)); cap(*buffer) == 1<<class+bufferSlack {
		p[class].Put(buffer)
	}
}
