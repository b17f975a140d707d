package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	parquetgo "github.com/parquet-go/parquet-go"

	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/memory"
)

func smallFiles(t tester) (files [][]byte) {
	random := rand.New(rand.NewPCG(4, 4))
	for range 6 {
		for _, k := range kinds {
			data, _ := randomFile(t, random, []kind{k}, 150)
			files = append(files, data)
		}
		for range 6 {
			data, _ := randomNestedFile(t, random, 30)
			files = append(files, data)
		}
	}
	return files
}

// survive reads any bytes as a file, and returns the error, which must name the file.
func survive(t *testing.T, pool *memory.Pool, data []byte) error {
	footers, _ := footersOver(pool, data)
	_, err := readAll(footers)
	checkNamed(t, err)
	return err
}

func checkNamed(t *testing.T, err error) {
	if _, typed := errors.AsType[*sqlerr.Error](err); err != nil && (!typed || !strings.Contains(err.Error(), testPath)) {
		t.Fatalf("the error does not name the file: %v", err)
	}
}

func TestCorruptionIsAnErrorAndNeverACrash(t *testing.T) {
	pool, random, failures := newPool(t, 64<<20), rand.New(rand.NewPCG(5, 5)), 0
	for _, file := range smallFiles(t) {
		for range 25 {
			data := slices.Clone(file)
			for range 1 + random.IntN(2) {
				data[random.IntN(len(data))>>random.IntN(3)] = []byte{0, 0xff, 0x7f, byte(random.Uint32())}[random.IntN(4)]
			}
			if survive(t, pool, data) != nil {
				failures++
			}
		}
	}
	if failures < 1000 {
		t.Errorf("only %d damaged files were refused", failures)
	}
}

func TestEveryTruncationIsRefused(t *testing.T) {
	pool := newPool(t, 64<<20)
	data, _ := randomFile(t, rand.New(rand.NewPCG(6, 6)), kinds[:2], 50)
	for n := range data {
		if survive(t, pool, data[:n]) == nil {
			t.Fatalf("the first %d of %d bytes were accepted", n, len(data))
		}
	}
	footers, fs := footersOver(pool, data)
	table, err := footers.describe(false)
	must(t, err)
	fs.files[testPath] = data[:10]
	f, err := footers.Open(t.Context(), table.Files[0], nil)
	must(t, err)
	defer f.Close()
	if _, err := f.pages(f.chunk(0, 0), newHeaderReader()).next(); err == nil || !strings.Contains(err.Error(), "truncated") {
		t.Errorf("a file that shrank gave %v", err)
	}
}

func TestAPageMustPassItsChecksum(t *testing.T) {
	const marker = 0x1122334455667788
	var file bytes.Buffer
	must(t, parquetgo.Write(&file, []struct{ N int64 }{{0}, {marker}, {1 << 62}}))
	data := file.Bytes()
	data[bytes.Index(data, binary.LittleEndian.AppendUint64(nil, marker))]++
	if err := survive(t, newPool(t, 16<<20), data); err == nil || !strings.Contains(err.Error(), "checksum") {
		t.Errorf("got %v, want a failed checksum", err)
	}
}

// FuzzRead reads any bytes as a file or, given an offset, puts them there in a file with indexes.
func FuzzRead(f *testing.F) {
	pool := newPool(f, 64<<20)
	for _, data := range smallFiles(f) {
		f.Add(uint32(0), data)
	}
	patchIndexes := fuzzIndexes(f, pool)
	f.Fuzz(func(t *testing.T, offset uint32, data []byte) {
		if offset > 0 {
			patchIndexes(t, offset, data)
			return
		}
		// A few bytes can rightly stand for billions of rows.
		footers, _ := footersOver(pool, data)
		if table, err := footers.describe(false); err != nil || table.Rows < 100_000 {
			_ = survive(t, pool, data)
		}
	})
}
