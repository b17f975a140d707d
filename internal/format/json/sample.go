package json

import (
	"context"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
)

const (
	// sampleBytes is shared among the files, each of which gets at least leastSampleBytes.
	sampleBytes      = 32 << 20
	leastSampleBytes = 256 << 10
	// Of a larger file that can be split, only an eighth of its share is read from its head, and as much in probes.
	headShare          = 8
	probeBytes         = 64 << 10
	defaultSampleFiles = 512
	// usualCompression is taken for a compressed file that was not read to its end.
	usualCompression = 6
)

// A sampler reads parts of files to infer their shape and count their rows.
type sampler struct {
	inference
	fs       storage.FS
	settings *settings
	// rows is the estimate for the files that were sampled, which have fileBytes.
	rows, fileBytes float64
}

func (s *sampler) sample(ctx context.Context, source protocol.Source) error {
	files := source.Files
	count := min(len(files), s.settings.sampleFiles)
	if count <= 0 || source.UnionByName && !s.options.Declared {
		count = len(files)
	}
	var total int64
	for _, file := range files {
		total += file.Size
	}
	share := max(sampleBytes/int64(count), leastSampleBytes)
	for i := range count {
		file := files[i*(len(files)-1)/max(count-1, 1)]
		if total <= sampleBytes {
			share = max(sampleBytes/int64(count), sampleBytes*file.Size/max(total, 1)+1)
		}
		known, pairs := len(s.root.members), s.root.pairs
		s.fileNumber, s.metKnownKey = i, false
		if err := s.sampleFile(ctx, file, share); err != nil {
			return err
		}
		if known > 0 && s.root.pairs > pairs && s.root.mapValues == nil && !s.metKnownKey && !source.UnionByName && !s.options.Declared {
			return sqlerr.New(sqlerr.TypeMismatch, "the files' schemas differ: %s has no key in common with the files before it", file.Path).
				WithHint("pass union_by_name => true to read each file's keys as NULL in the others")
		}
	}
	s.rows *= float64(total) / max(s.fileBytes, 1)
	return nil
}

func (s *sampler) sampleFile(ctx context.Context, file protocol.File, share int64) error {
	if err := s.open(ctx, s.fs, file); err != nil {
		return err
	}
	s.options.DecoderBytes = max(s.options.DecoderBytes, s.source.DecoderBytes())
	s.seek(0, wholeFile, s.options.Layout)
	if err := s.fill(); err != nil {
		return err
	}
	mostRows, probes := s.settings.sampleRows, int64(0)
	switch {
	case s.options.Declared:
		share, mostRows = probeBytes, 0
	case mostRows != 0:
		share = wholeFile
	case s.plain && s.oneLine && file.Size > share:
		share = max(share/headShare, probeBytes)
		probes = share / probeBytes
	}
	rows, err := s.take(mostRows, share)
	if err != nil {
		return err
	}
	s.estimate(rows)
	for probe := int64(1); probe <= probes && s.err == nil; probe++ {
		end := share + (file.Size-share)/probes*probe + probes
		s.seek(max(end-probeBytes, share), end, protocol.JSONLines)
		// Bad syntax is left to the scan, which may not come this far.
		if _, err := s.take(0, wholeFile); err != nil && sqlerr.From(err, sqlerr.IO).Code != sqlerr.BadData {
			return err
		}
	}
	return s.err
}

// take observes rows until it has mostRows, if that is positive, or has passed an offset.
func (s *sampler) take(mostRows, end int64) (rows int64, err error) {
	for s.state != finished && (mostRows <= 0 || rows < mostRows) && (rows == 0 || s.offset+int64(s.next) < end) && err == nil {
		var row token
		if row, err = s.row(nil, nil); row != (token{}) {
			rows++
			s.options.LargestValue = max(s.options.LargestValue, int64(len(s.bytes(row))))
			err = s.add(row)
		} else if err == nil && s.state != finished {
			err = s.fill()
		}
	}
	return rows, err
}

func (s *sampler) add(row token) error {
	start := int(row.start)
	if s.settings.records == recordsAlways && s.at(start) != '{' {
		return nil // the scan refuses it
	}
	s.observe(&s.root, start, 0)
	return s.err
}

// estimate scales the rows of a file's head to the whole.
func (s *sampler) estimate(rows int64) {
	size, read := float64(s.file.Size), float64(max(s.offset+int64(s.next), 1))
	s.fileBytes += size
	if s.source.Compressed() {
		size *= usualCompression
	}
	if s.state == finished {
		size = read
	}
	s.rows += float64(rows) * max(size/read, 1)
}
