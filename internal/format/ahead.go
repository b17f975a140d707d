package format

import (
	"context"
	"iter"
	"sync"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/storage"
)

// filesAhead bounds the requests that one walk through files has under way.
const filesAhead = 16

// Ahead yields files in order, while it has the next remote ones fetched into the cache, so that their round trips overlap.
// first gives the offset at which a file will be read first, or a negative one if it will not be read.
// Nothing is still being fetched once the loop has ended.
func Ahead(ctx context.Context, fs storage.FS, files []protocol.File, first func(protocol.File) int64) iter.Seq2[int, protocol.File] {
	return func(yield func(int, protocol.File) bool) {
		ctx, cancel := context.WithCancel(ctx)
		var fetches sync.WaitGroup
		defer fetches.Wait()
		defer cancel()
		next := 1
		for i, file := range files {
			for ; next < min(len(files), i+filesAhead); next++ {
				if coming := files[next]; storage.IsURL(coming.Path) {
					fetches.Go(func() { touch(ctx, fs, coming, first(coming)) })
				}
			}
			if !yield(i, file) {
				return
			}
		}
	}
}

// AtStart is Ahead's first for files that are read from their start.
func AtStart(protocol.File) int64 { return 0 }

// touch reads a byte, which caches its block. Any error is for the read that follows to report.
func touch(ctx context.Context, fs storage.FS, file protocol.File, offset int64) {
	if offset < 0 {
		return
	}
	if reader, err := fs.Open(ctx, file); err == nil {
		_, _ = reader.ReadAt(make([]byte, 1), offset)
		_ = reader.Close()
	}
}
