package source

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

const (
	hiveNull       = "__HIVE_DEFAULT_PARTITION__"
	ignoringFolder = "pass hive_partitioning => false to ignore the folders' names"
)

// A partitionKey is a column whose values are in the names of folders, as in year=2024/.
type partitionKey struct {
	name string
	// escaped has each file's value as its folder spells it.
	escaped []string
	// declared is the type that the statement gives it, or nil.
	declared *types.Type
}

// findPartitions returns the keys of the files' folders, by name. Every file must have the same ones,
// unless nobody asked for them and the files were named apart.
func findPartitions(files []protocol.File, o options, request Request) ([]partitionKey, error) {
	if o.hivePartitioning != nil && !*o.hivePartitioning {
		return nil, nil
	}
	first := folderValues(files[0].Path)
	if err := request.reserve(len(files) * len(first) * bytesPerConstant); err != nil {
		return nil, err
	}
	var keys []partitionKey
	for _, name := range slices.Sorted(maps.Keys(first)) {
		keys = append(keys, partitionKey{name: name})
	}
	for _, file := range files {
		values := folderValues(file.Path)
		if !maps.EqualFunc(first, values, func(_, _ string) bool { return true }) {
			if o.hivePartitioning == nil && len(request.Patterns) > 1 {
				return nil, nil
			}
			return nil, sqlerr.New(sqlerr.BadData, "the partition folders of %s and %s name different columns", files[0].Path, file.Path).
				WithHint("narrow the pattern, or " + ignoringFolder)
		}
		for i, key := range keys {
			if !isText(key.name) || !isText(unescape(values[key.name])) {
				return nil, sqlerr.New(sqlerr.BadText, "a partition folder of %q is not named in UTF-8 text", file.Path).WithHint(ignoringFolder)
			}
			keys[i].escaped = append(key.escaped, values[key.name])
		}
	}
	if o.filename != "" && slices.ContainsFunc(keys, func(key partitionKey) bool { return strings.EqualFold(key.name, o.filename) }) {
		return nil, sqlerr.New(sqlerr.DuplicateColumn, "the partition folders of %s have a column %q already", files[0].Path, o.filename).
			WithHint("give the added column another name, as in filename => 'source_file'")
	}
	return keys, nil
}

// declareTypes gives keys the types of the option hive_types, which must suit all their values.
func declareTypes(keys []partitionKey, declared []types.Column, files []protocol.File) error {
	for _, column := range declared {
		i := slices.IndexFunc(keys, func(key partitionKey) bool { return key.names(column) })
		switch {
		case i < 0:
			return sqlerr.New(sqlerr.UndefinedColumn, "hive_types names %q, which is not a partition column of %s", column.Name, files[0].Path)
		case column.Type.IsNested():
			return sqlerr.New(sqlerr.Unsupported, "a partition column of type %s is not supported", column.Type)
		}
		for file, escaped := range keys[i].escaped {
			if _, err := parseValue(column.Type, escaped); err != nil {
				return sqlerr.New(sqlerr.BadText, "%s: partition column %q: %s", files[file].Path, keys[i].name, sqlerr.From(err, sqlerr.BadText).Message).
					WithHint("give it another type in hive_types, or " + ignoringFolder)
			}
		}
		keys[i].declared = &column.Type
	}
	return nil
}

func isText(s string) bool { return utf8.ValidString(s) && !strings.Contains(s, "\x00") }

// folderValues returns the escaped values in a path's folders, by key. Of two with one key, the inner counts.
func folderValues(path string) (values map[string]string) {
	for folder := range strings.SplitSeq(path[:strings.LastIndexByte(path, '/')+1], "/") {
		if key, value, ok := strings.Cut(folder, "="); ok && key != "" && !strings.Contains(value, "=") {
			if values == nil {
				values = map[string]string{}
			}
			values[unescape(key)] = value
		}
	}
	return values
}

// unescape takes a name with a stray percent sign to come from a writer that escapes nothing.
func unescape(name string) string {
	if plain, err := url.PathUnescape(name); err == nil {
		return plain
	}
	return name
}

// inferable are the types that folders' values may get, with the spellings that lose nothing by it.
var inferable = []struct {
	t        types.Type
	spelling string
}{
	{types.Int64, `^(0|-?[1-9]\d*)$`},
	{types.Date, `^\d{4}-\d\d-\d\d$`},
	{types.Timestamp, `^\d{4}-\d\d-\d\d([ T]\d\d:\d\d:\d\d(\.\d{1,6}0*)?)?$`},
}

// addTo makes the key a column of the table. It takes the place of a column that the files have under its name.
func (k partitionKey) addTo(table *catalog.Table, autocast bool) {
	place := slices.IndexFunc(table.Columns, func(c catalog.Column) bool { return c.Name == k.name })
	if place < 0 {
		place = slices.IndexFunc(table.Columns, func(c catalog.Column) bool { return c.Origin.InFile() && strings.EqualFold(c.Name, k.name) })
	}
	if place < 0 {
		t, values := k.infer(autocast)
		table.Columns = append(table.Columns, perFile(table, k.name, t, values))
		return
	}
	stored := table.Columns[place]
	t, values := stored.Type, []types.Value(nil)
	if autocast && k.declared == nil && stored.Unreadable == "" && !t.IsNested() {
		values = k.parse(t, nil)
	}
	if values == nil {
		t, values = k.infer(autocast)
	}
	table.Columns[place] = perFile(table, stored.Name, t, values)
}

func (k partitionKey) infer(autocast bool) (types.Type, []types.Value) {
	if k.declared != nil {
		return *k.declared, k.parse(*k.declared, nil)
	}
	for i := 0; autocast && i < len(inferable); i++ {
		values := k.parse(inferable[i].t, regexp.MustCompile(inferable[i].spelling))
		if slices.ContainsFunc(values, func(v types.Value) bool { return !v.Null }) {
			return inferable[i].t, values
		}
	}
	return types.Text, k.parse(types.Text, nil)
}

// parse returns the values as the given type, or nil if one is not of it, or lacks the spelling.
func (k partitionKey) parse(t types.Type, spelling *regexp.Regexp) []types.Value {
	values := make([]types.Value, len(k.escaped))
	for i, escaped := range k.escaped {
		var err error
		if values[i], err = parseValue(t, escaped); err != nil || spelling != nil && !values[i].Null && !spelling.MatchString(unescape(escaped)) {
			return nil
		}
	}
	return values
}

// parseValue takes the word NULL for a NULL in any type but text, as DuckDB does.
func parseValue(t types.Type, escaped string) (types.Value, error) {
	if escaped == hiveNull || t != types.Text && strings.EqualFold(escaped, "null") {
		return types.Null, nil
	}
	return types.Parse(t, unescape(escaped))
}
