package sql

import (
	"cmp"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/weirdb/weir/internal/bytesize"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
)

const maxZstdLevel = 22

// A copyFormat is what COPY TO accepts for one format. The first codec is the default.
type copyFormat struct{ codecs, options []string }

var (
	textCodecs  = []string{"uncompressed", "gzip", "zstd"}
	arrowFormat = copyFormat{codecs: []string{"uncompressed", "lz4", "zstd"}}
	copyFormats = map[string]copyFormat{
		"parquet": {[]string{"snappy", "zstd", "gzip", "lz4", "uncompressed"}, []string{"compression_level", "row_group_size", "row_group_size_bytes"}},
		"csv": {textCodecs, []string{
			"compression_level", "header", "delimiter", "null", "quote", "escape", "force_quote", "new_line", "encoding", "escape_formulas",
		}},
		"jsonl": {textCodecs, []string{"compression_level", "array"}},
		"arrow": arrowFormat, "arrows": arrowFormat,
	}
	folderOptions = []string{"write_partition_columns", "filename_pattern", "file_extension"}
	commonOptions = append([]string{"format", "compression", "partition_by", "file_size_bytes", "overwrite"}, folderOptions...)

	optionSynonyms = map[string]string{"codec": "compression", "delim": "delimiter", "sep": "delimiter", "nullstr": "null"}
	formatSynonyms = map[string]string{"json": "jsonl", "ndjson": "jsonl", "feather": "arrow", "ipc": "arrow", "pq": "parquet"}
	codecSynonyms  = map[string]string{"none": "uncompressed", "lz4_raw": "lz4"}

	codecOfExtension = map[string]string{".gz": "gzip", ".zst": "zstd", ".zstd": "zstd", ".bz2": "bzip2", ".xz": "xz", ".zip": "zip", ".lz4": "lz4"}
	// otherFormats cannot be written, and a file with such an extension is not given CSV.
	otherFormats = []string{"xlsx", "xls", "orc", "avro", "xml"}
)

// A copyBinder turns the options of a COPY TO into its operator.
type copyBinder struct {
	*protocol.Copy
	binder *binder
	source relation
	given  map[string]*pg.DefElem
}

func (b *binder) copyOptions(target string, source relation, list []*pg.Node) *protocol.Copy {
	c := copyBinder{&protocol.Copy{Path: target}, b, source, map[string]*pg.DefElem{}}
	for _, n := range list {
		option := n.GetDefElem()
		name := orSynonym(optionSynonyms, option.Defname)
		if c.given[name] != nil {
			failf(option.Location, sqlerr.Syntax, "option %s is given twice", strings.ToUpper(name))
		}
		c.given[name] = option
	}
	extension, codec := strings.ToLower(path.Ext(target)), ""
	if codec = codecOfExtension[extension]; codec != "" {
		extension = strings.ToLower(path.Ext(target[:len(target)-len(extension)]))
	}
	c.chooseFormat(strings.TrimPrefix(extension, "."))
	c.chooseCompression(codec)
	known := slices.Concat(commonOptions, copyFormats[c.Format].options)
	for _, n := range list {
		option := n.GetDefElem()
		if !slices.Contains(known, orSynonym(optionSynonyms, option.Defname)) {
			fail(sqlerr.New(sqlerr.Unsupported, "the COPY option %s is not supported for %s", strings.ToUpper(option.Defname), c.Format).
				WithHint("the options are %s", strings.ToUpper(strings.Join(known, ", "))), option.Location)
		}
	}
	c.bindFolder()
	c.bindSizes()
	if c.Format == "csv" {
		c.bindCSV(extension == ".tsv")
	}
	if c.flag("array", false) {
		c.Format = "json"
	}
	return c.Copy
}

func orSynonym(synonyms map[string]string, name string) string {
	name = strings.ToLower(name)
	return cmp.Or(synonyms[name], name)
}

func (c copyBinder) text(name, otherwise string) string {
	if c.given[name] == nil {
		return otherwise
	}
	if digits := c.given[name].Arg.GetFloat(); digits != nil {
		return digits.Fval // the parser makes a float of an integer past 32 bits
	}
	return optionText(c.given[name])
}

func (c copyBinder) flag(name string, otherwise bool) bool {
	if c.given[name] == nil {
		return otherwise
	}
	return optionBool(c.given[name])
}

// require refuses an option, if it was given, unless ok.
func (c copyBinder) require(name string, ok bool, rule string) {
	if option := c.given[name]; option != nil && !ok {
		failf(option.Location, sqlerr.BadParameter, "the COPY option %s %s", strings.ToUpper(option.Defname), rule)
	}
}

func (c copyBinder) chooseFormat(extension string) {
	implied := orSynonym(formatSynonyms, extension)
	if copyFormats[implied].codecs == nil && !slices.Contains(otherFormats, implied) {
		implied = "csv"
	}
	if c.Format = orSynonym(formatSynonyms, c.text("format", implied)); c.Format == "arrow" && implied == "arrows" {
		c.Format = implied
	}
	if copyFormats[c.Format].codecs == nil {
		fail(sqlerr.New(sqlerr.Unsupported, "COPY TO in the format %q is not supported", c.Format).
			WithHint("use FORMAT parquet, csv, json, arrow or arrows"), c.given["format"].GetLocation())
	}
}

// chooseCompression takes the codec that the file's extension implies, if any.
func (c copyBinder) chooseCompression(implied string) {
	codecs := copyFormats[c.Format].codecs
	if c.Compression = orSynonym(codecSynonyms, c.text("compression", "auto")); c.Compression == "auto" {
		if c.Compression = cmp.Or(implied, codecs[0]); implied != "" && !c.isText() {
			fail(sqlerr.New(sqlerr.Unsupported, "%s is compressed inside the file, and not as a whole", c.Format).
				WithHint("drop %s from the name, and use the option COMPRESSION", path.Ext(c.Path)), 0)
		}
	}
	if !slices.Contains(codecs, c.Compression) {
		fail(sqlerr.New(sqlerr.Unsupported, "the compression %q is not supported for %s", c.Compression, c.Format).
			WithHint("use one of %s", strings.Join(codecs, ", ")), c.given["compression"].GetLocation())
	}
}

func (c copyBinder) isText() bool { return c.Format == "csv" || c.Format == "jsonl" }

func (c copyBinder) bindSizes() {
	c.require("compression_level", c.Compression == "zstd", "is only for zstd")
	c.Level, c.RowGroupRows = c.count("compression_level", maxZstdLevel), c.count("row_group_size", math.MaxInt32)
	c.RowGroupBytes = int(c.size("row_group_size_bytes"))
}

func (c copyBinder) count(name string, most int) int {
	n, err := strconv.Atoi(c.text(name, "0"))
	c.require(name, err == nil && n > 0 && n <= most, "must be a whole number from 1 to "+strconv.Itoa(most))
	return n
}

func (c copyBinder) size(name string) int64 {
	n, err := bytesize.Parse(c.text(name, "0"))
	c.require(name, err == nil && n > 0, "must be a size such as '100MB' or '1GiB'")
	return n
}

// columns reads a name, a list of names, or a star, and returns places in the source.
func (c copyBinder) columns(name string) (places []int) {
	option := c.given[name]
	switch {
	case option == nil:
		return nil
	case option.Arg.GetAStar() != nil:
		for i := range c.source.columns {
			places = append(places, i)
		}
		return places
	}
	names := stringsOf(option.Arg.GetList().GetItems())
	if len(names) == 0 {
		names = []string{optionText(option)}
	}
	for _, written := range names {
		found, _ := c.binder.lookUp(&scope{columns: c.source.columns}, "", written, option.Location)
		place := slices.IndexFunc(c.source.columns, func(other column) bool { return other.id == found.id && other.name == found.name })
		c.require(name, !slices.Contains(places, place), "names "+strconv.Quote(written)+" twice")
		places = append(places, place)
	}
	return places
}

func (c copyBinder) bindFolder() {
	c.PartitionBy, c.FileBytes = c.columns("partition_by"), c.size("file_size_bytes")
	if !c.IsFolder() {
		for _, name := range folderOptions {
			c.require(name, false, "is only for a folder, which PARTITION_BY or FILE_SIZE_BYTES makes")
		}
		c.require("overwrite", c.flag("overwrite", true), "cannot be false for a single file, which is always replaced")
		return
	}
	c.Overwrite, c.WritePartitionColumns = c.flag("overwrite", false), c.flag("write_partition_columns", false)
	c.require("partition_by", c.WritePartitionColumns || len(c.PartitionBy) < len(c.source.columns),
		"leaves no column for the files; add WRITE_PARTITION_COLUMNS")
	for _, place := range c.PartitionBy {
		key := c.source.columns[place]
		c.require("partition_by", !c.binder.tree.Ref(key.id).Type.IsNested(), "cannot name the list, struct or map "+strconv.Quote(key.name))
	}
	extension := cmp.Or(strings.ToLower(c.text("format", "")), c.Format)
	if c.isText() {
		extension += map[string]string{"gzip": ".gz", "zstd": ".zst"}[c.Compression]
	}
	c.FilePattern, c.FileExtension = c.text("filename_pattern", "data_"), c.text("file_extension", extension)
	if !strings.Contains(c.FilePattern, "{i}") && !strings.Contains(c.FilePattern, "{uuid}") {
		c.FilePattern += "{i}"
	}
	c.require("filename_pattern", !strings.Contains(c.FilePattern, "/"), "cannot hold a slash")
	c.require("file_extension", !strings.Contains(c.FileExtension, "/"), "cannot hold a slash")
}

func (c copyBinder) bindCSV(tabs bool) {
	if c.Delimiter = ','; tabs {
		c.Delimiter = '\t'
	}
	c.Delimiter, c.Quote, c.Escape = cmp.Or(c.character("delimiter"), c.Delimiter), c.character("quote"), c.character("escape")
	c.Header, c.EscapeFormulas = c.flag("header", true), c.flag("escape_formulas", false)
	c.Null, c.ForceQuote = c.text("null", ""), c.columns("force_quote")
	marks := string([]byte{cmp.Or(c.Quote, '"'), cmp.Or(c.Escape, c.Quote, '"')})
	c.require("delimiter", strings.IndexByte(marks, c.Delimiter) < 0, "cannot be the quote or its escape")
	c.require("null", !strings.ContainsAny(c.Null, marks+string(rune(c.Delimiter))+"\r\n"), "cannot hold the delimiter, a quote or a line break")
	c.NewLine = strings.NewReplacer(`\r`, "\r", `\n`, "\n").Replace(c.text("new_line", ""))
	c.require("new_line", slices.Contains([]string{"\n", "\r\n", "\r"}, c.NewLine), `must be '\n', '\r\n' or '\r'`)
	encoding := strings.ToLower(c.text("encoding", ""))
	c.require("encoding", encoding == "utf8" || encoding == "utf-8", "must be 'utf8'")
}

func (c copyBinder) character(name string) byte {
	text := strings.ReplaceAll(c.text(name, "\x00"), `\t`, "\t")
	c.require(name, len(text) == 1 && text != "\r" && text != "\n", "must be one byte, and not a line break")
	return text[0]
}
