package spill

import (
	"encoding/binary"
	"sync"

	"github.com/zeebo/xxh3"
)

const (
	// SectorBytes is the data in one sector of a Run. The rest of it is a checksum of that data and its place.
	SectorBytes = alignment - 8
	// stepSectors is the most that one call to the disk moves.
	stepSectors = 16
)

var steps = sync.Pool{New: func() any { return new([stepSectors * alignment]byte) }}

// A Run is a spill file that can be read from any offset. It keeps its checksums on disk, at the cost of a copy each way.
// Its offsets count data alone.
type Run struct {
	file File

	// mu guards what Write has taken: so many bytes on disk, and a tail that does not fill a sector.
	mu      sync.Mutex
	flushed int64
	tail    []byte
}

// NewRun returns a run that is made on disk when it first needs to be.
func (d *Dir) NewRun() *Run { return &Run{file: File{dir: d}} }

// sectorsFor returns how many sectors n bytes take.
func sectorsFor(n int64) int64 { return (n + SectorBytes - 1) / SectorBytes }

func sectorSum(sector []byte, offset int64) uint64 {
	return xxh3.Hash(sector[:SectorBytes]) ^ uint64(offset)
}

// Append writes data at the start of a sector, and returns where. It is not for use beside Write.
func (r *Run) Append(data []byte) (offset int64, err error) {
	size := sectorsFor(int64(len(data))) * alignment
	start, err := r.file.extend(size, nil)
	if err != nil {
		return 0, err
	}
	buffer := steps.Get().(*[stepSectors * alignment]byte)
	defer steps.Put(buffer)
	for at := start; len(data) > 0; {
		filled := 0
		for ; filled < len(buffer) && len(data) > 0; filled += alignment {
			sector := buffer[filled:][:alignment]
			n := copy(sector[:SectorBytes], data)
			clear(sector[n:])
			binary.LittleEndian.PutUint64(sector[SectorBytes:], sectorSum(sector, at+int64(filled)))
			data = data[n:]
		}
		if err := r.file.writeAt(buffer[:filled], at); err != nil {
			r.file.Discard(start, size)
			return 0, err
		}
		at += int64(filled)
	}
	return start / alignment * SectorBytes, nil
}

// Write adds data to the end, without a gap. After an error, what was written before can still be read.
func (r *Run) Write(data []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(data) > 0 {
		sectors, taken := data[:len(data)/SectorBytes*SectorBytes], 0
		if len(r.tail) > 0 || len(sectors) == 0 {
			taken = min(len(data), SectorBytes-len(r.tail))
			if r.tail = append(r.tail, data[:taken]...); len(r.tail) < SectorBytes {
				break
			}
			sectors = r.tail
		} else {
			taken = len(sectors)
		}
		if _, err := r.Append(sectors); err != nil {
			return err
		}
		r.flushed, r.tail, data = r.flushed+int64(len(sectors)), r.tail[:0], data[taken:]
	}
	return nil
}

// Read fills data with bytes that were written, or fails.
func (r *Run) Read(data []byte, offset int64) error {
	data = r.readTail(data, offset)
	buffer := steps.Get().(*[stepSectors * alignment]byte)
	defer steps.Put(buffer)
	for at, skip := offset/SectorBytes*alignment, offset%SectorBytes; len(data) > 0; {
		sectors := buffer[:min(sectorsFor(skip+int64(len(data))), stepSectors)*alignment]
		if err := r.file.readAt(sectors, at); err != nil {
			return err
		}
		for ; len(sectors) > 0; sectors, at, skip = sectors[alignment:], at+alignment, 0 {
			if binary.LittleEndian.Uint64(sectors[SectorBytes:]) != sectorSum(sectors, at) {
				return r.file.damaged()
			}
			data = data[copy(data, sectors[skip:SectorBytes]):]
		}
	}
	return nil
}

// readTail fills the part of data that is not on disk, and returns the rest.
func (r *Run) readTail(data []byte, offset int64) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.tail) == 0 || offset+int64(len(data)) <= r.flushed {
		return data
	}
	onDisk := max(0, r.flushed-offset)
	copy(data[onDisk:], r.tail[offset+onDisk-r.flushed:])
	return data[:onDisk]
}

// Discard gives up the data of one Append, or of several that follow one another.
func (r *Run) Discard(offset, length int64) {
	r.file.Discard(offset/SectorBytes*alignment, sectorsFor(length)*alignment)
}

// Close deletes the file. No other call may be under way. It may be called again.
func (r *Run) Close() {
	r.file.Close()
	r.flushed, r.tail = 0, nil
}
