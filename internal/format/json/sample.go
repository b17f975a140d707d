package json

import (
	"context"

	"github.com/weirdb/weir/internal/format"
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
	// previous is the last file that had objects.
	previous string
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
	sampled := make([]protocol.File, count)
	for i := range sampled {
		sampled[i] = files[i*(len(files)-1)/max(count-1, 1)]
	}
	for _, file := range format.Ahead(ctx, s.fs, sampled, format.AtStart) {
		if total <= sampleBytes {
			share = max(sampleBytes/int64(count), sampleBytes*file.Size/max(total, 1)+1)
		}
		known, objects := len(s.root.members), s.root.objects
		if err := s.sampleFile(ctx, file, share); err != nil {
			return err
		}
		if objects = s.root.objects - objects; objects > 0 && !source.UnionByName && !s.options.Declared {
			if err := s.compareKeys(file.Path, known, objects); err != nil {
				return err
			}
		}
	}
	s.rows *= float64(total) / max(s.fileBytes, 1)
	return nil
}

// compareKeys refuses a column that is in every row of one file and in none of another. A key that only some rows have may be absent by chance.
func (s *sampler) compareKeys(path string, known int, objects int64) error {
	for i, m := range s.root.members {
		if i >= known {
			m.neverIn = s.previous
		}
		switch {
		case m.seen == 0:
			m.neverIn = path
		case m.seen >= objects:
			m.alwaysIn = path
		}
		if m.seen = 0; m.alwaysIn != "" && m.neverIn != "" {
			return format.Lacking(m.alwaysIn, m.key, m.neverIn)
		}
	}
	s.previous = path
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
