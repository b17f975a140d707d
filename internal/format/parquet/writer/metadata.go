package writer

import (
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// These are the parts of parquet.thrift that lead to a chunk's statistics, whose later fields parquet-go lacks.

type rowGroup struct {
	Columns             []columnChunk `thrift:"1,required"`
	TotalByteSize       int64         `thrift:"2,required"`
	NumRows             int64         `thrift:"3,required"`
	FileOffset          int64         `thrift:"5,optional"`
	TotalCompressedSize int64         `thrift:"6,optional"`
	Ordinal             int16         `thrift:"7,optional,writezero"`
}

type columnChunk struct {
	// FileOffset is deprecated, and stays zero.
	FileOffset int64         `thrift:"2,required"`
	MetaData   chunkMetadata `thrift:"3,optional"`
}

type chunkMetadata struct {
	Type                  format.Type             `thrift:"1,required"`
	Encoding              []format.Encoding       `thrift:"2,required"`
	PathInSchema          []string                `thrift:"3,required"`
	Codec                 format.CompressionCodec `thrift:"4,required"`
	NumValues             int64                   `thrift:"5,required"`
	TotalUncompressedSize int64                   `thrift:"6,required"`
	TotalCompressedSize   int64                   `thrift:"7,required"`
	DataPageOffset        int64                   `thrift:"9,required"`
	DictionaryPageOffset  int64                   `thrift:"11,optional"`
	Statistics            statistics              `thrift:"12,optional,writezero"`
}

type statistics struct {
	NullCount int64  `thrift:"3,writezero"`
	MaxValue  []byte `thrift:"5"`
	MinValue  []byte `thrift:"6"`
	// A reader that answers min or max from the footer needs to know of a bound that is not one of the values.
	IsMaxExact thrift.Null[bool]  `thrift:"7,optional"`
	IsMinExact thrift.Null[bool]  `thrift:"8,optional"`
	NaNCount   thrift.Null[int64] `thrift:"9,optional"`
}

func (s *statistics) setBounds(t format.Type, b bounds) {
	if t == format.Float || t == format.Double {
		s.NaNCount = thrift.New(int64(b.nans))
	}
	// Bounds may not be NaN, and any others would let a reader that ranks NaN highest skip rows that it wants.
	if b.nans > 0 || b.least == nil {
		return
	}
	if s.MinValue, s.MaxValue = b.least, b.greatest; t == format.ByteArray {
		s.IsMinExact, s.IsMaxExact = thrift.New(!b.leastCut), thrift.New(!b.greatestCut)
	}
}

// createdBy has the form that readers parse in order to allow for the faults of a writer's versions.
var createdBy = sync.OnceValue(func() string {
	version := "devel"
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(slices.Clip(info.Deps), &info.Main) {
			if number, released := strings.CutPrefix(module.Version, "v"); released && module.Path == "github.com/weirdb/weir" {
				version = number
			}
		}
	}
	return "weir version " + version
})
