package format

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/weirdb/weir/internal/bytesize"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/memory"
)

const (
	compressedReadBytes = 256 << 10
	// A zstd decoder allows for the first frame's window, and for later frames as large as any level up to 19 makes.
	usualZstdWindow = 8 << 20
	maxZstdWindow   = 2 << 30
	// What the decoders hold besides a window: tables, and one block.
	gzipStateBytes = 128 << 10
	zstdStateBytes = 1 << 20
	// Filler may exceed the rows by maxFillerBytes, and by fillerPerByte for each byte of the file, which real comments stay within.
	maxFillerBytes, fillerPerByte = 128 << 20, 20
)

// Text is the bytes of a text file, decompressed if need be. One goroutine may Read it.
type Text struct {
	file   protocol.File
	source storage.Reader
	codec  string
	window uint64

	memory  *memory.Reservation
	charged int64
	stream  io.Reader
	zstd    *zstd.Decoder
}

// ParseCompression checks a compression option, and returns it as OpenText takes it.
func ParseCompression(name string) (string, error) {
	switch name = strings.ToLower(name); name {
	case "auto", "auto_detect", "infer":
		return "", nil
	case "none", "uncompressed":
		return "none", nil
	case "gzip", "zstd":
		return name, nil
	}
	return "", sqlerr.New(sqlerr.BadParameter, "unknown compression %q", name).WithHint("use auto, none, gzip or zstd")
}

// OpenText opens a file whose compression is "none", "gzip", "zstd", or "" to go by its first bytes.
// The first Read charges DecoderBytes to the reservation, until Close. Without a Read that may be nil.
func OpenText(ctx context.Context, fs storage.FS, file protocol.File, compression string, r *memory.Reservation) (*Text, error) {
	source, err := fs.Open(ctx, file)
	if err != nil {
		return nil, err
	}
	t := &Text{file: file, source: source, codec: compression, memory: r}
	if compression != "none" {
		if err := t.identify(); err != nil {
			t.Close()
			return nil, err
		}
	}
	return t, nil
}

// foreignMagic is how files begin that are taken for text by mistake.
var foreignMagic = []struct{ prefix, kind string }{
	{"PK\x03\x04", "a zip archive or an Excel workbook"}, {"\xd0\xcf\x11\xe0", "an Excel workbook"},
	{"\xfd7zXZ\x00", "compressed with xz"}, {"\x04\x22\x4d\x18", "compressed with LZ4"},
	{"PAR1\x15", "a Parquet file"}, {"ARROW1\x00\x00", "an Arrow file"},
}

func (t *Text) identify() error {
	head := make([]byte, min(zstd.HeaderMaxSize, t.file.Size))
	if _, err := t.ReadAt(head, 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	var frame zstd.Header
	isZstd := frame.Decode(head) == nil && (!frame.Skippable || t.codec == "zstd" || bytes.IndexByte(head, 0) >= 0)
	t.window = max(usualZstdWindow, frame.WindowSize)
	if frame.SingleSegment {
		t.window = max(t.window, frame.FrameContentSize)
	}
	switch {
	case isZstd && t.window > maxZstdWindow:
		return sqlerr.New(sqlerr.LimitExceeded, "%s: its zstd window is larger than %s", t.file.Path, bytesize.Format(maxZstdWindow)).
			WithHint("compress it again without --long")
	case t.codec != "":
	case isZstd:
		t.codec = "zstd"
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		t.codec = "gzip"
	default:
		t.codec = "none"
		return t.refuseForeign(head)
	}
	return nil
}

func (t *Text) refuseForeign(head []byte) error {
	kind := ""
	if len(head) >= 10 && string(head[:3]) == "BZh" && string(head[4:10]) == "1AY&SY" {
		kind = "compressed with bzip2"
	}
	for _, magic := range foreignMagic {
		if bytes.HasPrefix(head, []byte(magic.prefix)) {
			kind = magic.kind
		}
	}
	if kind == "" {
		return nil
	}
	return sqlerr.New(sqlerr.BadData, "%s: it is %s, not text", t.file.Path, kind).
		WithHint("use the reader for its format, or save it as text: plain, gzip or zstd")
}

// Compressed reports whether the text can only be read from its start.
func (t *Text) Compressed() bool { return t.codec != "none" }

// CheckFiller refuses a file that expands to a great deal of nothing. Of the bytes that have been passed, filler were in no row.
func (t *Text) CheckFiller(filler, passed int64) error {
	filler = min(filler, passed)
	if rows := passed - filler; filler-rows <= maxFillerBytes+fillerPerByte*t.file.Size {
		return nil
	}
	return sqlerr.New(sqlerr.LimitExceeded, "%s: it expands to more than %s of blank or skipped text", t.file.Path, bytesize.Format(maxFillerBytes)).
		WithHint("if the file is sound, decompress it first")
}

// DecoderBytes returns what reading will take of the Go heap: a whole number of pages.
func (t *Text) DecoderBytes() int64 {
	switch t.codec {
	case "gzip":
		return compressedReadBytes + gzipStateBytes
	case "zstd":
		return memory.RoundUp(compressedReadBytes + zstdStateBytes + int64(t.window))
	}
	return 0
}

// ReadAt reads the file's own bytes, which are the text unless it is Compressed. It may be called concurrently.
// It returns io.EOF only at the size that the file was planned with.
func (t *Text) ReadAt(p []byte, offset int64) (int, error) {
	want := int(max(0, min(int64(len(p)), t.file.Size-offset)))
	if want > 0 {
		if n, err := t.source.ReadAt(p[:want], offset); n < want {
			if err == nil || errors.Is(err, io.EOF) {
				err = sqlerr.New(sqlerr.IO, "%s: it was truncated while being read", t.file.Path).WithHint("run the statement again")
			}
			return n, err
		}
	}
	if want < len(p) {
		return want, io.EOF
	}
	return want, nil
}

// Read implements io.Reader. Every error but io.EOF names the file.
func (t *Text) Read(p []byte) (int, error) {
	if t.stream == nil {
		if err := t.startStream(); err != nil {
			return 0, t.explain(err)
		}
	}
	n, err := t.stream.Read(p)
	return n, t.explain(err)
}

func (t *Text) startStream() error {
	raw := io.NewSectionReader(t, 0, t.file.Size)
	if !t.Compressed() {
		t.stream = raw
		return nil
	}
	if err := t.memory.Grow(t.DecoderBytes() - t.charged); err != nil {
		return err
	}
	t.charged = t.DecoderBytes()
	buffered := bufio.NewReaderSize(raw, int(min(compressedReadBytes, t.file.Size)))
	if t.codec == "gzip" {
		decoder, err := gzip.NewReader(buffered)
		if err == nil {
			t.stream = decoder
		}
		return err
	}
	decoder, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(t.window))
	if err == nil {
		t.stream, t.zstd = decoder, decoder
	}
	return err
}

func (t *Text) explain(err error) error {
	_, known := errors.AsType[*sqlerr.Error](err)
	switch {
	case err == nil, known, errors.Is(err, io.EOF), errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return err
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return sqlerr.New(sqlerr.LimitExceeded, "%s: a later zstd frame needs a larger window than the first", t.file.Path).
			WithHint("compress it again in one piece")
	case !t.Compressed():
		return sqlerr.New(sqlerr.IO, "%s: %w", t.file.Path, err)
	}
	// The cause is not wrapped: to a caller of io.ReadFull, io.ErrUnexpectedEOF would look like the text's end.
	return sqlerr.New(sqlerr.Corrupt, "%s: its %s data is damaged or cut short: %s", t.file.Path, t.codec, err.Error()).
		WithHint("fetch the file again, or check the compression option")
}

// Close closes the file, and gives back what was charged.
func (t *Text) Close() {
	if t.zstd != nil {
		t.zstd.Close()
	}
	if t.charged > 0 {
		t.memory.Shrink(t.charged)
	}
	t.stream, t.zstd, t.charged = nil, nil, 0
	_ = t.source.Close() // nothing was written
}
