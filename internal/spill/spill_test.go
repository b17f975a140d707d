package spill

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
)

// disk is a file system of one temporary file, in memory.
type disk struct {
	storage.FS
	data []byte
}

func (d *disk) Temp(string) (storage.TempFile, error) { return d, nil }
func (*disk) Discard(int64, int64) bool               { return true }
func (*disk) Close() error                            { return nil }

func (d *disk) ReadAt(p []byte, offset int64) (int, error) {
	return bytes.NewReader(d.data).ReadAt(p, offset)
}

func (d *disk) WriteAt(p []byte, offset int64) (int, error) {
	d.data = append(d.data, make([]byte, max(0, int(offset)+len(p)-len(d.data)))...)
	return copy(d.data[offset:], p), nil
}

func TestInterleavedRecordsStayNextToThoseOfTheirExtent(t *testing.T) {
	const records = 1200
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	dir := NewDir(storage.Local{}, t.TempDir(), 0)
	file := dir.NewFile()
	defer file.Close()
	extents := []*Extent{{}, {}, {}, nil}
	written, ends := map[Place][]byte{}, map[*Extent]int64{}
	var footprints int64
	jumps := 0
	for range records {
		record, extent := make([]byte, 1+random.IntN(64<<10)), extents[random.IntN(len(extents))]
		_, _ = source.Read(record)
		place, err := file.Append(record, extent)
		if err != nil {
			t.Fatal(err)
		}
		if extent != nil && place.Offset != ends[extent] {
			jumps++
		}
		written[place], ends[extent] = record, place.Offset+Footprint(len(record))
		footprints += Footprint(len(record))
	}
	if jumps > records/20 {
		t.Errorf("%d records do not follow the one before", jumps)
	}
	if dir.Used() != footprints || file.end > 2*footprints {
		t.Errorf("records of %d bytes count as %d, in a file of %d", footprints, dir.Used(), file.end)
	}
	for place, record := range written {
		got := make([]byte, len(record))
		if err := file.Read(got, place); err != nil || !bytes.Equal(got, record) {
			t.Fatalf("the record at %d came back changed: %v", place.Offset, err)
		}
		file.Discard(place.Offset, Footprint(len(record)))
	}
}

// A reading fills data with what one write put in a file.
type reading func(data []byte) error

// ways has each way to use a spill file. It gives a function that writes, and one that closes.
var ways = []func(*Dir) (func([]byte) (reading, error), func()){
	func(dir *Dir) (func([]byte) (reading, error), func()) {
		file := dir.NewFile()
		return func(record []byte) (reading, error) {
			place, err := file.Append(record, nil)
			return func(into []byte) error { return file.Read(into, place) }, err
		}, file.Close
	},
	func(dir *Dir) (func([]byte) (reading, error), func()) {
		run := dir.NewRun()
		return func(data []byte) (reading, error) {
			offset, err := run.Append(data)
			return func(into []byte) error {
				third := len(into) / 3
				return errors.Join(run.Read(into[:third], offset), run.Read(into[third:], offset+int64(third)))
			}, err
		}, run.Close
	},
	func(dir *Dir) (func([]byte) (reading, error), func()) {
		run, size := dir.NewRun(), 0
		return func(data []byte) (reading, error) {
			offset := int64(size)
			size += len(data)
			return func(into []byte) error { return run.Read(into, offset) }, run.Write(data)
		}, run.Close
	},
}

// harms has what a disk may do to a file at some offset.
var harms = []func(data []byte, at int, patch []byte) []byte{
	func(data []byte, at int, patch []byte) []byte { copy(data[at:], patch); return data },
	func(data []byte, at int, _ []byte) []byte { return data[:at] },
	func(data []byte, at int, _ []byte) []byte { clear(data[at/alignment*alignment:]); return data },
	func(data []byte, at int, _ []byte) []byte { copy(data, data[at/alignment*alignment:]); return data },
}

// FuzzDamage checks that a spill file gives back what was written or an error, and an error only if it has changed.
func FuzzDamage(f *testing.F) {
	noise := make([]byte, 1<<17)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for way := range ways {
		f.Add(uint8(way), []byte{0, 1, 70, 255, 64, 3}, uint8(0), uint32(0), []byte{})
		for harm := range harms {
			f.Add(uint8(way), []byte{64, 64, 255, 9}, uint8(harm), uint32(2*alignment+5), []byte{1})
		}
	}
	f.Fuzz(func(t *testing.T, way uint8, sizes []byte, harm uint8, at uint32, patch []byte) {
		d := &disk{}
		dir := NewDir(d, "folder", 0)
		write, closeFile := ways[int(way)%len(ways)](dir)
		var written [][]byte
		var readings []reading
		for i, size := range sizes[:min(len(sizes), 8)] {
			data := noise[i:][:1+int(size)*int(size)+int(size)/255*SectorBytes]
			read, err := write(data)
			if err != nil {
				t.Fatal(err)
			}
			written, readings = append(written, data), append(readings, read)
		}
		sound := slices.Clone(d.data)
		if len(sound) > 0 {
			d.data = harms[int(harm)%len(harms)](d.data, int(at)%len(sound), patch)
		}
		for i, read := range readings {
			got := make([]byte, len(written[i]))
			switch err := read(got); {
			case err == nil && !bytes.Equal(got, written[i]):
				t.Fatalf("write %d came back changed", i)
			case err != nil && (bytes.Equal(d.data, sound) || sqlerr.From(err, "").Code != sqlerr.Corrupt && !errors.Is(err, io.EOF)):
				t.Fatalf("write %d: %v", i, err)
			}
		}
		if closeFile(); dir.Used() != 0 {
			t.Errorf("%d bytes are still counted", dir.Used())
		}
	})
}
