package csv

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
)

const rejectsHeader = "file,line,column,reason,text\n"

// Prepare implements format.Preparer. It lists the rows that readers will leave out, in one pass over the files in order,
// so that the list does not depend on the query, the threads or the workers.
func (f *files) Prepare(ctx context.Context, source *protocol.Source) error {
	path := source.CSV.RejectsFile
	if path == "" {
		return nil
	}
	if err := f.checkReplaceable(ctx, source); err != nil {
		return err
	}
	file, err := f.fs.Create(ctx, path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // Commit reports what matters
	s, closeScanner := f.newScanner("CSV rejects", source.CSV)
	defer closeScanner()
	c, out := &checker{scanner: s}, bufio.NewWriterSize(file, leastRead)
	_, _ = out.WriteString(rejectsHeader) // out keeps its first error
	for i := range source.Files {
		if source.CSV.Files[i].Layout == noLayout {
			continue
		}
		if err := c.openFile(ctx, source, i); err != nil {
			return err
		}
		if err := c.listRejects(ctx, out); err != nil {
			return err
		}
	}
	if err := out.Flush(); err != nil {
		return err
	}
	return file.Commit()
}

// checkReplaceable lets a list of rejects replace an earlier one that is not being read, and no other data.
func (f *files) checkReplaceable(ctx context.Context, source *protocol.Source) error {
	old, err := f.fs.Stat(ctx, source.CSV.RejectsFile)
	if err != nil && sqlerr.From(err, sqlerr.IO).Code == sqlerr.UndefinedFile || err == nil && old.Size == 0 {
		return nil
	} else if err != nil {
		return err
	}
	file, err := f.fs.Open(ctx, old)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // nothing was written
	head, err := io.ReadAll(io.NewSectionReader(file, 0, min(old.Size, int64(len(rejectsHeader)))))
	isInput := slices.ContainsFunc(source.Files, func(input protocol.File) bool { return input == old })
	if err == nil && (string(head) != rejectsHeader || isInput) {
		return place(old.Path, 0, sqlerr.New(sqlerr.DuplicateFile, "rejects_file would replace a file that is being read, or that is not a list of rejects").
			WithHint("choose another path"))
	}
	return err
}

func (c *checker) listRejects(ctx context.Context, out *bufio.Writer) error {
	if err := c.skipTo(ctx, c.found.Start); err != nil {
		return err
	}
	for {
		if more, err := c.next(ctx, frame.MaxRows); !more || err != nil {
			return err
		}
		c.wellFormed()
		for _, r := range c.records {
			f := c.anyFlaw(r)
			if f.kind == sound {
				continue
			}
			column, cause := c.explain(r, f)
			writeCell(out, []byte(c.path), false)
			_, _ = fmt.Fprintf(out, ",%d,", c.line(c.startOf(r)))
			writeCell(out, []byte(column), false)
			_ = out.WriteByte(',')
			writeCell(out, []byte(cause.Message), false)
			_ = out.WriteByte(',')
			writeCell(out, c.rowText(r), c.found.Encoding == windows1252)
			if err := out.WriteByte('\n'); err != nil {
				return err
			}
		}
	}
}

// writeCell writes text in quotes, as UTF-8, with \xNN for a byte that is no character. The writer keeps any error.
func writeCell(out *bufio.Writer, text []byte, isWindows1252 bool) {
	if len(text) == 0 {
		return
	}
	_ = out.WriteByte('"')
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if isWindows1252 {
			r, size = charmap.Windows1252.DecodeByte(text[0]), 1
		}
		switch {
		case r == utf8.RuneError && size == 1:
			_, _ = fmt.Fprintf(out, `\x%02X`, text[0])
		case r == '"':
			_, _ = out.WriteString(`""`)
		default:
			_, _ = out.WriteRune(r)
		}
		text = text[size:]
	}
	_ = out.WriteByte('"')
}
