package sql

import (
	"cmp"
	"path"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

var (
	// formatOfExtension includes formats that cannot be written, so that such a file is not given CSV.
	formatOfExtension = map[string]string{
		".parquet": "parquet", ".pq": "parquet", ".json": "json", ".jsonl": "jsonl", ".ndjson": "jsonl",
		".arrow": "arrow", ".arrows": "arrow", ".feather": "arrow", ".xlsx": "xlsx", ".gz": "gzip", ".zst": "zstd",
	}
	copyOptions  = map[string][]string{"csv": {"format", "header", "delimiter", "null"}, "parquet": {"format", "compression"}}
	compressions = []string{"snappy", "zstd", "gzip", "uncompressed"}
)

func (b *binder) copyTo(s *pg.CopyStmt) Statement {
	refuse(s.IsFrom, "COPY FROM", 0)
	refuse(s.IsProgram, "COPY TO PROGRAM", 0)
	target := s.Filename
	if t := b.source.copyTarget; t != nil {
		param := b.param(t.text[1:], int32(t.start))
		if param.Value.Null || param.Type != types.Text && param.Type != types.Unknown {
			failf(int32(t.start), sqlerr.TypeMismatch, "the file of a COPY must be text")
		}
		target = param.Value.Text
	}
	refuse(target == "", "COPY TO without the name of a file", 0)
	b.tree.Copy = copyFormat(target, s.Options)
	columns := b.setResult(b.copySource(s))
	refuse(len(columns) == 0, "COPY of no columns", 0)
	for _, c := range columns {
		b.tree.Copy.Columns = append(b.tree.Copy.Columns, c.Name)
	}
	return &Copy{Tree: b.tree}
}

func (b *binder) copySource(s *pg.CopyStmt) relation {
	if s.Relation == nil {
		return b.query(s.Query, nil)
	}
	r := b.table(s.Relation, nil)
	if len(s.Attlist) > 0 {
		all := &scope{columns: r.columns}
		r.columns = nil
		for _, name := range stringsOf(s.Attlist) {
			c, _ := b.lookUp(all, "", name, s.Relation.Location)
			r.columns = append(r.columns, c)
		}
	}
	return r
}

func copyFormat(target string, list []*pg.Node) *protocol.Copy {
	extension := strings.ToLower(path.Ext(target))
	c := &protocol.Copy{Path: target, Format: cmp.Or(formatOfExtension[extension], "csv")}
	options, at := map[string]*pg.DefElem{}, int32(0)
	for _, n := range list {
		option := n.GetDefElem()
		if options[option.Defname] != nil {
			failf(option.Location, sqlerr.Syntax, "option %s is given twice", strings.ToUpper(option.Defname))
		}
		if options[option.Defname] = option; option.Defname == "format" {
			c.Format, at = strings.ToLower(optionText(option)), option.Location
		}
	}
	if copyOptions[c.Format] == nil {
		fail(sqlerr.New(sqlerr.Unsupported, "COPY TO in the format %q is not supported", c.Format).WithHint("use FORMAT parquet or FORMAT csv"), at)
	}
	switch {
	case c.Format == "parquet":
		c.Compression = compressions[0]
	case extension == ".tsv":
		c.Header, c.Delimiter = true, '\t'
	default:
		c.Header, c.Delimiter = true, ','
	}
	for _, n := range list {
		applyCopyOption(c, n.GetDefElem())
	}
	if c.Format == "csv" && strings.ContainsAny(c.Null, string(rune(c.Delimiter))+"\"\r\n") {
		failf(options["null"].Location, sqlerr.BadParameter, "the text for NULL cannot hold the delimiter, a quote or a line break")
	}
	return c
}

func applyCopyOption(c *protocol.Copy, option *pg.DefElem) {
	if known := copyOptions[c.Format]; !slices.Contains(known, option.Defname) {
		fail(sqlerr.New(sqlerr.Unsupported, "the COPY option %s is not supported for %s", strings.ToUpper(option.Defname), c.Format).
			WithHint("the options are %s", strings.ToUpper(strings.Join(known, ", "))), option.Location)
	}
	switch option.Defname {
	case "header":
		c.Header = optionBool(option)
	case "null":
		c.Null = optionText(option)
	case "delimiter":
		text := strings.ReplaceAll(optionText(option), `\t`, "\t")
		if len(text) != 1 || strings.ContainsAny(text, "\"\r\n") {
			failf(option.Location, sqlerr.BadParameter, "the delimiter must be one byte, and neither a quote nor a line break")
		}
		c.Delimiter = text[0]
	case "compression":
		if c.Compression = strings.ToLower(optionText(option)); !slices.Contains(compressions, c.Compression) {
			fail(sqlerr.New(sqlerr.Unsupported, "the compression %q is not supported", c.Compression).
				WithHint("use one of %s", strings.Join(compressions, ", ")), option.Location)
		}
	}
}
